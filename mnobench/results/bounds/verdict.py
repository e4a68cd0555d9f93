"""Judges a bound against its measured value: vacuous, contradicted, or below it by chance."""

import math

from mnobench.storage.records import BoundRecord

CHANCE = 1e-3  # the probability that the test set contradicts a true bound
WEAK = "A weak bound is no lower than the loss of predicting zero."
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


def zero_loss(bound: BoundRecord) -> float | None:
    """The loss of predicting zero, if the bound is on a loss and records that."""
    zero = bound.terms.get("zero_predictor", 0)
    return zero if zero > 0 and bound.quantity in ("risk", "excess_risk") else None


def is_weak(bound: BoundRecord) -> bool:
    """Whether a bound is not vacuous, and yet promises no more than predicting zero achieves."""
    zero = zero_loss(bound)
    if zero is None or bound.log10_value is None or verdict(bound):
        return False
    return bound.log10_value >= math.log10(zero)


def shown_verdict(bound: BoundRecord) -> str:
    return "weak" if is_weak(bound) else verdict(bound)


def verdict(bound: BoundRecord) -> str:
    if is_contradicted(bound):
        return "contradicted"
    if (bound.log10_tightness or 0) < 0:
        return "noise"
    return "vacuous" if bound.vacuous else ""
