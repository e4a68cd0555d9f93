"""A recipe has one budget, so that one which is set later replaces any that was set before."""

from collections.abc import Mapping
from typing import Any

from mnobench.suite.validation import Place, spelling

BUDGETS = ("steps", "epochs", "seconds")


def _named(keys: Mapping[str, Any]) -> list[str]:
    return [key for key, value in keys.items() if spelling(key) in BUDGETS and value is not None]


def overruled(base: Any, changes: Mapping[str, Any], place: Place) -> dict[str, Any]:
    """The keys of a recipe that still count once `changes` are made, without those changes."""
    if len(named := _named(changes)) > 1:
        raise place.error(f"{' and '.join(named)} exclude each other: a fit has one budget")
    keys = base.items() if isinstance(base, Mapping) else ()
    return {key: value for key, value in keys if not (named and spelling(key) in BUDGETS)}


def layered(base: Any, changes: Mapping[str, Any], place: Place) -> dict[str, Any]:
    return overruled(base, changes, place) | dict(changes)
