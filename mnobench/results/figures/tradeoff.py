"""Error against what a model costs, with the Pareto front."""

import itertools
import math
from collections.abc import Iterator, Sequence

from mnobench.results.figures.axes import Scale, frame
from mnobench.results.figures.svg import (
    GREY,
    WIDTH,
    Colours,
    Figure,
    Point,
    dot,
    path,
    series,
    shortened,
    text,
    text_width,
)
from mnobench.results.leaderboard import Board
from mnobench.results.text import number

_LEFT, _TOP, _BOTTOM = 62, 10, 262
_MOST_LABELS = 40
# The property of a row, its name, and the least value that a log axis shows.
_COSTS = {"parameters": ("parameters", 1.0), "fit_seconds": ("seconds to fit", 0.01)}

Box = tuple[float, float, float, float]


def pareto_front(points: Sequence[Point]) -> list[Point]:
    """The (cost, error) pairs that no other matches in one and beats in the other, by cost."""
    front: list[Point] = []
    for point in sorted(points):
        if not front or point[1] < front[-1][1]:
            front.append(point)
    return front


def tradeoffs(board: Board, colours: Colours) -> Iterator[Figure]:
    for field, (name, least) in _COSTS.items():
        points = {}
        for row in board.rows:
            cost = getattr(row, field)
            if row.ranked and cost is not None and row.error is not None:
                points[row.model] = (cost, row.error)
        if len(points) > 1:
            yield Figure(
                name=field,
                title=f"Error against {name}",
                caption="The line and the filled dots are the Pareto front: no model is both "
                "cheaper and more accurate."
                + f" Less than {least:g} is drawn at {least:g}."
                * (min(points.values())[0] < least),
                height=_BOTTOM + 38,
                marks=_marks(points, least, (name, board.metric), colours),
            )


def _marks(
    points: dict[str, Point], least: float, names: tuple[str, str], colours: Colours
) -> list[str]:
    costs, errors = zip(*points.values(), strict=True)
    x = Scale.around([max(cost, least) for cost in costs], (_LEFT, WIDTH - 14), margin=0.1)
    y = Scale.around(errors, (_BOTTOM, _TOP), margin=0.09)
    pixels = {point: (x(max(point[0], least)), y(point[1])) for point in points.values()}
    front = pareto_front(list(pixels))
    stairs = [(pixels[front[0]][0], y.pixels[1])]
    for across, down in map(pixels.__getitem__, front):
        stairs += [(across, stairs[-1][1]), (across, down)]
    stairs.append((x.pixels[1], stairs[-1][1]))
    marks = [*frame(x, y, *names), path(stairs, stroke=GREY, stroke_dasharray="4 3")]
    taken = [(px - 5, py - 5, px + 5, py + 5) for px, py in pixels.values()]
    taken += [(a[0] - 1, a[1] - 1, b[0] + 1, b[1] + 1) for a, b in itertools.pairwise(stairs)]
    for i, (model, point) in enumerate(points.items()):
        tip = f"{model}: {names[1]} {number(point[1])}, {names[0]} {number(point[0])}"
        mark = dot(*pixels[point], colours[model], hollow=point not in front, radius=4.5)
        label = _label(shortened(model), pixels[point], taken) if i < _MOST_LABELS else ""
        marks.append(series(model, tip, mark, label))
    return marks


def _label(label: str, point: Point, taken: list[Box]) -> str:
    """Puts a label in the nearest free place, and adds that to `taken`."""
    half, best = text_width(label) / 2, (math.inf, 0, point, point)
    for distance, eighths in itertools.product((7, 18, 32), (0, 4, 7, 1, 6, 2, 5, 3)):
        dx, dy = math.cos(eighths * math.pi / 4), math.sin(eighths * math.pi / 4)
        end = (point[0] + distance * dx, point[1] + distance * dy)
        cx, cy = end[0] + half * round(dx), end[1] + 6 * round(dy)
        own = (cx - half, cy - 6, cx + half, cy + 6)
        outside = own[0] < _LEFT or own[1] < 0 or own[2] > WIDTH or own[3] > _BOTTOM
        clash = math.fsum(_overlap(own, box) for box in taken) + 1e6 * outside
        if clash < best[0]:
            best = (clash, distance, end, (cx, cy))
        if not clash:
            break
    _, distance, end, (cx, cy) = best
    taken.append((cx - half, cy - 6, cx + half, cy + 6))
    leader = path([point, end], stroke=GREY, stroke_width=0.6) if distance > 7 else ""
    return leader + text(cx, cy, label, "middle")


def _overlap(a: Box, b: Box) -> float:
    return max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
