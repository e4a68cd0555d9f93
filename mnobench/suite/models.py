"""Resolves the `models` of a suite, and the settings that each may try."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from typing import Any

from mnobench.api import Architecture, Family, Named, Recipe, Training
from mnobench.identity.component import Part, members_of
from mnobench.identity.digests import digest
from mnobench.registry import Registry
from mnobench.suite.budgets import layered
from mnobench.suite.configure import changed_settings, settings_of
from mnobench.suite.defaults import Defaults
from mnobench.suite.reuse import load
from mnobench.suite.schema import ModelEntry, Suite
from mnobench.suite.sweeps import Sweep
from mnobench.suite.validation import Place, brief, field_values, merge, spelling, tidy

MAX_SEARCH = 10_000
_RECIPE = "training."
_RATE = "training.lr"
_SHARED_RATES = Architecture.search[_RATE]


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """The settings and the training recipe of one trial."""

    architecture: Architecture
    recipe: Recipe


@dataclass(frozen=True, kw_only=True)
class Entrant:
    """A model as a suite enters it. The candidate with the least validation error is kept."""

    part: Part[Architecture]
    candidates: tuple[Candidate, ...]
    parameters: int | None
    """The parameter budget to which the architecture is resized."""
    chosen: frozenset[str] = frozenset()
    """The settings that the suite gives. With `start_from`, the others come from the parent."""
    origin: str | None = None
    """With `start_from`, the id of the parent."""
    notes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.part.label

    @property
    def validates(self) -> bool:
        """Whether its fit or its search reads validation samples."""
        return len(self.candidates) > 1 or self.part.component.validates

    @property
    def revisions(self) -> dict[str, int]:
        return {"trainer": Training.revision, "architecture": self.part.component.revision}

    @cached_property
    def members(self) -> tuple[Part[Any], ...]:
        """The components that its trials name, such as their losses and optimizers."""
        found = members_of(*(s for c in self.candidates for s in (c.architecture, c.recipe)))
        return tuple({(part.kind, part.key): part for part in found}.values())

    def for_family(self, family: Named[Family]) -> "Entrant":
        own = [replace(c, architecture=c.architecture.for_family(family)) for c in self.candidates]
        same = all(
            a.architecture is b.architecture for a, b in zip(own, self.candidates, strict=True)
        )
        return self if same else replace(self, candidates=tuple(own))

    @cached_property
    def id(self) -> str:
        return digest(self.part.name, self.revisions, self.candidates, self.parameters, self.origin)


def read_model_sweep(registry: Registry, keys: dict[str, Any], place: Place) -> Sweep:
    kind = keys.get("name") if keys.get("architecture") is None else keys["architecture"]
    if isinstance(kind, str) and registry.has("architecture", kind):
        with place.blamed():
            kind = load(registry.find("architecture", kind))
    kind = kind if isinstance(kind, type) else type(kind)
    return Sweep.read(keys, ModelEntry, kind, ("parameters",), place)


def resolve_model(
    registry: Registry,
    part: Part[Architecture],
    entry: ModelEntry,
    training: Mapping[str, Any],
    defaults: Defaults,
    suite: Suite,
    place: Place,
) -> Entrant:
    """Resolve one entry of `models`. `training` holds the suite's and the card's recipe keys."""
    own = tidy(Recipe, entry.training, at := place / "training")
    recipe = settings_of(registry, Recipe, layered(training, own, at), at)
    first = Candidate(architecture=part.component, recipe=recipe)
    parameters, size = entry.parameters or suite.parameters, part.component.size_setting
    chosen = _chosen(part, entry, place)

    rates: Sequence[float] = ()
    if entry.search is None:
        fixed = {*chosen, *(_RECIPE + key for key in (*training, *own))}
        fixed |= {size} if parameters else set()
        fixed |= {*part.component.__dataclass_fields__} if entry.start_from else set()
        space = {key: values for key, values in part.component.search.items() if key not in fixed}
        if _RATE not in fixed and _takes_steps(part.component):
            rates = _SHARED_RATES
    elif suite.trials == 1:
        raise (place / "search").error("set the suite's `trials` to the number of settings to try")
    else:
        space = _read_search(entry.search, place / "search")
    if not 0 < math.prod(map(len, space.values())) <= MAX_SEARCH:
        raise (place / "search").error(f"expected 1 to {MAX_SEARCH:,} combinations")

    def completed(choice: Mapping[str, Any]) -> Candidate:
        tried = vary(registry, first, choice, place / "search") if choice else first
        stated = {*training, *own, *(spelling(key).removeprefix(_RECIPE) for key in choice)}
        return replace(tried, recipe=defaults.fill(tried.recipe, stated, tried.architecture))

    candidates = {} if entry.search else {digest(written := completed({})): written}
    # Tuning the rate often gains more than all else, so every model gets the same rates first.
    choices = chain(({_RATE: rate} for rate in rates), _shuffled(space))
    while len(candidates) < suite.trials and (choice := next(choices, None)) is not None:
        candidate = completed(choice)
        candidates.setdefault(digest(candidate), candidate)
    searched, notes = {spelling(key) for key in space} if entry.search else set(), []
    if parameters and not entry.start_from and size in (*chosen, *searched):
        what = "the search over it has no effect" if size in searched else "its value is ignored"
        notes.append(f"the budget of {parameters:,} parameters sets `{size}`, so {what}")
    return Entrant(
        part=part,
        candidates=tuple(candidates.values()),
        parameters=parameters,
        chosen=frozenset(chosen | searched),
        notes=tuple(notes),
    )


def _takes_steps(architecture: Architecture) -> bool:
    """Whether it has the default `fit`, or its `search` declares that the rate matters."""
    return _RATE in architecture.search or type(architecture).fit is Architecture.fit


def _chosen(part: Part[Architecture], entry: ModelEntry, place: Place) -> set[str]:
    """The settings that an entry gives. An instance gives those that differ from the defaults."""
    cls = type(part.component)
    chosen = set(tidy(cls, entry.settings, place / "settings"))
    if isinstance(entry.architecture, cls):
        chosen |= changed_settings(entry.architecture).keys()
    return chosen


def _read_search(search: Mapping[str, Any], place: Place) -> dict[str, Sequence[Any]]:
    """Lists of values by key, where `training: {lr: ...}` is the same as `training.lr: ...`."""
    space: dict[str, Any] = {}
    for key, values in search.items():
        if spelling(key) == "training" and isinstance(values, Mapping):
            space |= {f"{_RECIPE}{inner}": items for inner, items in values.items()}
        else:
            space[key] = values
    for key, values in space.items():
        space[key] = tidy(list[Any], values, place / key)
        if not isinstance(values, list | tuple | range) and not hasattr(values, "tolist"):
            raise (place / key).error(f"expected a list of values to try, got {brief(values)}")
    return space


def _shuffled(space: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    """Every combination, in an order that is random but always the same."""
    combinations = list(product(*space.values()))
    random.Random(0).shuffle(combinations)
    yield from (dict(zip(space, values, strict=True)) for values in combinations)


def vary(
    registry: Registry, candidate: Candidate, choice: Mapping[str, Any], place: Place
) -> Candidate:
    """A candidate with some settings, and some `training.` keys, changed."""
    recipe = {k[len(_RECIPE) :]: v for k, v in choice.items() if k.lower().startswith(_RECIPE)}
    settings = {key: v for key, v in choice.items() if not key.lower().startswith(_RECIPE)}
    old, recipe = candidate.architecture, tidy(Recipe, recipe, at := place / "training")
    return Candidate(
        architecture=settings_of(
            registry, type(old), merge(old, tidy(type(old), settings, place)), place
        ),
        recipe=settings_of(
            registry, Recipe, layered(field_values(candidate.recipe), recipe, at), at
        ),
    )
