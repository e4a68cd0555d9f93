"""Finds the component that a suite names, and applies its settings."""

from dataclasses import is_dataclass
from inspect import isabstract
from typing import Any

from mnobench.identity.component import BASES, Part, code_digest, kind_of, members_of
from mnobench.identity.digests import digest
from mnobench.isolation import isolated
from mnobench.registry import Entry, Registry
from mnobench.suite.local import entry_for
from mnobench.suite.reuse import once_per_plan
from mnobench.suite.validation import Place, brief, field_values, merge, tidy, validate

_code_digest = once_per_plan(code_digest)


@once_per_plan
def load(entry: Entry) -> Any:
    """Import a component's class, and undo what the import does to the state of the process."""
    with isolated():
        return entry.load()


def configure(
    registry: Registry, kind: str, name: Any, settings: Any, place: Place, label: str | None = None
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
    component = validate(cls, settings, place / "settings")
    with (place / "settings").blamed():
        members = [part.key for part in members_of(component)]
    code = _code_digest(cls, local=entry.local)
    return Part(
        label=label or entry.name,
        kind=kind,
        name=entry.name,
        package=entry.package,
        version=entry.version,
        component=component,
        code=digest(code, members) if members else code,
        local=entry.local,
    )
