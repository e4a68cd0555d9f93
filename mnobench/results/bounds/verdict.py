"""Judges a bound against its measured value: vacuous, contradicted, or below it by chance."""

import math

from mnobench.storage.records import BoundRecord

CHANCE = 1e-3  # the probability that the test set contradicts a true bound
_NOISE = 3  # standard errors allowed, for a quantity that the estimator measures itself


def is_contradicted(bound: BoundRecord) -> bool:
    """Whether the bound is below the measured value by more than chance explains."""
    least = bound.measured_least
    if least is None and bound.measured is not None:
        least = bound.measured - _NOISE * (bound.measured_stderr or 0)
    if least is None or least <= 0 or bound.log10_value is None:
        return False
    return bound.log10_value < math.log10(least)


def upheld(bound: BoundRecord | None) -> float | None:
    """The decimal logarithm of a bound, unless the test contradicts it."""
    return bound.log10_value if bound and not is_contradicted(bound) else None


def verdict(bound: BoundRecord) -> str:
    if is_contradicted(bound):
        return "contradicted"
    if (bound.log10_tightness or 0) < 0:
        return "noise"
    return "vacuous" if bound.vacuous else ""
