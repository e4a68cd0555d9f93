"""The types in which cards and presets describe how arrays become alpha, u and y."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from mnobench import InputError
from mnobench.api import Count, Problem, Settings, Split, added

COORDINATES = ("t", "x", "y", "z")
DOMAIN = (*COORDINATES, "point")
"""The axes along which a function varies, in the order in which its points are listed."""
AXES = ("operator", "sample", "row", *DOMAIN, "channel", "_")


def _axis(name: object) -> str:
    if (folded := str(name).strip().lower()) not in AXES:
        raise ValueError(f'no axis is named "{name}"; expected {", ".join(AXES)}')
    return folded


def _axes(value: object) -> str:
    words = value if isinstance(value, list | tuple) else re.findall(r"[^\s,]+", str(value or ""))
    names = [_axis(word) for word in words]
    if repeated := [name for name in AXES[:-2] if names.count(name) > 1]:
        raise ValueError(f'the axis "{repeated[0]}" is named twice')
    return " ".join(names)


def _key(value: object) -> object:
    return value.lstrip("/") if isinstance(value, str) else value


Key = Annotated[str, BeforeValidator(_key)]
AxisName = Annotated[str, BeforeValidator(_axis)]
Strides = dict[AxisName, Count]
Slices = dict[AxisName, tuple[int | None, int | None]]


class QuestionError(InputError):
    """A file can be read in several ways, and the user must say which is meant."""

    def __init__(self, path: object, question: str = "") -> None:
        super().__init__(f"{path}: {question}" if question else path)
        self.question = question


@dataclass(frozen=True, kw_only=True)
class ExternalPoints(Settings):
    """Coordinates in a file of their own."""

    path: tuple[Path, ...]
    key: Key | tuple[Key, ...] = "data"


@dataclass(frozen=True, kw_only=True)
class Field(Settings):
    """One array of a file."""

    key: Key = "data"
    axes: Annotated[str, BeforeValidator(_axes)] = ""
    """The name of each axis, in NumPy's order or, for a .mat file, MATLAB's."""
    points: Key | ExternalPoints | tuple[Key | ExternalPoints, ...] | None = None
    """The key of the coordinates along `point` or `row`, or one key for each coordinate."""
    test_key: Key | None = None
    """The array's key for the test samples, in the same file or in `test_path`."""
    stride: Strides = field(default_factory=dict)
    slice: Slices = field(default_factory=dict)
    path: tuple[Path, ...] = added(())
    """The array's own file, or one file for each file of the card's `path`."""
    test_path: tuple[Path, ...] = added(())
    ood_path: tuple[Path, ...] = added(())
    shape: dict[AxisName, Count] | None = added(None)
    """The lengths of axes that the file stores as one, as in {x: 6, y: 6}."""
    cells: Key | None = added(None)
    """The key of the corner nodes of each mesh cell. These give each node an area."""
    weights: Key | None = added(None)
    """Instead of `cells`: the key of each node's area. Nodes with area 0 are padding."""
    mask: Key | None = added(None)
    """Instead of `weights`: the key of an array that is 1 at real nodes and 0 at padding."""
    names: tuple[Annotated[str, BeforeValidator(str)], ...] = added(())
    """The name of each of its parameters or channels. By default, those in the file."""
    match: Key | None = added(None)
    """For a table with a row for each run: the column that has the runs' names or numbers."""

    def __post_init__(self) -> None:
        if len(self.mesh_keys) > 1:
            raise ValueError("cells, weights and mask exclude each other")

    @property
    def title(self) -> str:
        """Its key without the file and the groups that hold it."""
        key = re.sub(r"^.*\.\w+:(?!\d+$)", "", self.key)
        return re.sub(r"^(?:[\w*.-]+/)+(?=[^)\]]*$)", "", key)

    @property
    def by_row(self) -> bool:
        """Whether it has values for each sample or operator, and not one for the whole file."""
        return bool({"sample", "operator", "row"} & {*self.axes.split()})

    @property
    def keys(self) -> tuple[str, ...]:
        """Its own key, and those of its coordinates and its mesh."""
        return (self.key, *self.point_keys, *self.mesh_keys)

    @property
    def mesh_keys(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.cells, self.weights, self.mask)))

    @property
    def listed_points(self) -> tuple[str | ExternalPoints | None, ...]:
        return self.points if isinstance(self.points, tuple) else (self.points,)

    @property
    def point_keys(self) -> tuple[str, ...]:
        return tuple(key for key in self.listed_points if isinstance(key, str))


