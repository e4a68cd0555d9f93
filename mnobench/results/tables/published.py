"""Compares measured errors with the published ones that a card quotes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median

from pydantic import BaseModel, FiniteFloat, ValidationError

from mnobench.registry import fold
from mnobench.results.boards import Board, Row
from mnobench.results.components import installed
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.tables.tasks import mark_notes
from mnobench.results.text import counted, number
from mnobench.results.uncertainty.differences import TIE

UNTESTED = "not tested"
_MEDIANS = ("rollout",)  # APEBench, whose score it is, reports the median over seeds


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
    def verdict(self) -> str | None:
        if self.row is None or self.ours is None:
            return None
        if self.row.interval is None:
            return UNTESTED
        ends = [self.ours, *self.row.interval]
        return "lower" if max(ends) < self.value else "higher" if min(ends) > self.value else TIE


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


def tally(found: Iterable[Match]) -> Counter[str]:
    return Counter(match.verdict for match in found if match.verdict)


def published_table(board: Board) -> Iterator[Table]:
    if (quoted := published(board)) is None:
        return
    found, medians = list(matches(board)), board.metric in _MEDIANS
    lines: list[list[Value | str]] = []
    for match in found:
        row, ours = match.row, match.ours
        ratio = ours / match.value if ours is not None and match.value > 0 else None
        mean = row.error if row and row.ranked else None
        lines.append(
            [
                match.name,
                Value(number(match.value)),
                row.model + row.marks if row else "-",
                *(Value(number(value)) for value in (*[mean] * medians, ours, ratio)),
                match.verdict or (row.state if row else "not run"),
            ]
        )
    notes = [f"source: {quoted.source.rstrip('.')}. {quoted.note}".rstrip()]
    notes += mark_notes(match.row for match in found if match.row)
    if counts := tally(found):
        notes.append(
            f"ratio: our {'median' if medians else 'mean'} over seeds, divided by their value."
        )
    if tested := counts.total() - counts[UNTESTED]:
        notes.append(
            (
                f"Of {counted(tested, 'pair')}, ours is lower in {counts['lower']}, {TIE} in "
                f"{counts[TIE]} and higher in {counts['higher']}. {TIE}: our 95% interval contains "
                "their value, whose own noise is not known."
            )
            + " With one seed, that interval ignores the variation between training runs."
            * any(m.row and m.row.interval and not m.row.cells[1:] for m in found)
        )
    if (
        best := next((r for r in board.rows if r.ranked and r.from_samples_alone), None)
    ) is not None:
        name, least = quoted.ranking(board.metric)[0]
        notes.append(
            f"The least published error is {number(least)}, of {name}. Our least is "
            f"{number(best.error)}, of {best.model}{best.marks}."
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
