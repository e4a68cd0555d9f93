"""Checks on the samples themselves whether two inputs overlap, as a pair of values suggests.

In large files of smooth fields, neighbouring values recur by chance. That costs a random split a
few samples, but would refuse a stated one.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.frames import moved
from mnobench_files.relations.signatures import Rows, is_precise

_LEAST = 0.02  # of the values of a channel


def confirmed(pools: Sequence[Pool], pieces: Indices) -> Indices:
    """Pairs [2, n] of samples with a common piece, if their inputs agree widely at its shift."""
    starts = np.cumsum([0, *map(len, pools)]).tolist()
    space = pools[0].spaces["u"]
    size = space.size if space.axes else space.channels

    @lru_cache(maxsize=2)
    def read(sample: int) -> Rows:
        i = bisect_right(starts, sample) - 1
        return pools[i].read("u", np.array([sample - starts[i]]))[0].numpy().T.reshape(-1, size)

    def overlap(first: int, second: int) -> bool:
        (a, p), (b, q) = (divmod(place, size) for place in places[[first, second]])
        u, v = read(samples[first])[a], read(samples[second])[b]
        if p < q:
            u, v = v, u
        shift = abs(p - q)
        same = u[shift:] == v[: size - shift]
        if shift:  # values that both have in the same place belong to all samples
            same &= u[shift:] != v[shift:]
        return bool(is_precise(u[shift:][same]).sum() >= max(1, _LEAST * size))

    samples, digests, places = pieces.T
    pairs = moved(np.arange(len(samples)), digests, places)
    pairs = pairs[:, np.not_equal(*places[pairs])]
    pairs = pairs[:, np.lexsort(samples[pairs][::-1])]
    return samples[pairs[:, [overlap(*pair) for pair in pairs.T]]] if pairs.size else pairs
