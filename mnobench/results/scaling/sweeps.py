"""Finds the sweeps of sizes in some records, and compares them with Theorem 3.5 of [WS]."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mnobench.errors import NotApplicable
from mnobench.results.frame import power
from mnobench.results.scaling.law import Design, Estimate, Law, log_sizes, swept
from mnobench.results.uncertainty.noise import sampling_margins
from mnobench.results.uncertainty.seeds import geometric_mean
from mnobench.results.variants import data_apart_from, model_facts, without_keys
from mnobench.storage.records import Record, section

POWERS = {"mse": 1, "rel_l2": 2}
"""The metrics that a law can be fitted to, and the power that makes each a squared error."""


@dataclass(frozen=True, kw_only=True)
class Trend:
    """A quantity at the smallest and the largest design, and its slope on log-log axes."""

    name: str
    first: float
    last: float
    slopes: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Limit:
    """For one number of operators, the best measured error and its limit with unlimited data."""

    n_alpha: int
    best: float
    unlimited: Estimate


@dataclass(frozen=True)
class Sweep:
    """The finished cells of one model on data that differ only in their sizes and noise."""

    dataset: str
    model: str
    metric: str
    cells: Mapping[Design, Mapping[int, Record]]
    failed: int = 0

    @cached_property
    def errors(self) -> dict[Design, dict[int, float]]:
        return {
            design: {seed: cell.metrics[self.metric] for seed, cell in cells.items()}
            for design, cells in self.cells.items()
        }

    @property
    def seeds(self) -> int:
        return len({seed for cells in self.cells.values() for seed in cells})

    @property
    def usual_noise(self) -> float:
        """The noise level that the most designs have."""
        levels = sorted(design.noise for design in self.cells)
        return max(levels, key=levels.count)

    def fit(self) -> Law:
        cells = [cell for by_seed in self.cells.values() for cell in by_seed.values()]
        shared = section(cells[0].settings, "dataset").get("points") != "iid"
        if any(cell.n_test == 1 for cell in cells):
            raise NotApplicable("a test of one sample supports no interval")
        # Predictions lie near the largest design, so they share the noise of its test errors.
        largest = max(self.cells, key=lambda design: math.prod(design[:3]))
        noise = sampling_margins([*self.cells[largest].values()], self.metric)
        return Law(self.errors, power=POWERS[self.metric], shared_points=shared, test_noise=noise)

    def limits(self, law: Law) -> list[Limit]:
        """The limit at each n_alpha. Empty unless the sweep varies both n_alpha and n_u."""
        if law.unreliable or not {"n_alpha", "n_u"} <= set(swept(law.designs)):
            return []
        best: dict[int, float] = {}
        for design, errors in sorted(self.errors.items()):
            best[design.n_alpha] = min(best.get(design.n_alpha, math.inf), geometric_mean(errors))
        return [Limit(n_alpha=n, best=error, unlimited=law.limit(n)) for n, error in best.items()]

    @property
    def usual_designs(self) -> list[Design]:
        """Those at the usual noise, from the smallest to the largest."""
        designs = (design for design in self.cells if design.noise == self.usual_noise)
        return sorted(designs, key=lambda design: (math.prod(design[:3]), design))

    def slopes(self) -> dict[str, float]:
        """The slope of the measured error in each swept size, on log-log axes."""
        designs = self.usual_designs
        if any(error <= 0 for design in designs for error in self.errors[design].values()):
            return {}
        return _slopes(designs, [geometric_mean(self.errors[design]) for design in designs])

    def trends(self) -> list[Trend]:
        """The measured error, and each recorded calculator of the risk with its terms."""
        designs = self.usual_designs
        series: dict[str, dict[Design, dict[int, float]]] = {}
        for design in designs:
            for seed, cell in self.cells[design].items():
                for name, value in _quantities(cell):
                    series.setdefault(name, {}).setdefault(design, {})[seed] = value

        trends = []
        for name, by_design in series.items():
            if len(by_design) == len(designs):
                values = [geometric_mean(by_design[design]) for design in designs]
                if slopes := _slopes(designs, values):
                    trends.append(Trend(name=name, first=values[0], last=values[-1], slopes=slopes))
        return trends


def _slopes(designs: Sequence[Design], values: Sequence[float]) -> dict[str, float]:
    """Empty unless sizes vary, and independently."""
    if not (sizes := log_sizes(designs)):
        return {}
    logs = np.column_stack([np.ones(len(designs)), *sizes.values()])
    slopes = np.linalg.lstsq(logs, np.log(values), rcond=None)[0][1:].tolist()
    return dict(zip(sizes, slopes, strict=True))


def _quantities(cell: Record) -> Iterator[tuple[str, float]]:
    values = {"measured mse": cell.metrics.get("mse")}
    for bound in cell.bounds:
        if (bound.kind, bound.quantity) == ("calculator", "risk"):
            values[bound.name] = power(bound.log10_value)
            values |= {f"{bound.name} {name}": value for name, value in bound.terms.items()}
    return ((name, value) for name, value in values.items() if value and value > 0)


def find_sweeps(records: Sequence[Record], metric: str = "mse") -> list[Sweep]:
    """Group records into sweeps, in which only the names, sizes and noise of the data differ."""
    groups: dict[str, dict[Design, dict[int, Record]]] = {}
    failed: Counter[str] = Counter()
    for cell in records:
        model = [cell.model, cell.model_id, model_facts(cell)]
        key = data_apart_from(cell, Design._fields) + json.dumps(model, sort_keys=True)
        failed[key] += cell.status == "failed"
        design = Design(cell.n_alpha or 0, cell.n_u or 0, cell.n_x or 0, cell.noise)
        if cell.status == "ok" and metric in cell.metrics and min(design[:3]) > 0:
            groups.setdefault(key, {}).setdefault(design, {})[cell.seed] = cell

    sweeps = []
    for key, group in groups.items():
        cells = [cell for by_seed in group.values() for cell in by_seed.values()]
        names = ", ".join(dict.fromkeys(without_keys(c.dataset, Design._fields) for c in cells))
        if len(group) > 1:
            sweeps.append(Sweep(names, cells[0].model, metric, group, failed[key]))
    return sweeps
