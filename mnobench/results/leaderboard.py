"""Ranks the models of each data set by test error. Tightness is shown but never ranks."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mnobench.errors import InputError
from mnobench.registry import suggest
from mnobench.results.records import BoundRecord, Record


@dataclass(frozen=True, kw_only=True)
class Row:
    """One model over its seeds. Figures are None where no seed finished."""

    model: str
    cells: Sequence[Record]
    metric: str

    @property
    def finished(self) -> list[Record]:
        return [cell for cell in self.cells if self.metric in cell.metrics]

    @property
    def ranked(self) -> bool:
        """A model that lost seeds is not: its surviving ones would flatter it."""
        return len(self.finished) == len(self.cells)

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
        """95% for the mean over seeds and test operators; with one seed, over the latter only.

        All seeds share the test set, so its standard error does not shrink with their number.
        A positive error gets an interval that is symmetric in its logarithm.
        """
        error, spread, seeds = self.error, self.spread, len(self.finished)
        if error is None or spread is None:
            return None
        half = 1.96 * (self.mean(lambda cell: cell.stderr.get(self.metric)) or 0)
        if seeds > 1:
            from scipy.special import stdtrit

            half = math.hypot(half, stdtrit(seeds - 1, 0.975) * spread / math.sqrt(seeds))
        if error <= 0:
            return error - half, error + half
        factor = math.exp(min(abs(half) / error, 100))
        return error / factor, error * factor

    @property
    def ood(self) -> float | None:
        return self.mean(lambda cell: cell.ood_metrics.get(self.metric))

    @property
    def parameters(self) -> float | None:
        return self.mean(lambda cell: cell.parameters)

    @property
    def fit_seconds(self) -> float | None:
        return self.mean(lambda cell: cell.fit_seconds)

    @property
    def certificate(self) -> BoundRecord | None:
        """That of the worst seed, so that the figure covers each of the models."""
        return _worst([cell.certificate for cell in self.finished], lambda b: b.log10_value or 0)

    @property
    def paper_bound(self) -> BoundRecord | None:
        bounds = [cell.paper_bound for cell in self.finished]
        return _worst(bounds, lambda b: (bool(b.vacuous), b.log10_tightness))


def _worst(
    bounds: list[BoundRecord | None], key: Callable[[BoundRecord], Any]
) -> BoundRecord | None:
    return None if None in bounds else max(filter(None, bounds), key=key, default=None)


@dataclass(frozen=True, kw_only=True)
class Board:
    """The rows of one data set, best first."""

    dataset: str
    metric: str
    rows: Sequence[Row]

    @property
    def cells(self) -> list[Record]:
        return [cell for row in self.rows for cell in row.cells]


def make_boards(records: Sequence[Record], rank_by: str | None = None) -> list[Board]:
    known = {name for record in records for name in record.metrics}
    if rank_by and rank_by not in known:
        raise InputError(f'no record has the metric "{rank_by}".{suggest(rank_by, known)}')
    boards = []
    for dataset, cells in _grouped(records, lambda r: (r.dataset, r.dataset_id)):
        metric = rank_by or cells[0].rank_by
        rows = [
            Row(model=model, cells=seeds, metric=metric)
            for model, seeds in _grouped(cells, lambda r: (r.model, r.model_id))
        ]
        rows.sort(key=lambda r: (not r.ranked, r.error is None, r.error or 0))
        boards.append(Board(dataset=dataset, metric=metric, rows=rows))
    return boards


def _grouped(
    records: Iterable[Record], key: Callable[[Record], tuple[str, str]]
) -> list[tuple[str, list[Record]]]:
    """Groups by label and id. A label that stands for different things gets their ids added."""
    groups: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    uses = Counter(label for label, _ in groups)
    return [
        (label if uses[label] == 1 else f"{label} ({id_[:6]})", members)
        for (label, id_), members in groups.items()
    ]
