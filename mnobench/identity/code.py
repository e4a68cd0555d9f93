"""Digests of the source files of installed code."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from mnobench.identity.digests import digest

LIBRARIES = ("mnobench", "torch", "numpy", "scipy")
"""The packages whose versions are part of every cache key."""


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def harness_digest(module: str) -> str:
    """The digest of a module of mnobench, the modules it imports, and library versions."""
    return digest(library_versions(), modules_digest(module))


class ModuleFile(NamedTuple):
    file: Path
    sha256: str
    imports: list[str]


def module_files(*modules: str) -> dict[str, ModuleFile]:
    """The given modules, and every module of the same package that they import, recursively."""
    found: dict[str, ModuleFile] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        file = getattr(sys.modules.get(name), "__file__", None) or _submodule_file(name)
        if name not in found and file and str(file).endswith(".py"):
            path, top = Path(file), name.partition(".")[0]
            found[name] = ModuleFile(path, *_scan(path.read_bytes(), name, path.name))
            waiting += [other for other in found[name].imports if other.partition(".")[0] == top]
    return found


def modules_digest(*modules: str) -> str:
    return digest({name: source.sha256 for name, source in module_files(*modules).items()})


def _submodule_file(name: str) -> Path | None:
    """The file of a submodule, found without importing it."""
    top, *rest = name.split(".")
    for folder in getattr(sys.modules.get(top), "__path__", ()):
        stem = Path(folder, *rest)
        for file in (stem.with_suffix(".py"), stem / "__init__.py"):
            if file.is_file():
                return file
    return None


@cache
def _scan(source: bytes, module: str, file_name: str) -> tuple[str, list[str]]:
    package = module if file_name == "__init__.py" else module.rpartition(".")[0]
    return hashlib.sha256(source).hexdigest(), list(_imports(ast.parse(source), package))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Every statement at any depth. Passing over expressions makes this quicker than `ast.walk`."""
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, block, ()):
            yield child
            yield from _statements(child)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)
