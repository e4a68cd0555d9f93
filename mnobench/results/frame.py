"""Flattens records into rows for CSV and DataFrames: one per cell, check, trial or bound."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mnobench.errors import InputError
from mnobench.results.boards import is_augmented, is_over_budget
from mnobench.results.bounds.verdict import is_contradicted, upheld, verdict
from mnobench.results.history import checks, quantity
from mnobench.results.studies.payback import SolverCost, repaid_after, rival, solver_costs
from mnobench.results.tables.tasks import blown_up
from mnobench.results.variants import grouped, labelled
from mnobench.storage.records import BoundRecord, Record, section

if TYPE_CHECKING:
    from pandas import DataFrame

Flat = dict[str, Any]

_FIELDS = (
    *("dataset", "model", "seed", "status", "reason", "family", "architecture", "unit"),
    *("n_alpha", "n_u", "n_x", "noise", "parameters", "fit_seconds"),
)
_OBJECTS = ("metrics", "bounds", "model_path")
_CELL = ("dataset", "model", "seed", "dataset_id", "model_id")
_CURVE = ("step", "train", "validation", "seconds", "train_quantity", "validation_quantity")
_TRIAL = ("trial", "status", "reason", "validation", "seconds", "chosen", "cpu_seconds")
_NOT_FLAT = {"name", "estimator", "from_plugin", "terms", "band", "losses"}
_BOUND = ("bound", "value", "verdict", *(n for n in BoundRecord.model_fields if n not in _NOT_FLAT))


def _results(record: Record) -> Flat:
    certificate = record.certificate or BoundRecord(name="")
    if contradicted := is_contradicted(certificate):
        certificate = BoundRecord(name="")
    paper = record.paper_bound or BoundRecord(name="")
    fields = {name: getattr(record, name) for name in _FIELDS}
    others = {
        **{f"ood_{name}": value for name, value in record.ood_metrics.items()},
        "certified": power(certificate.log10_value),
        "certified_tightness": power(certificate.log10_tightness),
        "paper_bound": paper.name or None,
        "paper_log10_tightness": paper.log10_tightness,
        "paper_vacuous": paper.vacuous,
        "contradicted": contradicted,
        "dataset_id": record.dataset_id,
        "model_id": record.model_id,
        "steps": record.steps,
        "brought": record.brought,
        "stale": record.stale and str(record.stale),
    }
    metrics = {
        f"metric_{name}" if name in fields or name in others or name in _OBJECTS else name: value
        for name, value in ({"rel_l2": None, "mse": None} | record.metrics).items()
    }
    return fields | metrics | others


def _on_grids(record: Record) -> dict[str, float]:
    return {f"{name}@{r.grid}": v for r in record.resolutions for name, v in r.metrics.items()}


def _with_noise(record: Record) -> dict[str, float]:
    return {f"{n}@noise={s.noise:g}": v for s in record.noisy for n, v in s.metrics.items()}


def _with_examples(record: Record) -> dict[str, float]:
    return {f"{n}@{s.examples}-shot": v for s in record.shots for n, v in s.metrics.items()}


def scores(record: Record) -> dict[str, float]:
    """Every test score of a record, under the name of its column in a frame."""
    ood = {f"ood_{name}": value for name, value in record.ood_metrics.items()}
    return ood | _on_grids(record) | _with_noise(record) | _with_examples(record) | record.metrics


def _details(record: Record, solvers: Sequence[SolverCost]) -> Flat:
    row: Flat = {
        "n_test": record.n_test,
        "folds": record.folds,
        "failed_samples": record.failed_samples,
        "capped_rel_l2": record.capped_rel_l2,
        "fit_cpu_seconds": record.fit_cpu_seconds,
        "device": record.provenance.get("device"),
        "validation": record.validation,
        "warnings": record.warnings,
        "parameter_budget": record.parameter_budget,
        "over_budget": is_over_budget(record),
        "augmented": is_augmented(record),
        **_on_grids(record),
        **{f"interpolated@{each.grid}": each.interpolated for each in record.resolutions},
        **_with_noise(record),
        **_with_examples(record),
    }
    if rollout := record.rollout:
        row["correlation_time"] = rollout.correlation_time
        row["blown_up"], row["first_blow_up"] = blown_up(rollout)
    if record.parent:
        row |= dotted("parent", record.parent.model_dump())
    if costs := record.costs.model_dump(exclude_none=True):
        solver = rival(solvers, record.metrics.get(record.rank_by))
        row |= dotted("costs", costs) | {"repaid_after": repaid_after([record], solver)}
    for name in ("model_sweep", "dataset_sweep"):
        swept = getattr(record, name)
        row |= {name: swept.name, **dotted(name, swept.values)} if swept else {}
    row |= dotted("settings", section(record.settings, "architecture"))
    return row | dotted("training", section(record.settings, "training"))


def dotted(prefix: str, keys: Mapping[str, Any]) -> Flat:
    """Flatten nested keys to dotted names, as `--set` takes them."""
    flat: Flat = {}
    for key, value in keys.items():
        name = f"{prefix}.{key}"
        flat |= dotted(name, value) if isinstance(value, dict) and value else {name: value}
    return flat


def cell_rows(
    records: Sequence[Record], extra: Callable[[Record], Flat] = lambda _: {}
) -> tuple[list[str], list[Flat]]:
    """The column names, and a row for each cell. Results and `extra` come before the details."""
    records = labelled(records)
    results = [_results(record) | extra(record) for record in records]
    taken = dict.fromkeys(name for row in results for name in row)
    by_data = grouped(((record.dataset, record.rank_by), record) for record in records)
    solvers = {key: solver_costs(cells, key[1]) for key, cells in by_data.items()}
    details = [
        {f"record_{name}" if name in taken else name: value for name, value in row.items()}
        for row in (_details(record, solvers[record.dataset, record.rank_by]) for record in records)
    ]
    added = list(dict.fromkeys(name for row in details for name in row))
    added.sort(key=lambda name: (name.startswith("training."), name.startswith("settings.")))
    return [*taken, *added], [a | b for a, b in zip(results, details, strict=True)]


def power(log10: float | None) -> float | None:
    """10 to a power, or None where a float cannot hold it."""
    return None if log10 is None or log10 > 308 else 10**log10


def _curve_rows(record: Record) -> Iterator[Flat]:
    names = {f"{key}_quantity": quantity(record, key) for key in ("train", "validation")}
    return ({key: check.get(key) for key in _CURVE} | names for check in checks(record))


def trial_rows(record: Record) -> Iterator[Flat]:
    for index, trial in enumerate(record.trials):
        facts = {"trial": index} | {name: getattr(trial, name) for name in _TRIAL[1:]}
        yield facts | dotted("settings", trial.settings) | dotted("training", trial.training)


def _bound_rows(record: Record) -> Iterator[Flat]:
    for bound in record.bounds:
        value = power(upheld(bound))
        facts = {"bound": bound.name, "value": value, "verdict": verdict(bound) or None}
        yield facts | bound.model_dump(exclude=_NOT_FLAT) | dotted("terms", bound.terms)


_TABLES = {
    "curves": (_curve_rows, _CURVE),
    "trials": (trial_rows, _TRIAL),
    "bounds": (_bound_rows, _BOUND),
}


def tidy_rows(records: Sequence[Record], table: str) -> list[Flat]:
    """The rows of the table "curves", "trials" or "bounds", each with its cell's labels."""
    return [
        {name: getattr(record, name) for name in _CELL} | row
        for record in labelled(records)
        for row in _TABLES[table][0](record)
    ]


def to_frame(records: Sequence[Record], table: str = "cells") -> "DataFrame":
    from pandas import DataFrame

    if table == "cells":
        names, rows = cell_rows(records, _objects)
        return DataFrame(rows, columns=names)
    if not isinstance(table, str) or table not in _TABLES:
        raise InputError(f"table: expected cells, {', '.join(_TABLES)}; got {table!r}")
    rows = tidy_rows(records, table)
    return DataFrame(rows) if rows else DataFrame(columns=[*_CELL, *_TABLES[table][1]])


def _objects(record: Record) -> Flat:
    return {
        "metrics": record.metrics,
        "bounds": [bound.model_dump(exclude={"losses"}) for bound in record.bounds],
        "model_path": record.model_path and str(record.model_path),
    }
