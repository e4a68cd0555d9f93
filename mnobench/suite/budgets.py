"""Merges training recipes. A later budget (steps, epochs or seconds) replaces an earlier one."""

from collections.abc import Mapping
from typing import Any

from mnobench.suite.validation import Place, spelling

BUDGETS = ("steps", "epochs", "seconds")


def _named(keys: Mapping[str, Any]) -> list[str]:
    return [key for key, value in keys.items() if spelling(key) in BUDGETS and value is not None]


def overruled(base: Any, changes: Mapping[str, Any], place: Place) -> dict[str, Any]:
    """The recipe keys in `base`, without its budget if `changes` sets another budget."""
    if len(named := _named(changes)) > 1:
        raise place.error(f"{' and '.join(named)} exclude each other: a fit has one budget")
    keys = base.items() if isinstance(base, Mapping) else ()
    return {key: value for key, value in keys if not (named and spelling(key) in BUDGETS)}


def layered(base: Any, changes: Mapping[str, Any], place: Place) -> dict[str, Any]:
    """The recipe keys in `base`, updated with `changes`."""
    return overruled(base, changes, place) | dict(changes)
