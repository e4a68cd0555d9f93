"""Counting in log space, and paying for norms that were read from trained weights."""

import math
from dataclasses import dataclass

LN10 = math.log(10)
_STEP = math.log(2) / 4


def ln_count(ln_x: float) -> float:
    """ln(floor(x) + 1) from ln x. Beyond 2^53 the rounding is below float64's own."""
    return ln_x if ln_x > 53 * math.log(2) else math.log(math.floor(math.exp(ln_x)) + 1)


@dataclass(frozen=True)
class Rounded:
    """A norm moved onto the grid 2^(j/4), which is fixed in advance."""

    j: int

    @classmethod
    def up(cls, ln_value: float) -> "Rounded":
        return cls(math.ceil(ln_value / _STEP))

    @property
    def ln(self) -> float:
        return self.j * _STEP

    @property
    def cost(self) -> float:
        """Nats for a union bound over the grid: exp(-cost) sums to 3/4 over all j."""
        return math.log(2 * (abs(self.j) + 1) * (abs(self.j) + 2))
