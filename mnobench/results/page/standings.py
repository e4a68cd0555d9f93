"""What the page's tables show beyond the terminal's leaderboard."""

import math
from dataclasses import dataclass

from mnobench.results.figures.axes import Scale
from mnobench.results.figures.strips import interval_marks
from mnobench.results.figures.svg import GREY, INK, dot, path, tag
from mnobench.results.leaderboard import Board, Row
from mnobench.results.published import published
from mnobench.results.text import number

_WIDTH, _HEIGHT = 150, 14
_PALEST = 10  # times the least error


@dataclass(frozen=True)
class Standing:
    row: Row
    best: bool
    shade: int
    """Percent: 100 for the least error, and 0 from ten times that."""


def overview(board: Board) -> dict[str, Standing]:
    least = board.rows[0].error if board.rows[0].ranked and board.rows[1:] else None
    standings = {}
    for row in board.rows:
        best, shade = row.ranked and row.error == least, 0.0
        if row.ranked and row.error and least and least > 0:
            shade = max(0, 1 - math.log(row.error / least, _PALEST))
        standings[row.model] = Standing(row, best, 100 if best else round(100 * shade))
    return standings


def interval_scale(board: Board) -> Scale:
    quoted = published(board)
    errors = [row.error for row in board.rows if row.error is not None]
    errors += [value for _, value in quoted.ranking(board.metric)] if quoted else []
    return Scale.around(errors or [1], (4, _WIDTH - 4), margin=0.12)


def interval_svg(x: Scale, error: float, row: Row | None = None) -> str:
    """An error of ours with its interval, or without a row a published one."""
    y = _HEIGHT / 2
    track = path([(end, y) for end in x.pixels], stroke=INK, stroke_opacity="0.12")
    mark = interval_marks(x, y, error, row.interval) if row else dot(x(error), y, GREY, radius=3.5)
    return tag("svg", track, mark, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", aria_hidden="true")


def metric_table(board: Board) -> tuple[list[str], list[tuple[Row, list[tuple[str, str]]]]]:
    """The names of all metrics, and each model's means in and out of distribution."""
    names = list(dict.fromkeys(name for cell in board.cells for name in cell.metrics))

    def means(row: Row, name: str) -> tuple[str, str]:
        test = row.mean(lambda cell: cell.metrics.get(name))
        return number(test), number(row.mean(lambda cell: cell.ood_metrics.get(name)))

    return names, [(row, [means(row, name) for name in names]) for row in board.rows]
