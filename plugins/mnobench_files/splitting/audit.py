"""Looks for what makes samples dependent: equal inputs, and windows of one trajectory."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mnobench_files.layouts.labels import digests, numbered
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices

MAX_VALUES = 2**26
"""Each check reads the first samples of every file, up to this many numbers in all."""
LEAST_FRAME = 8  # smaller frames agree by chance


@dataclass(frozen=True, kw_only=True)
class Audit:
    """Hashes of a pool's samples. Each [2, n] array has sample numbers, then their hashes."""

    inputs: Indices
    given: Indices
    """One entry for each frame and channel of u."""
    predicted: Indices
    """One entry for each frame and channel of y that is not also in that sample's u."""
    norms: NDArray[np.float64]
    """The norm of each input."""
    checked: int
    """How many samples every check has seen."""


def audit(pool: Pool) -> Audit:
    names = ("u",) if pool.spaces["y"].axes else ("u", "y")
    first = _first(pool, *names)
    inputs, norms = [], []
    for block in pool.blocks(first, *names):
        values = [pool.read(name, block) for name in names]
        inputs.append(digests(*values))
        norms.append(np.linalg.norm(values[0].flatten(1).double().numpy(), axis=1))
    given, predicted, checked = [_NONE], [_NONE], len(first)
    sizes = {frame_size(pool, "u"), frame_size(pool, "y")}
    if len(sizes) == 1 and (size := sizes.pop()) >= LEAST_FRAME and not pool.resampled:
        checked = len(some := _first(pool, "u", "y"))
        for block in pool.blocks(some, "u", "y"):
            u, y = (_frames(pool, name, block, size) for name in ("u", "y"))
            given.append(u)
            predicted.append(y[:, ~np.isin(y[0] ^ y[1], u[0] ^ u[1])])
    return Audit(
        inputs=np.stack([first, np.concatenate(inputs)]),
        given=np.hstack(given),
        predicted=np.hstack(predicted),
        norms=np.concatenate(norms),
        checked=checked,
    )


_NONE = np.zeros((2, 0), np.int64)


def _first(pool: Pool, *names: str) -> Indices:
    each = max(2, MAX_VALUES // max(1, pool.values(*names) * len(pool.members)))
    ends = zip(pool.starts, pool.starts[1:], strict=False)
    return np.concatenate([np.arange(start, min(stop, start + each)) for start, stop in ends])


def frame_size(pool: Pool, name: str) -> int:
    return 0 if pool.spaces[name].most else pool.members[0].stacks[name].frame_size


def _frames(pool: Pool, name: str, samples: Indices, size: int) -> Indices:
    frames = pool.read(name, samples).mT.reshape(len(samples), -1, size).numpy()
    rows, columns = np.nonzero(frames.max(2) > frames.min(2))  # constant frames agree by chance
    return np.stack([samples[rows], digests(frames[rows, columns])]) if len(rows) else _NONE


def matches(first: Indices, second: Indices) -> Indices:
    """Pairs [2, n] of a sample in `first` and a sample in `second` whose hashes are equal."""
    known, where = np.unique(first[1], return_index=True)
    found = second[:, np.isin(second[1], known)]
    return np.stack([first[0, where[np.searchsorted(known, found[1])]], found[0]])


def equal_inputs(found: Audit) -> Indices:
    pairs = matches(found.inputs, found.inputs)
    return pairs[:, pairs[0] != pairs[1]]


def windows(first: Audit, second: Audit) -> Indices:
    """Pairs of samples where a frame is the input of one and a target of the other."""
    return np.hstack(
        [matches(first.given, second.predicted), matches(first.predicted, second.given)]
    )


def components(count: int, pairs: Indices) -> Indices:
    """A label for each of `count` items, equal for those that pairs connect."""
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return numbered(connected_components(graph, directed=False)[1])


def on_a_lattice(alpha: NDArray[np.floating]) -> bool:
    """Whether different parameter vectors [A, C] look like a sweep, and not like random draws."""
    columns = [np.unique(column).astype(np.float64) for column in alpha.T]
    sizes = [len(column) for column in columns if len(column) > 1]
    if len(sizes) > 1 and math.prod(sizes) == len(alpha):
        return True
    scales = [*columns, *(np.log(column) for column in columns if column[0] > 0)]
    steps = [np.diff(values) for values in scales if len(values) >= 4]
    return any(np.ptp(step) <= 0.05 * step.mean() for step in steps)
