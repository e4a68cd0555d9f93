"""The cells of a suite. Every name and setting is checked here, before any work starts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from mnobench.api import BoundEstimator, Metric, Recipe
from mnobench.registry import Registry, suggest
from mnobench.suite.datasets import Dataset, resolve_datasets
from mnobench.suite.document import read_yaml
from mnobench.suite.identity import digest
from mnobench.suite.models import Entrant, resolve_model
from mnobench.suite.overrides import Overrides, entry_name
from mnobench.suite.parts import Part, configure
from mnobench.suite.schema import BoundEntry, Card, MetricEntry, ModelEntry, Suite
from mnobench.suite.validation import Place, tidy, validate

MAX_CELLS = 100_000
STANDARD_METRICS = ("rel_l2", "mse")  # every record has them

SuiteSource = str | PathLike[str] | Mapping[str, Any]
_ENTRIES = {"datasets": Card, "models": ModelEntry, "bounds": BoundEntry, "metrics": MetricEntry}


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One model on one data set with one seed."""

    suite: str
    position: int
    dataset: Dataset
    model: Entrant
    seed: int
    bounds: tuple[Part[BoundEstimator], ...]
    metrics: tuple[Part[Metric], ...]
    rank_by: str
    delta: float

    def __str__(self) -> str:
        return f"{self.dataset.label} / {self.model.label} / seed {self.seed}"


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str
    cells: tuple[Cell, ...]
    timeout: float | None


def make_plan(source: SuiteSource, registry: Registry, overrides: Overrides | None = None) -> Plan:
    keys, place, default_name = _read_suite(source, registry)
    _expand_entries(keys, place)
    declared = [entry_name(entry) for entry in keys.get("datasets", ())]
    (overrides or Overrides()).apply(keys)
    suite = validate(Suite, keys, place)
    for key in ("datasets", "models"):
        if not getattr(suite, key):
            raise (place / key).error("expected at least one")

    metrics = _metrics(registry, suite, place)
    bounds = _bounds(registry, suite.bounds, place)
    datasets: list[Dataset] = []
    for i, entry in enumerate(suite.datasets):
        datasets += resolve_datasets(registry, entry, place / "datasets" / i)
        if len(datasets) * len(suite.models) * len(suite.seeds) > MAX_CELLS:
            raise place.error(f"more than the limit of {MAX_CELLS:,} cells")
    _check_unique((dataset.label for dataset in datasets), place / "datasets")

    declared += [
        name for dataset in datasets for name in (dataset.card.name, dataset.label) if name
    ]

    places = [place / "models" / i for i in range(len(suite.models))]
    entries = [validate(ModelEntry, *pair) for pair in zip(suite.models, places, strict=True)]
    scopes = [_scope(entry, declared, at) for entry, at in zip(entries, places, strict=True)]
    own_bounds = [
        bounds if entry.bounds is None else _bounds(registry, entry.bounds, at)
        for entry, at in zip(entries, places, strict=True)
    ]
    cells: list[Cell] = []
    rosters: dict[str, list[Entrant]] = {}
    for dataset in datasets:
        training = _training(suite.training, place) | _training(
            dataset.card.training, dataset.place
        )
        if (recipe := digest(training)) not in rosters:
            rosters[recipe] = [
                resolve_model(registry, entry, training, suite, place / "models" / i)
                for i, entry in enumerate(suite.models)
            ]
        names = {dataset.label.lower(), str(dataset.card.name).lower()}
        chosen = [i for i, scope in enumerate(scopes) if scope is None or scope & names]
        _check_unique((rosters[recipe][i].label for i in chosen), place / "models")
        for i in chosen:
            for seed in suite.seeds:
                cell = Cell(
                    suite=suite.name or default_name,
                    position=len(cells),
                    dataset=dataset,
                    model=rosters[recipe][i],
                    seed=seed,
                    bounds=own_bounds[i],
                    metrics=metrics,
                    rank_by=suite.rank_by,
                    delta=suite.delta,
                )
                cells.append(cell)
    if not cells:
        raise (place / "models").error("their `datasets` leave nothing to run on those chosen")
    return Plan(name=suite.name or default_name, cells=tuple(cells), timeout=suite.timeout)


