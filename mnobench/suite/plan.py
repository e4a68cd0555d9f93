"""Lists the cells of a suite. Every name and setting is checked here, before any work starts."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from mnobench.api import Architecture, BoundEstimator, Recipe
from mnobench.errors import InputError
from mnobench.hooks import Progress
from mnobench.identity.component import Part
from mnobench.identity.digests import digest
from mnobench.isolation import isolated
from mnobench.registry import Entry, Registry, fold, suggest
from mnobench.suite.budgets import layered
from mnobench.suite.cards import read_sweep
from mnobench.suite.cell import Cell
from mnobench.suite.configure import configure_entry, settings_of
from mnobench.suite.dataset_spec import DatasetSpec
from mnobench.suite.datasets import resolve_datasets
from mnobench.suite.defaults import Defaults
from mnobench.suite.document import MAX_DEPTH, read_yaml, refuse_data_file
from mnobench.suite.exam import (
    check_unique,
    ranking_metric,
    read_bounds,
    read_metrics,
    usual_metrics,
)
from mnobench.suite.fetching import Unopened, provide_files
from mnobench.suite.lists import entry_name, expand_entries
from mnobench.suite.local import with_files
from mnobench.suite.models import Entrant, read_model_sweep, resolve_model
from mnobench.suite.overrides import Overrides
from mnobench.suite.portable import Written
from mnobench.suite.reuse import planning
from mnobench.suite.schema import ModelEntry, Suite, check_seeds
from mnobench.suite.sweeps import Point
from mnobench.suite.validation import Paths, Place, brief, spelling, tidy, validate
from mnobench.tasks.base import check_recipe
from mnobench.transfer.lineage import with_parents

MAX_CELLS = 100_000  # each of a cell's trials counts as one


@dataclass(frozen=True)
class SharedSuite:
    """A suite from a result folder. It may load no code, and name only files below `data`."""

    file: Path
    data: Path


SuiteInput = str | PathLike[str] | Mapping[str, Any] | SharedSuite


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str
    summary: str
    written: Written
    cells: tuple[Cell, ...]
    timeout: float | None
    file: str
    """A digest of the path of the suite's file. Empty for a suite given as a dict."""
    entries: set[str]
    """The data sets, models and seeds that the suite has without options, such as "seeds 0"."""
    selection: str
    """A digest of how options such as `--model` changed which cells it has. Empty if none did."""
    followers: Sequence[tuple[str, Callable[[Progress], object]]]
    """Each plugin's `mnobench_progress` hook, with the name of its package."""

    def entries_of(self, cell: Cell) -> set[str]:
        """Those of `entries` that a cell came from. Options have added what is missing."""
        dataset, model = cell.dataset.names[1], cell.point.name if cell.point else cell.model.label
        names = {f"datasets {fold(dataset)}", f"models {fold(model)}", f"seeds {cell.seed}"}
        return names & self.entries


@dataclass(frozen=True, kw_only=True)
class _Model:
    """The part of an entry of `models` that does not depend on the data set."""

    entry: ModelEntry
    part: Part[Architecture]
    bounds: tuple[Part[BoundEstimator], ...]
    place: Place
    point: Point

    def may_run_on(self, name: str) -> bool:
        """Whether it names this entry of `datasets`, or a point of its sweep."""
        own, *named = (fold(n.partition("[")[0]) for n in (name, *(self.entry.datasets or [name])))
        return own in named

    def runs_on(self, dataset: DatasetSpec) -> bool:
        if self.entry.datasets is None:
            return True
        return not {*map(fold, dataset.names)}.isdisjoint(map(fold, self.entry.datasets))


