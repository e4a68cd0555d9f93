"""Digests of every stored frame, including those that a card leaves out, to find overlaps."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mnobench import InputError
from mnobench.api.marks import joined, mark
from mnobench_files.layouts.labels import links, sizes
from mnobench_files.layouts.mapping import DOMAIN
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.shard import Shard
from mnobench_files.layouts.views import ROWS, Indices, View, in_blocks
from mnobench_files.relations.signatures import is_precise

_SPACE = DOMAIN[1:]
_RUN, _LINES = 64, 4  # a frame is known by so many neighbouring values, on so many lines an axis
_CHANGES = 8  # values that change less often than this along a frame can agree by chance
MOST_VALUES = 2**26
"""The samples that a card's `slice` leaves out are read too, unless that takes more values."""


def moved(samples: Indices, digests: Indices, places: Indices) -> Indices:
    """Pairs [2, n] of samples that have the same digest, if it is at different places in some.

    What is always at the same place does not count, since that is a shared input.
    """
    pairs = links(digests)
    firsts = pairs[0, np.not_equal(*places[pairs])]
    return samples[pairs[:, np.isin(pairs[0], firsts)]]


@dataclass(frozen=True)
class Frames:
    """The frames of some pools. Samples that the card leaves out are numbered after its own."""

    samples: Indices
    digests: Indices
    places: Indices
    """The array and the time of each frame within its sample."""
    selected: int
    total: int

    @classmethod
    def of(cls, pools: Sequence[Pool]) -> "Frames":
        shards = [shard for pool in pools for shard in pool.shards]
        found, start = [np.zeros((3, 0), np.int64)], 0
        selected = total = sum(map(len, shards))
        for shard in shards:
            for window, each in enumerate((shard, *shard.later)):
                if not (views := _as_stored(each, MOST_VALUES // len(shards))):
                    continue
                own = _selected(shard, views[-1])
                numbers = np.where(own >= 0, start + own, total + np.arange(len(own)))
                total += len(own)
                with suppress(InputError):  # a fault in data that the card leaves out is no error
                    found += [
                        np.stack([numbers[n], digests, places + (window << 40)])
                        for n, digests, places in _read(views, len(own))
                    ]
            start += len(shard)
        return cls(*np.hstack(found), selected, total)  # type: ignore[call-arg]

    def shared(self) -> Indices:
        """Pairs [2, n] of samples that share a frame as windows do."""
        return moved(self.samples, self.digests, self.places)

    def marks(self, most: float = math.inf) -> Indices:
        """[2, n]: samples with their frames. If there are over `most`, only the first and last."""
        kept = self.samples < self.selected
        if kept.sum() > most:
            arrays = joined(self.samples, self.places % 2**16)
            order = np.lexsort((self.places, arrays))
            steps = np.flatnonzero(np.diff(arrays[order]))
            kept &= np.isin(np.arange(len(order)), order[np.r_[0, steps, steps + 1, -1]])
        return np.stack([self.samples[kept], self.digests[kept]])


def _as_stored(shard: Shard, budget: int) -> list[View]:
    """The arrays of u and y with all their frames, and the same few values of each frame."""
    target = shard.views["y"][0]
    rows = {*target.axes} & {*ROWS}
    used = [view for name in ("u", "y") for view in shard.views[name] if rows <= {*view.axes}]
    arrays = {(view.field.key, *map(view.pick, rows)): view for view in used}
    views = [_probe(view.whole()) for view in arrays.values()]
    # u and y may be other rows of one array, as the steps of one trajectory are.
    if len({key[1:] for key in arrays}) > 1:
        for axis in rows:
            views = [
                v.along(axis, own.pick(axis)) for v, own in zip(views, arrays.values(), strict=True)
            ]
    elif math.prod(map(views[-1].count, ROWS)) * _values(views) > budget:
        for axis in rows:
            pick = target.pick(axis)
            views = [view.along(axis, range(pick.start, pick[-1] + 1)) for view in views]
    return views


def _probe(view: View) -> View:
    *outer, inner = [axis for axis in view.axes if axis in _SPACE] or [""]
    for axis in outer:
        step = math.ceil(view.full(axis) / _LINES)
        view = view.along(axis, range(step // 2, view.full(axis), step))
    if inner and (full := view.full(inner)) > _RUN:
        view = view.along(inner, range((full - _RUN) // 2, (full + _RUN) // 2))
    return view


def _values(views: Sequence[View]) -> int:
    return max(1, sum(math.prod(map(view.count, (*DOMAIN, "channel"))) for view in views))


def _selected(shard: Shard, stored: View) -> Indices:
    """For each sample of `stored`, its number in `shard`, or -1 if the card leaves it out."""
    y, places = shard.views["y"][0], []
    for axis in ROWS:
        chosen, read = (view.pick(axis) if axis in y.axes else range(1) for view in (y, stored))
        place, rest = np.divmod(np.array(read) - chosen.start, chosen.step)
        places.append(np.where((rest == 0) & (place >= 0) & (place < len(chosen)), place, -1))
    operator, sample = places[0][:, None], places[1]
    return np.where((operator >= 0) & (sample >= 0), operator * shard.width + sample, -1).ravel()


def _read(views: Sequence[View], count: int) -> Iterator[Indices]:
    """Yields samples, digests and places [3, n]. Steady frames are left out."""
    for rows in in_blocks(np.arange(count), _values(views)):
        parts = (_frames(view, i, rows) for i, view in enumerate(views))
        found = np.hstack([part[:, sizes(joined(*part[:2])) == 1] for part in parts])
        # y may start with a copy of u.
        yield found[:, np.unique(joined(*found[:2]), return_index=True)[1]]


def _frames(view: View, array: int, rows: Indices) -> Indices:
    values = np.nan_to_num(view.raw(*np.divmod(rows, view.count("sample"))))
    if math.prod(map(view.count, _SPACE)) >= _CHANGES:
        frames = values.reshape(len(rows), view.count("t"), -1, view.count("channel")).swapaxes(
            2, 3
        )
        distinctive = (np.diff(frames) != 0).sum(3) >= min(_CHANGES, frames.shape[3] - 1)
    else:  # a short vector is one frame. Round numbers agree by chance
        frames = values.reshape(len(rows), view.count("t"), 1, -1)
        distinctive = is_precise(frames).sum(3) > 1
    row, time, channel = np.nonzero(distinctive)
    return np.stack([rows[row], mark(frames[row, time, channel]), time * 2**16 + array])
