"""Ranks the models of each data set by test error. Tightness is shown but never ranks."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mnobench.errors import InputError
from mnobench.registry import suggest
from mnobench.results.bounds.verdict import is_contradicted
from mnobench.results.clocks import Clock
from mnobench.results.uncertainty.noise import (
    Margins,
    combined,
    mean_margins,
    same_test,
    sampling_error,
    student,
)
from mnobench.results.uncertainty.separation import Separation, separate
from mnobench.results.variants import by_dataset, by_model
from mnobench.storage.records import BoundRecord, Losses, Record, section


@dataclass(frozen=True, kw_only=True, eq=False)
class Row:
    """One model's results on one data set, over all seeds. Values are None if no seed finished."""

    model: str
    cells: Sequence[Record]
    metric: str
    differs_in: str | None = None
    """How it differs from another row with the same label, in code or revisions."""

    @cached_property
    def finished(self) -> list[Record]:
        return [cell for cell in self.cells if self.metric in cell.metrics]

    @property
    def ranked(self) -> bool:
        """Whether every seed finished. The surviving seeds alone would flatter a model."""
        return len(self.finished) == len(self.cells)

    @property
    def brought(self) -> bool:
        return any(cell.brought for cell in self.cells)

    @property
    def state(self) -> str:
        """Why some seeds have no result: "failed", "unfinished" or "skipped"."""
        states = {cell.status for cell in self.cells}
        return next((name for name in ("failed", "unfinished") if name in states), "skipped")

    @property
    def over_budget(self) -> bool:
        return any(map(is_over_budget, self.cells))

    @property
    def augmented(self) -> bool:
        return any(map(is_augmented, self.cells))

    @property
    def is_solver(self) -> bool:
        return any(map(is_solver, self.cells))

    @property
    def knows_equation(self) -> bool:
        """Whether it was trained on the equation's residual, or on inputs without a solution."""
        recipes = [section(cell.settings, "training") for cell in self.cells if cell.steps]
        return any(keys.get("unsolved") or keys.get("loss") == "residual" for keys in recipes)

    @property
    def from_samples_alone(self) -> bool:
        """Only such a model is set against published figures."""
        return not (self.augmented or self.is_solver or self.knows_equation)

    @property
    def marks(self) -> str:
        """What follows its name or its error wherever models are compared."""
        return " !" * self.over_budget + " +" * self.augmented

    @property
    def errors(self) -> dict[int, float]:
        """The error of each finished seed."""
        return {cell.seed: cell.metrics[self.metric] for cell in self.finished}

    def mean(self, value: Callable[[Record], float | None]) -> float | None:
        values = [v for v in map(value, self.finished) if v is not None]
        return sum(v / len(values) for v in values) if values else None

    @property
    def error(self) -> float | None:
        return self.mean(lambda cell: cell.metrics[self.metric])

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds or, with one, the standard error over the test set."""
        if len(self.finished) > 1:
            return statistics.stdev(cell.metrics[self.metric] for cell in self.finished)
        return self.mean(lambda cell: cell.stderr.get(self.metric))

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of the mean error over seeds and test samples.

        With one seed it covers the test samples only. There is none if their noise is not known.
        """
        error, seeds = self.error, len(self.finished)
        if error is None or not (test := sampling_error(self.finished, self.metric)):
            return None
        stderr, size = test
        seed_noise = student(seeds) * (self.spread or 0) / math.sqrt(seeds) if seeds > 1 else 0
        if error <= 0 or stderr > 1.001 * error:  # only a metric with negative values does this
            half = math.hypot(seed_noise, student(size) * stderr)
            return error - half, error + half
        over_seeds = Margins(seed_noise / error, seed_noise / error)
        return combined(over_seeds, mean_margins(stderr / error, size)).around(error)

    @property
    def capped(self) -> float | None:
        """The test error in the loss of the certificate: the relative L2 error, capped at 1."""
        known = all(cell.capped_rel_l2 is not None for cell in self.finished)
        return self.mean(lambda cell: cell.capped_rel_l2) if known else None

    @property
    def ood(self) -> float | None:
        return self.mean(lambda cell: cell.ood_metrics.get(self.metric))

    @property
    def parameters(self) -> float | None:
        return self.mean(lambda cell: cell.parameters)

    @property
    def certificate(self) -> BoundRecord | None:
        """The certificate of the worst seed, so that it covers the model of every seed."""
        return _worst([cell.certificate for cell in self.finished], lambda b: b.log10_value or 0)

    @property
    def losses(self) -> dict[int, Losses]:
        """The held-out losses by seed, if every seed has an uncontradicted certificate."""
        bounds = {cell.seed: cell.certificate for cell in self.cells}
        found = {
            s: b.losses for s, b in bounds.items() if b and b.losses and not is_contradicted(b)
        }
        return found if self.ranked and len(found) == len(self.cells) else {}

    def from_training(self, name: str) -> BoundRecord | None:
        bounds = [{b.name: b for b in cell.from_training}.get(name) for cell in self.finished]
        return _worst(bounds, lambda b: b.log10_value or 0)

    @property
    def paper_bound(self) -> BoundRecord | None:
        bounds = [cell.paper_bound for cell in self.finished]
        return _worst(bounds, lambda b: (bool(b.vacuous), b.log10_tightness))


