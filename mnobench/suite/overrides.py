"""Changes to a suite from the command line, or from the arguments of `mnobench.run`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

from mnobench.api import Recipe
from mnobench.errors import InputError
from mnobench.registry import fold, suggest
from mnobench.suite.budgets import overruled
from mnobench.suite.document import MAX_DEPTH, parse_yaml
from mnobench.suite.lists import LISTS, entry_name, expand_entries
from mnobench.suite.schema import Card, Suite, check_seeds
from mnobench.suite.validation import Place, Typed, spelling, tidy, validate

MAX_SEEDS = 10_000
_SUITE_KEYS = [f.name for f in fields(Suite)]
_CARD_KEYS = [f.name for f in fields(Card) if f.name not in _SUITE_KEYS]


@dataclass(frozen=True, kw_only=True)
class Overrides:
    datasets: Sequence[Any] = ()
    models: Sequence[Any] = ()
    """A name selects the suite's entry of that name, if any. Other items become new entries."""
    bounds: Sequence[str] = ()
    seeds: int | Sequence[int] | None = None
    """The number of seeds, or a list of them."""
    plugins: Sequence[Path] = ()
    assignments: Sequence[str] = ()
    names: Sequence[str] = ("--dataset", "--model", "--bound", "--set")
    """How error messages name `datasets`, `models`, `bounds` and `assignments`."""

    @classmethod
    def of_arguments(cls, datasets: Any, models: Any, seeds: Any) -> Self:
        lists = {"datasets": datasets, "models": models}
        given = {key: tidy(list[Any], items, Place(key)) for key, items in lists.items()}
        if empty := [key for key in lists if lists[key] is not None and not given[key]]:
            raise InputError(f"{empty[0]}: expected at least one, or None for those of the suite")
        seeds = seeds.tolist() if hasattr(seeds, "tolist") else seeds
        if isinstance(seeds, int) and (isinstance(seeds, bool) or not 0 < seeds <= MAX_SEEDS):
            raise InputError(
                f"seeds: expected a count of 1 to {MAX_SEEDS:,} or a list, got {seeds}"
            )
        if not isinstance(seeds, int | None):
            with Place("seeds").blamed():
                check_seeds(seeds)
            seeds = validate(Suite, {"seeds": seeds}, Place("")).seeds
        return cls(**given, seeds=seeds, names=("datasets=", "models=", "", ""))

    def options(self) -> list[str]:
        given = (self.datasets, self.models, self.bounds, self.assignments)
        return [name for name, values in zip(self.names, given, strict=True) if values]

    def apply(self, suite: dict[str, Any]) -> None:
        """Change a suite's keys in place. `expand_entries` must have been applied to them."""
        for key in ("datasets", "models"):
            if items := getattr(self, key):
                chosen = {key: _select(items, suite.get(key) or [])}
                expand_entries(chosen, Place(""))
                suite |= chosen
        if self.plugins:
            suite["plugins"] = [*suite.get("plugins", ()), *map(Place("").path, self.plugins)]
        if self.bounds:  # for every model; settings come from its own list first, then the others
            lists = [owner.get("bounds") or [] for owner in _bound_owners(suite)]
            for owner in _bound_owners(suite):
                owner["bounds"] = _select(self.bounds, owner.get("bounds") or [], *lists)
        if self.seeds is not None:
            suite["seeds"] = range(self.seeds) if isinstance(self.seeds, int) else self.seeds
        for assignment in self.assignments:
            _assign(suite, assignment)
            expand_entries(suite, Place(f"--set {assignment}"))


def _bound_owners(suite: dict[str, Any]) -> list[dict[str, Any]]:
    return [suite, *(m for m in suite.get("models") or () if m.get("bounds") is not None)]


def _select(items: Sequence[Any], *lists: list[dict[str, Any]]) -> list[Any]:
    """For each name, its entries in the first list that has any, or else a new entry."""
    chosen: list[Any] = []
    names = set()
    for item in map(_typed, items):
        if not isinstance(item, str):
            chosen.append(item)
        elif item not in names:
            names.add(item)
            found = next(filter(None, (_named(item, entries) for entries in lists)), None)
            chosen += map(dict, found or [{"name": item}])
    return chosen


def _named(name: str, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    exact = [entry for entry in entries if entry_name(entry) == name]
    return exact or [entry for entry in entries if fold(entry_name(entry)) == fold(name)]


def parse_assignment(assignment: str, example: str) -> tuple[list[str], Any]:
    """Split `a.b=value` into the path `["a", "b"]` and the parsed value."""
    origin = f"--set {assignment}"
    key, equals, text = assignment.partition("=")
    path = [step.strip() for step in key.split(".")]
    if not equals or not all(path) or len(path) > MAX_DEPTH:
        raise InputError(f"{origin}: expected KEY=VALUE, such as {example}")
    is_text = spelling(path[-1]) in ("name", "summary")
    return path, _typed(text if is_text else parse_yaml(text, origin))


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_typed, value))
    return Typed(value) if isinstance(value, str | PathLike) else value


def _assign(suite: dict[str, Any], assignment: str) -> None:
    origin = f"--set {assignment}"
    path, value = parse_assignment(assignment, "training.steps=500")
    first, targets = spelling(path[0]), [suite]
    if first in _CARD_KEYS:
        targets = suite.get("datasets") or []
    elif first == "training":  # the command line outranks every entry's own recipe
        targets += [*(suite.get("datasets") or ()), *(suite.get("models") or ())]
    elif first in LISTS and len(path) > 1:
        owners = _bound_owners(suite) if first == "bounds" else [suite]
        entries = [entry for owner in owners for entry in owner.get(first) or ()]
        # A name may itself hold dots, so the longest one counts.
        ends = [end for end in range(2, len(path)) if _named(".".join(path[1:end]), entries)]
        if not ends:
            hint = suggest(path[1], map(entry_name, entries)) if len(path) > 2 else ""
            raise InputError(f"{origin}: expected {first}.NAME.KEY, with a NAME in use.{hint}")
        targets, path = _named(".".join(path[1 : ends[-1]]), entries), path[ends[-1] :]
    elif first == "seeds":
        with Place(origin).blamed():
            check_seeds(value)
    elif first not in _SUITE_KEYS:
        hint = suggest(first, _SUITE_KEYS + _CARD_KEYS)
        if first in (field.name for field in fields(Recipe)):
            hint = f' Did you mean "training.{first}"?'
        hint = hint or " A model's setting is written models.NAME.settings.KEY."
        raise InputError(f"{origin}: unknown key.{hint}")
    for target in targets:
        if spelling(path[0]) == "training" and isinstance(target.get("training"), dict):
            changes = {path[1]: value} if path[1:] else value if isinstance(value, dict) else {}
            target["training"] = overruled(target["training"], changes, Place(origin))
        put(target, path, value)


def put(target: dict[Any, Any], path: Sequence[str], value: Any) -> None:
    """Set a nested key, matching any spelling of it. A mapping is merged into the old value."""
    step, *rest = path
    key = next((k for k in target if spelling(k) == spelling(step)), step)
    if not rest and not isinstance(value, dict):
        target[key] = value
        return
    inner = getattr(target.get(key), "written", target.get(key))
    if isinstance(inner, str) and rest[:1] == ["settings"]:  # of a component, given by its name
        inner = {"name": inner}
    target[key] = dict(inner) if isinstance(inner, dict) else {}  # a YAML alias may share it
    for steps, item in [(rest, value)] if rest else [([str(k)], v) for k, v in value.items()]:
        put(target[key], steps, item)
