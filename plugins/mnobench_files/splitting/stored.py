"""Finds windows of one trajectory in files as they are stored, whatever a card selects of them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mnobench import InputError
from mnobench.api import Streams
from mnobench_files.layouts.mapping import DOMAIN
from mnobench_files.layouts.member import Member
from mnobench_files.layouts.pool import BLOCK_VALUES, Pool
from mnobench_files.layouts.views import ROWS, Indices, View
from mnobench_files.splitting import audit

_SPACE = DOMAIN[1:]
_WANTED = 1024  # samples to check in a large file, if need be on a strip of each frame


@dataclass(frozen=True)
class Frames:
    """The frames of a pool's files. Samples that the card leaves out are numbered after its own."""

    found: Indices
    """[3, n]: the sample of each frame, its digest, and its place within the sample."""
    selected: int
    total: int
    checked: int
    """How many of the selected samples were read."""


def stored_frames(pool: Pool) -> Frames:
    found, total, checked = [np.zeros((3, 0), np.int64)], len(pool), 0
    for start, member in zip(pool.starts, pool.members, strict=False):
        views = _as_stored(member, len(pool.members))
        if not views:
            checked += len(member)
            continue
        own = _selected(member, views[-1])
        numbers = np.where(own >= 0, start + own, total + np.arange(len(own)))
        total += len(own)
        with suppress(InputError):  # a fault in data that the card leaves out is no error
            found += [np.stack([numbers[rows], *rest]) for rows, *rest in _read(views, len(own))]
            checked += int((own >= 0).sum())
    return Frames(np.hstack(found), len(pool), total, checked)


def trajectories(*pools: Frames) -> list[Indices]:
    """Labels the samples of each pool, equally where shared frames connect them.

    A frame at the same place in two samples does not count, since operators may share inputs.
    """
    starts = np.cumsum([0, *(frames.total for frames in pools)])
    samples = np.concatenate([f.found[0] + start for f, start in zip(pools, starts, strict=False)])
    digests, places = np.hstack([frames.found[1:] for frames in pools])
    _, first, same = np.unique(digests, return_index=True, return_inverse=True)
    moved = np.isin(same, same[places != places[first[same]]])
    labels = audit.components(starts[-1], np.stack([samples[first[same]], samples])[:, moved])
    return [labels[start : start + f.selected] for f, start in zip(pools, starts, strict=False)]


def _as_stored(member: Member, files: int) -> list[View]:
    """The arrays of u and y without strides or slices, cut down to `audit.MAX_VALUES` numbers."""
    rows = {*member.views["y"][0].axes} & {*ROWS}
    arrays = {view.field.key: view for name in ("u", "y") for view in member.views[name]}
    views = [view.whole() for view in arrays.values() if rows <= {*view.axes}]
    views = [view for view in views if _size(view, _SPACE) >= audit.LEAST_FRAME]
    if not views:
        return []
    budget, (operators, width) = audit.MAX_VALUES // files, map(views[-1].count, ROWS)
    share = budget / (min(operators * width, max(2, _WANTED // files)) * _values(views))
    if share < 1:
        views = [_strip(view, share) for view in views]
    room = max(2, budget // _values(views))
    for axis, count in zip(ROWS, (max(1, room // width), room), strict=True):
        if axis in rows:
            full, first = views[-1].full(axis), member.views["y"][0].pick(axis).start
            kept = range(full)[max(0, min(first, full - count)) :][:count]
            views = [view.along(axis, kept) for view in views]
    return views


def _size(view: View, axes: Sequence[str]) -> int:
    return math.prod(map(view.count, axes))


def _values(views: Sequence[View]) -> int:
    return max(1, sum(_size(view, (*DOMAIN, "channel")) for view in views))


def _strip(view: View, share: float) -> View:
    axis = next(axis for axis in _SPACE if axis in view.axes)
    full = view.full(axis)
    length = min(full, max(audit.LEAST_FRAME, int(full * share)))
    return view.along(axis, range((full - length) // 2, (full + length) // 2))


def _selected(member: Member, stored: View) -> Indices:
    """For each sample of `stored`, its number in `member`, or -1 if the card leaves it out."""
    y, places = member.views["y"][0], []
    for axis in ROWS:
        chosen, read = (view.pick(axis) if axis in y.axes else range(1) for view in (y, stored))
        place, rest = np.divmod(np.arange(read.start, read.stop) - chosen.start, chosen.step)
        places.append(np.where((rest == 0) & (place < len(chosen)), place, -1))
    operator, sample = places[0][:, None], places[1]
    return np.where((operator >= 0) & (sample >= 0), operator * member.width + sample, -1).ravel()


def _read(views: Sequence[View], count: int) -> Iterator[Indices]:
    """Yields blocks of `Frames.found`, without frames that repeat within their own sample."""
    step = max(1, BLOCK_VALUES // _values(views))
    for start in range(0, count, step):
        rows = np.arange(start, min(count, start + step))
        found = np.hstack([_frames(view, i, rows) for i, view in enumerate(views)])
        _, same, counts = np.unique(found[0] ^ found[1], return_inverse=True, return_counts=True)
        yield found[:, counts[same] == 1]


def _frames(view: View, array: int, rows: Indices) -> Indices:
    size = _size(view, _SPACE)
    values = np.nan_to_num(view.raw(*np.divmod(rows, view.count("sample")))) + 0  # no -0.0
    frames = values.reshape(len(rows), view.count("t"), size, -1).swapaxes(2, 3)
    row, time, channel = np.nonzero(frames.max(3) > frames.min(3))
    weights = Streams.seeded("frames", size).spawn(np.arange(size)).keys | np.uint64(1)
    digests = frames[row, time, channel].view(np.uint32).astype(np.uint64) @ weights
    return np.stack([rows[row], digests.view(np.int64), time * 2**16 + array])
