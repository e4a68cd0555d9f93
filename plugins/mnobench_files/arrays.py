"""Reads the files that a card names into pools of samples, and splits those."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, ClassVar

from mnobench import InputError
from mnobench.api import Draw, Split
from mnobench.api.marks import Marks
from mnobench_files.gathering.categories import with_categories
from mnobench_files.gathering.failures import without_failures
from mnobench_files.gathering.lengths import Lengths
from mnobench_files.gathering.names import ROLES
from mnobench_files.gathering.operators import OpenedFile, check_traits, with_alpha
from mnobench_files.gathering.study import Study
from mnobench_files.layouts.coordinates import Origins
from mnobench_files.layouts.defaults import default_nodes
from mnobench_files.layouts.dimensions import check_dimensions, transposed_like
from mnobench_files.layouts.mapping import COORDINATES, Export, Layout, Selection, Strides, Ticks
from mnobench_files.layouts.node_order import has_one_order, with_u_at_nodes
from mnobench_files.layouts.plane import origins_of
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.sanity import warning_signs
from mnobench_files.layouts.shard import Shard
from mnobench_files.layouts.views import ROWS
from mnobench_files.readers.containers import Container
from mnobench_files.readers.netcdf import files_of
from mnobench_files.readers.sheets import Dialect
from mnobench_files.reading import read_file
from mnobench_files.relations.sets import Relations
from mnobench_files.settings import FileSettings
from mnobench_files.splitting.exported import as_exported
from mnobench_files.splitting.marking import relatives
from mnobench_files.splitting.splits import Splits


@dataclass(frozen=True, kw_only=True)
class ArrayFamily(FileSettings):
    """The base of the family `file`, and of its forms for rollouts and for other resolutions."""

    _whole: ClassVar[bool] = False
    """Whether y keeps the input frames."""

    def marks(self, request: Draw, files: Mapping[Path, str], *, related: bool) -> Marks:
        """A model may have seen related rows that this card's `slice` or `stride` leaves out."""
        marks = super().marks(request, files, related=related)
        if related and (whole := self._with_all_rows):
            marks["rows"] = relatives(marks["rows"], whole, files)
        return marks

    @cached_property
    def _with_all_rows(self) -> Relations | None:
        if not {*self.slice, *self.stride} & {*ROWS}:
            return None
        kept: dict[str, Any] = {
            name: {axis: each for axis, each in getattr(self, name).items() if axis not in ROWS}
            for name in ("slice", "stride")
        }
        with suppress(InputError):  # a fault in data that the card leaves out is no error
            return replace(self, rows=None, **kept).splits.relations
        return None

    def files(self) -> Iterable[Path]:
        pools = [pool for pool, _ in self.splits.rows.values()] if self._exports else self.pools
        shards = [shard for pool in filter(None, pools) for shard in pool.shards]
        linked = {path for m in shards for found in m.container.linked.values() for path in found}
        return dict.fromkeys([*super().files(), *(f for p in sorted(linked) for f in files_of(p))])

    @cached_property
    def study(self) -> Study:
        keys = [key for array in self._arrays for key in array.keys]
        keys += [array.match for array in self._arrays if array.match]
        keys += filter(None, (self.group, *(getattr(self.grid, axis).key for axis in COORDINATES)))
        targets = tuple(array.key for array in self.y)
        return Study(
            patterns={role: getattr(self, role) for role in ROLES},
            alpha=self.alpha or (),
            u=self.u,
            y=self.y,
            dialect=Dialect(tuple(keys) if self.y else (), targets, self.decimal, self.encoding),
            reader_of=self._reader_of,
            labels=self._labels,
            frames_by=self.frames_by,
            drops=self.missing == "drop",
        )

    @cached_property
    def _opened(self) -> list[list[OpenedFile]]:
        """The runs with their layouts, in a list for each of the three `ROLES`."""
        counts = {role: len(self.study.runs(role)) for role in ROLES}
        return [[read_file(self, self.study, r, i) for i in range(n)] for r, n in counts.items()]

    @cached_property
    def _origins(self) -> Origins:
        return origins_of([*chain(*self._of_one_length)] if self._exports is None else [])

    @property
    def _exports(self) -> OpenedFile | None:
        return next((each for each in self._opened[0] if each[1].export), None)

    @cached_property
    def _usable(self) -> tuple[list[list[OpenedFile]], int]:
        """The files for training, the test and `ood`, and how many of their samples have failed."""
        train, test, ood = self._opened
        holders = test or [each for each in train if "test" in each[1].splits]
        test = [(file, _of_test(layout)) for file, layout in holders]
        train = [(file, replace(layout, group=self.group)) for file, layout in train]
        if self.test_path:  # a test under `test_key` has no group labels of its own
            test = self._grouped(test)
        check_dimensions(*train[0])
        train, others = (
            [(file, transposed_like(train[0], file, layout)) for file, layout in some]
            for some in (train, [*test, *self._grouped(ood)])
        )
        opened = with_alpha(with_categories([*train, *others]), len(train), self.alpha_by_file)
        ends = (0, len(train), len(train) + len(test), len(opened))
        parts = [opened[start:stop] for start, stop in pairwise(ends)]
        if self.missing == "refuse":
            return parts, 0
        found = [without_failures(part, self._selection()) for part in parts]
        unmatched = sum(self.study.unmatched.values())
        if self.rows and (unmatched or len(opened) > sum(len(files) for files, _ in found)):
            raise InputError("rows: whole files have failed, so their rows cannot be counted")
        failed = sum(count for _, count in found) + unmatched
        return [files for files, _ in found], failed

    @cached_property
    def _lengths(self) -> list[Lengths]:
        return [Lengths(part, self.slice, self.grid.t.key) for part in self._usable[0]]

    @cached_property
    def _of_one_length(self) -> list[list[OpenedFile]]:
        parts = []
        for lengths in self._lengths:
            if not lengths.are_equal:
                lengths.check(rollout=self._whole)
            parts.append(list(lengths.opened) if lengths.are_equal else lengths.window(0))
        return parts

    def _shards(self, part: Sequence[OpenedFile], *, at_nodes: bool = False) -> list[Shard]:
        at_nodes = at_nodes or self._origins.own_meshes
        return [self.shard(file, with_u_at_nodes(own) if at_nodes else own) for file, own in part]

    @cached_property
    def pools(self) -> tuple[Pool, Pool | None, Pool | None]:
        """The samples of `path`, and those of the test and `ood` files if there are any."""
        train, *others = self._of_one_length
        parts = [
            train,
            *([self._within_horizon(train[0], each) for each in part] for part in others),
        ]
        shards = list(map(self._shards, parts))
        if not has_one_order([*chain(*shards)]):
            shards = [self._shards(part, at_nodes=True) for part in parts]
        pool = Pool(shards[0])
        tests, oods = (Pool(part, like=pool) if part else None for part in shards[1:])
        for each in filter(None, (pool, tests, oods)):
            check_traits(each, stated=bool(self.alpha or self.alpha_by_file))
        return pool, tests, oods

    def _grouped(self, opened: Sequence[OpenedFile]) -> list[OpenedFile]:
        return [
            (file, replace(layout, group=self.group) if self.group in file.arrays else layout)
            for file, layout in opened
        ]

    def _within_horizon(self, train: OpenedFile, test: OpenedFile) -> OpenedFile:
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

    def target_minimum(self) -> float | None:
        if self.minimum is None:
            return None
        file = self._opened[0][0][0]
        single = file[self.minimum].numeric and math.prod(file[self.minimum].shape) == 1
        if not (single and math.isfinite(value := float(file.values(self.minimum).item().real))):
            raise file.error(self.minimum, "one finite number, for `minimum`")
        return value

    def warnings(self) -> list[str]:
        """Signs of a misread or unfinished file, and notes on coordinates that were shifted."""
        signs = [sign for each in filter(None, self.pools) for sign in warning_signs(each)]
        return [*signs, *self._origins.notes.values(), *self.study.notes]

    def _make_splits(self) -> Splits:
        if self._exports and (export := self._exports[1].export):
            return self._as_exported(*self._exports, export)
        pool, test, ood = self.pools
        if len(pool) == 1 and test is None:
            raise _single(pool.shards[0])
        self.target_minimum()  # a wrong key stops the run now, and not after training
        warnings = self.warnings()
        splits = self._split(pool, test, ood, unit=self.split)
        splits.caveats += warnings
        splits.failed = self._usable[1]
        if self.score_inputs:
            splits.caveats.append("the input frames are scored too, which lowers errors")
        return splits

    def shard(
        self,
        file: Container,
        layout: Layout,
        stride: Strides | None = None,
        origins: Origins | None = None,
    ) -> Shard:
        """Reads one file with the card's grid and selection, or with another `stride`."""
        fields = layout.arrays
        axes = {axis for array in fields for axis in array.axes.split()}
        grid = {}
        for axis in COORDINATES:
            stated, base = getattr(self.grid, axis), layout.grid.get(axis, Ticks())
            if axis not in axes and stated != Ticks():
                raise InputError(f'grid: no array of {file.path} has an axis "{axis}"')
            if self.y and not (stated.key or stated.extent):
                base = default_nodes(file, fields, axis, even=self._whole) or base
            if base.key and stated.endpoint is not None and not stated.extent:
                raise InputError(f"grid.{axis}: endpoint has no effect on the nodes of {base.key}")
            grid[axis] = stated.over(base)
        selection = replace(self._selection(), stride=stride or self.stride, frames=layout.frames)
        return Shard(file, replace(layout, grid=grid), selection, origins or self._origins)

    def _selection(self) -> Selection:
        return Selection(
            stride=self.stride,
            slice=self.slice,
            input_frames=self.input_frames,
            score_inputs=self.score_inputs,
            whole=self._whole,
        )

    def _as_exported(self, file: Container, layout: Layout, export: Export) -> Splits:
        """Takes an export's stored splits, with what its header says that they cover."""
        allowed = ("path", "url", "sha256", "md5", "independent", "reader", "installed_readers")
        plain = self._as(ArrayFamily) == ArrayFamily(**{k: getattr(self, k) for k in allowed})
        if len(self._opened[0]) > 1 or not plain:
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
        shards = {
            split: self.shard(file, replace(own, part=split)) for split, own in layouts.items()
        }
        return as_exported(shards, export, self.independent)


def _of_test(layout: Layout) -> Layout:
    return replace(layout.splits["test"], part="test") if "test" in layout.splits else layout


_STEP = ("[0, -1]", "[1, null]")


def _single(shard: Shard) -> InputError:
    """The error for a file with only one sample, with advice that fits its axes."""
    y = shard.views["y"][0]
    if "t" not in y.axes:
        return y.error(
            "several samples, since one sample is too few to train and test on: an axis "
            '"sample", or a pattern of such files in `path`'
        )
    axes = " ".join("_" if a == "sample" else "sample" if a == "t" else a for a in y.axes)
    first, second = (f"{{key: {y.field.key}, axes: {axes}, slice: {{sample: {s}}}}}" for s in _STEP)
    return InputError(
        f"{shard.path}: it holds one trajectory, and one sample is too few to train and test on. "
        "Add other files, or give the card `rollout: {horizon: 10}` to split it in time. To score "
        f"single steps, give `u: {first}` and `y: {second}`"
    )
