"""Resolves the `models` of a suite, and the settings that each may try."""

import itertools
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mnobench.api import Architecture, Recipe
from mnobench.registry import Registry
from mnobench.suite.identity import digest
from mnobench.suite.parts import Part, configure
from mnobench.suite.schema import ModelEntry, Suite
from mnobench.suite.validation import Place, tidy, validate

MAX_SEARCH = 10_000


@dataclass(frozen=True, kw_only=True)
class Candidate:
    architecture: Architecture
    recipe: Recipe


@dataclass(frozen=True, kw_only=True)
class Entrant:
    """A labelled architecture. Validation data choose among its candidates."""

    part: Part[Architecture]
    candidates: tuple[Candidate, ...]
    parameters: int | None
    """The budget to which it is resized."""

    @property
    def label(self) -> str:
        return self.part.label

    @property
    def id(self) -> str:
        return digest(self.part.name, self.candidates, self.parameters)


def resolve_model(
    registry: Registry,
    keys: dict[str, Any],
    training: Mapping[str, Any],
    suite: Suite,
    place: Place,
) -> Entrant:
    """One entry of `models`, on a data set where `training` holds the recipe's keys so far."""
    entry = validate(ModelEntry, keys, place)
    named = entry.architecture or entry.name
    label = entry.name if entry.architecture else None
    part = configure(registry, "architecture", named, entry.settings, place, label)
    own = tidy(Recipe, entry.training, place / "training")
    first = Candidate(
        architecture=part.component,
        recipe=validate(Recipe, {**training, **own}, place / "training"),
    )
    parameters = entry.parameters or suite.parameters

    space: Mapping[str, Sequence[Any]] | None = entry.search
    if space is None:
        fixed = {*entry.settings, *(f"training.{key}" for key in own), parameters and "width"}
        space = {key: values for key, values in part.component.search.items() if key not in fixed}
    elif suite.trials == 1:
        raise (place / "search").error("set the suite's `trials` to the number of settings to try")
    if not 0 < math.prod(map(len, space.values())) <= MAX_SEARCH:
        raise (place / "search").error(f"expected 1 to {MAX_SEARCH:,} combinations")

    grid = [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]
    random.Random(0).shuffle(grid)
    candidates = {} if entry.search else {digest(first): first}
    for choice in grid:
        if len(candidates) >= suite.trials:
            break
        candidate = _apply(first, choice, place / "search")
        candidates.setdefault(digest(candidate), candidate)
    return Entrant(part=part, candidates=tuple(candidates.values()), parameters=parameters)


def _apply(candidate: Candidate, choice: dict[str, Any], place: Place) -> Candidate:
    recipe = {
        k.removeprefix("training."): v for k, v in choice.items() if k.startswith("training.")
    }
    settings = {key: value for key, value in choice.items() if not key.startswith("training.")}
    architecture = replace(candidate.architecture)  # drops anything memoised
    return Candidate(
        architecture=validate(type(architecture), vars(architecture) | settings, place),
        recipe=validate(Recipe, vars(candidate.recipe) | recipe, place),
    )
