"""Finds plugins, and imports their components on demand."""

import logging
import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.metadata import entry_points
from importlib.resources.abc import Traversable
from typing import Any

import pluggy

from mnobench import hooks
from mnobench.errors import InputError

log = logging.getLogger("mnobench")

KINDS = {
    "family": "families",
    "architecture": "architectures",
    "bound": "bounds",
    "metric": "metrics",
    "dataset": "datasets",
    "suite": "suites",
    "formula": "formulas",
}
_CATALOG_FOLDERS = {"dataset": "cards", "suite": "suites"}


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Something that a package offers under a name: a component, a card or a suite."""

    kind: str
    name: str
    package: str
    version: str = ""
    summary: str = ""
    target: str | type | None = None
    file: Traversable | None = None

    def load(self) -> Any:
        """Import the class or function."""
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            raise InputError(
                f'the {self.kind} "{self.name}" of {self.package} failed to import: '
                f"{type(error).__name__}: {error}"
            ) from error


class Registry:
    """The components, cards and suites of a set of plugins."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("mnobench")
        self._manager.add_hookspecs(hooks)
        self._entries: dict[tuple[str, str], list[Entry]] = {}

    @classmethod
    def installed(cls) -> "Registry":
        """Every installed plugin. One that is broken is named in a warning and left out."""
        registry = cls()
        # One by one: pluggy's own loader stops at a broken plugin and drops repeated names.
        for point in entry_points(group="mnobench"):
            package, version = (point.dist.name, point.dist.version) if point.dist else ("", "")
            try:
                registry.add(point.load(), package=package or point.name, version=version)
            except Exception as error:
                log.warning(
                    'the plugin "%s" of %s failed to load and is left out: %s: %s',
                    *(point.name, package, type(error).__name__, error),
                )
        return registry

    @property
    def hook(self) -> pluggy.HookRelay:
        return self._manager.hook

    def add(self, plugin: object, *, package: str, version: str = "") -> None:
        """Register a module or object with hooks. Adding the same one twice is harmless."""
        if self._manager.is_registered(plugin):
            return
        others = self._manager.get_plugins()
        self._manager.register(plugin, name=f"{package}-{id(plugin)}")
        for entry in list(self._offered(others, package, version)):
            rivals = self._entries.setdefault((entry.kind, entry.name), [])
            if not any((e.target, e.file) == (entry.target, entry.file) for e in rivals):
                rivals.append(entry)

    def _offered(self, others: Iterable[object], package: str, version: str) -> Iterator[Entry]:
        def call(hook: str) -> list[Any]:
            results = self._manager.subset_hook_caller(hook, others)()
            return [item for result in results for item in result]

        for component in call("mnobench_components"):
            if component.kind not in KINDS or component.kind in _CATALOG_FOLDERS:
                raise InputError(f'"{component.name}" has the unknown kind "{component.kind}"')
            yield Entry(package=package, version=version, **vars(component))
        for catalog in call("mnobench_catalogs"):
            for kind, folder in _CATALOG_FOLDERS.items():
                files = (catalog / folder).iterdir() if (catalog / folder).is_dir() else ()
                for file in files:
                    if file.name.endswith(".yaml"):
                        name = file.name.removesuffix(".yaml")
                        yield Entry(kind=kind, name=name, package=package, file=file)

    def entries(self, kind: str) -> list[Entry]:
        """Everything of one kind: mnobench's own first, then by name."""
        found = [e for (of, _), rivals in self._entries.items() if of == kind for e in rivals]
        return sorted(found, key=lambda entry: (entry.package != "mnobench", entry.name))

    def usable(self, kind: str) -> list[Entry]:
        """The components of one kind that import. The others are named in a warning."""
        usable = []
        for entry in self.entries(kind):
            try:
                entry.load()
                usable.append(entry)
            except InputError as error:
                log.warning("%s", error)
        return usable

    def has(self, kind: str, name: str) -> bool:
        return (kind, name.lower()) in self._entries or (kind, name) in self._entries

    def find(self, kind: str, name: str) -> Entry:
        rivals = self._entries.get((kind, name)) or self._entries.get((kind, name.lower()))
        if not rivals:
            hint = suggest(name, (entry.name for entry in self.entries(kind)))
            raise InputError(
                f'no {kind} is named "{name}".{hint} `mnobench list` shows what is installed.'
            )
        if len(rivals) > 1:
            packages = " and ".join(entry.package for entry in rivals)
            raise InputError(
                f'the {kind} "{name}" is offered by both {packages}. Rename or uninstall one.'
            )
        return rivals[0]


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or nothing if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[nearest[0]]}"?' if nearest else ""
