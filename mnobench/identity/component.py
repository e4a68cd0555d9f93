"""A component with its settings applied, and the digest of its code."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from mnobench.api import (
    Architecture,
    BoundEstimator,
    Family,
    Metric,
    Optimizer,
    Reader,
    Settings,
    TrainingLoss,
)
from mnobench.identity.code import modules_digest
from mnobench.identity.digests import digest, plain
from mnobench.identity.fingerprint import fingerprint
from mnobench.identity.reads import noting_reads
from mnobench.isolation import isolated

BASES: dict[str, type] = {
    "family": Family,
    "architecture": Architecture,
    "bound": BoundEstimator,
    "metric": Metric,
    "loss": TrainingLoss,
    "optimizer": Optimizer,
    "reader": Reader,
}

T = TypeVar("T", bound=Settings)


@dataclass(frozen=True, kw_only=True)
class Part(Generic[T]):
    """A configured component, with its label in the suite and the package that it comes from."""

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
    members: tuple["Part[Any]", ...] = ()
    """The components that it runs, and those that they run."""
    from_scratch: bool | None = None
    """What `declared_from_scratch` says of its class."""

    @property
    def foreign(self) -> bool:
        """Whether it runs code from outside mnobench. Runs check such components more closely."""
        return any(part.package != "mnobench" for part in (self, *self.members))

    def noting_reads(self) -> AbstractContextManager[None]:
        return noting_reads(self.code if self.foreign else None)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """For a call of its code in a block that is isolated as a whole.

        Isolation is slow, so only a plugin's code gets its own.
        """
        with isolated() if self.foreign else nullcontext(), self.noting_reads():
            yield

    @property
    def settings(self) -> dict[str, Any]:
        return plain(self.component)

    @cached_property
    def key(self) -> str:
        return digest(self.name, self.code, self.settings)

    def __getstate__(self) -> dict[str, Any]:
        # Workers get the settings, not whatever the component has read or memoised since.
        return vars(self) | {"component": replace(self.component)}


def members_of(*owners: Settings) -> tuple[Part[Any], ...]:
    """The components that some settings run, at any depth."""
    named = (named.part for owner in owners for named in owner.used_components())
    return tuple(member for part in named for member in (part, *part.members))


def kind_of(component: object) -> str | None:
    """The kind of a component's class or instance."""
    cls = component if isinstance(component, type) else type(component)
    return next((kind for kind, base in BASES.items() if issubclass(cls, base)), None)


def declared_from_scratch(cls: type) -> bool | None:
    """The class's `from_scratch`. True is not inherited, since a subclass may load anything.

    Call it before a class goes to a worker: pickling drops an attribute that equals its base's.
    """
    return getattr(cls, "from_scratch", None) and vars(cls).get("from_scratch")


def code_digest(cls: type, *, local: bool) -> str:
    """A digest that changes whenever the code of a component does."""
    if local:
        own, modules, _ = fingerprint(cls)
        return digest(own, modules_digest(*sorted(modules)))
    return modules_digest(*own_modules(cls))


def own_modules(cls: type) -> list[str]:
    """The modules that define a component's class and its bases, except those of the core."""
    modules = {c.__module__ for c in cls.__mro__ if kind_of(c)}
    return sorted(module for module in modules if not module.startswith("mnobench."))
