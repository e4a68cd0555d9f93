"""Compares measured errors with the published ones that a card quotes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from pydantic import BaseModel, FiniteFloat, ValidationError

from mnobench.registry import fold
from mnobench.results.boards import Board, Row
from mnobench.results.captions import conditions
from mnobench.results.components import installed
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value, judged
from mnobench.results.tables.tasks import mark_notes
from mnobench.results.text import counted, listed, number
from mnobench.results.uncertainty.differences import TIE, difference_from_figure

UNTESTED = "not tested"
_MEDIANS = ("rollout",)  # APEBench, whose score it is, reports the median over seeds
_NOISE = (
    f"{TIE}: the 95% interval of the ratio contains 1, by the same test as between two of our "
    "models. A published figure counts as one seed, on a test as noisy as ours, so a factor of "
    "less than about 2 ties."
)
_UNLIKE = (
    "No comparison is like for like: their figures are quoted, not run here, so the code of the "
    "model, its training and the random numbers differ even where the name is the same."
)


class Published(BaseModel):
    source: str
    note: str = ""
    metrics: dict[str, dict[str, FiniteFloat]] = {}

    def ranking(self, metric: str) -> list[tuple[str, float]]:
        return sorted(self.metrics.get(metric, {}).items(), key=lambda entry: entry[1])


def published(board: Board) -> Published | None:
    """The published results on the board's card, if they include the board's metric."""
    for cell in board.cells:
        try:
            quoted = Published.model_validate(cell.settings["dataset"]["published"])
        except (KeyError, TypeError, ValidationError):
            continue
        if quoted.ranking(board.metric):
            return quoted
    return None


@dataclass(frozen=True)
class Match:
    """A published figure, with our model of the same kind if one was run."""

    name: str
    value: float
    row: Row | None = None

    @property
    def ours(self) -> float | None:
        """Our error, summarised over seeds as the source does: by the median or the mean."""
        if not (self.row and self.row.ranked):
            return None
        return median(self.row.errors.values()) if self.row.metric in _MEDIANS else self.row.error

    @property
    def ratio(self) -> float | None:
        return self.ours / self.value if self.ours is not None and self.value > 0 else None

    @property
    def verdict(self) -> str | None:
        if self.row is None or self.ours is None:
            return None
        found = difference_from_figure(self.row, self.ours, self.value)
        return found.verdict if found else UNTESTED


def matches(board: Board) -> Iterator[Match]:
    """Pair each published result with our models, by label or else by architecture.

    Letter case and hyphens are ignored. A model that knows more than its samples is left out.
    """
    quoted, plain = published(board), [row for row in board.rows if row.from_samples_alone]
    for name, value in quoted.ranking(board.metric) if quoted else ():
        aliased = (e for e in installed("architecture") if fold(name) in map(fold, e.published_as))
        names = {fold(name), *(fold(entry.name) for entry in aliased)}
        rows = [row for row in plain if fold(row.model) in names]
        rows = rows or [row for row in plain if fold(row.cells[0].architecture) in names]
        yield from [Match(name, value, row) for row in rows] or [Match(name, value)]


def best_match(board: Board) -> Match | None:
    """The least published figure, with the model of our least error, whatever their kinds."""
    if (quoted := published(board)) is None:
        return None
    name, value = quoted.ranking(board.metric)[0]
    rivals = [Match(name, value, row) for row in board.ranked if row.from_samples_alone]
    return min(rivals, key=lambda match: match.ours or 0, default=None)


def _unlike(quoted: Published, rows: Sequence[Row]) -> str:
    """What each side of a comparison had."""
    theirs = f"{quoted.source.rstrip('.')}. {quoted.note}".rstrip()
    return f"source: {theirs}" + (f" Ours: {conditions(rows)}." if rows else "")


def tally(found: Iterable[Match]) -> Counter[str]:
    return Counter(match.verdict for match in found if match.verdict)


def published_table(board: Board) -> Iterator[Table]:
    if (quoted := published(board)) is None:
        return
    found, medians = list(matches(board)), board.metric in _MEDIANS
    lines: list[list[Value | str]] = []
    for match in found:
        row = match.row
        mean = row.error if row and row.ranked else None
        lines.append(
            [
                match.name,
                Value(number(match.value)),
                row.model + row.marks if row else "-",
                *(Value(number(value)) for value in (*[mean] * medians, match.ours, match.ratio)),
                match.verdict or (row.state if row else "not run"),
            ]
        )
    paired = [match.row for match in found if match.row]
    notes = [_unlike(quoted, [row for row in paired if row.ranked]), *mark_notes(paired)]
    if counts := tally(found):
        notes += [
            _UNLIKE,
            f"ratio: our {'median' if medians else 'mean'} over seeds, divided by their value.",
        ]
    if tested := counts.total() - counts[UNTESTED]:
        notes.append(
            f"Of {counted(tested, 'pair')}, ours is lower in {counts['lower']}, {TIE} in "
            f"{counts[TIE]} and higher in {counts['higher']}. {_NOISE}"
        )
    if (best := best_match(board)) and best.row:
        notes.append(
            f"The least published error is {number(best.value)}, of {best.name}. Our least is "
            f"{number(best.ours)}, of {best.row.model}{best.row.marks}."
        )
    if counts[UNTESTED]:
        notes.append(
            f"{UNTESTED}: {counted(counts[UNTESTED], 'pair')}, where our test's noise is unknown."
        )
    ours_header = ["our mean", *["our median"] * medians]
    yield Table(
        name=f"{slug(board.dataset)}.published",
        title=f"{board.dataset}: published {board.metric}, not run here, beside ours",
        header=["their model", "theirs", "our model", *ours_header, "ratio", "ours is"],
        rows=lines,
        notes=notes,
    )


def published_overview(boards: Sequence[Board]) -> Iterator[Table]:
    """A row for each data set: best against best, each pair of one kind, and what is unlike."""
    pairs = [
        {f"{m.row.model} / {m.name}": m for m in matches(board) if m.row and m.verdict}
        for board in boards
    ]
    names = list(dict.fromkeys(name for own in pairs for name in own))
    lines: list[list[Value | str]] = []
    shown: list[Match] = []
    for board, own in zip(boards, pairs, strict=True):
        quoted, best = published(board), best_match(board)
        if not (quoted and best and best.row):
            continue
        shown += (compared := [best, *own.values()])
        rows = list(dict.fromkeys(match.row for match in compared if match.row))
        lines.append(
            [
                board.dataset,
                judged(best.ratio, best.verdict),
                Value(number(best.ours), best.row.marks),
                best.row.model,
                Value(number(best.value)),
                best.name,
                *(judged(own[n].ratio, own[n].verdict) if n in own else Value("-") for n in names),
                _unlike(quoted, rows),
            ]
        )
    if not lines:
        return
    rows = [match.row for match in shown if match.row]
    metrics = listed(
        f"{row.metric} (the {'median' if row.metric in _MEDIANS else 'mean'} over our seeds)"
        for row in rows
    )
    notes = [
        _UNLIKE,
        f"Each ratio is our error divided by theirs, in {metrics}. best / best: our least test "
        "error against the least that the card quotes."
        + " The columns after their model pair one of ours with theirs of that name or kind."
        * bool(names),
        _NOISE,
        *[f"{UNTESTED}: our test's noise is unknown."] * bool(tally(shown)[UNTESTED]),
        *mark_notes(rows),
    ]
    best_columns = ["best / best", "our best", "our model", "their best", "their model"]
    yield Table(
        name="published",
        title="Our errors against the published ones",
        header=["data set", *best_columns, *names, "how they differ"],
        rows=lines,
        notes=notes,
        remarks=True,
    )