def is_over_budget(cell: Record) -> bool:
    return cell.parameter_budget is not None and (cell.parameters or 0) > cell.parameter_budget


def is_solver(cell: Record) -> bool:
    return cell.architecture == "solver"


def is_augmented(cell: Record) -> bool:
    return bool(cell.steps and section(cell.settings, "training").get("augment"))


def _worst(
    bounds: list[BoundRecord | None], key: Callable[[BoundRecord], Any]
) -> BoundRecord | None:
    if contradicted := [bound for bound in bounds if bound and is_contradicted(bound)]:
        return contradicted[0]
    return None if None in bounds else max(filter(None, bounds), key=key, default=None)


@dataclass(frozen=True, kw_only=True)
class Board:
    """The rows of one data set, best first."""

    dataset: str
    metric: str
    rows: Sequence[Row]
    differs_in: str | None = None
    """How it differs from another board with the same card, if there is one."""

    @property
    def cells(self) -> list[Record]:
        return [cell for row in self.rows for cell in row.cells]

    @property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if row.ranked]

    @cached_property
    def shares_test(self) -> bool:
        """Whether all models were scored on the same samples."""
        return same_test(*(row.cells for row in self.rows))

    @property
    def clocks(self) -> list[Clock]:
        """The clocks that timed its fits. Each gets its own column."""
        timed = [k for k in Clock if any(k.read(cell) is not None for cell in self.cells)]
        return timed or [Clock.cpu]

    @property
    def from_training(self) -> list[str]:
        """The names of the certificates from training data alone. Each gets its own column."""
        return list(dict.fromkeys(b.name for cell in self.cells for b in cell.from_training))

    @cached_property
    def separation(self) -> Separation | None:
        """The proven ranks. They use the capped rel_l2, so other metrics have none."""
        losses = {row.model: found for row in self.rows if (found := row.losses)}
        if self.metric != "rel_l2" or not losses:
            return None
        delta = max(cell.certificate.delta or 0 for cell in self.cells if cell.certificate)
        return separate(losses, sum(row.ranked for row in self.rows), delta) if delta > 0 else None


def make_boards(records: Sequence[Record], rank_by: str | None = None) -> list[Board]:
    """Group records into a leaderboard for each data set, ranked by `rank_by` or its own metric."""
    known = {name for record in records for name in record.metrics}
    if rank_by and rank_by not in known:
        raise InputError(f'no record has the metric "{rank_by}".{suggest(rank_by, known)}')
    boards = []
    for dataset in by_dataset(records):
        metric = rank_by or dataset.records[0].rank_by
        rows = [
            Row(model=model.label, cells=model.records, metric=metric, differs_in=model.differs_in)
            for model in by_model(dataset.records)
        ]
        rows.sort(key=lambda r: (not r.ranked, r.error is None, r.error or 0))
        boards.append(
            Board(dataset=dataset.label, metric=metric, rows=rows, differs_in=dataset.differs_in)
        )
    return boards


def in_suite_order(boards: Sequence[Board]) -> list[str]:
    """The labels of all models, in an order that does not change with the ranking."""
    rows = (r for b in boards for r in sorted(b.rows, key=lambda row: row.cells[0].position))
    return list(dict.fromkeys(row.model for row in rows))
