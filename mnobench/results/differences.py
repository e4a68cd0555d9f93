"""Tests whether two errors differ by more than the noise from the seeds and the test set."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from mnobench.results.compare.statistics import ASSUMED_SPREAD, MIN_SEEDS, rise
from mnobench.results.leaderboard import Board, Row
from mnobench.results.text import number

_ALPHA, _Z = 0.025, 1.96  # on each side
TIE = "within noise"


@dataclass(frozen=True)
class Difference:
    """The ratio of two errors, with its 95% interval."""

    ratio: float
    """The ratio of the means over seeds, which are what the tables show."""
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return "lower" if self.high < 1 else "higher" if self.low > 1 else TIE

    @property
    def interval(self) -> str:
        return f"{number(self.low)} to {number(self.high)}"


def difference(row: Row, base: Row) -> Difference | None:
    """The error of `row` divided by that of `base`, or None unless all seeds have positive errors.

    The seeds are tested as in `mnobench compare`. The two standard errors over the test set are
    treated as independent, which is cautious if the models find the same samples hard.
    """
    new, old = row.errors, base.errors
    if not (row.ranked and base.ranked and row.error and base.error):
        return None
    if min(*new.values(), *old.values()) <= 0:
        return None
    up, down = rise(old, new, _ALPHA), rise(new, old, _ALPHA)
    margin = math.hypot(max(up.margin, down.margin), _Z * _test_noise(row), _Z * _test_noise(base))
    shown = math.log(row.error) - math.log(base.error)
    # The test compares geometric means. Widen the interval to cover the arithmetic means too.
    logs = (shown, min(shown, up.estimate) - margin, max(shown, up.estimate) + margin)
    return Difference(*(math.exp(max(-700, min(log, 700))) for log in logs))


def _test_noise(row: Row) -> float:
    return (row.mean(lambda cell: cell.stderr.get(row.metric)) or 0) / (row.error or 1)


def leaders(board: Board) -> list[Row]:
    """The row with the least error, followed by the rows that are within noise of it."""
    if not (rows := board.ranked):
        return []
    best = rows[0]

    def tied(row: Row) -> bool:
        if found := difference(row, best):
            return found.verdict == TIE
        return min(row.errors.values()) <= max(best.errors.values())

    return [best, *filter(tied, rows[1:])]


def described_test(rows: Iterable[Row]) -> str:
    """Describe the test of `difference` for a caption, as it applies to these rows."""
    rows = [row for row in rows if row.ranked]
    few = [len(row.cells) < MIN_SEEDS for row in rows]
    tested = "Welch's or the paired t-test on the logarithm of the error over seeds"
    assumed = (
        f"with fewer than {MIN_SEEDS} seeds, the logarithm of the error is assumed to have a "
        f"standard deviation of at least {ASSUMED_SPREAD:g} between seeds"
    )
    seeds = "; ".join([tested] * (not all(few)) + [assumed] * any(few))
    unsigned = any(error <= 0 for row in rows for error in row.errors.values())
    return (
        "A difference is beyond noise if the 95% interval of the ratio of errors excludes 1. The "
        f"interval combines the variation between seeds ({seeds}) with the standard error over "
        "the test set, if the metric has one. It is not corrected for multiple comparisons."
    ) + " Values that are not positive are tied if their ranges over seeds overlap." * unsigned
