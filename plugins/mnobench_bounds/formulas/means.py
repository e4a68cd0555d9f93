"""Upper confidence limits for the mean of independent values in [0, 1]."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, rel_entr

Values = NDArray[np.float64]


def _first_rejected(rejected: Callable[[float], bool], low: float) -> float:
    """Bisect on [low, 1]. It returns the upper end, so that rounding errs on the safe side."""
    high = 1.0
    while low < (middle := (low + high) / 2) < high and high - low > 1e-13 * high:
        low, high = (low, middle) if rejected(middle) else (middle, high)
    return high


def kl_inverse(q: float, budget: float) -> float:
    """The largest p with kl(q || p) <= budget."""
    return _first_rejected(lambda p: rel_entr(q, p) + rel_entr(1 - q, 1 - p) > budget, q)


def kl(values: Values, delta: float) -> float:
    """The Chernoff-Hoeffding limit."""
    return kl_inverse(values.mean(), -math.log(delta) / len(values))


def bernstein(values: Values, delta: float) -> float:
    """The empirical Bernstein limit of Maurer and Pontil."""
    n, log_term = len(values), math.log(2 / delta)
    if n < 2:
        return 1.0
    slack = math.sqrt(2 * values.var(ddof=1) * log_term / n) + 7 * log_term / (3 * (n - 1))
    return float(values.mean() + slack)


def betting(values: Values, delta: float) -> float:
    """The least m against which a mixture of eight bets multiplies its stake by 1 / delta.

    At the true mean each bet is fair, so by Markov's inequality the wealth gets that far with
    probability at most delta. Wealth rises with m, and is at most 1 at the sample mean.
    """
    halvings = 0.5 ** np.arange(8)

    def rejected(m: float) -> bool:
        ln_wealth = np.log1p(0.99 * halvings[:, None] * (m - values) / (1 - m)).sum(1)
        return logsumexp(ln_wealth, b=halvings / 2) >= -math.log(delta)

    return _first_rejected(rejected, values.mean())
