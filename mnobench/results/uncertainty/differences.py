"""Tests whether two errors differ by more than the noise from the seeds and the test set."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mnobench.results.boards import Board, Row
from mnobench.results.text import listed, number
from mnobench.results.uncertainty.noise import TAIL, Margins, combined, same_test, sampling_margins
from mnobench.results.uncertainty.seeds import ASSUMED_SPREAD, MIN_SEEDS, rise

TIE = "within noise"


@dataclass(frozen=True)
class Difference:
    """The ratio of two errors, with its 95% interval."""

    ratio: float
    """The ratio of the means over seeds, which are what the tables show."""
    low: float | None = None
    high: float | None = None
    """Both are None if the tests support no interval. The errors then count as tied."""

    @property
    def verdict(self) -> str:
        if self.low is None or self.high is None:
            return TIE
        return "lower" if self.high < 1 else "higher" if self.low > 1 else TIE

    @property
    def interval(self) -> str:
        return "-" if self.low is None else f"{number(self.low)} to {number(self.high)}"


def difference(row: Row, base: Row) -> Difference | None:
    """The error of `row` divided by that of `base`, or None unless all seeds have positive errors.

    The seeds are tested as in `mnobench compare`. The noise of the two tests is treated as
    independent, which is cautious if the models find the same samples hard.
    """
    new, old = row.errors, base.errors
    if not (row.ranked and base.ranked and row.error and base.error):
        return None
    if min(*new.values(), *old.values()) <= 0:
        return None
    shown = math.log(row.error) - math.log(base.error)
    if (tests := _test_noise(row, base)) is None:
        return Difference(_ratio(shown))
    return _tested(shown, new, old, tests)


def difference_from_figure(row: Row, error: float, figure: float) -> Difference | None:
    """`error`, which sums up the seeds of `row`, divided by a figure from elsewhere.

    This is `difference`, with the figure counted as one seed on a test as noisy as the row's. There
    is none unless all errors are positive and that noise is known.
    """
    test = sampling_margins(row.cells, row.metric)
    if not test or min(figure, *row.errors.values()) <= 0:
        return None
    shown = math.log(error) - math.log(figure)
    return _tested(shown, row.errors, {0: figure}, combined(test, test.inverse()))


def _tested(
    shown: float, new: Mapping[int, float], old: Mapping[int, float], tests: Margins
) -> Difference:
    up, down = rise(old, new, TAIL), rise(new, old, TAIL)
    seeds = max(up.margin, down.margin)
    below, above = combined(Margins(seeds, seeds), tests)
    # The test compares geometric means. Widen the interval to cover the arithmetic means too.
    logs = (shown, min(shown, up.estimate) - below, max(shown, up.estimate) + above)
    return Difference(*map(_ratio, logs))


def _ratio(log: float) -> float:
    return math.exp(max(-700, min(log, 700)))


def _test_noise(row: Row, base: Row) -> Margins | None:
    """The margins of the ratio that come from the sampling noise of the two tests.

    A metric without a standard error is compared on the test as it is, so both models must have
    been scored on the same samples, and on more than one.
    """
    new, old = (sampling_margins(each.cells, each.metric) for each in (row, base))
    if new and old:
        return combined(new, old.inverse())
    single = any(cell.n_test == 1 for cell in (*row.cells, *base.cells))
    return Margins() if same_test(row.cells, base.cells) and not single else None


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


def describe_test(rows: Iterable[Row]) -> str:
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
    bare = listed(r.metric for r in rows if any(r.metric not in c.stderr for c in r.cells))
    return (
        "A difference is beyond noise if the 95% interval of the ratio of errors excludes 1. The "
        f"interval combines the variation between seeds ({seeds}) with the sampling noise of the "
        "test (Student's t, widened for skewed errors). It is not corrected for multiple "
        "comparisons."
        + f" Where the test's noise in {bare} is unknown, it holds for these test samples only."
        * bool(bare)
        + " Values that are not positive are tied if their ranges over seeds overlap." * unsigned
    )
