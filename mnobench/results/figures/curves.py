"""Lines that are named at their ends, and the training curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from mnobench.results.figures.axes import Scale, frame
from mnobench.results.figures.svg import (
    WIDTH,
    Colours,
    Figure,
    Point,
    dot,
    path,
    series,
    shortened,
    tag,
    text,
    text_width,
)
from mnobench.results.leaderboard import Board, Row
from mnobench.results.text import number

_LEFT, _TOP, _LINE = 62, 10, 12
_MOST_POINTS = 100
_MOST_TICKS = 6


@dataclass(frozen=True, kw_only=True)
class Curve:
    label: str
    model: str
    colour: str
    points: Sequence[Point]
    spans: Sequence[tuple[float, float]] = ()
    """One for each point, where the points are measurements of their own."""
    fit: Sequence[Point] = ()
    """Drawn in place of the line through the points."""


def plot_curves(
    curves: Sequence[Curve], names: tuple[str, str], *, log_x: bool
) -> tuple[float, list[str]]:
    """The height and the marks."""
    bottom = max(262, _TOP + _LINE * len(curves))
    right = WIDTH - 14 - max(text_width(shortened(curve.label, 17)) for curve in curves)
    xs, ys = zip(*(point for curve in curves for point in curve.points), strict=True)
    x = Scale.around(xs, (_LEFT, right), log=log_x, margin=0.04)
    ends = [end for curve in curves for span in curve.spans for end in span]
    y = Scale.around([*ys, *ends], (bottom, _TOP))
    swept = any(curve.spans for curve in curves) and x.log and len(set(xs)) <= _MOST_TICKS
    marks = frame(x, y, *names, at=sorted(set(xs)) if swept else None)
    lines = [[(x(a), y(b)) for a, b in curve.points] for curve in curves]
    heights = _apart([line[-1][1] for line in lines], bottom)
    for curve, line, height in zip(curves, lines, heights, strict=True):
        colour, parts = curve.colour, []
        for (px, py), span in zip(line, curve.spans, strict=False):
            parts += [path([(px, y(end)) for end in span], stroke=colour), dot(px, py, colour, 3)]
        fit = [(x(a), y(b)) for a, b in curve.fit]
        parts += [
            path(
                fit or line,
                stroke=colour,
                stroke_width=1.6,
                stroke_dasharray="5 3" if fit else None,
            ),
            path([line[-1], (right + 8, height)], stroke=colour, stroke_dasharray="1 2"),
            tag("g", text(right + 10, height, shortened(curve.label, 17)), fill=colour),
        ]
        tip = f"{curve.label}: ends at {number(curve.points[-1][1])}"
        marks.append(series(curve.model, tip, *parts))
    return bottom + 38, marks


def _apart(heights: Sequence[float], bottom: float) -> list[float]:
    """Heights near these, in the same order, at least a line apart and above `bottom`."""
    order = sorted(range(len(heights)), key=heights.__getitem__)
    moved, last = list(heights), float("-inf")
    for place, i in enumerate(order, start=1):
        lowest = bottom - _LINE * (len(order) - place)
        moved[i] = last = min(max(heights[i], last + _LINE), lowest)
    return moved


def training_curves(board: Board, colours: Colours) -> Iterator[Figure]:
    captions = {
        "validation": "On the validation operators. The weights of the best check are kept.",
        "train": "On the last batch before each check, so it is noisy.",
    }
    for key, caption in captions.items():
        rows = [(row, points) for row in board.rows if (points := _history(row, key))]
        losses = [_loss(row) for row, _ in rows]
        mixed = len(set(losses)) > 1
        curves = [
            Curve(
                label=f"{row.model} ({loss})" if mixed else row.model,
                model=row.model,
                colour=colours[row.model],
                points=points,
            )
            for (row, points), loss in zip(rows, losses, strict=True)
        ]
        if curves:
            name = "Validation loss" if key == "validation" else "Training loss"
            label = name.lower() + ("" if mixed else f" ({losses[0]})")
            height, marks = plot_curves(curves, ("step", label), log_x=False)
            caption += " The median over seeds."
            yield Figure(name=key, title=name, caption=caption, height=height, marks=marks)


def _loss(row: Row) -> str:
    recipe = row.cells[0].settings.get("training")
    return str(recipe.get("loss", "rel_l2")) if isinstance(recipe, dict) else "rel_l2"


def _history(row: Row, key: str) -> list[Point]:
    """In records of the first release each stage starts at step 0; they are put end to end."""
    seeds: dict[float, list[float]] = {}
    for cell in (*row.finished, *(cell for cell in row.cells if cell.status == "unfinished")):
        start = last = 0.0
        for check in cell.history:
            if "step" in check and key in check:
                start += last if check["step"] <= last else 0
                last = check["step"]
                seeds.setdefault(start + last, []).append(check[key])
    points = [(step, median(values)) for step, values in sorted(seeds.items())]
    return points[:: -(1 + len(points) // _MOST_POINTS)][::-1]
