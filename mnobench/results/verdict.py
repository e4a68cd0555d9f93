"""What a bound's measurement says about the bound."""

import math

from mnobench.results.records import BoundRecord

NOISE = 3  # standard errors by which a measurement may exceed a bound that holds


def verdict(bound: BoundRecord) -> str:
    if bound.measured is not None and bound.log10_value is not None:
        least = bound.measured - NOISE * (bound.measured_stderr or 0)
        if least > 0 and bound.log10_value < math.log10(least):
            return "violated"
    if (bound.log10_tightness or 0) < 0:
        return "noise"
    return "vacuous" if bound.vacuous else ""
