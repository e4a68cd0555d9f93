"""Finds plugins, and imports their components on demand."""

import copy
import logging
import pkgutil
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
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
    "loss": "losses",
    "optimizer": "optimizers",
    "reader": "readers",
    "dataset": "datasets",
    "suite": "suites",
    "formula": "formulas",
}
_CATALOG_FOLDERS = {"dataset": "cards", "suite": "suites"}


@dataclass(frozen=True, kw_only=True)
class Entry(hooks.Description):
    """A component, card or suite that a package offers under a name."""

    kind: str
    name: str
    package: str
    version: str = ""
    target: str | type | None = None
    file: Traversable | None = None
    module: str = ""
    """The top-level module of the plugin that registered this entry."""
    local: bool = False
    """True for an entry from a script, a notebook or a single file, rather than a package."""
    shadows: bool = False
    """True if it hides an entry of the same name that mnobench ships."""

    @property
    def shipped(self) -> bool:
        return self.package == "mnobench"

    def load(self) -> Any:
        """Import the class or function."""
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except (Exception, SystemExit) as error:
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
        self._warned: list[Entry] = []
        self.broken: dict[str, str] = {}
        """The error message of each package that failed to load, by package name."""
        self.followers: list[tuple[str, Callable[..., object]]] = []
        """The package and the function of each `mnobench_progress` hook."""

    @classmethod
    def installed(cls) -> "Registry":
        """A registry of all installed plugins. A broken plugin is left out with a warning."""
        registry = cls()
        named = cache(lambda dist: (dist.name, dist.version) if dist else ("", ""))  # slow to parse
        # Load the plugins one by one, because pluggy's own loader stops at a broken plugin and
        # drops repeated names.
        for point in entry_points(group="mnobench"):
            package, version = named(point.dist)
            try:
                registry.add(point.load(), package=package or point.name, version=version)
            except (Exception, SystemExit) as error:
                reason = registry.broken[package or point.name] = f"{type(error).__name__}: {error}"
                message = 'the plugin "%s" of %s failed to load and is left out: %s'
                log.warning(message, point.name, package, reason)
        return registry

    @property
    def hook(self) -> pluggy.HookRelay:
        return self._manager.hook

    def add(self, plugin: object, *, package: str, version: str = "") -> None:
        """Register a module or object with hooks. Adding the same one twice is harmless."""
        if self._manager.is_registered(plugin):
            return
        module = getattr(plugin, "__name__", "").partition(".")[0]
        try:
            self._manager.register(plugin, name=f"{package}-{id(plugin)}")
            self._manager.check_pending()  # a misspelled hook would otherwise do nothing
            entries = list(self._offered(plugin, package=package, version=version, module=module))
        except BaseException:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            raise
        self._insert(entries)
        following = self.hook.mnobench_progress.get_hookimpls()
        self.followers += [(package, m.function) for m in following if m.plugin is plugin]

    def extended(self, entries: Iterable[Entry], followers: Iterable[Any] = ()) -> "Registry":
        """A copy of this registry with further entries and progress hooks."""
        registry = copy.copy(self)
        registry._entries = {key: list(rivals) for key, rivals in self._entries.items()}
        registry._insert(entries)
        registry.followers = [*self.followers, *followers]
        return registry

    def _insert(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            rivals = self._entries.setdefault((entry.kind, fold(entry.name)), [])
            if not any((e.target, e.file) == (entry.target, entry.file) for e in rivals):
                rivals.append(entry)
            if 0 < sum(rival.shipped for rival in rivals) < len(rivals):
                rivals[:] = [replace(rival, shadows=True) for rival in rivals if not rival.shipped]

    def _offered(self, plugin: object, **origin: Any) -> Iterator[Entry]:
        def call(hook: str) -> list[Any]:
            methods = getattr(self.hook, hook).get_hookimpls()
            return [item for m in methods if m.plugin is plugin for item in m.function() or ()]

        for component in call("mnobench_components"):
            if not isinstance(component, hooks.Component):
                raise InputError(f"expected a list of mnobench.Component, got {component!r}")
            if component.kind not in KINDS or component.kind in _CATALOG_FOLDERS:
                raise InputError(f'"{component.name}" has the unknown kind "{component.kind}"')
            yield Entry(**vars(component), **origin)
        for catalog in call("mnobench_catalogs"):
            for kind, folder in _CATALOG_FOLDERS.items():
                files = (catalog / folder).iterdir() if (catalog / folder).is_dir() else ()
                for file in files:
                    name, _, suffix = file.name.rpartition(".")
                    if suffix in ("yaml", "yml") and not file.name.startswith("."):
                        yield Entry(kind=kind, name=name, file=file, **origin)

    def entries(self, kind: str) -> list[Entry]:
        """The entries of one kind, sorted by name, with mnobench's own first."""
        return sorted(self._announced(kind), key=lambda e: (not e.shipped, e.name))

    def _announced(self, kind: str) -> list[Entry]:
        """The entries of one kind by package, mnobench first, in the order of registration."""
        found = [e for (of, _), rivals in self._entries.items() if of == kind for e in rivals]
        return sorted(found, key=lambda entry: (not entry.shipped, entry.package))

    def offered_by(self, package: str) -> list[Entry]:
        """The entries of one package, given by its distribution name or its top-level module."""
        entries = [entry for kind in KINDS for entry in self.entries(kind)]
        named = [entry for entry in entries if fold(entry.package) == fold(package)]
        return named or [entry for entry in entries if entry.module == package]

    def usable(self, kind: str) -> list[Entry]:
        """The components of one kind that import. A warning names each one that does not."""
        usable = []
        for entry in self._announced(kind):
            try:
                entry.load()
                usable.append(entry)
            except InputError as error:
                log.warning("%s", error)
        return usable

    def has(self, kind: str, name: str) -> bool:
        return (kind, fold(name)) in self._entries

    def find(self, kind: str, name: str) -> Entry:
        rivals = self._entries.get((kind, fold(name)))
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
        if (entry := rivals[0]).shadows and entry not in self._warned:
            self._warned.append(entry)
            message = 'the %s "%s" of %s is used in place of mnobench\'s own'
            log.warning(message, kind, entry.name, entry.package)
        return entry


def fold(name: str) -> str:
    """Normalises a name for comparison by ignoring letter case, `-`, `_` and spaces."""
    return re.sub(r"[-_\s]", "", unicodedata.normalize("NFKC", name).lower())


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or nothing if none is near."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word[:200].lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[nearest[0]]}"?' if nearest else ""
