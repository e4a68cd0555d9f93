"""Truth, prediction and error for the operators that a record keeps."""

import base64
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mnobench.results.boards import Row
from mnobench.results.bounds.explanations import band_width, claim
from mnobench.results.captions import new_samples
from mnobench.results.figures.chart import (
    GREY,
    INK,
    ORANGE,
    RED,
    SKY,
    Axis,
    Figure,
    Spec,
    shortened,
)
from mnobench.results.store import slug
from mnobench.results.text import number, spanned
from mnobench.storage.records import Example, Packed, Record

Array = NDArray[np.float64]

_SIDE, _LINE_WIDTH = 130, 340
_COLOUR_BAR = {"title": None, "orient": "bottom", "gradientLength": _SIDE, "gradientThickness": 8}
_KINDS = {"typical": "median", "worst": "largest"}


def example_figures(row: Row) -> Iterator[Figure]:
    for cell in [cell for cell in row.cells if cell.examples][:1]:
        for example in cell.examples:
            with np.errstate(all="ignore"):
                truth, error = _values(example.truth), _values(example.error)
                draw = _lines if len(example.axes) == 1 else _planes
                spec, shown = draw(example, truth, error), _relative(error, truth)
                cut = draw is _planes and _hides_truth(error, truth)
            facts = [f"{name} = {value:g}" for name, value in example.alpha.items()]
            part = "its median function" if cell.unit != "function" else "the part drawn"
            yield Figure(
                name=f"{example.kind}.{slug(row.model)}",
                title=f"{example.kind.title()} {cell.unit}, {part}: {shown}",
                caption=", ".join([row.model, f"seed {cell.seed}", *facts])
                + f". This test {cell.unit} has the {_KINDS[example.kind]} rel_l2, "
                + number(example.rel_l2)
                + ", as a mean over all its functions" * (cell.unit != "function")
                + ". "
                + " ".join([*_about_band(cell, example), *_what_is_drawn(example)])
                + " The prediction goes far beyond its colour bar." * cut,
                spec=spec,
            )


def _what_is_drawn(example: Example) -> Iterator[str]:
    if channel := example.channel:
        name = (
            f"Channel {channel}, counted from 0," if channel.isdigit() else f"The field {channel}"
        )
        yield f"{name} is drawn: it has this model's largest error, and another's may differ."
    if example.at:
        yield f"This is a slice, at {', '.join(f'{k} = {v:g}' for k, v in example.at.items())}."
    yield (
        "The error in the title is for the points drawn. Values are in the data's own units, and "
        "the error is the prediction minus the truth."
    )
    if example.triangles:
        yield "A triangle has the mean value of its corners, and the error of the worst of them."


def _about_band(cell: Record, example: Example) -> Iterator[str]:
    bound = next((each for each in cell.bounds if each.name in cell.bands), None)
    if example.reach:
        reach, error = _values(example.reach), np.abs(_values(example.error))
        rounding = _rounding(example.reach) + _rounding(example.error)
        missed = int((error > reach + rounding).sum())
        yield (
            f"Here the band reaches {spanned(number(reach.min()), number(reach.max()))} to each "
            f"side of the prediction, and misses the truth at {missed or 'none'} of the "
            f"{len(reach):,} points drawn, as far as their rounding shows."
        )
        if bound and bound.log10_value is not None:
            yield claim(bound, new_samples([cell]))
    elif bound:
        yield from band_width(bound)


def _rounding(packed: Packed) -> float:
    return float((packed.high - packed.low) / (2**packed.bits - 1) / 2)


def _columns(example: Example) -> dict[str, Packed]:
    band = {"band": example.reach} if example.reach else {}
    return {"truth": example.truth, "error": example.error} | band


def _levels(packed: Packed) -> NDArray[np.unsignedinteger]:
    return np.frombuffer(base64.b64decode(packed.levels), f"<u{packed.bits // 8}")


def _values(packed: Packed) -> Array:
    return np.array(packed.values())


def _relative(error: Array, truth: Array) -> str:
    ratio = float(np.linalg.norm(error) / np.linalg.norm(truth))
    return f"relative error {ratio:.2g}" if np.isfinite(ratio) else "no relative error"


def _hides_truth(error: Array, truth: Array) -> bool:
    """Whether the error is so large that a shared colour scale would hide the truth's shape."""
    return bool(np.abs(error).max() / 3 > np.ptp(truth) > 0)