@isolated()
@planning()
def make_plan(
    source: SuiteInput,
    registry: Registry,
    overrides: Overrides | None = None,
    *,
    download: bool = False,
) -> Plan:
    """Without `download`, files that are not on this machine are an error."""
    keys, place, default_name = _read_suite(source, registry)
    file = "" if isinstance(source, Mapping) else digest(str(place.folder.resolve()), default_name)
    expand_entries(keys, place)
    written = [entry_name(entry) for entry in keys.get("datasets", ())]
    before = _outline(keys)
    if overrides:
        overrides.apply(keys)
        if options := overrides.options():
            place = replace(place, origin=f"{place.origin} with {', '.join(options)}")
    after = _outline(keys)
    changed = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    if isinstance(keys.get("parameters"), list | tuple):  # a sweep of every model
        budgets = {"parameters": keys.pop("parameters")}
        keys["models"] = [budgets | entry for entry in keys.get("models") or ()]
    suite = validate(Suite, keys, place)
    for key in ("datasets", "models"):
        if not getattr(suite, key):
            raise (place / key).error("expected at least one")
    registry = with_files(registry, suite.plugins, place / "plugins")

    entries = _entries(registry, suite, place)
    # A model may name data sets that --dataset has left out, so those names count as known too.
    known = [*written, *(Path(name).stem for name in written)]
    known += [entry.name for entry in entries]
    models = list(_models(registry, suite, known, place))
    entries = [entry for entry in entries if any(model.may_run_on(entry.name) for model in models)]
    provide_files(entries, download=download)
    datasets = [dataset for entry in entries for dataset in resolve_datasets(registry, entry.sweep)]
    check_unique((dataset.label for dataset in datasets), place / "datasets")
    kinds = {(usual_metrics(dataset), dataset.card.rank_by): dataset for dataset in datasets}
    metrics = {kind: read_metrics(registry, suite, place, one) for kind, one in kinds.items()}
    _check_count(len(datasets) * len(models), suite, place)
    cells: list[Cell] = []
    starts: dict[int, tuple[Any, Place]] = {}
    for dataset, model, entrant in _pairs(registry, datasets, models, suite, place):
        for seed in suite.seeds:
            cell = Cell(
                suite=suite.name or default_name,
                position=len(cells),
                dataset=dataset,
                model=entrant,
                point=model.point if model.point.values else None,
                seed=seed,
                bounds=model.bounds,
                metrics=metrics[usual_metrics(dataset), dataset.card.rank_by],
                rank_by=ranking_metric(suite, dataset),
                delta=suite.delta,
                trained_on=model.entry.trained_on,
            )
            cells.append(cell)
            if model.entry.start_from is not None:
                starts[cell.position] = model.entry.start_from, model.place / "start_from"
    if not cells:
        raise (place / "models").error(
            "their `datasets` leave nothing to run on the chosen data sets"
        )
    return Plan(
        name=suite.name or default_name,
        summary=suite.summary,
        written=Written(
            keys=keys | {"name": suite.name or default_name},
            datasets=entries,
            plugins={file: file.read_bytes() for file in suite.plugins},
            place=place,
            registry=registry,
        ),
        cells=tuple(with_parents(cells, starts)),
        timeout=suite.timeout,
        file=file,
        entries={
            f"{key} {name}" for key in ("datasets", "models", "seeds") for name in before[key]
        },
        selection=digest(changed) if changed else "",
        followers=registry.followers,
    )


def _check_count(pairs: int, suite: Suite, place: Place) -> None:
    if (count := pairs * len(suite.seeds) * suite.trials) > MAX_CELLS:
        raise place.error(
            f"datasets x models x seeds x trials is above the limit of {MAX_CELLS:,} cells, with "
            f"{count:,} or more"
        )


def _outline(keys: Mapping[str, Any]) -> dict[str, list[str]]:
    """What decides the cells of a suite: names, seeds, and each list that may be a sweep."""
    datasets, models = (keys.get(key) or () for key in ("datasets", "models"))
    entries = {entry_name(entry): entry for entry in (*datasets, *models)}
    return dict(_lists(entries | {"parameters": keys.get("parameters")})) | {
        "datasets": sorted(fold(Path(entry_name(entry)).stem) for entry in datasets),
        "models": sorted(fold(entry_name(entry)) for entry in models),
        "seeds": sorted(map(str, tidy(list[Any], keys.get("seeds", [0]), Place("seeds")))),
    }


def _lists(value: Any, path: str = "") -> Iterator[tuple[str, list[str]]]:
    if isinstance(value, list | tuple | range) and not path.endswith(".bounds"):
        yield path, [repr(value)]
    elif isinstance(value, Mapping) and path.count(".") < MAX_DEPTH:
        for key, inner in value.items():
            yield from _lists(inner, f"{path}.{key}")