def _read_suite(source: SuiteSource, registry: Registry) -> tuple[dict[str, Any], Place, str]:
    if isinstance(source, Mapping):
        return tidy(Suite, source, Place("suite")), Place("suite"), "suite"
    file: Any = Path(source)
    if not (file.is_file() or file.suffix or len(file.parts) > 1):
        file = registry.find("suite", str(source)).file
    place = Place(str(file), Path(str(file)).parent)
    return tidy(Suite, read_yaml(file), place), place, Path(str(file)).stem


def _expand_entries(keys: dict[str, Any], place: Place) -> None:
    for key, schema in _ENTRIES.items():
        if keys.get(key) is not None:
            keys[key] = [_entry(schema, item, place / key / i) for i, item in enumerate(keys[key])]
    for i, model in enumerate(keys.get("models", ())):
        if model.get("bounds") is not None:
            at = place / "models" / i / "bounds"
            model["bounds"] = [_entry(BoundEntry, b, at / j) for j, b in enumerate(model["bounds"])]


def _scope(entry: ModelEntry, declared: list[str], place: Place) -> set[str] | None:
    """The data sets that a model is limited to, in lower case."""
    if entry.datasets is None:
        return None
    if not entry.datasets:
        raise (place / "datasets").error("expected at least one, or leave the key out for all")
    known = {name.lower() for name in declared}
    for i, name in enumerate(entry.datasets):
        if name.lower() not in known:
            message = f'the suite has no data set named "{name}".{suggest(name, declared)}'
            raise (place / "datasets" / i).error(message)
    return {name.lower() for name in entry.datasets}


def _entry(schema: type, item: Any, place: Place) -> dict[str, Any]:
    """An entry of a list as a mapping; a bare name stands for `{name: ...}`."""
    if isinstance(item, str):
        return {"name": item}
    return tidy(schema, item, place)


def _training(keys: Mapping[str, Any], owner: Place) -> dict[str, Any]:
    validate(Recipe, keys, owner / "training")
    return tidy(Recipe, keys, owner / "training")


def _parts(registry: Registry, kind: str, entries: list[Any], place: Place) -> list[Part[Any]]:
    parts = []
    for i, keys in enumerate(entries):
        entry: Any = validate(_ENTRIES[f"{kind}s"], keys, place / i)
        target = getattr(entry, kind)
        label = entry.name if target else None
        parts.append(
            configure(registry, kind, target or entry.name, entry.settings, place / i, label)
        )
    _check_unique((part.label for part in parts), place)
    return parts


def _bounds(
    registry: Registry, entries: list[Any] | None, place: Place
) -> tuple[Part[BoundEstimator], ...]:
    if entries is not None:
        return tuple(_parts(registry, "bound", entries, place / "bounds"))
    names = [e.name for e in registry.usable("bound") if not getattr(e.load(), "retrains", False)]
    return tuple(configure(registry, "bound", name, {}, place / "bounds") for name in names)


def _metrics(registry: Registry, suite: Suite, place: Place) -> tuple[Part[Metric], ...]:
    parts = _parts(registry, "metric", suite.metrics, place / "metrics")
    labels = [part.label for part in parts]
    ranked = any(f"{suite.rank_by}_".startswith(f"{label}_") for label in labels)
    if not ranked and not registry.has("metric", suite.rank_by):
        known = [*labels, *(entry.name for entry in registry.entries("metric"))]
        hint = suggest(suite.rank_by, known)
        raise (place / "rank_by").error(f'no metric is named "{suite.rank_by}".{hint}')
    needed = dict.fromkeys([*STANDARD_METRICS, *([] if ranked else [suite.rank_by])])
    added = [configure(registry, "metric", n, {}, place, n) for n in needed if n not in labels]
    return (*added, *parts)


def _check_unique(labels: Iterable[str], place: Place) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise place.error(f'"{label}" appears {count} times. Give each entry its own `name`.')
