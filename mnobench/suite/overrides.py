"""Changes to a suite from the command line."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from mnobench.errors import InputError
from mnobench.registry import suggest
from mnobench.suite.document import parse_yaml
from mnobench.suite.schema import Card, Suite

_CARD_KEYS = {f.name for f in fields(Card)} - {f.name for f in fields(Suite)}
_ENTRY_LISTS = ("datasets", "models", "bounds", "metrics")


@dataclass(frozen=True, kw_only=True)
class Overrides:
    datasets: Sequence[str] = ()
    models: Sequence[str] = ()
    bounds: Sequence[str] = ()
    seeds: int | None = None
    assignments: Sequence[str] = ()

    def apply(self, suite: dict[str, Any]) -> None:
        """Change a suite whose lists of entries all hold mappings."""
        for key in ("datasets", "models"):
            if names := getattr(self, key):
                suite[key] = _select(names, suite.get(key) or [])
        if self.bounds:  # every model gets them, each with the settings that are nearest to it
            lists = [owner.get("bounds") or [] for owner in _bound_owners(suite)]
            for owner in _bound_owners(suite):
                owner["bounds"] = _select(self.bounds, owner.get("bounds") or [], *lists)
        if self.seeds is not None:
            suite["seeds"] = range(self.seeds)
        for assignment in self.assignments:
            _assign(suite, assignment)


def _bound_owners(suite: dict[str, Any]) -> list[dict[str, Any]]:
    return [suite, *(m for m in suite.get("models") or () if m.get("bounds") is not None)]


def _select(names: Sequence[str], *lists: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each name, its entries in the first list that has any, or else a new entry."""
    chosen = []
    for name in {name.lower(): name for name in names}.values():
        found = next(filter(None, (_named(name, entries) for entries in lists)), [{"name": name}])
        chosen += map(dict, found)
    return chosen


def _named(name: str, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    exact = [entry for entry in entries if entry_name(entry) == name]
    return exact or [entry for entry in entries if entry_name(entry).lower() == name.lower()]


def entry_name(entry: dict[str, Any]) -> str:
    keys = ("name", "card", "family", "architecture", "bound", "metric")
    return str(next(filter(None, map(entry.get, keys)), ""))


def _assign(suite: dict[str, Any], assignment: str) -> None:
    origin = f"--set {assignment}"
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{origin}: expected KEY=VALUE, such as training.steps=500")
    path, targets = key.strip().split("."), [suite]
    if path[0] in _CARD_KEYS:
        targets = suite.get("datasets", [])
    elif path[0] == "training":  # the command line outranks every entry's own recipe
        targets += [*suite.get("datasets", []), *suite.get("models", [])]
    elif path[0] in _ENTRY_LISTS:
        owners = _bound_owners(suite) if path[0] == "bounds" else [suite]
        entries = [entry for owner in owners for entry in owner.get(path[0]) or ()]
        if len(path) < 3 or not (targets := _named(path[1], entries)):
            hint = suggest(path[1], map(entry_name, entries)) if len(path) > 2 else ""
            raise InputError(f"{origin}: expected {path[0]}.NAME.KEY, with a NAME in use.{hint}")
        path = path[2:]
    value = text if path[-1] == "name" else parse_yaml(text, origin)
    for target in targets:
        for step in path[:-1]:
            inner = target.get(step)
            target[step] = dict(inner) if isinstance(inner, dict) else {}  # aliases stay apart
            target = target[step]
        target[path[-1]] = value
