"""The hooks that a plugin package can implement. Nothing here imports torch."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, Literal

import pluggy

hookimpl = pluggy.HookimplMarker("mnobench")
_hookspec = pluggy.HookspecMarker("mnobench")

Kind = Literal[
    "family", "architecture", "bound", "metric", "loss", "optimizer", "reader", "formula"
]


@dataclass(frozen=True, kw_only=True)
class Component:
    """Registers one component under a name. The component is imported only when it is used."""

    kind: Kind
    name: str
    target: str | type
    """The class, or its import path as `module:Class`. For a formula it is a function."""
    summary: str = ""


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The state of a running fit, as passed to the hook `mnobench_progress`."""

    dataset: str
    model: str
    seed: int
    name: str
    """The name of the cell, in a form that is safe as a file name."""
    trial: int = 0
    """The index of the candidate in a hyperparameter search, from 0."""
    step: int
    steps: int | None = None
    """The total number of steps, or None if it is unknown. It may change during the fit."""
    train: float
    """The loss of the last batch."""
    validation: float | None = None
    """The validation error, or None at a step where it was not measured."""
    seconds: float
    seconds_left: float | None = None
    replayed: bool = False
    """True if a resumed fit is repeating a point from before it was stopped."""


@_hookspec
def mnobench_components() -> Iterable[Component]:
    """The components that a plugin offers."""
    return ()


@_hookspec
def mnobench_catalogs() -> Iterable[Traversable]:
    """Folders that hold `cards/*.yaml` and `suites/*.yaml`."""
    return ()


@_hookspec
def mnobench_progress(progress: Progress) -> None:
    """Receives the progress of every fit, at each validation check and about once a second.

    It is called in the run's main process, even if the fit runs in a worker.
    """


@_hookspec(firstresult=True)
def mnobench_inspect(path: Path) -> str | None:
    """Describes how the plugin would read a data file. Returns None for an unknown file type."""


@_hookspec(firstresult=True)
def mnobench_arrays(path: Path) -> Mapping[str, Callable[[], Any]] | None:
    """Private. Maps the key of each array in a file to a function that reads that array."""
