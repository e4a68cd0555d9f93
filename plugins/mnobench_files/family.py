"""The family `file`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mnobench import InputError
from mnobench.api import Count, Split, added
from mnobench_files.finite import FiniteFamily
from mnobench_files.formats.containers import Array, Container, open_container, sidecar
from mnobench_files.layouts.mapping import (
    COORDINATES,
    Export,
    Field,
    Grid,
    Key,
    Layout,
    Selection,
    Slices,
    Strides,
    Ticks,
)
from mnobench_files.layouts.member import Member
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.presets import recognise
from mnobench_files.splitting.splits import Divider, Division
from mnobench_files.splitting.units import Unit

Reading = tuple[Container, Layout]


@dataclass(frozen=True, kw_only=True)
class FileFamily(FiniteFamily):
    """Functions from .npz, .npy, HDF5, MATLAB or .pt files.

    The native layout and those of PDEBench, The Well, neuraloperator, DeepXDE, the FNO sets and
    APEBench need only `path`. Any other needs `u` and `y`, each as {key: sol, axes: sample x t}.
    `mnobench data inspect FILE` shows how a file is read.
    """

    u: tuple[Field, ...] = ()
    """The input. By default, the first frames of y. Several arrays are stacked as channels."""
    y: tuple[Field, ...] = ()
    """The target. Axes are operator, sample, t, x, y, z, point, row, channel or _."""
    alpha: tuple[Field, ...] | None = None
    """The operator: an array, attrs/NAME for an attribute, or name/WORD for the number that
    follows a word in the file's name."""
    alpha_by_file: dict[str, float | tuple[float, ...]] = field(default_factory=dict)
    """Or its values, by the name of each file or a pattern with `*`."""
    grid: Grid = Grid()
    """For each axis, the `key` of its nodes or their `extent`, and whether it is `periodic`."""
    stride: Strides = field(default_factory=dict)
    """Take every n-th entry of an axis, as in {x: 4}."""
    slice: Slices = field(default_factory=dict)
    """Take the entries from a start up to a stop, as in {t: [0, 21]}, before any stride."""
    input_frames: Count | None = None
    """How many frames of a trajectory are the input; by default 1."""
    score_inputs: bool = False
    """Keep the input frames among the targets, as some papers do. It lowers errors."""
    split: Unit | None = None
    """By operator or by function. By default by operator, if the test can have its own."""
    group: Key | None = added(None)
    """The key whose equal values mark samples that belong together, such as the windows of one
    trajectory. A group stays in one split, and counts as one draw."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha is not None and self.alpha_by_file:
            raise ValueError("alpha and alpha_by_file exclude each other")

    def files(self) -> Iterable[Path]:
        paths = list(super().files())
        files = [
            member.container for pool, _ in self.division.rows.values() for member in pool.members
        ]
        linked = sorted(
            {path for file in files for found in file.linked.values() for path in found}
        )
        return dict.fromkeys([*paths, *filter(None, map(sidecar, paths)), *linked])

    @cached_property
    def _readings(self) -> list[list[Reading]]:
        return [[self._read(path) for path in paths] for paths in self._paths]

    @cached_property
    def pools(self) -> tuple[Pool, Pool | None, Pool | None]:
        """The samples of `path`, and those that are meant for the test and for `ood`."""
        train, test, ood = self._readings
        holders = test or [reading for reading in train if "test" in reading[1].splits]
        test = [(file, layout.splits.get("test", layout)) for file, layout in holders]
        train = [(file, replace(layout, group=self.group)) for file, layout in train]
        if self.test_path:  # a test under other keys of the same file has no labels of its own
            test = self._grouped(test)
        others = [*test, *self._grouped(ood)]
        members = [self._member(*reading) for reading in self._with_alpha(train, others)]
        pool, rest = Pool(members[: len(train)]), members[len(train) :]
        tests, oods = (
            Pool(m, like=pool) if m else None for m in (rest[: len(test)], rest[len(test) :])
        )
        return pool, tests, oods

    def _grouped(self, readings: Sequence[Reading]) -> list[Reading]:
        return [
            (file, replace(layout, group=self.group) if self.group in file.arrays else layout)
            for file, layout in readings
        ]

    def _divide(self) -> Division:
        for file, layout in self._readings[0]:
            if layout.export:
                return self._as_exported(file, layout, layout.export)
        pool, test, ood = self.pools
        wishes = self._wishes(self.split, has_test=test is not None)
        division = Divider(pool, test, wishes).divide(ood)
        if self.score_inputs:
            division.caveats.append("the input frames are scored too, which lowers errors")
        return division

    def _member(self, file: Container, layout: Layout) -> Member:
        fields = (*(layout.alpha or ()), *layout.u, *layout.y)
        axes = {axis for array in fields for axis in array.axes.split()}
        grid = {}
        for axis in COORDINATES:
            wish, base = getattr(self.grid, axis), layout.grid.get(axis, Ticks())
            if axis not in axes and wish != Ticks():
                raise InputError(f'grid: no array of {file.path} has an axis "{axis}"')
            # A vector with the name of an axis holds its nodes.
            if self.y and axis in file and axis not in (array.key for array in fields):
                shape = file[axis].shape
                base = Ticks(key=axis) if math.prod(shape) == max(shape, default=0) else base
            if base.key and wish.endpoint is not None and not wish.extent:
                raise InputError(f"grid.{axis}: endpoint has no effect on the nodes of {base.key}")
            grid[axis] = wish.over(base)
        selection = Selection(
            stride=self.stride,
            slice=self.slice,
            input_frames=self.input_frames,
            score_inputs=self.score_inputs,
        )
        return Member(file, replace(layout, grid=grid), selection)

    def _read(self, path: Path) -> Reading:
        file = open_container(path)
        layout = Layout(name="as the card says", y=self.y) if self.y else recognise(file)
        if layout is None:
            raise InputError(
                f"{path}: the axes cannot be told from {file.listing()}. Name them, as in "
                "`y: {key: sol, axes: sample x t}`, and likewise for `u`"
            )
        splits = {split: self._amended(other) for split, other in layout.splits.items()}
        layout = self._amended(layout)
        if any(array.test_key for array in (*self.u, *self.y, *(self.alpha or ()))):
            u, y = _for_test(layout.u), _for_test(layout.y)
            if y == layout.y:
                raise InputError("test_key: y needs one too")
            splits["test"] = replace(
                layout, u=u, y=y, alpha=layout.alpha and _for_test(layout.alpha)
            )
        return file, replace(layout, splits=splits)

    def _amended(self, layout: Layout) -> Layout:
        alpha = layout.alpha if self.alpha is None else self.alpha
        return replace(layout, u=self.u or layout.u, alpha=alpha)

    def _with_alpha(self, train: Sequence[Reading], test: Sequence[Reading]) -> list[Reading]:
        readings = [*train, *test]
        if self.alpha_by_file:
            for pattern in self.alpha_by_file:
                if not any(_named(file.path, pattern) for file, _ in readings):
                    raise InputError(f'alpha_by_file: no file is named "{pattern}"')
            readings = [self._listed(*reading) for reading in readings]
        keys = dict.fromkeys(key for _, layout in readings for key in layout.parameters)
        open_ = [file for file, layout in readings if layout.alpha is None]
        if len(train) > 1 and open_ and not keys:
            raise InputError(
                f"{open_[0].path}: nothing says which operator each file holds. Give `alpha` a key "
                f"from {open_[0].listing()}; or `alpha_by_file`; or `alpha: []` for one operator"
            )
        varying = tuple(
            Field(key=key, axes=" ".join(["channel"] * len(open_[0][key].shape)))
            for key in (keys if open_ else ())
            if any(not np.array_equal(file.values(key), open_[0].values(key)) for file in open_[1:])
        )
        return [
            (file, replace(layout, alpha=varying) if layout.alpha is None else layout)
            for file, layout in readings
        ]

    def _listed(self, file: Container, layout: Layout) -> Reading:
        found = [v for pattern, v in self.alpha_by_file.items() if _named(file.path, pattern)]
        if len(found) != 1:
            raise InputError(f"alpha_by_file: expected one entry for {file.path}, got {len(found)}")
        arrays = {**file.arrays, "alpha_by_file": Array.of(np.atleast_1d(found[0]))}
        alpha = (Field(key="alpha_by_file", axes="channel"),)
        return replace(file, arrays=arrays), replace(layout, alpha=alpha)

    def _as_exported(self, file: Container, layout: Layout, export: Export) -> Division:
        """An export has its own splits, drawn by a family that knew what they cover."""
        if len(self._readings[0]) > 1 or self != type(self)(path=self.path):
            raise InputError(
                f"{file.path}: an export holds all its splits, so it takes no other file or "
                "setting. To split it anew, name the keys and axes of alpha, u and y"
            )
        problem = export.problem
        division = Division(
            unit=problem.unit,
            dependence=None if problem.iid_operators else problem.scope or _DEPENDENT,
            scope=problem.scope,
            shift=export.test_shift,
            caveats=list(export.caveats),
            iid_training=problem.iid_training,
            ordered_functions=export.from_files,
            ordered_test=export.from_files,
        )
        layouts: dict[Split, Layout] = {"train": layout, **layout.splits}
        for split, stored in layouts.items():
            member = self._member(file, stored)
            division.rows[split] = Pool([member]), np.arange(len(member)).reshape(-1, member.width)
        return division


_DEPENDENT = "the file says that its rows are not independent"


def _for_test(arrays: Sequence[Field]) -> tuple[Field, ...]:
    return tuple(replace(array, key=array.test_key or array.key) for array in arrays)


def _named(path: Path, pattern: str) -> bool:
    return path.name == pattern or (bool(pattern.strip("./")) and path.match(pattern))
