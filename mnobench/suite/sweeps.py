"""Turns an entry of a suite into one for each combination of the values that it lists."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from mnobench.api import Recipe
from mnobench.identity.digests import plain
from mnobench.suite.budgets import overruled
from mnobench.suite.overrides import put
from mnobench.suite.validation import Place, brief, spelling, takes_one_value, tidy

MAX_SWEEP = 1000
_NAMES = ("name", "card", "family", "architecture", "sweep", "summary", "datasets")


@dataclass(frozen=True, kw_only=True)
class Point:
    """One combination of the values of a sweep."""

    keys: dict[str, Any]
    """The entry's keys, with this point's value in place of each list."""
    values: dict[str, Any]
    """This point's value of each key that varies, by dotted key."""
    first: bool
    name: str = ""
    """The label that all points share."""

    @property
    def label(self) -> str:
        """A label such as mno[width=8]. A key is shortened to its last part if that is unique."""
        ends = [key.rpartition(".")[2] for key in self.values]
        pairs = zip(ends, self.values.items(), strict=True)
        parts = [f"{end if ends.count(end) == 1 else key}={_shown(v)}" for end, (key, v) in pairs]
        return f"{self.name}[{','.join(parts)}]" if parts else self.name

    def as_read(self, read: Mapping[str, Any]) -> dict[str, Any]:
        """`values` as they are in the validated entry `read`, so that "1e3" becomes 1000."""
        found = {}
        for key, value in self.values.items():
            node: Any = read
            for step in key.split("."):
                node = node.get(step) if isinstance(node, Mapping) else getattr(node, step, None)
            found[key] = plain(value if node is None else node)
        return found


def _shown(value: Any) -> str:
    if value is None or isinstance(value, str):
        return str(value)
    return json.dumps(value, separators=(" ", ":"))


@dataclass(frozen=True, kw_only=True)
class Sweep:
    keys: dict[str, Any]
    values: dict[str, list[Any]]
    """The list of values for each dotted key."""
    place: Place

    @classmethod
    def read(
        cls, keys: dict[str, Any], schema: type, own: Any, listed: tuple[str, ...], place: Place
    ) -> "Sweep":
        """Find the swept keys of an entry. `own` is the class of its `settings`.

        Besides the key `sweep`, a list is a sweep in the `listed` keys of `schema`, and in any
        setting or `training` key that takes a single value.
        """
        values = {key: keys[key] for key in listed if _is_list(keys.get(key))}
        for group, kind in (("settings", own), ("training", Recipe)):
            given = keys.get(group) if isinstance(keys.get(group), Mapping) else None
            for key, value in (given or {}).items():
                if _is_list(value) and takes_one_value(kind, key):
                    values[_full_key(f"{group}.{key}", schema, own, place)] = value
        for key, value in _flattened(keys.get("sweep"), place / "sweep"):
            if (full := _full_key(key, schema, own, place / "sweep" / key)) in values:
                raise (place / "sweep" / key).error(f'"{full}" is swept twice')
            values[full] = value
        values = {key: tidy(list[Any], items, place / key) for key, items in values.items()}
        if not 0 < (count := math.prod(map(len, values.values()))) <= MAX_SWEEP:
            raise place.error(
                f"a sweep over {', '.join(values)} must have 1 to {MAX_SWEEP:,} points, and this "
                f"one has {count:,}"
            )
        return cls(keys=keys | {"sweep": None}, values=values, place=place)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))

    def points(self) -> Iterator[Point]:
        for index, point in enumerate(itertools.product(*self.values.values())):
            keys, chosen = dict(self.keys), dict(zip(self.values, point, strict=True))
            for key, value in chosen.items():
                group, _, rest = key.partition(".")
                if group == "training":
                    keys[group] = overruled(keys.get(group), {rest: value}, self.place)
                put(keys, key.split("."), value)
            varied = {key: value for key, value in chosen.items() if len(self.values[key]) > 1}
            yield Point(keys=keys, values=varied, first=index == 0)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _flattened(sweep: Any, place: Place, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`training: {lr: [...]}` is the same as `training.lr: [...]`."""
    if not isinstance(sweep, Mapping | None):
        raise place.error(f"expected keys with lists of values, got {brief(sweep)}")
    for key, values in (sweep or {}).items():
        if isinstance(values, Mapping):
            yield from _flattened(values, place / str(key), f"{prefix}{key}.")
        elif _is_list(values):
            yield f"{prefix}{key}", values
        else:
            raise (place / str(key)).error(f"expected a list of values, got {brief(values)}")


def _full_key(key: str, schema: type, own: Any, place: Place) -> str:
    """Add `settings.` or `training.` to a key that was written without it."""
    first, *rest = map(spelling, key.split("."))
    settings = {spelling(name): name for name in getattr(own, "__dataclass_fields__", ())}
    if first in _NAMES:
        raise place.error(
            "this key cannot be swept, unlike settings, `training` keys and sizes. Add entries "
            "instead"
        )
    if first == "settings" and rest:
        return ".".join([first, settings.get(rest[0], rest[0]), *rest[1:]])
    if first in (field.name for field in fields(schema)):
        return ".".join([first, *rest])
    if first not in settings and first in Recipe.__dataclass_fields__:
        return ".".join(["training", first, *rest])
    return ".".join(["settings", settings.get(first, first), *rest])
