"""Finds the component that a suite names, and applies its settings."""

import logging
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from inspect import isabstract
from typing import Any, TypeVar

from mnobench.api import Named, Settings
from mnobench.api.nested import named_in
from mnobench.api.settings import stated
from mnobench.errors import InputError
from mnobench.identity.component import (
    BASES,
    Part,
    code_digest,
    declared_from_scratch,
    kind_of,
    members_of,
)
from mnobench.identity.digests import digest
from mnobench.registry import Registry
from mnobench.suite.cards import read_sweep
from mnobench.suite.lists import expand_entry
from mnobench.suite.local import entry_for
from mnobench.suite.reuse import load, once_per_plan
from mnobench.suite.schema import NamedEntry
from mnobench.suite.validation import Place, brief, field_values, merge, tidy, validate

log = logging.getLogger("mnobench")

MAX_NESTING = 8

T = TypeVar("T", bound=Settings)

_code_digest = once_per_plan(code_digest)


def configure(
    registry: Registry,
    kind: str,
    name: Any,
    settings: Any,
    place: Place,
    label: str | None = None,
    depth: int = 0,
) -> Part[Any]:
    """Find a component and validate its settings. `place` is the entry that names it.

    `name` may also be a class, or an instance whose settings then serve as the defaults.
    """
    base = BASES[kind]
    if isinstance(name, str) and name.endswith(".py"):
        raise place.error(
            f"expected a name, not the file {brief(name)}. List the file under `plugins`, or pass "
            "--plugin FILE; its class MyNet then has the name my-net."
        )
    if isinstance(name, str):
        with place.blamed():
            entry = registry.find(kind, name)
    elif kind_of(name) == kind:
        entry = entry_for(registry, kind, name if isinstance(name, type) else type(name))
    else:
        got = "" if name is None else f", got {brief(name)}"
        raise (place / kind).error(f"expected a name, or a subclass of {base.__name__}{got}")
    with place.blamed():
        cls = load(entry)
    subject = f'the {kind} "{entry.name}" of {entry.package}'
    if not (isinstance(cls, type) and issubclass(cls, base) and is_dataclass(cls)):
        raise place.error(
            f"{subject} must subclass mnobench.api.{base.__name__} "
            "and be a @dataclass(frozen=True, kw_only=True)"
        )
    if isabstract(cls):
        raise place.error(f"{subject} must implement {', '.join(sorted(cls.__abstractmethods__))}")
    if isinstance(name, cls):
        settings = merge(field_values(name), tidy(cls, settings, place / "settings"))
    component: Any = settings_of(registry, cls, settings, place / "settings", depth)
    with (place / "settings").blamed():
        members = members_of(component)
    code = _code_digest(cls, local=entry.local)
    return Part(
        label=label or entry.name,
        kind=kind,
        name=entry.name,
        package=entry.package,
        version=entry.version,
        component=component,
        code=digest(code, [part.key for part in members]) if members else code,
        local=entry.local,
        members=members,
        from_scratch=declared_from_scratch(cls),
    )


def configure_entry(registry: Registry, kind: str, entry: Any, place: Place) -> Part[Any]:
    """Configure an entry of a suite. If its key `kind` names the component, `name` is its label."""
    if (target := getattr(entry, kind)) is None:
        return configure(registry, kind, entry.name, entry.settings, place)
    return configure(registry, kind, target, entry.settings, place, entry.name)


def settings_of(
    registry: Registry, cls: type[Any], given: Any, place: Place, depth: int = 0
) -> Any:
    """Validate settings, and configure the components that they or their defaults name."""
    keys = tidy(cls, given, place)
    if isinstance(keys, dict):
        for field in fields(cls):
            if base := field.metadata.get("installed"):
                keys[field.name] = every(registry, base)
            elif field.name not in keys and any(True for _ in named_in(field.default)):
                keys[field.name] = field.default
    return validate(cls, _resolve_all(registry, keys, depth), place)


def _resolve_all(registry: Registry, value: Any, depth: int) -> Any:
    if isinstance(value, Named):
        return resolved(registry, value, depth)
    if type(value) is dict:
        return {key: _resolve_all(registry, item, depth) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_resolve_all(registry, item, depth) for item in value)
    return value


def resolved(registry: Registry, named: Named[T], depth: int = 0) -> Named[T]:
    """A copy of `named` that holds its component."""
    if "part" in vars(named) and named.place is not None:  # a default's is the installed one
        return named
    kind, written, place = kind_of(named.base), named.written, named.place or Place("")
    if kind is None:
        raise place.error(f"Named[{named.base.__name__}] is no kind of component")
    if depth >= MAX_NESTING:
        raise place.error(f"components nest more than {MAX_NESTING} deep. Does one name itself?")
    if kind == "family":
        sweep = read_sweep(registry, expand_entry("datasets", written, place), place)
        if sweep.size > 1:
            raise place.error("expected one card, and not a sweep")
        keys = next(sweep.points()).keys
        part = configure(
            registry, kind, keys["family"], keys.get("settings"), place, keys.get("name"), depth + 1
        )
    else:
        keys = dict(written) if isinstance(written, Mapping) else {"name": written}
        entry = validate(NamedEntry, keys, place)
        part = configure(registry, kind, entry.name, entry.settings, place, None, depth + 1)
        changed = changed_settings(part.component)
        written = {"name": part.name, "settings": changed} if changed else part.name
    found: Named[T] = Named(named.base, part.label)
    found.written, found.place, found.part = written, place, part
    return found


def changed_settings(component: Settings) -> dict[str, Any]:
    """The settings of a component that differ from their defaults."""
    values, cls = stated(component), type(component)
    return {k: v for k, v in values.items() if digest(v) != digest(getattr(cls, k, None))}


@once_per_plan
def every(registry: Registry, base: type) -> tuple[Named[Any], ...]:
    """Each installed component of a kind that works with its default settings."""
    found: list[Named[Any]] = []
    for entry in registry.usable(str(kind_of(base))):
        own = fields(cls) if is_dataclass(cls := load(entry)) else ()
        if any(f.init and f.default is f.default_factory is MISSING for f in own):
            continue  # it has a required setting, so a suite must name it
        try:
            found.append(resolved(registry, Named(base, entry.name)))
        except InputError as error:  # nobody asked for this one, so it must not stop the run
            log.warning(
                'the %s "%s" of %s is left out: %s', entry.kind, entry.name, entry.package, error
            )
    return tuple(found)
