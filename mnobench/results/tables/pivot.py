"""The table for a paper: a row for each model, and a column for each data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from mnobench.errors import InputError
from mnobench.registry import suggest
from mnobench.results import captions
from mnobench.results.boards import Board, Row, in_suite_order, make_boards
from mnobench.results.frame import scores
from mnobench.results.tables.layout import Table, Value
from mnobench.results.tables.leaderboard import BROUGHT, variant_notes, with_spread
from mnobench.results.tables.tasks import (
    INTERPOLATED,
    INTERPOLATED_NOTE,
    mark_notes,
    task_notes,
)
from mnobench.results.text import listed
from mnobench.results.uncertainty.differences import (
    TIE,
    Difference,
    describe_test,
    difference,
    leaders,
)
from mnobench.storage.records import Record

_MARKS = {"lower": " <", "higher": " >"}


@dataclass(frozen=True)
class Pivot:
    boards: Sequence[Board]
    """One board for each column, which shows one data set in one metric."""
    against: str | None = None

    @cached_property
    def models(self) -> list[str]:
        return in_suite_order(self.boards)

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(board.metric for board in self.boards))

    @cached_property
    def leaders(self) -> list[list[str]]:
        """For each board, the best model and its ties. Empty if only one model is ranked."""
        return [[row.model for row in leaders(b)] if b.ranked[1:] else [] for b in self.boards]

    @cached_property
    def mean_ranks(self) -> dict[str, dict[str, float]]:
        """Each model's mean rank, by metric.

        It needs two data sets, and counts only the models that are ranked on all of them.
        """
        found = {}
        for metric in self.metrics:
            boards = [board for board in self.boards if board.metric == metric and board.ranked]
            errors = [{row.model: row.error or 0 for row in board.ranked} for board in boards]
            models = [model for model in self.models if all(model in each for each in errors)]
            if models[1:] and boards[1:]:
                found[metric] = {
                    model: fmean(_rank(each[model], [each[m] for m in models]) for each in errors)
                    for model in models
                }
        return found

    def figures(self) -> Iterator[dict[str, Any]]:
        """Yield a row for each model on each board, in full precision, for CSV and JSON."""
        for board, best in zip(self.boards, self.leaders, strict=True):
            for row in board.rows:
                versus = self._versus(board, row)
                yield {
                    "model": row.model,
                    "dataset": board.dataset,
                    "metric": board.metric,
                    "status": "ok" if row.ranked else row.state,
                    "seeds": len(row.finished),
                    "mean": row.error if row.ranked else None,
                    "sd": row.spread if row.ranked and row.cells[1:] else None,
                    "best": row.model in best,
                    "mean_rank": self.mean_ranks.get(board.metric, {}).get(row.model),
                    "over_budget": row.over_budget,
                    "augmented": row.augmented,
                    "brought": row.brought,
                    "interpolated": _interpolated(row),
                    "n_test": min((c.n_test for c in row.finished if c.n_test), default=None),
                    **({"against": self.against} if self.against else {}),
                    **(vars(versus) | {"verdict": versus.verdict} if versus else {}),
                }

    def _versus(self, board: Board, row: Row) -> Difference | None:
        base = next((other for other in board.rows if other.model == self.against), None)
        return difference(row, base) if base and base is not row else None

    def values(self, index: int) -> dict[str, Value]:
        """The values of one column, by model."""
        board, found = self.boards[index], {}
        for row in board.rows:
            if not row.ranked:
                lost = f" {len(row.cells) - len(row.finished)} of {len(row.cells)}"
                absent = all(cell.status == "ok" for cell in row.cells)
                found[row.model] = Value("-" if absent else row.state + lost * bool(row.finished))
                continue
            versus = self._versus(board, row)
            mark = INTERPOLATED * _interpolated(row) + row.marks
            mark += _MARKS.get(versus.verdict if versus else TIE, "")
            bold = row.model in self.leaders[index]
            found[row.model] = Value(with_spread(row), mark, bold)
        return {model: found.get(model, Value("-")) for model in self.models}

    def rank_values(self, metric: str) -> dict[str, Value]:
        ranks = self.mean_ranks[metric]
        return {m: Value(f"{ranks[m]:.2f}" if m in ranks else "-") for m in self.models}

    def named(self, name: str, metric: str) -> str:
        return f"{name} ({metric})" if self.metrics[1:] else name

    def table(self, emphasis: str = "Bold") -> Table:
        """Build the table. `emphasis` is how the caption refers to bold entries."""
        header = [self.named(board.dataset, board.metric) for board in self.boards]
        header += [self.named("mean rank", metric) for metric in self.mean_ranks]
        columns = [
            *map(self.values, range(len(self.boards))),
            *map(self.rank_values, self.mean_ranks),
        ]
        brought = {row.model for row in self.rows if row.brought}
        return Table(
            name="pivot",
            title=self.caption(emphasis),
            header=["model", *header],
            rows=[[m + "*" * (m in brought), *(c[m] for c in columns)] for m in self.models],
            notes=list(self.notes()),
        )

    @property
    def rows(self) -> list[Row]:
        return [row for board in self.boards for row in board.rows]

    def caption(self, emphasis: str) -> str:
        rows = self.rows
        several = any(row.cells[1:] for row in rows)
        seeds = captions.seed_count(rows)
        over = f"mean and standard deviation over {seeds}" if several else f"from {seeds}"
        sentences = [
            f"Test {listed(self.metrics)}, {over}; lower is better.",
            captions.data_budget(self.boards),
            captions.tested_on([cell for row in rows for cell in row.cells]),
            captions.training_budget(rows),
        ]
        if any(self.leaders):
            sentences.append(f"{emphasis}: the lowest error, and errors within noise of it.")
        if self.against:
            sentences.append(f"< and >: lower and higher than {self.against}, beyond noise.")
        if any(self.leaders):
            sentences.append(describe_test(rows))
        return " ".join(filter(None, sentences))

    def notes(self) -> Iterator[str]:
        rows = self.rows
        if self.mean_ranks:
            yield (
                "mean rank: a model's rank by mean error, averaged over the data sets. Only "
                "models that finished on all of them are ranked."
            )
        entries = [e.text for i in range(len(self.boards)) for e in self.values(i).values()]
        if "-" in entries:
            yield "-: the model was not run on that data set, or was not scored in that metric."
        if any(cell.status != "ok" for row in rows for cell in row.cells):
            yield (
                "No value is shown unless all seeds finished, since the remaining seeds would "
                "flatter the model."
            )
        if any(map(_interpolated, rows)):
            yield INTERPOLATED_NOTE
        if brought := [row.model for row in rows if row.brought]:
            yield f"* {listed(brought)}: {BROUGHT}"
        yield from mark_notes(rows)
        yield from self._remarks()

    def _remarks(self) -> Iterator[str]:
        """The warnings of the leaderboards, each with the models and data sets that it concerns."""
        places: dict[str, dict[str, None]] = {}
        for board in self.boards:
            for row in board.rows:
                said = [remark for cell in row.cells for remark in cell.remarks]
                if not board.shares_test and (size := captions.size_of_test(row.cells)):
                    said.append(f"test size {size}")
                for note in (*task_notes(row, routine=False), *variant_notes(row), *said):
                    places.setdefault(note, {})[f"{row.model} on {board.dataset}"] = None
        for note, (*where,) in places.items():
            more = f" and {len(where) - 3} more" if where[4:] else ""
            yield f"{', '.join(where[:3] if more else where)}{more}: {note}"


def _rank(value: float, values: Sequence[float]) -> float:
    """The rank of `value`, from 1. Tied values get the mean of their ranks."""
    return sum(other < value for other in values) + (values.count(value) + 1) / 2


def _interpolated(row: Row) -> bool:
    grid = row.metric.rpartition("@")[2]
    scored = (each for cell in row.cells for each in cell.resolutions)
    return any(each.interpolated and str(each.grid) == grid for each in scored)


def make_pivot(
    records: Sequence[Record], metrics: Sequence[str] = (), against: str | None = None
) -> Pivot:
    """Build the pivot of some records. Without `metrics`, each data set uses its ranking metric."""
    records = [record.model_copy(update={"metrics": scores(record)}) for record in records]
    by_metric = [make_boards(records, metric) for metric in [*dict.fromkeys(metrics)] or [""]]
    boards = [board for same_data in zip(*by_metric, strict=True) for board in same_data]
    pivot = Pivot(boards, against)
    if against is not None and against not in pivot.models:
        hint = suggest(against, pivot.models) or f" There are: {', '.join(pivot.models)}."
        raise InputError(f'--against: no model in the results is named "{against}".{hint}')
    return pivot
