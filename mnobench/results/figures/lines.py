"""Line and dot plots, with each curve's name in a column at the right."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mnobench.results.figures.chart import (
    HEIGHT,
    WIDTH,
    Axis,
    Spec,
    Style,
    as_given,
    layer,
    layered,
    shortened,
)
from mnobench.results.text import number, printable

Point = tuple[float, float]

_LINE = 13  # pixels between names
_MOST_TICKS = 7
_SIGNS = 4  # along a line that shares its colour


@dataclass(frozen=True, kw_only=True)
class Curve:
    label: str
    model: str | None = None
    """The model whose selection on the page highlights this curve."""
    style: Style
    points: Sequence[Point]
    spans: Sequence[tuple[float, float]] = ()
    """An error bar (low, high) for each point. Without these, points get no dots."""
    hollow: Sequence[bool] = ()
    fit: Sequence[Point] = ()
    """A fitted curve, drawn dashed in place of the line through the points."""
    dashed: bool = False


def over_seeds(model: str, style: Style, values: Mapping[Any, Sequence[float]]) -> Curve:
    """A curve of the mean over seeds at each x, with a bar from the least to the greatest."""
    values = dict(sorted(values.items()))
    points = [(x, sum(y / len(ys) for y in ys)) for x, ys in values.items()]
    spans = [(min(ys), max(ys)) for ys in values.values()]
    return Curve(label=model, model=model, style=style, points=points, spans=spans)


def measured_axis(title: str, curves: Sequence[Curve], *, log: bool = True) -> Axis:
    """An x axis with a tick at each measured value, if there are few."""
    places = sorted({x for curve in curves for x, _ in curve.points})
    axis = Axis.around(title, places, log=log)
    return replace(axis, ticks=places) if len(places) <= _MOST_TICKS else axis


def error_axis(title: str, curves: Sequence[Curve]) -> Axis:
    ends = (end for curve in curves for span in curve.spans for end in span)
    return Axis.around(title, [*(y for curve in curves for _, y in curve.points), *ends])


def plot_curves(curves: Sequence[Curve], x: Axis, y: Axis, beneath: Sequence[Spec] = ()) -> Spec:
    height = max(HEIGHT, _LINE * len(curves))
    places = _apart([height * (1 - y.share(c.points[-1][1])) for c in curves], height)
    lines: dict[bool, list[Spec]] = {False: [], True: []}
    dots: list[Spec] = []
    ends: list[Spec] = []
    signs: list[Spec] = []
    colours = Counter(curve.style.colour for curve in curves if not curve.dashed)
    for index, (curve, place) in enumerate(zip(curves, places, strict=True)):
        own = {"model": curve.model, "curve": index, **curve.style._asdict()}
        name = printable(curve.label)
        lines[bool(curve.fit or curve.dashed)] += [
            own | {"x": a, "y": b, "tip": name} for a, b in curve.fit or curve.points
        ]
        spans = curve.spans or [(b, b) for _, b in curve.points[:1] if not curve.points[1:]]
        for i, ((a, b), (low, high)) in enumerate(zip(curve.points, spans, strict=False)):
            where = x.names[int(a)] if x.names else f"{a:,.6g}"
            fill = "transparent" if curve.hollow and curve.hollow[i] else curve.style.colour
            tip = printable(f"{name}: {y.title} {number(b)} at {x.title} {where}")
            dots.append(own | {"x": a, "y": b, "low": low, "high": high, "fill": fill, "tip": tip})
        if not spans and colours[curve.style.colour] > 1:  # its shape tells it from its like
            step = max(len(curve.points) // _SIGNS, 1)
            signs += [own | {"x": a, "y": b} for a, b in curve.points[index % step :: step]]
        a, b = curve.points[-1]
        fill = dots[-1]["fill"] if spans and not curve.points[1:] else curve.style.colour
        last = {"x": a, "y": b, "place": place, "fill": fill, "label": shortened(name), "tip": name}
        ends.append(own | last)
    at: Spec = {"x": x.channel("x"), "y": y.channel("y")}
    colour, place_of = as_given("colour"), {"value": {"expr": "datum.place"}}
    point = {"stroke": colour, "fill": as_given("fill"), "shape": as_given("shape")}
    each = {"color": colour, "detail": {"field": "curve", "type": "nominal"}}
    leader = {"type": "rule", "strokeWidth": 0.9, "strokeDash": [2, 2]}
    names = [{"x": i, "label": shortened(name, 14)} for i, name in enumerate(x.names)]
    bar, label = {"y": y.channel("low"), "y2": {"field": "high"}}, {"field": "label"}

    def beside(pixels: int) -> Spec:
        return {"x": {"value": WIDTH + pixels}, "y": place_of}

    return layered(
        [
            *beneath,
            layer(ends, leader, **at, x2={"value": WIDTH + 12}, y2=place_of, color=colour),
            layer(lines[False], {"type": "line", "strokeWidth": 1.6}, **at, **each),
            layer(lines[True], {"type": "line", "strokeDash": [5, 3]}, **at, **each),
            layer(signs, {"type": "point", "size": 30}, **at, **point | {"fill": colour}),
            layer(dots, {"type": "rule"}, x=at["x"], **bar, color=colour),
            layer(dots, {"type": "point", "size": 42, "strokeWidth": 1.4}, **at, **point),
            layer(ends, {"type": "point", "size": 36}, **beside(16), **point),
            layer(ends, {"type": "text", "align": "left"}, **beside(24), text=label),
            layer(names, {"type": "text"}, x=at["x"], y={"value": height + 14}, text=label),
        ],
        height,
    )


def _apart(heights: Sequence[float], bottom: float) -> list[float]:
    """Move labels at least a line apart, keeping their order and staying above `bottom`."""
    order = sorted(range(len(heights)), key=heights.__getitem__)
    moved, last = list(heights), float("-inf")
    for place, i in enumerate(order, start=1):
        lowest = bottom - _LINE * (len(order) - place)
        moved[i] = last = min(max(heights[i], last + _LINE), lowest)
    return moved
