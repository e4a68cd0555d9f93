"""The family `file`, and its forms for a card's `folds`, `rollout` and `test_grids`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from mnobench import InputError
from mnobench.api import Draw, Family, Rollout, Samples
from mnobench.api.data import side_by_side
from mnobench.api.rollout import Input
from mnobench_files.arrays import ArrayFamily
from mnobench_files.gathering.names import ROLES
from mnobench_files.gathering.operators import OpenedFile
from mnobench_files.layouts.mapping import COORDINATES
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.spaces import same_points
from mnobench_files.layouts.views import Indices, View
from mnobench_files.one_trajectory import OneTrajectory
from mnobench_files.splitting.splits import Splits

_MOST_WINDOWS = 64


@dataclass(frozen=True, kw_only=True)
class FileFamily(ArrayFamily):
    """Functions from files of arrays, meshes or tables.

    The native layout and those of PDEBench, The Well, neuraloperator, DeepXDE, the FNO sets and
    APEBench need only `path`. Any other needs `u` and `y`, each as {key: sol, axes: sample x t}.
    `mnobench data inspect FILE` shows how a file is read.
    """

    def for_rollout(self, rollout: Rollout) -> Family:
        if self.input_frames or self.score_inputs:
            raise InputError(
                "input_frames and score_inputs have no effect on a card with `rollout`, whose "
                "`history` says how many frames a model is given"
            )
        whole = self._as(Trajectories, rollout=rollout)
        if not whole._exports:
            pool, test, ood = whole.pools
            if len(pool) == 1 and test is None and ood is None:
                return OneTrajectory(source=whole, rollout=rollout)
        return whole

    def for_folds(self) -> Family:
        if self._exports:
            return super().for_folds()
        return self._as(PooledFiles)

    def at_resolution(self, nodes: int) -> Family:
        return self._as(Regridded, nodes=nodes)

    def main_resolution(self) -> int | None:
        first = self.splits.rows["test"][0].shards[0]
        return first.views["y"][0].count(first.space_axis) if first.space_axis else None

    def own_resolutions(self) -> Iterable[int]:
        interpolated = "u" in self.splits.rows["test"][0].resampled
        return filter(None, [self.main_resolution()] * interpolated)


@dataclass(frozen=True, kw_only=True)
class PooledFiles(FileFamily):
    _pooled: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True)
class Trajectories(FileFamily):
    """Keeps every frame in y, the input frames included, so that a rollout can cut its windows."""

    _whole: ClassVar[bool] = True
    rollout: Rollout = Rollout()

    def rollout_input(self) -> Input | None:
        """u is known to be frames if it is cut from the arrays of y, just before its frames."""
        shard = self.splits.rows["train"][0].shards[0]
        pairs = zip(shard.views["u"], shard.views["y"], strict=False)
        return "frames" if all(_is_cut_from(*pair) for pair in pairs) else None

    @cached_property
    def _later_windows(self) -> list[Pool]:
        """If the trajectories differ in length: further windows, which together have every step."""
        lengths, (pool, _, _) = self._lengths[0], self.pools
        if lengths.are_equal or lengths.longest == lengths.shortest or self._needs_its_start():
            return []
        frames = max((view.pick("t") for view in pool.shards[0].views["y"]), key=len)
        steps = max(1, (len(frames) - self.rollout.history) * frames.step)
        if (count := math.ceil((lengths.longest - lengths.shortest) / steps)) > _MOST_WINDOWS:
            raise InputError(f"{lengths.describe()}. Leave out the runs that stopped so early")
        pools = [Pool(self._shards(lengths.window(i / count))) for i in range(1, count + 1)]
        for later in pools:
            if not (
                same_points(later.spaces["y"], pool.spaces["y"])
                and later.shards[0].has_times_of(pool.shards[0], "y")
            ):
                raise InputError(f"{lengths.describe()}, and need one spacing in time throughout")
            for shard, window in zip(pool.shards, later.shards, strict=True):
                shard.later.append(window)
        return pools

    def _needs_its_start(self) -> bool:
        """Whether a later window would not be a trajectory with the same alpha and u."""
        views = self.pools[0].shards[0].views
        targets = {view.field.key for view in views["y"]}
        before = self.rollout.input == "frames" and views["u"][0].field.key not in targets
        return before or any("t" in view.axes for view in views["alpha"])

    def _make_splits(self) -> Splits:
        for lengths in () if self._exports or self.rollout.horizon else self._lengths:
            if lengths.opened and lengths.has_early_stop:
                raise InputError(
                    f"{lengths.describe()}, so one early stop would shorten all. Leave out such "
                    "runs, or state the `horizon` of the rollout"
                )
        windows = [] if self._exports else self._later_windows  # leaks are sought in them too
        splits = super()._make_splits()
        for role, lengths in zip(ROLES, () if self._exports else self._lengths, strict=False):
            if not lengths.are_equal and lengths.longest > lengths.shortest:
                rest = ", and all steps are trained on" * (role == "path" and bool(windows))
                splits.caveats.append(
                    f"{role}: {lengths.describe()}. The first {lengths.shortest:,} are scored{rest}"
                )
        return splits

    def _samples(self, pool: Pool, rows: Indices, request: Draw) -> Samples:
        """A later window is a further function of its trajectory's operator."""
        trains = request.split == "train" and request.n_u is None and not self._exports
        pools = [pool, *(self._later_windows if trains else ())]
        parts = [each.samples(rows) for each in pools]
        return side_by_side(
            parts, own_points=not parts[0].inputs.shared or bool(pool.spaces["y"].most)
        )

    def _within_horizon(self, train: OpenedFile, test: OpenedFile) -> OpenedFile:
        """Cuts a test file to the length of the training files, if the horizon fits in that."""
        view = max(self.shard(*train).views["y"], key=lambda view: view.count("t"))
        if "t" not in view.axes or view.count("t") < (self.rollout.frames or math.inf):
            return test
        return test[0], replace(test[1], frames=view.full("t"))


