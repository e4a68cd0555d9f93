"""Figures with a line for each model: its errors, and its range of ranks."""

from collections.abc import Iterator, Sequence

from mnobench.results.boards import Board
from mnobench.results.bounds.verdict import is_contradicted
from mnobench.results.figures.chart import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    SKY,
    WIDTH,
    Axis,
    Figure,
    Spec,
    keyed,
    layer,
    layered,
    shortened,
)
from mnobench.results.studies import physics
from mnobench.results.tables.leaderboard import CAPPED, CERTIFIED, cap_matters
from mnobench.results.tables.published import matches, published
from mnobench.results.tables.tasks import mark_caption
from mnobench.results.text import number, printable, upper_limit

_LINE = 18
_KINDS = {
    "test": (BLUE, "circle"),
    CAPPED: (SKY, "cross"),
    CERTIFIED: (GREEN, "triangle-left"),
    "ood": (ORANGE, "square"),
    "published": (GREY, "diamond"),
}


class Strips:
    """A chart of named horizontal lines. A data row's `line` is its index from the top."""

    def __init__(self, names: Sequence[str], models: Sequence[str]) -> None:
        self.names, self.models = names, models
        self.y = Axis("", len(names) - 0.5, -0.5).channel("line") | {"axis": None}

    def row(self, line: int, tip: str = "", **fields: object) -> Spec:
        model = self.models[line] if line < len(self.models) else None
        said = printable(": ".join(filter(None, [self.names[line], tip])))
        return {"line": line, "model": model, "tip": said, **fields}

    def texts(self, texts: Sequence[str], *, right: bool = False) -> Spec:
        rows = [self.row(line, label=shortened(text)) for line, text in enumerate(texts)]
        mark = {"type": "text", "align": "left" if right else "right"}
        x = {"value": WIDTH + 8 if right else -8}
        return layer(rows, mark, x=x, y=self.y, text={"field": "label"})

    def spec(self, layers: Sequence[Spec]) -> Spec:
        return layered([*layers, self.texts(self.names)], _LINE * max(len(self.names), 2))


def marks(rows: Sequence[Spec], kinds: dict[str, tuple[str, str]], **at: Spec) -> Spec:
    """Points whose `kind` has a colour and a shape, with a legend of those that occur."""
    used = {kind: style for kind, style in kinds.items() if any(r["kind"] == kind for r in rows)}
    colour, shape = (
        keyed("kind", {kind: style[i] for kind, style in used.items()}, columns=3) for i in (0, 1)
    )
    return layer(
        rows, {"type": "point", "filled": True, "size": 55}, **at, color=colour, shape=shape
    )


def errors_figure(board: Board) -> Iterator[Figure]:
    rows = [row for row in board.rows if row.error is not None]
    if not rows:
        return
    theirs = list(matches(board))
    alone = [match for match in theirs if match.row not in rows]
    names = [r.model + r.marks + " (seed missing)" * (not r.ranked) for r in rows]
    strips = Strips([*names, *(match.name for match in alone)], [row.model for row in rows])
    points, bars = [], []
    for match in theirs:
        line = rows.index(match.row) if match.row in rows else len(rows) + alone.index(match)
        tip = f"published as {match.name}, {number(match.value)}"
        points.append(strips.row(line, tip, kind="published", x=match.value))
    for line, row in enumerate(rows):
        for kind, value in (("ood", row.ood), ("test", row.error)):
            if value is not None:
                points.append(strips.row(line, f"{kind} {number(value)}", kind=kind, x=value))
        bound = row.certificate if board.metric == "rel_l2" else None
        if bound and not (bound.vacuous or is_contradicted(bound)):
            tip, limit = f"{CERTIFIED} {upper_limit(bound.log10_value)}", bound.log10_value or 0
            points.insert(0, strips.row(line, tip, kind=CERTIFIED, x=10 ** min(limit, 0)))
            if cap_matters(row):
                tip = f"{CAPPED} {number(row.capped)}"
                points.append(strips.row(line, tip, kind=CAPPED, x=row.capped))
        if ends := row.interval:
            bars.append(strips.row(line, " to ".join(map(number, ends)), x=ends[0], end=ends[1]))
    x = Axis.around(board.metric, [point["x"] for point in points], margin=0.1)
    at, quoted = {"x": x.channel("x"), "y": strips.y}, published(board)
    bar = {"type": "rule", "color": BLUE, "strokeWidth": 5, "opacity": 0.35}
    ood = any(row.ood is not None for row in rows)
    yield Figure(
        name="errors",
        title="Errors in and out of distribution" if ood else "Errors",
        caption=f"The {board.metric} on the test."
        + " Bars are 95% intervals, cut off at the ends of the axis." * bool(bars)
        + f" The certificate limits {CAPPED}, in which each function counts at most 1."
        * any(point["kind"] == CAPPED for point in points)
        + " ood: on operators outside the training range, which the certified error does not cover."
        * ood
        + mark_caption(rows)
        + (f" Published: {quoted.source.rstrip('.')}." if quoted else ""),
        spec=strips.spec(
            [layer(bars, bar, **at, x2={"field": "end"}), marks(points, _KINDS, **at)]
        ),
    )


def physics_figures(board: Board) -> Iterator[Figure]:
    for name, truth in physics.truths(board).items():
        scores = {r.model: v for r in board.ranked if (v := physics.score(r, name)) is not None}
        strips = Strips(list(scores), list(scores))
        points = [strips.row(i, number(value), x=value) for i, value in enumerate(scores.values())]
        x = Axis.around(name, [truth, *scores.values()], margin=0.1).channel("x")
        line = [{"x": truth, "tip": f"the true solution: {number(truth)}"}]
        dots = {"type": "point", "filled": True, "size": 55, "color": BLUE}
        yield Figure(
            name=f"physics.{name}",
            title=f"How well the equation is obeyed: {name}",
            caption=f"{name}: {physics.MEANINGS[name]}. Models are in order of their error. The "
            f"line is the true solution's score. {physics.FLOOR}",
            spec=strips.spec(
                [
                    layer(line, {"type": "rule", "color": INK}, x=x),
                    layer(points, dots, x=x, y=strips.y),
                ]
            ),
        )


def ranks_figure(board: Board) -> Iterator[Figure]:
    if (found := board.separation) is None:
        return
    ranges = {row.model: ends for row in board.rows if (ends := found.ranks(row.model))}
    strips = Strips(list(ranges), list(ranges))
    bars = [
        strips.row(line, f"rank {best} to {worst}", x=best - 0.4, end=worst + 0.4)
        for line, (best, worst) in enumerate(ranges.values())
    ]
    ticks = range(1, found.ranked + 1, 1 + found.ranked // 14)
    x = Axis("rank", 0.5, found.ranked + 0.5, ticks=ticks).channel("x")
    bar = {"type": "rule", "color": BLUE, "strokeWidth": 10}
    yield Figure(
        name="ranks",
        title="Proven ranks",
        caption=f"With {100 * (1 - found.delta):g}% confidence, each of these fitted models has a "
        "rank by capped error within its bar. Another seed could give another order.",
        spec=strips.spec([layer(bars, bar, x=x, x2={"field": "end"}, y=strips.y)]),
    )
