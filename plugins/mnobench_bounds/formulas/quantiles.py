"""Limits that a stated share of new values stay within, from independent rows of values."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from mnobench_bounds.formulas.means import Sample


def tolerance_limit(values: NDArray[np.float64], share: float, delta: float) -> float | None:
    """With probability 1 - delta, at least `share` of the values of new rows are at most this.

    The rows of `values` [n, U] are independent, and the values of one row need not be. With U = 1
    it is Wilks's order statistic. Otherwise it is the least value for which the mean share of a
    row above it is certified; that share falls as the value rises, so the search costs nothing.
    None if there are too few rows.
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
    """The share for which the largest of all values is the limit."""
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
