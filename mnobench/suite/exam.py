"""The data set, metrics and bounds with which any model is assessed."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

from mnobench.api import BoundEstimator, Metric
from mnobench.errors import InputError
from mnobench.identity.component import Part, kind_of
from mnobench.isolation import isolated
from mnobench.registry import Registry, suggest
from mnobench.suite.cards import read_sweep
from mnobench.suite.configure import configure, configure_entry
from mnobench.suite.dataset_spec import DatasetSpec
from mnobench.suite.datasets import resolve_datasets
from mnobench.suite.fetching import Unopened, provide_files
from mnobench.suite.lists import LISTS, expand_entries
from mnobench.suite.local import with_files
from mnobench.suite.overrides import Overrides
from mnobench.suite.schema import Card, Suite
from mnobench.suite.validation import Place, brief, tidy, validate
from mnobench.tasks.base import tasks_asked_by

log = logging.getLogger("mnobench")

STANDARD_METRICS = ("rel_l2", "mse")


@dataclass(frozen=True, kw_only=True)
class Exam:
    dataset: DatasetSpec
    seed: int
    bounds: tuple[Part[BoundEstimator], ...]
    metrics: tuple[Part[Metric], ...]
    rank_by: str
    delta: float

    @property
    def parts(self) -> tuple[Part[Any], ...]:
        """Every component that takes part, with those that their settings name."""
        own: tuple[Part[Any], ...] = (self.dataset.family, *self.bounds, *self.metrics)
        return (*own, *(member for part in own for member in part.members))


@isolated()
def plan_exam(
    card: Any,
    seed: int,
    overrides: Overrides | None = None,
    registry: Registry | None = None,
    download: bool = False,
    **keys: Any,
) -> Exam:
    """Plan the assessment on one data set, outside any suite.

    `card` is an entry of a suite's `datasets`, or a `DatasetSpec`. `keys` are keys of a suite, such
    as `bounds`. `overrides` may change those keys and the card's. Without `download`, files that
    are not on this machine are an error.
    """
    place, ready = Place(""), isinstance(card, DatasetSpec)
    if not (ready or isinstance(card, str | PathLike | Mapping) or kind_of(card) == "family"):
        raise InputError(f"card: expected a name, a path, a dict or a family, got {brief(card)}")
    given = tidy(Suite, {"datasets": [{} if ready else card], "plugins": [], **keys}, place)
    allowed = {"datasets", "plugins", *keys}
    expand_entries(given, place)
    (overrides or Overrides()).apply(given)
    if other := sorted(given.keys() - allowed):
        also = ", ".join(key for key in keys if key != "plugins")
        expected = f"a key of a card, or one of {also}" if also else "a key of a card"
        raise InputError(f'--set: expected {expected}, got "{other[0]}"')
    suite = validate(Suite, {"bounds": [], **given}, place)
    registry = with_files(registry or Registry.installed(), suite.plugins, place / "plugins")
    dataset = card if ready else _only_dataset(registry, suite, place, download)
    return Exam(
        dataset=dataset,
        seed=validate(Card, {"seed": seed}, place).seed,
        bounds=read_bounds(registry, suite.bounds, place),
        metrics=read_metrics(registry, suite, place, dataset),
        rank_by=ranking_metric(suite, dataset),
        delta=suite.delta,
    )


def _only_dataset(registry: Registry, suite: Suite, place: Place, download: bool) -> DatasetSpec:
    if len(suite.datasets) != 1:
        raise InputError("--set: expected a key of a card, and not other data sets")
    sweep = read_sweep(registry, suite.datasets[0], place)
    if sweep.size > 1:
        key = next(key for key, values in sweep.values.items() if len(values) > 1)
        raise InputError(
            f"{sweep.keys.get('name') or 'the card'} is a sweep. Choose one point, as in "
            f"--set {key}=VALUE, or from Python with that key in a dict"
        )
    provide_files([Unopened.of(registry, sweep)], download=download)
    return next(resolve_datasets(registry, sweep))


def _parts(registry: Registry, key: str, entries: list[Any], owner: Place) -> list[Part[Any]]:
    (schema, kind), place = LISTS[key], owner / key
    parts = [
        configure_entry(registry, kind, validate(schema, keys, place / i), place / i)
        for i, keys in enumerate(entries)
    ]
    check_unique((part.label for part in parts), place)
    return parts


def read_bounds(
    registry: Registry, entries: list[Any] | None, place: Place
) -> tuple[Part[BoundEstimator], ...]:
    """The listed bounds or, by default, every installed bound that needs no retraining."""
    if entries is not None:
        return tuple(_parts(registry, "bounds", entries, place))
    parts = []
    for entry in registry.usable("bound"):
        if getattr(entry.load(), "retrains", False):
            continue
        with (place / "bounds").blamed():
            registry.find("bound", entry.name)  # of two with one name, neither is the default
        try:
            parts.append(configure(registry, "bound", entry.name, {}, Place("")))
        except InputError as error:  # nobody asked for this one, so it must not stop the run
            log.warning('the bound "%s" of %s is left out: %s', entry.name, entry.package, error)
    return tuple(parts)


def ranking_metric(suite: Suite, dataset: DatasetSpec) -> str:
    return suite.rank_by or dataset.card.rank_by or usual_metrics(dataset)[0]


def usual_metrics(dataset: DatasetSpec) -> tuple[str, ...]:
    """The metrics that are always recorded for a data set. The first ranks by default."""
    own = (task.metrics for task in tasks_asked_by(dataset.problem).values())
    return next(filter(None, own), STANDARD_METRICS) + ("area_l2",) * dataset.problem.v.areas


def read_metrics(
    registry: Registry, suite: Suite, place: Place, dataset: DatasetSpec
) -> tuple[Part[Metric], ...]:
    parts = _parts(registry, "metrics", suite.metrics, place)
    labels = [part.label for part in parts]
    known = [*labels, *(entry.name for entry in registry.entries("metric"))]
    rank_by = ranking_metric(suite, dataset)
    ranked = any(f"{rank_by}_".startswith(f"{label}_") for label in labels)
    if not ranked and rank_by not in known:
        owner = place if suite.rank_by else dataset.place
        raise (owner / "rank_by").error(f'no metric is named "{rank_by}".{suggest(rank_by, known)}')
    needed = dict.fromkeys([*usual_metrics(dataset), *([] if ranked else [rank_by])])
    added = [configure(registry, "metric", n, {}, place, n) for n in needed if n not in labels]
    return (*added, *parts)


def check_unique(labels: Iterable[str], place: Place) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise place.error(f'"{label}" appears {count} times. Give each entry its own `name`.')
