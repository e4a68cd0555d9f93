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


def grid_cost(j: int) -> float:
    """Nats for a union bound over the grid 2^(j/4): exp(-cost) sums to 3/4 over all j."""
    return math.log(2 * (abs(j) + 1) * (abs(j) + 2))


@dataclass
class Ledger:
    """Rounds trained norms up to the fixed grid 2^(j/4), and adds up the nats that this costs."""

    cost: float = 0.0

    def __call__(self, ln_norm: float) -> float:
        j = math.ceil(max(ln_norm, _LN_LEAST) / _STEP)
        self.cost += grid_cost(j)
        return j * _STEP


def as_given(ln_norm: float) -> float:
    """Replaces a `Ledger` for norms that were fixed in advance, and so need no rounding."""
    return ln_norm


def grid_round(*, value: Positive, direction: Literal["up", "down"] = "up") -> dict[str, float]:
    """A trained norm on the grid 2^(j/4), and the nats ln(2 (|j| + 1) (|j| + 2)) that it costs."""
    j = (math.ceil if direction == "up" else math.floor)(math.log(value) / _STEP)
    return {"j": j, "rounded": 2 ** (j / 4), "cost": grid_cost(j)}
