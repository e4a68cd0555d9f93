"""Components with their settings applied."""

from dataclasses import dataclass, is_dataclass, replace
from inspect import isabstract
from typing import Any, Generic, TypeVar

from mnobench.api import Architecture, BoundEstimator, Family, Metric, Settings
from mnobench.registry import Registry
from mnobench.suite.identity import digest, plain, source_digest
from mnobench.suite.validation import Place, validate

T = TypeVar("T", bound=Settings)

BASES: dict[str, type] = {
    "family": Family,
    "architecture": Architecture,
    "bound": BoundEstimator,
    "metric": Metric,
}


@dataclass(frozen=True, kw_only=True)
class Part(Generic[T]):
    """A component as a suite uses it."""

    label: str
    kind: str
    name: str
    package: str
    version: str
    component: T
    source: str
    """The digest of its code."""

    @property
    def settings(self) -> dict[str, Any]:
        return plain(self.component)

    @property
    def key(self) -> str:
        return digest(self.name, self.source, self.settings)

    def __getstate__(self) -> dict[str, Any]:
        # Workers get the settings, not whatever the component has read or memoised since.
        return vars(self) | {"component": replace(self.component)}


def configure(
    registry: Registry, kind: str, name: Any, settings: Any, place: Place, label: str | None = None
) -> Part[Any]:
    """The component called `name`, with validated settings. `place` is the entry that names it."""
    if not isinstance(name, str):
        raise (place / kind).error(f"expected the name of a {kind}")
    with place.blamed():
        entry = registry.find(kind, name)
        cls = entry.load()
    base = BASES[kind]
    if not (isinstance(cls, type) and issubclass(cls, base) and is_dataclass(cls)):
        raise place.error(
            f'the {kind} "{name}" of {entry.package} must subclass mnobench.api.{base.__name__} '
            "and be a @dataclass(frozen=True, kw_only=True)"
        )
    if isabstract(cls):
        missing = ", ".join(sorted(cls.__abstractmethods__))
        raise place.error(f'the {kind} "{name}" of {entry.package} must implement {missing}')
    modules = {c.__module__ for c in cls.__mro__ if issubclass(c, base)}
    return Part(
        label=label or entry.name,
        kind=kind,
        name=entry.name,
        package=entry.package,
        version=entry.version,
        component=validate(cls, settings, place / "settings"),
        source=source_digest(*sorted(m for m in modules if not m.startswith("mnobench."))),
    )
