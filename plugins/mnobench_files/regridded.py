"""The family `file` at another resolution, for a card's `test_grids`."""

from dataclasses import dataclass, replace

from mnobench import InputError
from mnobench_files.arrays import ArrayFamily
from mnobench_files.layouts.mapping import COORDINATES
from mnobench_files.layouts.pool import Pool
from mnobench_files.splitting.splits import Splits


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