@dataclass(frozen=True, kw_only=True)
class Ticks(Settings):
    """The nodes along one axis: an array of the file, or evenly spaced."""

    key: Key | None = None
    extent: tuple[float, float] | None = None
    periodic: bool | None = None
    endpoint: bool | None = None
    """Whether the last node is the end of `extent`. By default true, unless the axis is periodic.
    """
    relative: bool | None = added(None)
    """Whether only the distances from the first node count, as for clocks that start anywhere."""

    def __post_init__(self) -> None:
        if self.key and (self.extent or self.endpoint is not None):
            raise ValueError("a key gives the nodes, so extent and endpoint would have no effect")
        if self.extent and self.extent[0] >= self.extent[1]:
            raise ValueError(f"expected a rising extent, got {list(self.extent)}")

    def over(self, base: "Ticks") -> "Ticks":
        """These settings, with the values of `base` for any that are unset."""
        if self.key or self.extent:
            base = replace(
                base, key=None, extent=None, endpoint=None if self.key else base.endpoint
            )
        own = {f.name: getattr(self, f.name) for f in fields(self)}
        return replace(base, **{name: value for name, value in own.items() if value is not None})


@dataclass(frozen=True, kw_only=True)
class Grid(Settings):
    t: Ticks = Ticks()
    x: Ticks = Ticks()
    y: Ticks = Ticks()
    z: Ticks = Ticks()


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The strides, slices and frames that a card selects from every array."""

    stride: Strides = field(default_factory=dict)
    slice: Slices = field(default_factory=dict)
    input_frames: int | None = None
    score_inputs: bool = False
    frames: int | None = None
    """If set, entries along t beyond this many are ignored."""
    whole: bool = False
    """Whether y keeps every frame, for a rollout."""


@dataclass(frozen=True, kw_only=True)
class Export:
    """The header that `mnobench data export` writes."""

    problem: Problem
    test_shift: str | None
    caveats: tuple[str, ...]
    unchecked: bool
    """Whether it has format 1 and comes from files, so that its splits were made without asking how
    the samples were drawn, and may be related."""
    from_files: bool
    """Whether the exported card read files, whose samples may be in a sorted order."""
    failed: int = 0
    """How many samples the exported card left out, since they had no solution."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Which arrays of one file are alpha, u and y. Several arrays are stacked as channels."""

    name: str
    y: tuple[Field, ...]
    u: tuple[Field, ...] = ()
    """If empty, the input is the first frames of y."""
    alpha: tuple[Field, ...] | None = None
    """If None, alpha is those `parameters` that differ between the files."""
    parameters: tuple[str, ...] = ()
    """The keys of numbers that hold for the whole file."""
    grid: Mapping[str, Ticks] = field(default_factory=dict)
    text: str | None = None
    splits: Mapping[Split, "Layout"] = field(default_factory=dict)
    """The other splits that the file holds."""
    export: Export | None = None
    group: str | None = None
    part: Split = "train"
    """Which split of its file it reads, where the file has arrays for several."""
    lines: str | None = None
    """For a table: the key of the samples' line numbers."""
    kept_rows: tuple[bool, ...] = ()
    """With `missing: drop`: whether each sample of the file is kept."""
    notes: tuple[str, ...] = ()
    by_sample: tuple[Field, ...] = ()
    """Parameters that are part of alpha whether or not they differ between the files."""
    traits: Mapping[str, str] = field(default_factory=dict)
    """Properties of the operator that are text, such as its boundaries, and so are not in alpha."""
    one_operator: bool = False
    """Whether several such files are parts of one operator's data."""
    frames: int | None = None
    """How many frames have been written, where that may not be all."""
    longer_test: bool = False
    """Whether test files go on beyond the times of training, for rollouts."""
    anonymous: bool = False
    """Whether its keys only say which array is alpha, u or y, and so name no field."""

    @property
    def arrays(self) -> tuple[Field, ...]:
        """Those of alpha, u and y."""
        return (*(self.alpha or ()), *self.u, *self.y)


def space_axes(dimensions: int) -> str:
    return " ".join("xyz"[:dimensions])


def one(key: str, axes: str = "", **more: Any) -> tuple[Field, ...]:
    """A single field, as the tuple that a `Layout` takes."""
    return (Field(key=key, axes=" ".join(axes.split()), **more),)
