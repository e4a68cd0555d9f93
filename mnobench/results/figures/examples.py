"""Truth, prediction and error for the operators that a record keeps."""

from collections.abc import Iterator

import numpy as np

from mnobench.formats.records import Example
from mnobench.results.figures.axes import Scale, frame, y_axis
from mnobench.results.figures.raster import DIVERGING, SEQUENTIAL, Array, image, nearest_points
from mnobench.results.figures.svg import BLUE, INK, RED, WIDTH, Figure, path, shortened, text
from mnobench.results.leaderboard import Row
from mnobench.results.store import slug
from mnobench.results.text import number

_SIDE, _GAP, _LEFT, _TOP = 112, 8, 46, 18


def example_figures(row: Row) -> Iterator[Figure]:
    for cell in [cell for cell in row.cells if cell.examples][:1]:
        for example in cell.examples:
            truth, error = np.array(example.truth.values()), np.array(example.error.values())
            draw = _lines if len(example.axes) == 1 else _planes
            height, marks = draw(example, truth, error)
            facts = [f"{k} = {v:g}" for k, v in (example.alpha | example.at).items()]
            facts += [f"channel {example.channel}"] if example.channel else []
            yield Figure(
                name=f"{example.kind}.{slug(row.model)}",
                title=f"{example.kind.title()} {cell.unit}: rel_l2 {number(example.rel_l2)}",
                caption=", ".join([row.model, f"seed {cell.seed}", *facts]) + ".",
                height=height,
                marks=marks,
            )


def _lines(example: Example, truth: Array, error: Array) -> tuple[float, list[str]]:
    points, prediction = example.points[0].values(), truth + error
    x = Scale.around(points, (66, WIDTH - 14), log=False, margin=0)
    both = np.concatenate([truth, prediction])
    upper = Scale.around([both.min(), both.max()], (160, 20), log=False)
    lower = Scale.around([error.min(), 0, error.max()], (240, 176), log=False)

    def line(y: Scale, values: Array, **style: str) -> str:
        return path([(x(a), y(b)) for a, b in zip(points, values.tolist(), strict=True)], **style)

    solid = {"stroke": INK, "stroke_width": "3.5", "stroke_opacity": "0.3"}
    return 278, [
        *y_axis(upper, *x.pixels, "value"),
        *frame(x, lower, example.axes[0], "error"),
        line(upper, truth, **solid),
        line(upper, prediction, stroke=BLUE, stroke_width="1.4"),
        line(lower, error, stroke=RED, stroke_width="1.4"),
        path([(246, 8), (262, 8)], **solid),
        text(266, 8, "truth"),
        path([(312, 8), (328, 8)], stroke=BLUE, stroke_width=1.4),
        text(332, 8, "prediction"),
    ]


def _planes(example: Example, truth: Array, error: Array) -> tuple[float, list[str]]:
    """Truth and prediction share their colours, and the error's are centred on zero."""
    index, prediction = nearest_points(example), truth + error
    low, high = min(truth.min(), prediction.min()), max(truth.max(), prediction.max())
    reach = np.abs(error).max()
    panels = {
        "truth": ((truth - low) / (high - low or 1), SEQUENTIAL),
        "prediction": ((prediction - low) / (high - low or 1), SEQUENTIAL),
        "error": (0.5 + error / (2 * reach or 1), DIVERGING),
    }
    (across, upwards), bottom = example.points, _TOP + _SIDE
    names = [shortened(name, 5) for name in example.axes]
    marks = [
        text(_LEFT - 4, y, label, "end")
        for y, label in (
            (_TOP + 4, f"{upwards.high:.3g}"),
            (_TOP + _SIDE / 2, names[1]),
            (bottom - 4, f"{upwards.low:.3g}"),
        )
    ]
    for i, (name, (shares, anchors)) in enumerate(panels.items()):
        left = _LEFT + i * (_SIDE + _GAP)
        pixels = np.where(index < 0, np.nan, shares[index])
        marks.append(text(left + _SIDE / 2, 8, name, "middle"))
        marks.append(image(pixels, anchors, x=left, y=_TOP, width=_SIDE, height=_SIDE))
    marks += _ends(_LEFT, _SIDE, bottom + 9, across.low, across.high)
    marks.append(text(_LEFT + _SIDE / 2, bottom + 9, names[0], "middle"))
    for left, width, anchors, ends in (
        (_LEFT, 2 * _SIDE + _GAP, SEQUENTIAL, (low, high)),
        (_LEFT + 2 * (_SIDE + _GAP), _SIDE, DIVERGING, (-reach, reach)),
    ):
        ramp = np.linspace(0, 1, 17)[None]
        marks.append(image(ramp, anchors, x=left, y=bottom + 21, width=width, height=7))
        marks += _ends(left, width, bottom + 37, *ends)
    return bottom + 46, marks


def _ends(left: float, width: float, y: float, low: float, high: float) -> list[str]:
    return [text(left, y, f"{low:.3g}"), text(left + width, y, f"{high:.3g}", "end")]