@dataclass(frozen=True, kw_only=True)
class Regridded(ArrayFamily):
    """Reads the same test samples at another stride, and leaves their inputs uninterpolated."""

    nodes: int
    """The number of nodes along the first axis of space."""

    def _make_splits(self) -> Splits:
        plain = self._as(ArrayFamily)
        pool, rows = plain.splits.rows["test"]
        first = pool.shards[0]
        if (axis := first.space_axis) is None:
            raise InputError(f"{first.path}: only a grid along x, y or z has other resolutions")
        pick = first.views["y"][0].pick(axis)
        stored = range(pick.start, pick.stop)
        counts = {len(stored[::stride]): stride for stride in range(min(len(stored), 64), 0, -1)}
        if self.nodes not in counts:
            offered = ", ".join(map(str, sorted(counts, reverse=True)[:6]))
            raise InputError(f"{first.path}: strides give {offered} nodes, and not {self.nodes:,}")
        strides = self.stride | {
            name: max(1, round(self.stride.get(name, 1) * counts[self.nodes] / pick.step))
            for name in COORDINATES[1:]
            if name in first.views["y"][0].axes
        }
        test = Pool([plain.shard(m.container, m.layout, strides) for m in pool.shards])
        if test.shards[0].views["y"][0].count(axis) != self.nodes:
            raise InputError("a `stride` inside y fixes its resolution. Give it beside `y` instead")
        return replace(plain.splits, rows=dict.fromkeys(("train", "test"), (test, rows)))


def _is_cut_from(u: View, y: View) -> bool:
    """Whether u is frames of y's array that lead up to those of y, at their spacing."""
    if u.field.key != y.field.key or "t" not in u.axes or "t" not in y.axes:
        return False
    given, frames = u.pick("t"), y.pick("t")
    same = "channel" not in y.axes or u.pick("channel") == y.pick("channel")
    return same and given == range(frames[0] - len(given) * frames.step, frames[0], frames.step)
