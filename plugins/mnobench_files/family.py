"""The family `file`, which reads input and target functions from the user's own files."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from mnobench import InputError
from mnobench.api import Count, Draw, Family, Rollout, Split, added
from mnobench.api.marks import Marks
from mnobench_files.finite import FiniteFamily
from mnobench_files.formats.containers import Container
from mnobench_files.formats.netcdf import files_of
from mnobench_files.formats.numpy_files import sidecar
from mnobench_files.formats.sheets import Decimal
from mnobench_files.formats.snapshots import Dialect
from mnobench_files.layouts.coordinates import Origins
from mnobench_files.layouts.defaults import default_nodes
from mnobench_files.layouts.dimensions import check_dimensions, turned_like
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
from mnobench_files.layouts.node_order import has_one_order, with_u_at_nodes
from mnobench_files.layouts.operators import Reading, check_traits, with_alpha
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.signs import warning_signs
from mnobench_files.layouts.sources import ROLES, Gatherer
from mnobench_files.layouts.views import ROWS
from mnobench_files.one_trajectory import OneTrajectory
from mnobench_files.reading import NamedArrays, layout_of_test
from mnobench_files.relations.kinship import Kinship
from mnobench_files.splitting.division import Division
from mnobench_files.splitting.exported import as_exported
from mnobench_files.splitting.marking import relatives
from mnobench_files.splitting.splits import Divider
from mnobench_files.splitting.units import Unit

_Variant = TypeVar("_Variant", bound="FileFamily")


@dataclass(frozen=True, kw_only=True)
class FileFamily(FiniteFamily):
    """Functions from NumPy, HDF5, NetCDF, Zarr, MATLAB, PyTorch, pickle, mesh or CSV files.

    The native layout and those of PDEBench, The Well, neuraloperator, DeepXDE, the FNO sets and
    APEBench need only `path`. Any other needs `u` and `y`, each as {key: sol, axes: sample x t}.
    `mnobench data inspect FILE` shows how a file is read.
    """

    path: tuple[Path, ...] = field(default=(), metadata={"usually_required": True})
    """A file, a list of files, or a pattern with `*`. By default, the `path` of y."""
    u: tuple[Field, ...] = ()
    """The input. By default, the first frames of y. Several arrays are stacked as channels."""
    y: tuple[Field, ...] = ()
    """The target. Axes are operator, sample, t, x, y, z, point, row, channel or _."""
    alpha: tuple[Field, ...] | None = None
    """The operator's parameters: an array, attrs/NAME for an attribute, or name/WORD for the number
    that follows a word in the file's name."""
    alpha_by_file: dict[str, float | tuple[float, ...]] = field(default_factory=dict)
    """Instead of `alpha`: the values of alpha for each file name or pattern with `*`."""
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
    """Whether to split by operator or by function. By default by operator, if the test can have
    operators that training lacks."""
    group: Key | None = added(None)
    """The key whose equal values mark samples that belong together, such as the windows of one
    trajectory. A group stays in one split, and counts as one draw."""
    decimal: Decimal | None = added(None)
    """The decimal mark of CSV files, where their numbers leave it open."""
    encoding: str | None = added(None)
    """The text encoding of CSV files that are not UTF-8, such as cp1252 or utf-16."""

    _whole: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for role in ROLES if self.y else ():
            object.__setattr__(self, role, getattr(self, role) or getattr(self.y[0], role))
        if not self.path:
            raise ValueError('the key "path" is required, here or in `y`')
        super().__post_init__()
        if self.alpha is not None and self.alpha_by_file:
            raise ValueError("alpha and alpha_by_file exclude each other")

    def for_rollout(self, rollout: Rollout) -> Family:
        from mnobench_files.trajectories import Trajectories  # it imports this module

        if self.input_frames or self.score_inputs:
            raise InputError(
                "input_frames and score_inputs have no effect on a card with `rollout`, whose "
                "`history` says how many frames a model is given"
            )
        whole = self._as(Trajectories, rollout=rollout)
        if not any(layout.export for _, layout in whole._readings[0]):
            pool, test, ood = whole.pools
            if len(pool) == 1 and test is None and ood is None:
                return OneTrajectory(source=whole, rollout=rollout)
        return whole

    def at_resolution(self, nodes: int) -> Family:
        from mnobench_files.regridded import Regridded  # it imports this module

        return self._as(Regridded, nodes=nodes)

    def _as(self, variant: type[_Variant], **more: Any) -> _Variant:
        """This family or one of its subclasses, with the same settings."""
        names = (setting.name for setting in dataclasses.fields(FileFamily))
        return variant(**{name: getattr(self, name) for name in names}, **more)

    def marks(self, request: Draw, files: Mapping[Path, str], *, related: bool) -> Marks:
        """A model may have seen related rows that this card's `slice` or `stride` leaves out."""
        marks = super().marks(request, files, related=related)
        if related and (whole := self._with_all_rows):
            marks["rows"] = relatives(marks["rows"], whole, files)
        return marks

    @cached_property
    def _with_all_rows(self) -> Kinship | None:
        if not {*self.slice, *self.stride} & {*ROWS}:
            return None
        kept: dict[str, Any] = {
            name: {axis: each for axis, each in getattr(self, name).items() if axis not in ROWS}
            for name in ("slice", "stride")
        }
        with suppress(InputError):  # a fault in data that the card leaves out is no error
            return replace(self, **kept).division.kinship
        return None

    def own_resolutions(self) -> Iterable[int]:
        test = self.division.rows["test"][0]
        axis = test.members[0].space_axis if "u" in test.resampled else None
        return [test.members[0].views["y"][0].count(axis)] if axis else []

    @property
    def _members(self) -> list[Member]:
        exported = any(layout.export for _, layout in self._readings[0])
        pools = [pool for pool, _ in self.division.rows.values()] if exported else self.pools
        return [member for pool in filter(None, pools) for member in pool.members]

    def files(self) -> Iterable[Path]:
        paths, members = list(super().files()), self._members
        linked = {path for m in members for found in m.container.linked.values() for path in found}
        named = [*paths, *filter(None, map(sidecar, paths)), *sorted(linked)]
        return dict.fromkeys(file for path in named for file in files_of(path))

    @cached_property
    def _readings(self) -> list[list[Reading]]:
        """The files with their layouts, in a list for each of the three `ROLES`."""
        arrays = (*self.u, *self.y, *(self.alpha or ()))
        wanted = tuple(
            key for field in arrays for key in (field.key, *field.point_keys, *field.mesh_keys)
        )
        targets = tuple(array.key for array in self.y)
        dialect = Dialect(wanted, targets, self.decimal, self.encoding)
        gatherers = map(Gatherer, ROLES, self._paths, [dialect] * len(ROLES))
        named = NamedArrays(self.alpha, self.u, self.y, self.group, bool(self.test_path))
        return [[named.read(each, i) for i in range(len(each.paths))] for each in gatherers]

    @cached_property
    def _origins(self) -> Origins:
        return Origins()

    @cached_property
    def pools(self) -> tuple[Pool, Pool | None, Pool | None]:
        """The samples of `path`, and those of the test and `ood` files if there are any."""
        train, test, ood = self._readings
        holders = test or [reading for reading in train if "test" in reading[1].splits]
        test = [(file, layout_of_test(layout)) for file, layout in holders]
        train = [(file, replace(layout, group=self.group)) for file, layout in train]
        if self.test_path:  # a test under `test_key` has no group labels of its own
            test = self._grouped(test)
        check_dimensions(*train[0])
        train, others = (
            [(file, turned_like(train[0], file, layout)) for file, layout in some]
            for some in (train, [*test, *self._grouped(ood)])
        )
        others = [self._within_horizon(train[0], reading) for reading in others]
        readings = with_alpha([*train, *others], len(train), self.alpha_by_file)
        members = [self.member(*reading) for reading in readings]
        if not has_one_order(members):
            members = [self.member(file, with_u_at_nodes(layout)) for file, layout in readings]
        pool, rest = Pool(members[: len(train)]), members[len(train) :]
        parts = (rest[: len(test)], rest[len(test) :])
        tests, oods = (Pool(part, like=pool) if part else None for part in parts)
        for each in filter(None, (pool, tests, oods)):
            check_traits(each, stated=bool(self.alpha or self.alpha_by_file))
        return pool, tests, oods

    def _grouped(self, readings: Sequence[Reading]) -> list[Reading]:
        return [
            (file, replace(layout, group=self.group) if self.group in file.arrays else layout)
            for file, layout in readings
        ]

    def _within_horizon(self, train: Reading, test: Reading) -> Reading:
        """Cuts a longer test file to the frames of training, since models see no later time."""
        file, layout = test
        if not (layout.longer_test and train[1].longer_test) or "t" in self.slice:
            return test
        frames, own = (each[layout.y[0].key].shape[1] for each in (train[0], file))
        if own <= frames:
            return test
        note = (
            f"the test is cut from {own} frames to the {frames} of training. "
            f"`slice: {{t: [0, {own}]}}` scores all"
        )
        return file, replace(layout, frames=frames, notes=(note,))

    def warnings(self) -> list[str]:
        """Signs of a misread or unfinished file, and notes on coordinates that were shifted."""
        signs = [sign for each in filter(None, self.pools) for sign in warning_signs(each)]
        return [*signs, *self._origins.notes.values()]

    def _divide(self) -> Division:
        for file, layout in self._readings[0]:
            if layout.export:
                return self._as_exported(file, layout, layout.export)
        pool, test, ood = self.pools
        if len(pool) == 1 and test is None:
            raise _single(pool.members[0])
        warnings = self.warnings()
        settings = self._split_settings(self.split, has_test=test is not None)
        division = Divider(pool, test, ood, settings).divide()
        division.caveats += warnings
        if self.score_inputs:
            division.caveats.append("the input frames are scored too, which lowers errors")
        return division

    def member(self, file: Container, layout: Layout, stride: Strides | None = None) -> Member:
        """Reads one file with the card's grid and selection, or with another `stride`."""
        fields = layout.arrays
        axes = {axis for array in fields for axis in array.axes.split()}
        grid = {}
        for axis in COORDINATES:
            wish, base = getattr(self.grid, axis), layout.grid.get(axis, Ticks())
            if axis not in axes and wish != Ticks():
                raise InputError(f'grid: no array of {file.path} has an axis "{axis}"')
            if self.y and not (wish.key or wish.extent):
                base = default_nodes(file, fields, axis, even=self._whole) or base
            if base.key and wish.endpoint is not None and not wish.extent:
                raise InputError(f"grid.{axis}: endpoint has no effect on the nodes of {base.key}")
            grid[axis] = wish.over(base)
        selection = Selection(
            stride=stride or self.stride,
            slice=self.slice,
            input_frames=self.input_frames,
            score_inputs=self.score_inputs,
            frames=layout.frames,
            whole=self._whole,
        )
        return Member(file, replace(layout, grid=grid), selection, self._origins)

    def _as_exported(self, file: Container, layout: Layout, export: Export) -> Division:
        """Takes an export's stored splits, with what its header says that they cover."""
        plain = self._as(FileFamily) == FileFamily(
            path=self.path, sha256=self.sha256, independent=self.independent
        )
        if len(self._readings[0]) > 1 or not plain:
            raise InputError(
                f"{file.path}: an export holds all its splits, so it takes no other file or "
                "setting. To split it anew, name the keys and axes of alpha, u and y"
            )
        if export.problem.context:
            raise InputError(
                f"{file.path}: this export hides alpha behind examples, so it is for `mnobench "
                "score`. To run on it, export the card without `context`, and give that key here"
            )
        layouts: dict[Split, Layout] = {"train": layout, **layout.splits}
        members = {
            split: self.member(file, replace(own, part=split)) for split, own in layouts.items()
        }
        return as_exported(members, export, self.independent)


_STEP = ("[0, -1]", "[1, null]")


def _single(member: Member) -> InputError:
    """The error for a file with only one sample, with advice that fits its axes."""
    y = member.views["y"][0]
    if "t" not in y.axes:
        return y.error(
            "several samples, since one sample is too few to train and test on: an axis "
            '"sample", or a pattern of such files in `path`'
        )
    axes = " ".join("_" if a == "sample" else "sample" if a == "t" else a for a in y.axes)
    first, second = (f"{{key: {y.field.key}, axes: {axes}, slice: {{sample: {s}}}}}" for s in _STEP)
    return InputError(
        f"{member.path}: it holds one trajectory, and one sample is too few to train and test on. "
        "Add other files, or give the card `rollout: {horizon: 10}` to split it in time. To score "
        f"single steps, give `u: {first}` and `y: {second}`"
    )
