"""Components with their settings applied."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property
from inspect import isabstract
from typing import Any, Generic, TypeVar

from mnobench.api import Settings
from mnobench.identity.digests import digest, modules_digest, plain
from mnobench.identity.fingerprint import fingerprint
from mnobench.identity.reads import noting_reads
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.suite.local import BASES, entry_for, kind_of
from mnobench.suite.validation import Place, brief, field_values, merge, tidy, validate

T = TypeVar("T", bound=Settings)


@dataclass(frozen=True, kw_only=True)
class Part(Generic[T]):
    """A component as a suite uses it."""

    label: str
    kind: str
    name: str
    package: str
    version: str
    component: T
    code: str
    """The digest of its code."""
    local: bool = False
    """Whether it comes from a script, a notebook or a file, and not from a package."""

    @property
    def foreign(self) -> bool:
        """Whether it is someone else's. Runs check of these what our tests check of ours."""
        return self.package != "mnobench"

    def noting_reads(self) -> AbstractContextManager[None]:
        return noting_reads(self.code if self.foreign else None)

    @property
    def settings(self) -> dict[str, Any]:
        return plain(self.component)

    @cached_property
    def key(self) -> str:
        return digest(self.name, self.code, self.settings)

    def __getstate__(self) -> dict[str, Any]:
        # Workers get the settings, not whatever the component has read or memoised since.
        return vars(self) | {"component": replace(self.component)}


def configure(
    registry: Registry, kind: str, name: Any, settings: Any, place: Place, label: str | None = None
) -> Part[Any]:
    """A component with validated settings. `place` is the entry that names it.

    `name` may also be a class, or an instance whose settings then serve as the defaults.
    """
    base = BASES[kind]
    if isinstance(name, str) and name.endswith(".py"):
        raise place.error(
            f"expected a name, not the file {brief(name)}. List the file under `plugins`, or pass "
            "--set plugins=FILE; its class MyNet then has the name my-net."
        )
    if isinstance(name, str):
        with place.blamed():
            entry = registry.find(kind, name)
    elif kind_of(name) == kind:
        entry = entry_for(registry, kind, name if isinstance(name, type) else type(name))
    else:
        got = "" if name is None else f", got {brief(name)}"
        raise (place / kind).error(f"expected a name, or a subclass of {base.__name__}{got}")
    with place.blamed(), isolated():
        cls = entry.load()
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
    return Part(
        label=label or entry.name,
        kind=kind,
        name=entry.name,
        package=entry.package,
        version=entry.version,
        component=validate(cls, settings, place / "settings"),
        code=code_digest(cls, local=entry.local),
        local=entry.local,
    )


def code_digest(cls: type, *, local: bool) -> str:
    """What changes whenever the code of a component does."""
    if local:
        own, modules, _ = fingerprint(cls)
        return digest(own, modules_digest(*sorted(modules)))
    return modules_digest(*own_modules(cls))


def own_modules(cls: type) -> list[str]:
    """Those that define a component and its bases, apart from the harness."""
    modules = {c.__module__ for c in cls.__mro__ if kind_of(c)}
    return sorted(module for module in modules if not module.startswith("mnobench."))
