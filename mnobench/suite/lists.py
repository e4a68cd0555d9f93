"""Turns each item of a suite's `datasets`, `models`, `bounds` and `metrics` into a mapping."""

from collections.abc import Mapping
from typing import Any

from mnobench.identity.component import kind_of
from mnobench.suite.local import default_name
from mnobench.suite.schema import BoundEntry, Card, MetricEntry, ModelEntry
from mnobench.suite.validation import Place, brief, tidy

MAX_ENTRIES = 1000

LISTS: dict[str, tuple[type, str]] = {
    "datasets": (Card, "family"),
    "models": (ModelEntry, "architecture"),
    "bounds": (BoundEntry, "bound"),
    "metrics": (MetricEntry, "metric"),
}


def expand_entries(owner: dict[str, Any], place: Place) -> None:
    """In place, turn a name into `{name: ...}` and a class into, say, `{architecture: ...}`."""
    for key in LISTS:
        if owner.get(key) is not None:
            owner[key] = _expand(key, owner[key], place / key)
    for i, model in enumerate(owner.get("models") or ()):
        if model.get("bounds") is not None:
            model["bounds"] = _expand("bounds", model["bounds"], place / "models" / i / "bounds")


def _expand(key: str, items: Any, place: Place) -> list[dict[str, Any]]:
    items = tidy(list[Any], items, place)
    if len(items) > MAX_ENTRIES:
        raise place.error(f"more than the limit of {MAX_ENTRIES:,} entries")
    return [expand_entry(key, item, place / i) for i, item in enumerate(items)]


def expand_entry(key: str, item: Any, place: Place) -> dict[str, Any]:
    schema, kind = LISTS[key]
    if isinstance(item, Mapping):
        return tidy(schema, item, place)
    if isinstance(item, str) or hasattr(item, "__fspath__"):
        return {"name": item if isinstance(item, str) else str(item)}
    if kind_of(item) == kind:
        return {kind: item}
    raise place.error(f"expected a name, keys with values, or a {kind}; got {brief(item)}")


def entry_name(entry: Mapping[str, Any]) -> str:
    """The name by which the command line and a model's `datasets` refer to an entry."""
    for key in ("name", "card", *(kind for _, kind in LISTS.values())):
        value = entry.get(key)
        if isinstance(value, str):
            return value.strip()
        if kind_of(value):
            return default_name(value if isinstance(value, type) else type(value))
    return ""
