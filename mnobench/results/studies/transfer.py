"""Estimates how many training samples a model saves by starting from a pretrained parent."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mnobench.results.boards import Board, Row
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.tables.tasks import task_notes
from mnobench.results.text import number
from mnobench.results.variants import data_apart_from, without_keys

Curve = dict[int, Row]
"""A model's results by the number of training functions, in increasing order."""


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """One architecture over a sweep of `n_alpha`, both started from a parent and from scratch."""

    dataset: str
    tuned: Curve
    scratch: Curve

    @property
    def rows(self) -> tuple[Row, Row]:
        return next(iter(self.tuned.values())), next(iter(self.scratch.values()))

    @property
    def name(self) -> str:
        return ".".join(["transfer", *map(slug, (self.dataset, *(r.model for r in self.rows)))])


def transfers(boards: Sequence[Board]) -> Iterator[Transfer]:
    sweeps: dict[tuple[object, ...], list[Board]] = {}
    for board in boards:
        if cell := next((cell for cell in board.cells if cell.n_alpha and cell.n_u), None):
            data = data_apart_from(cell, ["n_alpha", "sweep"])
            sweeps.setdefault((data, cell.n_u, board.metric), []).append(board)
    for sweep in sweeps.values():
        curves = _curves(sweep)
        swept = sweep[0].cells[0].dataset_sweep
        alone = swept and list(swept.values) == ["n_alpha"]
        name = swept.name if swept and alone else without_keys(sweep[0].dataset, ["n_alpha"])
        for tuned, scratch in itertools.permutations(curves, 2):
            first, second = (next(iter(curve.values())).cells[0] for curve in (tuned, scratch))
            alike = first.architecture == second.architecture and len(scratch) > 1
            if alike and first.parent and not second.parent:
                yield Transfer(dataset=name, tuned=tuned, scratch=scratch)


def _curves(sweep: Sequence[Board]) -> list[Curve]:
    curves: dict[str, Curve] = {}
    for row in (row for board in sweep for row in board.ranked if not row.brought):
        cell = row.cells[0]
        if cell.n_alpha and cell.n_u and (row.error or 0) > 0:
            curves.setdefault(row.model, {})[cell.n_alpha * cell.n_u] = row
    return [dict(sorted(curve.items())) for curve in curves.values()]


def samples_needed(errors: dict[int, float], target: float) -> float | None:
    """The size at which the error first falls to `target`, interpolated on log-log axes.

    `errors` are by increasing size. Returns None rather than extrapolate: if the first error is
    already below the target, or if no error reaches it.
    """
    (size, error), *_ = errors.items()
    if error <= target:
        return size if error == target else None
    for (n0, e0), (n1, e1) in itertools.pairwise(errors.items()):
        if e1 <= target:
            logs = [math.log(value) for value in (e0, target, e1)]
            return n0 * (n1 / n0) ** ((logs[0] - logs[1]) / (logs[0] - logs[2] or 1))
    return None


def transfer_tables(boards: Sequence[Board]) -> Iterator[Table]:
    for transfer in transfers(boards):
        tuned, scratch = transfer.rows
        errors = {size: row.error or 0 for size, row in transfer.scratch.items()}
        lines: list[list[Value | str]] = []
        for size, row in transfer.tuned.items():
            error, smallest = row.error or 0, min(errors)
            if (needed := samples_needed(errors, error)) is not None:
                saving = [f"{needed:,.0f}", f"{round(needed - size):,}"]
            elif errors[smallest] < error:
                saving = [f"at most {smallest:,}", "-"]
            else:
                saving = [f"more than {max(errors):,}", "-"]
            texts = [f"{size:,}", number(error), number(errors.get(size)), *saving]
            lines.append([*map(Value, texts)])
        yield Table(
            name=transfer.name,
            title=f"{transfer.dataset}: the samples that {tuned.model} saves over {scratch.model}",
            header=["new functions", "with parent", "from scratch", "scratch needs", "saved"],
            rows=lines,
            notes=[
                f"with parent, from scratch: the mean {tuned.metric} over seeds of {tuned.model} "
                f"and of {scratch.model}.",
                "scratch needs: the number of training functions with which the model from "
                "scratch first reaches the same error, interpolated on log-log axes and never "
                "extrapolated. saved: that number minus the new functions. It is not tested "
                "against noise, and does not count the parent's training data.",
                *(f"{tuned.model}: {note}" for note in [*task_notes(tuned)][-1:]),
            ],
        )