def _unpacked(columns: dict[str, Packed]) -> Spec:
    """Chart data as the record's packed integers, which keep the page small. Vega unpacks them."""
    transform: list[Spec] = [{"flatten": list(columns)}]
    for name, packed in columns.items():
        share = f"datum.{name} / {2**packed.bits - 1}"
        value = f"({packed.low!r}) * (1 - {share}) + ({packed.high!r}) * {share}"
        transform.append({"calculate": value, "as": name})
    transform.append({"calculate": "datum.truth + datum.error", "as": "prediction"})
    values = {name: _levels(packed).tolist() for name, packed in columns.items()}
    return {"data": {"values": [values]}, "transform": transform}


def _lines(example: Example, truth: Array, error: Array) -> Spec:
    (points,) = example.points
    x = Axis.around(example.axes[0], [points.low, points.high], log=False, margin=0)
    band = _values(example.reach) if example.reach else 0
    both = np.concatenate([truth, truth + error - band, truth + error + band])
    reach = float(np.maximum(np.abs(error), band).max())
    upper = Axis.around("value", [float(both.min()), float(both.max())], log=False)
    lower = Axis.around("error", [-reach, reach], log=False, margin=0.15)
    tick = float(f"{min(reach, 1e300):.2g}")
    colours = {"truth": ORANGE, "prediction": INK} | ({"band": SKY} if example.reach else {})
    key: Spec = {"scale": {"domain": list(colours), "range": list(colours.values())}}
    key["legend"] = {"symbolType": "stroke", "symbolStrokeWidth": 4, "symbolOpacity": 1}
    error_axis = replace(lower, ticks=(-tick, 0, tick) if tick else ())
    lines: list[Spec] = [
        {
            "mark": {"type": "line", "strokeWidth": width, "strokeOpacity": opacity},
            "encoding": {"y": upper.channel(name), "color": {"datum": name, **key}},
        }
        for name, width, opacity in (("truth", 5, 0.7), ("prediction", 1.5, 1))
    ]
    error_line = {
        "mark": {"type": "line", "color": RED, "strokeWidth": 1.5},
        "encoding": {"y": error_axis.channel("error")},
    }

    def shaded(axis: Axis, middle: str) -> list[Spec]:
        signs = {"low": "-", "high": "+"}
        ends = [{"calculate": f"{middle} {s} datum.band", "as": end} for end, s in signs.items()]
        encoding = {"y": axis.channel("low"), "y2": {"field": "high"}}
        mark = {"type": "area", "color": SKY, "opacity": 0.35}
        return [{"transform": ends, "mark": mark, "encoding": encoding}] * bool(example.reach)

    values = {
        "height": 140,
        "layer": [*shaded(upper, "datum.prediction"), *lines],
        "encoding": {"x": x.channel("x", title=None, labels=False)},
    }
    errors = {
        "height": 80,
        "layer": [*shaded(error_axis, "0"), error_line],
        "encoding": {"x": x.channel("x")},
    }
    data = _unpacked({"x": points} | _columns(example))
    return data | {"spacing": 8, "vconcat": [p | {"width": _LINE_WIDTH} for p in (values, errors)]}


def _planes(example: Example, truth: Array, error: Array) -> Spec:
    """Truth and prediction share their colours, and the error's are centred on zero."""
    first, second = map(_values, example.points)
    draw = _cells if example.grid else _triangles if example.triangles else _dots
    x, y = (
        Axis.around(shortened(name, 16), [float(v.min()), float(v.max())], log=False, margin=0)
        for name, v in zip(example.axes, (first, second), strict=True)
    )
    # Two axes of space keep their proportions, within what a panel can show.
    tall = 1 if "t" in example.axes else min(max((y.high - y.low) / (x.high - x.low), 0.25), 2)
    size = {"width": _SIDE, "height": round(_SIDE * tall)}
    both = truth if _hides_truth(error, truth) else np.concatenate([truth, truth + error])
    reach = float(np.abs(error).max())
    values = Axis.around("", [float(both.min()), float(both.max())], log=False, margin=0)
    errors = Axis.around("", [-reach, reach], log=False, margin=0)
    data, mark, encoding = draw(example, x, y, size)
    spans = {"truth": values, "prediction": values, "error": errors}
    if example.reach:
        spans["band"] = Axis.around("", [0, example.reach.high], log=False, margin=0)
    panels = []
    for name, span in spans.items():
        scheme = {"error": "blueorange", "band": "oranges"}.get(name, "viridis")
        colour: Spec = {"field": name, "type": "quantitative"}
        colour |= {"scale": {"domain": [span.low, span.high], "scheme": scheme, "clamp": True}}
        ends = [span.low, 0, span.high] if span is errors else [span.low, span.high]
        label = f"datum.value ? format(datum.value, '{bar_format(span)}') : '0'"
        bar = _COLOUR_BAR | {"values": ends, "labelExpr": label, "offset": 6}
        axes = {
            "x": x.channel("x", grid=False, tickCount=3),
            "y": y.channel("y", grid=False, tickCount=3, labelFlush=True)
            | ({} if name == "truth" else {"axis": None}),
        }
        tip = {"field": name, "type": "quantitative", "format": ".3~g"}
        shading = {"fill": colour | {"legend": bar}, "tooltip": tip}
        if encoding is None:  # a shape has no axes of its own
            projection = {"type": "identity", "scale": 1, "translate": [0, 0]}
            frame = {"data": {"values": [{}]}, "mark": "point", "encoding": axes}
            shapes = {"mark": mark, "encoding": shading, "projection": projection}
            field: Spec = {"layer": [frame, shapes]}
        else:
            field = {"mark": mark, "encoding": axes | encoding | shading}
        panels.append(field | size | {"title": "band's half-width" if name == "band" else name})
    layout = {"concat": panels, "columns": 2 if example.reach else 3, "spacing": 14}
    return data | layout | {"resolve": {"scale": {"fill": "independent"}}}


