"""How far a model's true mean error may lie from its mean on a test of limited size."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mnobench.storage.records import Record

TAIL = 0.025
"""The probability on each side of a 95% interval."""


class Margins(NamedTuple):
    """An interval, as the natural logarithms of the factors from an estimate to its ends."""

    below: float = 0.0
    above: float = 0.0

    def around(self, value: float) -> tuple[float, float]:
        return value / math.exp(min(self.below, 100)), value * math.exp(min(self.above, 100))

    def inverse(self) -> "Margins":
        """The margins of 1 divided by the estimate."""
        return Margins(self.above, self.below)


def combined(*independent: Margins) -> Margins:
    """The margins of a product of independent estimates."""
    return Margins(*(math.hypot(*side) for side in zip(*independent, strict=True)))


def student(count: int, tail: float = TAIL) -> float:
    """The upper `tail` quantile of Student's t, for the mean of `count` values."""
    from scipy.special import stdtrit

    return float(-stdtrit(count - 1, tail))


def mean_margins(relative: float, count: int, tail: float = TAIL) -> Margins:
    """The margins of the mean of `count` skewed errors. `relative` is its standard error over it.

    Student's t alone is too low on the upper side: a test that misses the rare large errors has
    both a low mean and a small spread. The further factor allows for one such error, which is
    larger the more the others vary. Its constants come from the simulation in `docs/findings.md`.
    """
    margin = student(count, tail) * relative
    return Margins(margin, margin + math.log1p(2 / count + 5 * relative * relative))


def sampling_error(cells: Sequence[Record], metric: str) -> tuple[float, int] | None:
    """The standard error over the test and the test's size, or None if a seed has no such error.

    Seeds share the test, so more of them do not shrink it. A test of unknown size counts as the
    smallest that has a standard error.
    """
    if not cells or any(metric not in cell.stderr for cell in cells):
        return None
    stderr = sum(abs(cell.stderr[metric]) / len(cells) for cell in cells)
    return stderr, max(2, min(cell.n_test or 2 for cell in cells))


def sampling_margins(cells: Sequence[Record], metric: str, tail: float = TAIL) -> Margins | None:
    """The margins from the sampling noise of the test, on a positive mean over seeds, if known."""
    found = sampling_error(cells, metric)
    mean = sum(cell.metrics.get(metric, 0) / len(cells) for cell in cells)
    return mean_margins(found[0] / mean, found[1], tail) if found and mean > 0 else None


def same_test(*groups: Sequence[Record]) -> bool:
    """Whether groups of cells have the same test size. A model's test omits samples it has seen."""
    sizes = (frozenset(cell.n_test for cell in cells if cell.n_test) for cells in groups)
    return len(set(filter(None, sizes))) < 2
