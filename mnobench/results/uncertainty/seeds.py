"""Confidence limits for the rise of a value between two runs with a few seeds each.

Values are compared as logarithms, which are assumed to be normal over seeds. Variances are not
pooled between cells, since a baseline may not vary at all while a network varies by a third.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from mnobench.results.uncertainty.noise import student

MIN_SEEDS = 3
ASSUMED_SPREAD = 0.25
"""The standard deviation of ln(error) over seeds, where there are too few to measure it."""
_PAIRED_SHARE = 0.1
_LEAST_OUTLIER = math.log(1.25)  # above the base's worst seed, since real tails are not normal


@dataclass(frozen=True)
class Rise:
    """ln(new / base), of the geometric means over seeds."""

    estimate: float
    margin: float = 0.0
    """The true rise is below `estimate - margin` with probability at most alpha."""
    measured: bool = True
    """False if the margin rests on `ASSUMED_SPREAD`."""


def rise(base: Mapping[int, float], new: Mapping[int, float], alpha: float) -> Rise:
    """Estimate the rise from values by seed, with a one-sided margin at level `alpha`.

    A seed fixes the training data and the initial weights, so the errors of equal seeds may be
    correlated. Welch's test suits uncorrelated errors, and is cautious otherwise. The paired test
    is valid either way, but has half the degrees of freedom. The two tests share `alpha`, and the
    narrower margin is used.
    """
    from scipy.special import ndtri, stdtrit

    logs = [{seed: _log(value) for seed, value in side.items()} for side in (base, new)]
    sides = [list(side.values()) for side in logs]
    estimate = fmean(sides[1]) - fmean(sides[0])
    if min(map(len, sides)) < MIN_SEEDS:
        error = _assumed(sides[0]) * math.sqrt(sum(1 / len(side) for side in sides))
        return Rise(estimate, float(-ndtri(alpha)) * error, measured=False)

    squares = [_variance(side) / len(side) for side in sides]
    if sum(squares) < 1e-30:  # nothing depends on the seed
        return Rise(estimate)
    freedom = sum(squares) ** 2 / sum(
        square**2 / (len(side) - 1) for square, side in zip(squares, sides, strict=True)
    )
    error = math.sqrt(sum(squares))
    if base.keys() != new.keys():
        return Rise(estimate, float(-stdtrit(freedom, alpha)) * error)
    welch = float(-stdtrit(freedom, alpha * (1 - _PAIRED_SHARE))) * error
    differences = [logs[1][seed] - logs[0][seed] for seed in base]
    paired_error = math.sqrt(_variance(differences) / len(base))
    paired = student(len(base), alpha * _PAIRED_SHARE) * paired_error
    return Rise(estimate, min(welch, paired))


def worst_expected(base: Mapping[int, float], seeds: int, alpha: float) -> float:
    """A limit that the worst of `seeds` new values exceeds with probability at most `alpha`.

    It uses only the base, so new seeds that collapse cannot widen their own limit.
    """
    from scipy.special import ndtri

    logs = [_log(value) for value in base.values()]
    if len(logs) < MIN_SEEDS:
        reach = -ndtri(alpha / seeds) * _assumed(logs)
    else:
        reach = student(len(logs), alpha / seeds) * math.sqrt(_variance(logs))
    limit = fmean(logs) + reach * math.sqrt(1 + 1 / len(logs))
    return math.exp(min(max(limit, max(logs) + _LEAST_OUTLIER), 700))


def _assumed(base: Sequence[float]) -> float:
    return max(ASSUMED_SPREAD, math.sqrt(_variance(base)) if len(base) > 1 else 0)


def geometric_mean(values: Mapping[int, float]) -> float:
    if len(distinct := set(values.values())) == 1:
        return distinct.pop()
    return math.exp(fmean(map(_log, values.values())))


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values)  # statistics.variance works in fractions, which is slow
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _log(value: float) -> float:
    return math.log(max(value, 1e-100))
