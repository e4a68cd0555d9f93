"""Tolerance limits: values that a stated share of new observations stay below."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from mnobench_bounds.formulas.means import Sample


def tolerance_limit(values: NDArray[np.float64], share: float, delta: float) -> float | None:
    """A limit that, with probability 1 - delta, at least `share` of new values stay within.

    The rows of `values` [n, U] must be independent, but the values within a row need not be. With U
    = 1 the limit is Wilks's order statistic. Otherwise it is the least value for which a betting
    bound certifies that a row's mean share above it is at most 1 - `share`. That share falls as the
    value rises, so the search needs no union bound. Returns None if there are too few rows.
    """
    (n, width), ordered = values.shape, np.sort(values, axis=None)

    def holds(index: int) -> bool:
        if width == 1:
            return bool(bdtrc(index, n, share) <= delta)
        counts = np.bincount((values > ordered[index]).sum(1), minlength=width + 1)
        return Sample(np.arange(width + 1) / width, counts.astype(float)).refutes(1 - share, delta)

    index = bisect_left(range(len(ordered)), True, key=holds)
    return float(ordered[index]) if index < len(ordered) else None


def greatest_share(n: int, width: int, delta: float) -> float:
    """The greatest share that n rows of `width` values support. Its limit is the largest value."""
    if width == 1:
        return float(delta ** (1 / n))
    return 1 - _zeros(n).betting(delta)


def rows_needed(share: float, width: int, delta: float) -> int:
    """The fewest rows with which `tolerance_limit` gives a limit."""

    def enough(n: int) -> bool:
        if width == 1:
            return bool(bdtrc(n - 1, n, share) <= delta)
        return _zeros(n).refutes(1 - share, delta)

    counts = range(1, 4 * math.ceil(math.log(delta) / math.log(share)) + 16)
    return counts[bisect_left(counts, True, key=enough)]


def _zeros(n: int) -> Sample:
    return Sample(np.zeros(1), np.array([float(n)]))
