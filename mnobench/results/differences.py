"""Whether two rows differ by more than the luck of the seeds and of the test set."""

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
    ratio: float
    """Of the means over seeds, as the tables show them."""
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return "lower" if self.high < 1 else "higher" if self.low > 1 else TIE

    @property
    def interval(self) -> str:
        return f"{number(self.low)} to {number(self.high)}"


def difference(row: Row, base: Row) -> Difference | None:
    """The error of `row` over that of `base`. None unless both have positive ones on all seeds.

    The seeds are tested as by `mnobench compare`. The standard errors over the test set count
    as independent, which is cautious for models that find the same samples hard.
    """
    new, old = row.errors, base.errors
    if not (row.ranked and base.ranked and row.error and base.error):
        return None
    if min(*new.values(), *old.values()) <= 0:
        return None
    up, down = rise(old, new, _ALPHA), rise(new, old, _ALPHA)
    margin = math.hypot(max(up.margin, down.margin), _Z * _test_noise(row), _Z * _test_noise(base))
    shown = math.log(row.error) - math.log(base.error)
    # The test is of geometric means. A verdict must hold for the means that are shown too.
    logs = (shown, min(shown, up.estimate) - margin, max(shown, up.estimate) + margin)
    return Difference(*(math.exp(max(-700, min(log, 700))) for log in logs))


def _test_noise(row: Row) -> float:
    return (row.mean(lambda cell: cell.stderr.get(row.metric)) or 0) / (row.error or 1)


def leaders(board: Board) -> list[Row]:
    """The row with the least error, and then those that cannot be told from it."""
    if not (rows := board.ranked):
        return []
    best = rows[0]

    def tied(row: Row) -> bool:
        if found := difference(row, best):
            return found.verdict == TIE
        return min(row.errors.values()) <= max(best.errors.values())

    return [best, *filter(tied, rows[1:])]


def described_test(rows: Iterable[Row]) -> str:
    """The test in words, as it applies to these rows."""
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
        f"interval joins the luck of the seeds ({seeds}) and the test set's standard error, where "
        "the metric has one. It is not corrected for the number of comparisons."
    ) + " Figures that are not positive tie where their seeds' ranges overlap." * unsigned
