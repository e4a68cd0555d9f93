"""Counting in logarithms, and the union-bound cost of using norms read from trained weights."""

import math
from dataclasses import dataclass
from typing import Literal

from mnobench_bounds.formulas.inputs import Positive

LN10 = math.log(10)
_STEP = math.log(2) / 4
_LN_LEAST = -24 * math.log(2)  # smaller norms, zero among them, are rounded up to this


def ln(x: float) -> float:
    """The logarithm, with ln 0 = -inf."""
    return math.log(x) if x else -math.inf


def ln_count(ln_x: float) -> float:
    """ln(floor(x) + 1) from ln x. Above 2^53 this equals ln x to the precision of float64."""
    return ln_x if ln_x > 53 * math.log(2) else math.log(math.floor(math.exp(ln_x)) + 1)


@dataclass(frozen=True)
class Rounded:
    """A norm rounded to the grid 2^(j/4), which is fixed in advance."""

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


@dataclass
class Ledger:
    """Rounds up the norms of a trained model, and adds up the nats that this costs."""

    cost: float = 0.0

    def __call__(self, ln_norm: float) -> float:
        rounded = Rounded.up(max(ln_norm, _LN_LEAST))
        self.cost += rounded.cost
        return rounded.ln


def as_given(ln_norm: float) -> float:
    """Replaces a `Ledger` for norms that were fixed in advance, and so need no rounding."""
    return ln_norm


def grid_round(*, value: Positive, direction: Literal["up", "down"] = "up") -> dict[str, float]:
    """A trained norm on the grid 2^(j/4), and the nats ln(2 (|j| + 1) (|j| + 2)) that it costs."""
    sign = 1 if direction == "up" else -1
    rounded = Rounded(sign * Rounded.up(sign * math.log(value)).j)
    return {"j": rounded.j, "rounded": 2 ** (rounded.j / 4), "cost": rounded.cost}
