"""Figures with a line for each model: its errors, and each bound against its measurement."""

import math
from collections.abc import Iterator, Sequence

from mnobench.formats.records import BoundRecord
from mnobench.results.bound_tables import bounded, worst_bounds
from mnobench.results.figures.axes import Scale, x_axis
from mnobench.results.figures.svg import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    RED,
    WIDTH,
    Figure,
    Point,
    dot,
    numeral,
    path,
    series,
    shortened,
    tag,
    text,
    text_width,
)
from mnobench.results.leaderboard import Board
from mnobench.results.published import published
from mnobench.results.store import slug
from mnobench.results.text import number, upper_limit
from mnobench.results.verdict import verdict

_TOP, _LINE = 24, 18
_FURTHEST = 100  # beyond 10 to this power, one bound would squeeze all others into a pixel
_VERDICTS = {"vacuous": ORANGE, "contradicted": RED}


def _left(labels: Sequence[str]) -> float:
    return 12 + max(text_width(shortened(label)) for label in labels)


def _height(index: int, line: float = _LINE) -> float:
    return _TOP + line * (index + 0.5)


def _tick(x: float, y: float, colour: str) -> str:
    return path([(x, y - 6), (x, y + 6)], stroke=colour, stroke_width=2)


def _legend(entries: dict[str, str]) -> list[str]:
    """From names to marks that are drawn at the origin."""
    marks, right = [], WIDTH - 4.0
    for name, mark in reversed(entries.items()):
        right -= text_width(name)
        marks.append(tag("g", mark, text(8, 0, name), transform=f"translate({right - 8:.0f} 9)"))
        right -= 20
    return marks


def interval_marks(x: Scale, y: float, error: float, ends: Sequence[float] | None) -> str:
    style = {"stroke_width": "5", "stroke_opacity": "0.35", "stroke_linecap": "round"}
    bar = path([(x(end), y) for end in ends], stroke=BLUE, **style) if ends else ""
    return bar + dot(x(error), y, BLUE, radius=3.5)


def errors_figure(board: Board) -> Iterator[Figure]:
    rows = [(row, row.error) for row in board.rows if row.error is not None]
    if not rows:
        return
    quoted = published(board)
    theirs = quoted.ranking(board.metric) if quoted else []
    certified = {
        row.model: 10 ** min(bound.log10_value or 0, 0)
        for row, _ in rows
        if board.metric == "rel_l2" and (bound := row.certificate) and not bound.vacuous
        if verdict(bound) != "contradicted"
    }
    ood = {row.model: row.ood for row, _ in rows if row.ood is not None}
    left = _left([*(row.model for row, _ in rows), *(name for name, _ in theirs)])
    values = [*(value for _, value in (*rows, *theirs)), *certified.values(), *ood.values()]
    x = Scale.around(values, (left, WIDTH - 14))
    count = len(rows) + len(theirs)
    line = max(_LINE, min(238 / count, 2 * _LINE))  # as tall as the figures beside it
    bottom = _TOP + line * count
    marks, legend = x_axis(x, _TOP, bottom, board.metric), {"test": dot(0, 0, BLUE)}
    for i, (row, error) in enumerate(rows):
        y, model = _height(i, line), row.model
        parts = [text(left - 6, y, shortened(model), "end")]
        parts.append(interval_marks(x, y, error, row.interval))
        if model in certified:
            parts.append(_tick(x(certified[model]), y, GREEN))
            legend["certified"] = _tick(0, 0, GREEN)
        if model in ood:
            parts.append(dot(x(ood[model]), y, ORANGE, hollow=True))
            legend["out of distribution"] = dot(0, 0, ORANGE, hollow=True)
        marks.append(series(model, f"{model}: {number(error)}", *parts))
    for i, (name, value) in enumerate(theirs, start=len(rows)):
        y = _height(i, line)
        marks += [text(left - 6, y, shortened(name), "end", fill=GREY), dot(x(value), y, GREY)]
        legend["published"] = dot(0, 0, GREY)
    yield Figure(
        name="errors",
        title="Errors in and out of distribution" if ood else "Errors",
        caption="Bars are 95% intervals."
        + " The certified error does not cover operators outside the training range." * bool(ood)
        + (f" Published: {quoted.source.rstrip('.')}." if quoted else ""),
        height=bottom + 38,
        marks=[*marks, *_legend(legend)],
    )


