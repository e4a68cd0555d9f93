"""A bound on the norm of f -> f(act(.)) on H^s, which [MDNP] assumes finite and leaves open.

It needs a slope bounded away from zero, and s bounded derivatives. With ReLU or tanh, f(act(.))
does not decay and so is not even in L^2.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from mnobench_bounds.formulas.inputs import Count, Positive
from mnobench_bounds.formulas.sobolev import Order

SmoothName = Literal["linear", "sine", "leaky_softplus"]


@dataclass(frozen=True)
class Smooth:
    """a z, or z + a sin z, or a z + (1 - a) (softplus z - ln 2)."""

    name: SmoothName
    a: float

    def __post_init__(self) -> None:
        if not 0 < self.a < (math.inf if self.name == "linear" else 1):
            raise ValueError(f"a: expected a number between 0 and 1 for {self.name}, got {self.a}")

    @property
    def slopes(self) -> tuple[float, float]:
        """The least and the greatest slope of the activation."""
        a = self.a
        return {"linear": (a, a), "sine": (1 - a, 1 + a), "leaky_softplus": (a, 1)}[self.name]

    def ln_derivatives(self, s: int) -> NDArray[np.float64]:
        """ln of bounds on the derivatives of orders 1 to s."""
        k = np.arange(2, s + 1)
        if self.name == "leaky_softplus":
            # Cauchy's estimate: |sigmoid - 1/2| <= 1/2 within pi / 2 of the real line.
            higher = math.log((1 - self.a) / 2) + gammaln(k) + (k - 1) * math.log(2 / math.pi)
        else:
            higher = np.full(len(k), math.log(self.a) if self.name == "sine" else -math.inf)
        return np.concatenate([[math.log(self.slopes[1])], higher])


def _ln_bell(ln_M: NDArray[np.float64]) -> NDArray[np.float64]:
    """The partial Bell polynomials B_ik of Faa di Bruno's formula, at the derivative bounds M."""
    s = len(ln_M)
    table = np.full((s + 1, s + 1), -math.inf)
    table[0, 0] = 0
    for i in range(1, s + 1):
        j = np.arange(i, 0, -1)
        weights = gammaln(i) - gammaln(j) - gammaln(i - j + 1) + ln_M[j - 1]
        terms = weights[:, None] + table[:i, :i]
        largest = np.nan_to_num(terms.max(0), neginf=0)
        with np.errstate(divide="ignore"):
            table[i, 1 : i + 1] = largest + np.log(np.exp(terms - largest).sum(0))
    return table


@lru_cache(maxsize=64)
def ln_activation_norm(activation: Smooth, d: int, s: int) -> float:
    """min over t >= 1 of s ln t + d ln |A(t)| - (d / 2) ln(least slope).

    A_ik(t) = t^-i s^((i - k) / 2) sqrt(k! / i!) B_ik. By Faa di Bruno's formula in each
    coordinate and a change of variables, the weighted norms of the derivatives of f are
    transformed by a matrix that t^s times the d-fold Kronecker power of A(t) / sqrt(least slope)
    dominates.
    """
    i = np.arange(s + 1)
    scales = (i * math.log(s) - gammaln(i + 1)) / 2
    ln_A = _ln_bell(activation.ln_derivatives(s)) + scales[:, None] - scales

    @cache
    def at(j: int) -> float:
        ln_t = j * math.log(2) / 8
        entries = ln_A - ln_t * i[:, None]
        largest = entries.max()
        # Raising the tiniest entries errs on the safe side, and spares slow subnormal numbers.
        norm = np.linalg.norm(np.exp(np.maximum(entries - largest, -100)), 2)
        return float(s * ln_t + d * (largest + math.log(norm)))

    # The entries are log-convex in ln t, hence so is their norm, and bisection finds the least.
    best = bisect_left(range(160), True, key=lambda j: at(j + 1) >= at(j))
    return at(best) - d / 2 * math.log(activation.slopes[0])


def activation_norm(*, activation: SmoothName, a: Positive, d: Count, s: Order) -> dict[str, float]:
    """A bound on the norm of the Koopman operator of an activation on H^s of R^d.

    `linear` is a z, `sine` is z + a sin z, and `leaky_softplus` is a z + (1 - a) softplus z.
    """
    return {"ln_norm": ln_activation_norm(Smooth(activation, a), d, s)}
