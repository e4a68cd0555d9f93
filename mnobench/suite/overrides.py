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
        for key in ("datasets", "models", "bounds"):
            if names := list(dict.fromkeys(getattr(self, key))):
                known = {_name(entry): entry for entry in suite.get(key) or ()}
                suite[key] = [known.get(name, {"name": name}) for name in names]
        if self.seeds is not None:
            suite["seeds"] = range(self.seeds)
        for assignment in self.assignments:
            _assign(suite, assignment)


def _name(entry: dict[str, Any]) -> str:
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
        entries = {_name(entry): entry for entry in suite.get(path[0]) or ()}
        if len(path) < 3 or path[1] not in entries:
            hint = suggest(path[1], entries) if len(path) > 2 else ""
            raise InputError(f"{origin}: expected {path[0]}.NAME.KEY, with a NAME in use.{hint}")
        targets, path = [entries[path[1]]], path[2:]
    value = text if path[-1] == "name" else parse_yaml(text, origin)
    for target in targets:
        for step in path[:-1]:
            inner = target.get(step)
            target[step] = dict(inner) if isinstance(inner, dict) else {}  # aliases stay apart
            target = target[step]
        target[path[-1]] = value