def bound_figures(board: Board) -> Iterator[Figure]:
    """Each bound that was set against a measurement. Models keep their order."""
    groups: dict[str, dict[str, BoundRecord]] = {}
    for row in board.rows:
        for bound in worst_bounds(row):
            if bound.measured is not None and bound.log10_value is not None:
                groups.setdefault(bound.name, {})[row.model] = bound
    for name, bounds in groups.items():
        claims = dict.fromkeys(f"{b.kind} for {bounded(b)}" for b in bounds.values())
        source = next((f" From {b.source}." for b in bounds.values() if b.source), "")
        other = not all(bound.own_model for bound in bounds.values())
        height, marks = _bound_marks(bounds)
        caption = f"Kind: {'; '.join(claims)}.{source}"
        caption += " It covers another predictor than the one scored." * other
        yield Figure(
            name=".".join(["bound", *map(slug, name.split(":", 1))]),
            title=name,
            caption=caption,
            height=height,
            marks=marks,
        )


def _log(value: float | None) -> float | None:
    return math.log10(value) if value is not None and value > 0 else None


def _bound_marks(bounds: dict[str, BoundRecord]) -> tuple[float, list[str]]:
    left, right = _left(list(bounds)), WIDTH - 56
    logs = [v for b in bounds.values() for v in (b.log10_value, _log(b.measured), _log(b.ceiling))]
    shown = [log for log in logs if log is not None and abs(log) <= _FURTHEST]
    if any((bound.log10_value or 0) > _FURTHEST for bound in bounds.values()):
        shown.append(10)  # so that the arrow ends well past the vacuous line
    x = Scale.of_logs(shown or [0], (left, right), margin=0.08)
    bottom = _TOP + _LINE * len(bounds)
    of = ", ".join(dict.fromkeys(map(bounded, bounds.values())))
    marks = x_axis(x, _TOP, bottom, shortened(of, 48))
    legend = {"measured": dot(0, 0, INK, hollow=True)}
    edge: list[list[Point]] = []
    for i, (model, bound) in enumerate(bounds.items()):
        y, log, said = _height(i), bound.log10_value or 0, verdict(bound)
        colour = _VERDICTS.get(said, GREEN if bound.vacuous is False else BLUE)
        legend[f"{said} bound" if said in _VERDICTS else "bound"] = dot(0, 0, colour)
        start, end = x(bound.measured or 0), x.place(log)
        head = [(end - 6, y - 4), (end, y), (end - 6, y + 4)]
        marks.append(
            series(
                model,
                f"{model}: {upper_limit(log)} against {number(bound.measured)} {said}".rstrip(),
                text(left - 6, y, shortened(model), "end"),
                path([(start, y), (end, y)], stroke=colour),
                dot(start, y, INK, hollow=True),
                path(head, stroke=colour, stroke_width=2) if log > x.high else dot(end, y, colour),
                numeral(right + 6, y, upper_limit(log)),
            )
        )
        if bound.ceiling:
            edge.append([(x(bound.ceiling), y + side * _LINE / 2) for side in (-1, 1)])
    if edge:
        bands = ([(top[0], top[1] + _LINE / 2), (right, top[1] + _LINE / 2)] for top, _ in edge)
        marks.insert(0, path(*bands, stroke=RED, stroke_width=_LINE, stroke_opacity="0.08"))
        dashed = {"stroke": RED, "stroke_dasharray": "3 2"}
        marks.append(path(*edge, **dashed))
        legend["vacuous line"] = path([(0, -6), (0, 7)], **dashed)
    return bottom + 38, [*marks, *_legend(legend)]
