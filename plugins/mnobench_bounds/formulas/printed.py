"""[WS] Propositions 2.13 and 3.1: covering numbers of scalar networks and of their products."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import ConfigDict
from scipy.special import logsumexp

from mnobench_bounds.formulas.covers import NonZeros, ln_places
from mnobench_bounds.formulas.inputs import AtLeastOne, Count, NonNegative, Positive
from mnobench_bounds.formulas.logs import ln, ln_count


@dataclass(frozen=True, kw_only=True)
class ScalarClass:
    """[WS] Definition 2.1: networks with one output, on inputs within +-X.

    The paper has ReLU and no skip, which are the defaults. Otherwise each hidden layer gains the
    Lipschitz constant of its activation, and a skip adds p weights.
    """

    __pydantic_config__: ClassVar = ConfigDict(extra="forbid", allow_inf_nan=False)

    L: Count
    """The number of affine layers."""
    p: Count
    """The largest width, the input's included."""
    K: NonZeros
    """The largest number of non-zero parameters."""
    kappa: AtLeastOne
    X: NonNegative
    R: Positive | None = None
    """A proven bound on the output. By default that of Proposition 2.13."""
    lam: AtLeastOne = 1.0
    skip: bool = False

    def __post_init__(self) -> None:
        if self.slots < self.K:
            raise ValueError(f"K: expected at most L (p^2 + p) = {self.slots}, got {self.K}")

    @property
    def slots(self) -> int:
        return self.L * (self.p**2 + self.p) + self.skip * self.p

    @property
    def ln_out(self) -> float:
        """Equation 4: a bound on |q|."""
        first = math.log(self.kappa) + math.log1p(self.p * self.X)
        deep = first + (self.L - 1) * math.log(self.kappa * self.lam * (self.p + 1))
        return float(np.logaddexp(deep, ln(self.skip * self.kappa * self.p * self.X)))

    @property
    def ln_lip(self) -> float:
        """Equation 5: a bound on |q - q'| divided by the largest change of a parameter."""
        return self.ln_out + math.log(self.L / self.kappa)

    @property
    def ln_R(self) -> float:
        return self.ln_out if self.R is None else math.log(self.R)

    def ln_grid(self, ln_h: float) -> float:
        """ln F: the choices of K positions, and of their values on a grid of spacing h."""
        return ln_places(self.slots, self.K) + self.K * ln_count(math.log(2 * self.kappa) - ln_h)


@dataclass(frozen=True, kw_only=True)
class ProductClass:
    """[WS] Definition 2.10: one coefficient for each way to take a network from every factor."""

    factors: Sequence[ScalarClass]
    counts: Sequence[int]
    """How many networks each factor has: N, H and P."""
    coefficient: float
    """I, the bound on the coefficients."""
    offset: float = 0.0
    """A bound on a trained offset of the sum, which the paper does not have."""

    @property
    def ln_T(self) -> float:
        """ln of the Lipschitz constant of the sum, in the max norm of its parameters."""
        shares = [math.log(self.coefficient) + f.ln_lip - f.ln_R for f in self.factors]
        products = math.log(math.prod(self.counts)) + sum(f.ln_R for f in self.factors)
        return float(np.logaddexp(products + logsumexp([0, *shares]), ln(bool(self.offset))))

    def _copies(self, printed: bool) -> Sequence[int]:
        """How many networks of each factor are covered. The paper has one for every product."""
        return [math.prod(self.counts)] * len(self.counts) if printed else self.counts

    def parameters(self, *, printed: bool) -> int:
        copies = zip(self._copies(printed), self.factors, strict=True)
        return math.prod(self.counts) + sum(n * f.K for n, f in copies) + bool(self.offset)

    def ln_cover(self, eta: float, *, printed: bool) -> float:
        ln_h = math.log(2 * eta) - self.ln_T
        copies = zip(self._copies(printed), self.factors, strict=True)
        return (
            math.prod(self.counts) * ln_count(math.log(2 * self.coefficient) - ln_h)
            + sum(n * factor.ln_grid(ln_h) for n, factor in copies)
            + ln_count(ln(2 * self.offset) - ln_h)
        )


def ws_network(
    *, L: Count, p: Count, K: NonZeros, kappa: AtLeastOne, X: NonNegative, eta: Positive
) -> dict[str, float]:
    """[WS] Proposition 2.13 for ReLU networks with L affine layers, on inputs within +-X.

    p is the largest width, the input's included. K parameters lie within +-kappa; the rest are 0.
    """
    networks = ScalarClass(L=L, p=p, K=K, kappa=kappa, X=X)
    ln_cover = networks.ln_grid(math.log(2 * eta) - networks.ln_lip)
    return {"ln_out": networks.ln_out, "ln_lip": networks.ln_lip, "ln_cover": ln_cover}


def ws_product(
    *,
    tau: ScalarClass,
    b: ScalarClass,
    l: ScalarClass,  # noqa: E741
    I: Positive,  # noqa: E741
    P: Count,
    H: Count,
    N: Count,
    eta: Positive,
) -> dict[str, float]:
    """[WS] Proposition 3.1 as printed, and with each network counted once.

    tau, b and l each have L, p, K, kappa, X and, if a better bound on the output is proven, R.
    """
    product = ProductClass(factors=(tau, b, l), counts=(N, H, P), coefficient=I)
    return {
        "ln_T": product.ln_T,
        "ln_cover_printed": product.ln_cover(eta, printed=True),
        "ln_cover_recount": product.ln_cover(eta, printed=False),
    }
