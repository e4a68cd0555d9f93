"""What a component depends on besides its own code and settings: files, and libraries."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache, cached_property
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from mnobench.api import Named, Settings
from mnobench.identity.cache import Cache
from mnobench.identity.code import LIBRARIES, module_files
from mnobench.identity.component import Part, own_modules
from mnobench.identity.contents import Stamp, contents_digest, files_under, stamp_of
from mnobench.identity.digests import digest
from mnobench.identity.fingerprint import fingerprint
from mnobench.identity.origin import is_local, is_plugin

_NOT_DATA = ("cards", "suites", "tests")
_IN_EVERY_KEY = {*LIBRARIES, *sys.stdlib_module_names, "__main__"}
_distributions = cache(packages_distributions)


@dataclass(frozen=True, kw_only=True)
class Usage:
    code: str = ""
    """The digest of the libraries that it uses, and of the data files beside its code."""
    named: Mapping[Path, str] = field(default_factory=dict)
    """The digest of each file or folder that its settings or its method `files` name."""
    roots: tuple[Path, ...] = ()
    """The paths of all the libraries, files and folders above."""
    libraries: tuple[str, ...] = ()
    """The packages that it imports, besides those that are in every cache key."""
    stamps: Mapping[Path, Stamp | None] = field(default_factory=dict)
    """The stamp of each file of a plugin and its libraries, to notice edits during a run."""

    @cached_property
    def key(self) -> str:
        return digest(self.code, list(self.named.values()))

    @cached_property
    def versions(self) -> dict[str, str]:
        """The version of each of its libraries, by the name that it is installed under."""
        names = (name for package in self.libraries for name in _distributions().get(package, ()))
        return {name: version(name) for name in names}


def usage_of_code(part: Part[Any], store: Cache) -> Usage:
    """The libraries and data files that a component's class uses, whatever its settings are."""
    modules, libraries = set[str](), set[str]()
    if part.local:
        modules, libraries = fingerprint(type(part.component))[1:]
    own = module_files(*sorted(modules or own_modules(type(part.component)) * (not part.local)))
    libraries |= {name.partition(".")[0] for source in own.values() for name in source.imports}
    packages = {name.partition(".")[0] for name in own}
    members: dict[Path, list[Path]] = {}
    for root in _libraries(libraries - packages):
        members[root] = files_under(root, ["tests"])
    if part.foreign:
        for root in (root for package in sorted(packages) for root in _roots(package)):
            found = files_under(root, _NOT_DATA)
            members[root] = [file for file in found if file.suffix not in (".py", ".log")]
        modules_alone = [s.file for s in own.values()] + [r for r in members if r.suffix == ".py"]
        members |= {path: [path] for file in modules_alone for path in _mentioned(file)}
    found_in = {root: files for root, files in members.items() if files}
    watched = [*(s.file for s in own.values()), *(f for fs in members.values() for f in fs)]
    code = sorted(contents_digest(root, files, store) for root, files in found_in.items())
    return Usage(
        code=digest(code) if code else "",
        roots=tuple(members),
        libraries=tuple(sorted(libraries - packages - _IN_EVERY_KEY)),
        stamps={file: stamp_of(file) for file in watched if part.foreign},
    )


def with_named_files(usage: Usage, variants: Sequence[Settings], store: Cache) -> Usage:
    """Add the files that settings name. `variants` has one instance for each trial."""
    paths = dict.fromkeys(path for variant in variants for path in _named(variant))
    named = {path: contents_digest(path, files_under(path), store) for path in paths}
    return replace(usage, named=named, roots=(*usage.roots, *named))


def _named(component: Settings) -> Iterator[Path]:
    """The existing files and folders that a component's settings or its method `files` name."""
    listed = getattr(component, "files", None)
    for value in _leaves([component, list(listed()) if callable(listed) else []]):
        # As text, "", "." and "/" are more likely a default or a separator than a folder.
        if isinstance(value, Path) or (isinstance(value, str) and value.strip("./~")):
            path = os.path.expanduser(value)  # noqa: PTH111 (these two accept any text)
            if os.path.exists(path):  # noqa: PTH110
                yield Path(path).absolute()


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Named):
        value = value.component
    if is_dataclass(value) and not isinstance(value, type):
        value = [
            getattr(value, f.name)
            for f in fields(value)
            if "installed" not in f.metadata and f.init
        ]
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        for item in sorted(value, key=str) if isinstance(value, set | frozenset) else value:
            yield from _leaves(item)
    else:
        yield value


def _mentioned(source: Path) -> Iterator[Path]:
    """The data files that a module's strings name, by full path or relative to the module."""
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            path = source.parent / node.value
            if path.suffix not in (".py", ".log") and os.path.isfile(path):  # noqa: PTH113
                yield path


def _libraries(names: set[str]) -> list[Path]:
    """The paths of these packages, and of any editable packages that they use in turn."""
    roots, seen, waiting = [], set(_IN_EVERY_KEY), sorted(names)
    for name in waiting:
        if name not in seen:
            seen.add(name)
            roots += _roots(name)
            waiting += sorted(other for other in _used_by(name) - seen if _may_be_edited(other))
    return roots


def _may_be_edited(package: str) -> bool:
    plain = any(root.parent.name in ("site-packages", "dist-packages") for root in _roots(package))
    return not plain or is_local(package) or is_plugin(package)


def _roots(package: str) -> list[Path]:
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            origin = [spec.origin] if spec.has_location and spec.origin else []
            return [Path(place) for place in spec.submodule_search_locations or origin]
    return []


def _used_by(package: str) -> set[str]:
    """The packages whose modules, classes or functions appear in a package's loaded modules."""
    loaded = [m for name, m in list(sys.modules.items()) if name.partition(".")[0] == package]
    values: Iterable[Any] = (v for m in loaded for v in list(getattr(m, "__dict__", {}).values()))
    names = {
        value.__name__ if type(value) is ModuleType else value.__module__
        for value in values
        if type(value) in (ModuleType, FunctionType) or issubclass(type(value), type)
    }
    return {name.partition(".")[0] for name in names if isinstance(name, str)}
