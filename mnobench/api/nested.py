"""Settings that name other components, such as a recipe's loss or the cards of a mixture."""

from collections.abc import Iterator, Mapping
from dataclasses import field, fields, is_dataclass
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import mnobench

K = TypeVar("K", covariant=True)


class Named(str, Generic[K]):
    """The type of a setting that names a component, as in `member: Named[Architecture]`.

    A suite gives a name or `{name: ..., settings: {...}}`, and Python may also give a class or an
    instance. A `Named[Family]` takes any entry of a suite's `datasets`. The value is the name, as
    a string, and `component` is the component with its settings applied. Its code and settings
    enter the cache keys of its owner.

    Write a default as `Named(Architecture, "mno")`.
    """

    base: type[K]
    written: Any
    """The form that ids and files hold."""
    place: Any = None
    """Where it was written, for errors and relative paths."""

    def __new__(cls, base: type[K] | Any, written: Any) -> Self:
        if isinstance(written, cls):
            return written
        name = written.get("name") if isinstance(written, Mapping) else written
        named = super().__new__(cls, name if isinstance(name, str) else "")
        named.base, named.written = base, written
        return named

    def __reduce__(self) -> tuple[Any, ...]:
        return Named, (self.base, str(self)), vars(self)

    @cached_property
    def part(self) -> Any:
        """The component with its origin. A suite sets this; otherwise it is an installed one."""
        return mnobench._resolved(self).part

    @property
    def component(self) -> K:
        return self.part.component


def installed(base: type[K] | Any) -> tuple[Named[K], ...]:
    """Declares a field that holds every installed component of a kind, and that no suite sets.

    They are in no id or key, so the owner must return those that it runs from `used_components`.
    """
    metadata = {"installed": base, "checks_only": True}
    return field(default_factory=lambda: mnobench._installed(base), metadata=metadata, repr=False)


def named_in(value: Any) -> Iterator[Named[Any]]:
    """The components that settings name, at any depth of groups and lists."""
    if isinstance(value, Named):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from named_in(item)
    elif is_dataclass(value) and not isinstance(value, type):
        own = (f.name for f in fields(value) if f.init and "installed" not in f.metadata)
        yield from named_in([getattr(value, name) for name in own])