def bar_format(span: Axis) -> str:
    """A number format with enough digits to tell the ends of a colour bar apart."""
    size = max(abs(span.low), abs(span.high))
    count = 3 + max(0, round(float(np.log10(size / (span.high - span.low)))))
    return f".{count}~g" if 1e-3 <= size < 10**count else f".{count - 1}~e"


Drawing = tuple[Spec, Spec, Spec | None]
"""The data, the mark, and what it encodes besides its place and colour."""


def _cells(example: Example, *_: object) -> Drawing:
    """Each node of a grid colours the rectangle that is nearer to it than to any other."""
    data = _unpacked(_columns(example))
    first, second = map(_values, example.points)
    data["transform"].append({"window": [{"op": "row_number", "as": "place"}]})
    data["params"] = []
    indices = (f"floor((datum.place - 1) / {len(second)})", f"(datum.place - 1) % {len(second)}")
    for name, nodes, index in zip("xy", (first, second), indices, strict=True):
        edges = [nodes[0], *(nodes[1:] / 2 + nodes[:-1] / 2), nodes[-1]]
        data["params"].append({"name": f"{name}_edges", "value": [*map(float, edges)]})
        data["transform"] += [
            {"calculate": f"{name}_edges[{index}]", "as": name},
            {"calculate": f"{name}_edges[{index} + 1]", "as": f"{name}2"},
        ]
    mark = {"type": "rect", "x2Offset": 0.6, "y2Offset": -0.6}  # an overlap hides the seams
    return data, mark, {"x2": {"field": "x2"}, "y2": {"field": "y2"}}


def _dots(example: Example, x: Axis, y: Axis, size: dict[str, int]) -> Drawing:
    columns = dict(zip("xy", example.points, strict=True))
    area = 0.9 * size["width"] * size["height"] / len(_levels(example.truth))
    mark = {"type": "point", "size": min(area, 150), "strokeWidth": 0}
    return _unpacked(columns | _columns(example)), mark, {}


def _triangles(example: Example, x: Axis, y: Axis, size: dict[str, int]) -> Drawing:
    """Colour each triangle by its corners. Holes in the mesh stay blank.

    The error and the band are those of the corner with the largest error, which a mean would hide.
    """
    first, second = map(_values, example.points)
    pixels = [
        [round(size["width"] * x.share(a), 1), round(size["height"] * (1 - y.share(b)), 1)]
        for a, b in zip(first.tolist(), second.tolist(), strict=True)
    ]
    corners = np.array(example.triangles)
    at = {name: _values(packed)[corners] for name, packed in _columns(example).items()}
    worst = np.abs(at["error"]).argmax(1)
    shown = {name: values[np.arange(len(corners)), worst] for name, values in at.items()}
    shown["truth"] = (at["truth"] / 3).sum(1)
    shown["prediction"] = shown["truth"] + (at["error"] / 3).sum(1)
    shapes = [
        {"type": "Polygon", "coordinates": [[pixels[c] for c in (*triangle, triangle[0])]]}
        | {name: float(f"{values[i]:.7g}") for name, values in shown.items()}  # for a small page
        for i, triangle in enumerate(example.triangles)
    ]
    mark = {"type": "geoshape", "stroke": GREY, "strokeWidth": 0.2, "strokeJoin": "round"}
    return {"data": {"values": shapes}}, mark, None
