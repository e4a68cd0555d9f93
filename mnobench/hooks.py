"""The hooks that a plugin package can implement. Nothing here imports torch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, Literal

import pluggy

from mnobench.citations import Citation

hookimpl = pluggy.HookimplMarker("mnobench")
_hookspec = pluggy.HookspecMarker("mnobench")

Kind = Literal[
    "family", "architecture", "bound", "metric", "loss", "optimizer", "reader", "formula"
]


@dataclass(frozen=True, kw_only=True)
class Description:
    """What listings and reports say about a component, without importing it."""

    summary: str = ""
    citations: Sequence[Citation] = field(default=(), compare=False)
    """The works that the methods paragraph cites after its name."""
    terms: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The meaning of each term of a bound, or score of a metric, as a phrase. A name that ends in
    `*` stands for all that begin so."""
    parts: Sequence[str] = field(default=(), compare=False)
    """The terms that add up to a bound or, if they begin with `ln_`, to its logarithm."""
    published_as: Sequence[str] = field(default=(), compare=False)
    """Other names of an architecture, as a card's `published` results may have them."""
    baseline: bool = False
    """Whether the page marks an architecture as the baseline that learns nothing."""

    def __post_init__(self) -> None:
        for name, of in (("citations", Citation), ("parts", str), ("published_as", str)):
            items = getattr(self, name)
            if not isinstance(items, list | tuple) or not all(isinstance(i, of) for i in items):
                raise TypeError(f"{name}: expected a list of {of.__name__}, got {items!r}")
        pairs = self.terms.items() if isinstance(self.terms, Mapping) else [(None, None)]
        if not all(isinstance(text, str) for pair in pairs for text in pair):
            raise TypeError(f"terms: expected a dict of names and meanings, got {self.terms!r}")


@dataclass(frozen=True, kw_only=True)
class Component(Description):
    """Registers one component under a name. The component is imported only when it is used."""

    kind: Kind
    name: str
    target: str | type
    """The class, or its import path as `module:Class`. For a formula it is a function."""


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
def mnobench_inspect(path: Path, reader: Any, readers: Any) -> str | None:
    """Describes how the plugin would read a file or folder. Returns None for an unknown file type.

    `reader` is the file's `Named[Reader]`, or None, and `readers` are all that are installed. An
    implementation may leave those arguments out.
    """
