"""Covering numbers of product networks, and [WS] Lemma 4.3 and Theorem 3.5 on their risk."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field
from scipy.special import betaln, logsumexp

from mnobench_bounds.formulas.inputs import AtLeastOne, Count, NonNegative, OpenUnit, Positive
from mnobench_bounds.formulas.logs import ln, ln_count

NonZeros = Annotated[int, Field(ge=0)]


@dataclass(frozen=True, kw_only=True)
class Network:
    """The shape of a multilayer perceptron whose inputs lie within +-X."""

    widths: Sequence[int]
    X: float
    lipschitz: float = 1.0
    skip: bool = False

    @property
    def parameters(self) -> int:
        affine = sum((before + 1) * after for before, after in pairwise(self.widths))
        return affine + self.skip * self.widths[0] * self.widths[-1]

    def ln_reach(self, ln_kappa: float) -> tuple[float, float]:
        """The logarithms of the largest output and of its Lipschitz constant in the parameters.

        The constant is for the largest change of any parameter. Both values hold for all parameters
        within +-kappa.
        """
        ln_x0 = ln(self.X)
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
    """ln Lambda: the Lipschitz constant of a sum of products, in the max norm of its parameters."""
    reaches = [network.ln_reach(ln_kappa) for network in networks]
    ln_x, ln_e = np.array([*reaches, (ln_kappa, 0.0)] if theta else reaches).T
    ln_lambda = math.log(terms) + ln_x.sum() + logsumexp(ln_e - ln_x)
    return float(np.logaddexp(ln_lambda, 0) if bias else ln_lambda)


def ln_places(slots: int, k: int) -> float:
    """ln C(slots, k): the ways to place k non-zero parameters."""
    return 0.0 if k in (0, slots) else -math.log(slots + 1) - float(betaln(slots - k + 1, k + 1))


@dataclass(frozen=True, kw_only=True)
class Gap:
    """A bound on the mean squared error, at the resolution eta of its cover."""

    eta: float
    terms: dict[str, float]

    @property
    def total(self) -> float:
        return sum(self.terms.values())


@dataclass(frozen=True, kw_only=True)
class Cover:
    """Covers of a class of functions at every radius. Each puts D parameters on a grid."""

    ln_size: Callable[[float], float]
    """Maps eta to the logarithm of the size of the cover of radius eta."""
    D: int
    cost: float = 0.0
    """Where the data pick the class, and with it D and eta, the nats that pay for that choice."""

    @classmethod
    def sparse(cls, D: int, k: int | None, ln_kappa_Lambda: float, cost: float = 0.0) -> Self:
        """For functions with at most k of D parameters non-zero: a grid for each choice of k."""
        k = D if k is None else k
        if k > D:
            raise ValueError(f"k: expected at most D = {D}, got {k}")

        def ln_size(eta: float) -> float:
            return ln_places(D, k) + k * ln_count(ln_kappa_Lambda - math.log(eta))

        return cls(ln_size=ln_size, D=k, cost=cost)

    def lemma_4_3(self, *, beta: float, n: int, train_mse: float, delta: float | None) -> Gap:
        """A bound with probability 1 - delta or, for None, the paper's bound in expectation.

        The first is a Chernoff bound on each element of the cover: for a loss in [0, B], the risk
        is at most twice the sample mean plus 2 B ln(1/delta) / (1.5936 n), and B = 4 beta^2. Any
        eta that is fixed with the class is valid; this one is best for a grid on D parameters.
        """
        rate, slope = (112 / 3, 6) if delta is None else (5.03, 3)
        rate *= beta**2 / n
        eta = rate * max(self.D, 1) / slope  # a cover needs eta > 0, even with no parameters
        nats = self.ln_size(eta / (4 * beta)) + self.cost - (math.log(delta) if delta else 0)
        terms = {"train": 2 * train_mse, "resolution": slope * eta, "complexity": rate * nats}
        return Gap(eta=eta, terms=terms)

    def theorem_3_5(
        self, *, beta: float, sigma: float, eps: float, n: int, points: int, repaired: bool = True
    ) -> Gap:
        """The expected error of an exact minimiser in a class that holds an eps-accurate network.

        `points` counts all noisy targets of the n operators. Equation 45 of the paper does not hold
        for Gaussian noise; its repair multiplies the cross term by sqrt(2), and nothing else.
        """
        rate = 112 * beta**2 / (3 * n)
        eta = max(self.D, 1) * (rate + 16 * sigma**2 / points) / (8 * sigma + 6)
        nats_per_point = (self.ln_size(eta) + math.log(2)) / points
        terms = {
            "approximation": 4 * eps**2,
            "resolution": eta * (8 * sigma + 6),
            "cross": 8 * sigma * eta * math.sqrt((1 + repaired) * nats_per_point),
            "noise": 16 * sigma**2 * nats_per_point,
            "complexity": rate * self.ln_size(eta / (4 * beta)),
        }
        return Gap(eta=eta, terms=terms)


def param_cover(
    *,
    widths: list[list[Count]],
    X: list[NonNegative],
    kappa: Positive,
    terms: Count,
    eta: Positive,
    lam: AtLeastOne = 1.0,
    output_bias: bool = False,
    trained_theta: bool = False,
    k: NonZeros | None = None,
) -> dict[str, float]:
    """A cover of a sum of `terms` products of networks whose D parameters lie within +-kappa.

    Each network has its `widths` from input to output, and inputs within +-X. The activation is
    lam-Lipschitz. At most k parameters are non-zero; by default, k = D.
    ln_cover = ln C(D, k) + k ln(floor(kappa Lambda / eta) + 1).
    """
    if len(X) != len(widths) or min(map(len, widths), default=0) < 2:
        raise ValueError("expected two or more widths and one X for each of one or more networks")
    networks = [Network(widths=w, X=x, lipschitz=lam) for w, x in zip(widths, X, strict=True)]
    D = sum(network.parameters for network in networks) + output_bias + trained_theta * terms
    ln_kappa = math.log(kappa)
    ln_lambda = ln_sensitivity(networks, ln_kappa, terms, theta=trained_theta, bias=output_bias)
    ln_cover = Cover.sparse(D, k, ln_kappa + ln_lambda).ln_size(eta)
    return {"D": D, "ln_Lambda": ln_lambda, "ln_cover": ln_cover}


def ws_gap(
    *,
    D: Count,
    ln_kappa_Lambda: float,
    beta: Positive,
    n_alpha: Count,
    train_mse: NonNegative,
    cost: NonNegative = 0.0,
    delta: OpenUnit = 0.05,
    k: NonZeros | None = None,
) -> dict[str, float]:
    """[WS] Lemma 4.3 on the mean squared error: on average, and with probability 1 - delta.

    At most k of the D parameters are non-zero; by default, k = D. If k was counted on trained
    weights, add ln(D + 1) to the `cost`.
    """
    cover = Cover.sparse(D, k, ln_kappa_Lambda, cost)
    gap = partial(cover.lemma_4_3, beta=beta, n=n_alpha, train_mse=train_mse)
    average = gap(delta=None)
    return {
        "eta_expectation": average.eta,
        "expectation": average.total,
        "high_probability": gap(delta=delta).total,
    }


def ws_theorem(
    *,
    D: Count,
    ln_kappa_Lambda: float,
    beta: Positive,
    sigma: NonNegative,
    eps: NonNegative,
    n_alpha: Count,
    n_u: Count,
    n_x: Count,
    k: NonZeros | None = None,
) -> dict[str, float]:
    """[WS] Theorem 3.5 as printed and as repaired, with each term of the latter.

    It is about an exact minimiser in a class that holds an eps-accurate network, neither of which
    can be checked for a trained model. An optimisation gap adds to eps^2. At most k of the D
    parameters are non-zero; by default, k = D.
    """
    cover, points = Cover.sparse(D, k, ln_kappa_Lambda), n_alpha * n_u * n_x
    theorem = partial(cover.theorem_3_5, beta=beta, sigma=sigma, eps=eps, n=n_alpha, points=points)
    gap = theorem(repaired=True)
    totals = {"printed": theorem(repaired=False).total, "repaired": gap.total}
    return {"eta": gap.eta} | totals | gap.terms
