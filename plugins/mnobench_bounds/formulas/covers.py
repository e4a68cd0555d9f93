"""Covering numbers of product networks, and the risk bounds of [WS] Lemma 4.3."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from mnobench_bounds.formulas.logs import ln_count


@dataclass(frozen=True, kw_only=True)
class Network:
    """The shape of a multilayer perceptron whose inputs lie within +-X."""

    widths: Sequence[int]
    X: float
    lipschitz: float = 1.0
    skip: bool = False

    def ln_reach(self, ln_kappa: float) -> tuple[float, float]:
        """ln of the largest output, and of its largest change for a unit change of all parameters.

        Both hold for every choice of parameters within +-kappa.
        """
        ln_x0 = math.log(self.X) if self.X > 0 else -math.inf
        ln_x, ln_e, ln_lam = ln_x0, -math.inf, math.log(self.lipschitz)
        for ln_d in map(math.log, self.widths[:-1]):
            ln_sum = np.logaddexp(ln_d + ln_x, 0)
            ln_e = ln_lam + np.logaddexp(ln_kappa + ln_d + ln_e, ln_sum)
            ln_x = ln_lam + ln_kappa + ln_sum
        if self.skip:
            ln_linear = math.log(self.widths[0]) + ln_x0
            ln_x, ln_e = np.logaddexp(ln_x, ln_kappa + ln_linear), np.logaddexp(ln_e, ln_linear)
        return float(ln_x), float(ln_e)


def ln_sensitivity(
    networks: Sequence[Network], ln_kappa: float, terms: int, *, theta: bool, bias: bool
) -> float:
    """ln Lambda: how far a sum of products moves for a unit change of all its parameters."""
    reaches = [network.ln_reach(ln_kappa) for network in networks]
    ln_x, ln_e = np.array([*reaches, (ln_kappa, 0.0)] if theta else reaches).T
    ln_lambda = math.log(terms) + ln_x.sum() + logsumexp(ln_e - ln_x)
    return float(np.logaddexp(ln_lambda, 0) if bias else ln_lambda)


def ln_parameter_cover(D: int, ln_kappa_Lambda: float, eta: float) -> float:
    """ln of the size of a grid on D parameters that comes within eta of every function."""
    return D * ln_count(ln_kappa_Lambda - math.log(eta))


@dataclass(frozen=True, kw_only=True)
class Gap:
    """The terms of a bound on the mean squared error."""

    eta: float
    train: float
    resolution: float
    complexity: float

    @property
    def total(self) -> float:
        return self.train + self.resolution + self.complexity


def lemma_4_3(
    ln_cover: Callable[[float], float],
    *,
    D: float,
    beta: float,
    n: int,
    train_mse: float,
    cost: float,
    delta: float | None,
) -> Gap:
    """A bound with probability 1 - delta or, for None, the paper's bound in expectation.

    The first is a Chernoff bound on each element of the cover: for a loss in [0, B], the risk is
    at most twice the sample mean plus 2 B ln(1/delta) / (1.5936 n), and B = 4 beta^2.
    """
    rate, slope = (112 / 3, 6) if delta is None else (5.03, 3)
    rate *= beta**2 / n
    eta = rate * D / slope
    nats = ln_cover(eta / (4 * beta)) + cost - (0 if delta is None else math.log(delta))
    return Gap(eta=eta, train=2 * train_mse, resolution=slope * eta, complexity=rate * nats)
