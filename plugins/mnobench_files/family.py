"""The family `file`, and its forms for a card's `folds`, `rollout` and `test_grids`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

from mnobench import InputError
from mnobench.api import Family, Rollout
from mnobench.api.rollout import Input
from mnobench_files.arrays import ArrayFamily
from mnobench_files.layouts.mapping import COORDINATES
from mnobench_files.layouts.operators import OpenedFile
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import View
from mnobench_files.one_trajectory import OneTrajectory
from mnobench_files.splitting.splits import Splits


@dataclass(frozen=True, kw_only=True)
class FileFamily(ArrayFamily):
    """Functions from NumPy, HDF5, NetCDF, Zarr, MATLAB, PyTorch, pickle, mesh or CSV files.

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
        if not any(layout.export for _, layout in whole._opened[0]):
            pool, test, ood = whole.pools
            if len(pool) == 1 and test is None and ood is None:
                return OneTrajectory(source=whole, rollout=rollout)
        return whole

    def for_folds(self) -> Family:
        if any(layout.export for _, layout in self._opened[0]):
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
