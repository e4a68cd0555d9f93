"""What a bound's measurement says about the bound."""

import math

from mnobench.formats.records import BoundRecord

CHANCE = 1e-3  # with which a test contradicts a bound that holds
_NOISE = 3  # standard errors, for a measurement that has no lower limit of its own


def is_contradicted(bound: BoundRecord) -> bool:
    least = bound.measured_least
    single = bound.quantity == "risk" and bound.measured_stderr == 0  # the first release's way
    if least is None and bound.measured is not None and not single:
        least = bound.measured - _NOISE * (bound.measured_stderr or 0)
    if least is None or least <= 0 or bound.log10_value is None:
        return False
    return bound.log10_value < math.log10(least)


def verdict(bound: BoundRecord) -> str:
    if is_contradicted(bound):
        return "contradicted"
    if (bound.log10_tightness or 0) < 0:
        return "noise"
    return "vacuous" if bound.vacuous else ""
