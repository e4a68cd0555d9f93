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
    gives_way: bool = False
    """Whether a namesake from elsewhere takes its place, and is no clash. Set it for a name that
    a later release of your package adds, since your users may have taken it by then."""


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far one fit has got."""

    dataset: str
    model: str
    seed: int
    name: str
    """The cell, in a form that is safe as a file name."""
    trial: int = 0
    """Which candidate of a search, from 0."""
    step: int
    steps: int | None = None
    """The total, as far as it is known."""
    train: float
    """The loss of the last batch."""
    validation: float | None = None
    """None between checks."""
    seconds: float
    seconds_left: float | None = None
    replayed: bool = False
    """True for the earlier points of a fit that has resumed."""


@_hookspec
def mnobench_components() -> Iterable[Component]:
    """The families, architectures, bounds, metrics and formulas that a plugin offers."""
    return ()


@_hookspec
def mnobench_catalogs() -> Iterable[Traversable]:
    """Folders that hold `cards/*.yaml` and `suites/*.yaml`."""
    return ()


@_hookspec
def mnobench_progress(progress: Progress) -> None:
    """Follows every fit: at each check, and about once a second in between.

    It is called in the run's own process, wherever the fit is.
    """


@_hookspec(firstresult=True)
def mnobench_inspect(path: Path) -> str | None:
    """How the plugin would read a data file, or None if it does not know the file's type."""


@_hookspec(firstresult=True)
def mnobench_arrays(path: Path) -> Mapping[str, Callable[[], Any]] | None:
    """Private: by key, a function that reads each array of a file."""
