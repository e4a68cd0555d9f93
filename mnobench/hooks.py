"""What a plugin package implements. Nothing here imports torch."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, Literal

import pluggy

hookimpl = pluggy.HookimplMarker("mnobench")
_hookspec = pluggy.HookspecMarker("mnobench")

Kind = Literal["family", "architecture", "bound", "metric", "formula"]


@dataclass(frozen=True, kw_only=True)
class Component:
    """The announcement of one component, which is imported only when it is used."""

    kind: Kind
    name: str
    target: str | type
    """Where it is, as `module:Class`, or the class itself. A formula is a function."""
    summary: str = ""


@_hookspec
def mnobench_components() -> Iterable[Component]:
    """The families, architectures, bounds, metrics and formulas that a plugin offers."""
    return ()


@_hookspec
def mnobench_catalogs() -> Iterable[Traversable]:
    """Folders that hold `cards/*.yaml` and `suites/*.yaml`."""
    return ()


@_hookspec(firstresult=True)
def mnobench_inspect(path: Path) -> str | None:
    """How the plugin would read a data file, or None if it does not know the file's type."""


@_hookspec(firstresult=True)
def mnobench_arrays(path: Path) -> Mapping[str, Callable[[], Any]] | None:
    """Private: by key, a function that reads each array of a file."""
