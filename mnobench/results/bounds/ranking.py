"""Tests whether a bound orders models as their measured generalisation gap does."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from scipy.stats import kendalltau
from tabulate import tabulate

from mnobench.results.text import printable, wrap
from mnobench.results.variants import labelled
from mnobench.storage.records import BoundRecord, Record

MIN_MODELS = 3
_BASELINE = "(parameters)"
_OTHER_DISTRIBUTIONS = ("@ood", "@worst-group")  # such a bound says nothing of the gap
_HEADER = ("architecture", "bound", "gap in", "models", "tau", "p", "cells", "seeds")
_LEGEND = (
    "tau: Kendall's tau-b over models, between the bound and the gap (test loss minus training "
    "loss), each taken as its median over seeds. 1 is the same order, -1 the reverse. p: the "
    "two-sided p-value of tau, not corrected for the number of rows.",
    "cells: tau over all models and seeds. seeds: tau over the seeds of one model, averaged.",
    f"The training loss is subtracted from a bound on the risk. {_BASELINE} is the parameter "
    "count, a baseline that a bound should beat. -: the bound or the gap is the same for all.",
)


@dataclass(frozen=True, kw_only=True)
class Ranking:
    dataset: str
    architecture: str
    """The architecture, or "all" for the row that pools several."""
    bound: str
    loss: str
    models: int
    tau: float | None
    p: float | None
    tau_cells: float | None
    tau_seeds: float | None


@dataclass(frozen=True)
class _Point:
    cell: Record
    log10: float
    train: float
    """The part of the bound that is training loss."""
    gap: float


def _points(cell: Record) -> Iterator[tuple[str, str, _Point]]:
    """Yield (bound, loss, point). A bound without its own gap gets the cell's first gap."""

    def gap(bound: BoundRecord) -> float | None:
        if bound.measured is None or bound.measured_train is None:
            return None
        return bound.measured - bound.measured_train

    first = next((b for b in cell.bounds if b.own_model and gap(b) is not None), None)
    counted = [BoundRecord(name=_BASELINE, log10_value=math.log10(max(cell.parameters or 1, 1)))]
    for bound in (*cell.bounds, *counted):
        elsewhere = (bound.loss or "").endswith(_OTHER_DISTRIBUTIONS)
        if elsewhere or bound.quantity in ("quantile", "miss") or bound.kind == "calculator":
            continue
        measured = bound if gap(bound) is not None else first if bound.own_model else None
        if measured and bound.log10_value is not None:
            point = _Point(cell, bound.log10_value, bound.measured_train or 0, gap(measured) or 0)
            yield bound.name, measured.loss or "", point


def rank_bounds(records: Sequence[Record]) -> list[Ranking]:
    """A ranking for each data set, architecture and bound that has `MIN_MODELS` or more models."""
    groups: dict[tuple[str, str, str, str, str], list[_Point]] = {}
    for cell in labelled(records):
        for name, loss, point in _points(cell):
            for scope in (cell.architecture, ""):
                key = (cell.dataset, cell.dataset_id, scope, name, loss)
                groups.setdefault(key, []).append(point)
    rankings = []
    for (dataset, _, scope, name, loss), points in groups.items():
        models = _by_model(points)
        several = len({point.cell.architecture for point in points}) > 1
        if len(models) < MIN_MODELS or not (scope or several):
            continue
        tau, p = _tau([(median(s for s, _ in m), median(g for _, g in m)) for m in models])
        within = [value for value, _ in map(_tau, models) if value is not None]
        rankings.append(
            Ranking(
                dataset=dataset,
                architecture=scope or "all",
                bound=name,
                loss=loss,
                models=len(models),
                tau=tau,
                p=p,
                tau_cells=_tau([pair for model in models for pair in model])[0],
                tau_seeds=fmean(within) if within else None,
            )
        )
    return sorted(rankings, key=lambda ranking: ranking.architecture == "all")


def _by_model(points: Sequence[_Point]) -> list[list[tuple[float, float]]]:
    """For each model and seed, a monotone function of the bound's slack, and the measured gap."""
    offset = max(point.train for point in points)  # a slack may be negative, or beyond float64
    models: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for point in points:
        slack = point.log10
        if offset and abs(slack) < 300:
            slack = math.log10(10**slack + (offset - point.train))
        models.setdefault((point.cell.model, point.cell.model_id), []).append((slack, point.gap))
    return list(models.values())


def _tau(pairs: Sequence[tuple[float, float]]) -> tuple[float | None, float | None]:
    sides = list(zip(*pairs, strict=True))
    if any(len(set(side)) < 2 for side in sides):
        return None, None
    result = kendalltau(*sides)
    return float(result.statistic), float(result.pvalue)


def as_table(rankings: Sequence[Ranking]) -> str:
    def shown(value: float | None, form: str = "+.2f") -> str:
        return "-" if value is None else format(value, form)

    tables: dict[str, list[list[str]]] = {}
    for r in rankings:
        names = map(printable, (r.architecture, r.bound, r.loss))
        figures = (shown(r.tau), shown(r.p, ".2g"), shown(r.tau_cells), shown(r.tau_seeds))
        tables.setdefault(r.dataset, []).append([*names, str(r.models), *figures])
    align = ["left"] * 3 + ["right"] * 5
    blocks = []
    for dataset, rows in tables.items():
        # Pass the header as a row, because tabulate would pad a real header too widely.
        text = tabulate([_HEADER, *rows], tablefmt="plain", colalign=align, disable_numparse=True)
        blocks.append(f"{wrap(dataset)}\n{text}")
    return "\n\n".join([*blocks, "\n".join(map(wrap, _LEGEND))]) + "\n"