def _read_suite(source: SuiteInput, registry: Registry) -> tuple[dict[str, Any], Place, str]:
    paths = Paths(confined=isinstance(source, SharedSuite))
    if isinstance(source, Mapping):
        data, place, name = source, Place("suite", paths=paths), "suite"
    elif isinstance(source, SharedSuite):
        place = Place(str(source.file), source.data, paths=paths)
        data, name = read_yaml(source.file), source.file.stem
    elif isinstance(source, str | PathLike):
        file: Any = Path(source)
        refuse_data_file(str(file))
        # Unlike Path.is_file, this also answers for a name that no file can have.
        shipped = not (os.path.isfile(file) or file.suffix or len(file.parts) > 1)  # noqa: PTH113
        if is_result_folder(str(source), registry):
            raise InputError(
                f"{file}: this is a result folder. `mnobench run FOLDER --out NEW` runs it again"
            )
        if shipped:
            file = _shipped_suite(registry, str(source)).file
        path = Path(str(file))
        origin = f'the suite "{path.stem}"' if shipped else str(file)
        data, place, name = read_yaml(file), Place(origin, path.parent, paths=paths), path.stem
    else:
        raise InputError(f"suite: expected a name, a path or a dict, got {brief(source)}")
    keys = tidy(Suite, data, place)
    if paths.confined and keys.get("plugins"):
        raise (place / "plugins").error(
            "a result folder's code runs only if --plugin names it. Remove this key"
        )
    with (place / "seeds").blamed():
        check_seeds(next((v for k, v in (data or {}).items() if spelling(k) == "seeds"), None))
    return keys, place, name


def is_result_folder(source: str, registry: Registry) -> bool:
    """Whether a path holds records. The name of an installed suite always means that suite."""
    return os.path.isdir(f"{source}/records") and not registry.has("suite", source)  # noqa: PTH112


def _shipped_suite(registry: Registry, name: str) -> Entry:
    for kind, option in (("dataset", "--dataset"), ("architecture", "--model")):
        if registry.has(kind, name) and not registry.has("suite", name):
            raise InputError(
                f'"{name}" is not a suite. Did you mean `mnobench run {option} {name}`?'
            )
    return registry.find("suite", name)


def _entries(registry: Registry, suite: Suite, place: Place) -> list[Unopened]:
    sweeps, points = [], 0
    for i, entry in enumerate(suite.datasets):
        sweeps.append(read_sweep(registry, entry, place / "datasets" / i))
        points += sweeps[-1].size
        _check_count(points * len(suite.models), suite, place)
    return [Unopened.of(registry, sweep) for sweep in sweeps]


def _models(registry: Registry, suite: Suite, datasets: list[str], top: Place) -> Iterator[_Model]:
    shared, known = read_bounds(registry, suite.bounds, top), set(map(fold, datasets))
    sweeps = [read_model_sweep(registry, k, top / "models" / i) for i, k in enumerate(suite.models)]
    _check_count(sum(sweep.size for sweep in sweeps), suite, top)
    for place, point in ((sweep.place, point) for sweep in sweeps for point in sweep.points()):
        entry = validate(ModelEntry, point.keys, place)
        if entry.datasets == []:
            raise (place / "datasets").error("expected at least one, or leave the key out for all")
        for j, name in enumerate(entry.datasets or ()):
            if fold(name) not in known and fold(name.partition("[")[0]) not in known:
                message = f'the suite has no data set named "{name}".{suggest(name, datasets)}'
                raise (place / "datasets" / j).error(message)
        part = configure_entry(registry, "architecture", entry, place)
        bounds = shared if entry.bounds is None else read_bounds(registry, entry.bounds, place)
        if point.values:
            recipe = settings_of(registry, Recipe, entry.training, place / "training")
            read = vars(entry) | {"settings": part.component, "training": recipe}
            point = replace(point, name=part.label, values=point.as_read(read))
            part = replace(part, label=point.label)
        yield _Model(entry=entry, part=part, bounds=bounds, place=place, point=point)


def _pairs(
    registry: Registry,
    datasets: list[DatasetSpec],
    models: list[_Model],
    suite: Suite,
    place: Place,
) -> Iterator[tuple[DatasetSpec, _Model, Entrant]]:
    common = _training(suite.training, place)
    entrants: dict[tuple[str, int], Entrant] = {}
    for dataset in datasets:
        training = layered(common, _training(dataset.card.training, dataset.place), place)
        chosen = [model for model in models if model.runs_on(dataset)]
        check_unique((model.part.label for model in chosen), place / "models")
        defaults = Defaults.of(dataset)
        recipe, family = digest(training, defaults), dataset.named_family
        for model in chosen:
            if (key := (recipe, id(model))) not in entrants:
                entrants[key] = resolve_model(
                    registry, model.part, model.entry, training, defaults, suite, model.place
                )
            with model.place.blamed():
                for candidate in entrants[key].candidates:
                    check_recipe(
                        candidate.recipe,
                        dataset.problem,
                        dataset.card,
                        family.component,
                        dataset.label,
                    )
            yield dataset, model, entrants[key].for_family(family)


def _training(keys: Mapping[str, Any], owner: Place) -> dict[str, Any]:
    validate(Recipe, keys, owner / "training")
    return layered({}, tidy(Recipe, keys, owner / "training"), owner / "training")
