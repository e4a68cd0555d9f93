"""Upper confidence limits for the mean of independent values in [0, 1]."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import rel_entr

from mnobench.betting import log_wealth
from mnobench_bounds.formulas.inputs import Count, OpenUnit, Unit


def _first_rejected(rejected: Callable[[float], bool], low: float) -> float:
    """The least rejected value in [low, 1], by bisection. Rounding errs upward, which is safe."""
    high = 1.0
    while low < (middle := (low + high) / 2) < high and high - low > 1e-13 * high:
        low, high = (low, middle) if rejected(middle) else (middle, high)
    return high


def kl_inverse(q: float, budget: float) -> float:
    """The largest p with kl(q || p) <= budget."""
    return _first_rejected(lambda p: rel_entr(q, p) + rel_entr(1 - q, 1 - p) > budget, q)


@dataclass(frozen=True, eq=False)
class Sample:
    """Values in [0, 1], and how often each was seen."""

    values: NDArray[np.float64]
    counts: NDArray[np.float64]

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        distinct, counts = np.unique(np.asarray(values, dtype=float), return_counts=True)
        return cls(distinct, counts.astype(float))

    @property
    def n(self) -> float:
        return float(self.counts.sum())

    @property
    def mean(self) -> float:
        return min(1.0, float(self.counts @ self.values) / self.n)

    def kl(self, delta: float) -> float:
        """The Chernoff-Hoeffding limit."""
        return kl_inverse(self.mean, -math.log(delta) / self.n)

    def bernstein(self, delta: float) -> float:
        """The empirical Bernstein limit of Maurer and Pontil. It may exceed 1."""
        n, nats = self.n, math.log(2 / delta)
        if n < 2:
            return 1.0
        variance = self.counts @ (self.values - self.mean) ** 2 / (n - 1)
        return self.mean + math.sqrt(2 * variance * nats / n) + 7 * nats / (3 * (n - 1))

    def betting(self, delta: float) -> float:
        """The least m against which a mixture of eight bets multiplies its stake by 1 / delta.

        At the true mean each bet is fair, so by Markov's inequality the wealth gets that far with
        probability at most delta. Wealth rises with m, and is at most 1 at the sample mean.
        """
        return _first_rejected(lambda m: self.refutes(m, delta), self.mean)

    def refutes(self, m: float, delta: float) -> bool:
        """Whether the bets reject a mean of m or more, so that `betting` is at most m."""
        return log_wealth((m - self.values) / (1 - m), self.counts) >= -math.log(delta)


def holdout(
    *, values: list[Unit], counts: list[Count] | None = None, delta: OpenUnit = 0.05
) -> dict[str, float]:
    """Three limits for the mean loss, from held-out `values` that were seen `counts` times each.

    Each limit holds with probability 1 - delta, but the least of the three does not.
    """
    counts = [1] * len(values) if counts is None else counts
    if not values or len(counts) != len(values):
        raise ValueError("expected one or more values, and one count for each")
    sample = Sample(np.array(values, dtype=float), np.array(counts, dtype=float))
    return {name: getattr(sample, name)(delta) for name in ("kl", "bernstein", "betting")}
