"""[WS] Example 2.4: fractional kernels whose order varies in space."""

import math
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from mnobench.api import FourierSeries, GaussianField, Positive, Range
from mnobench_families.limits import check_intervals
from mnobench_families.multipliers import VariableMultiplier


@dataclass(frozen=True, kw_only=True)
class Fractional(VariableMultiplier):
    """v(x) = c PV int (u(x) - u(y)) / |x - y|^(d + 2a) dy, with the order a = alpha(x).

    The paper's integral of u(y) alone diverges at y = x; this is its principal-value form, with
    c = 4^a Gamma(d/2 + a) / (pi^(d/2) |Gamma(-a)|). Inputs have period 2 pi along each axis and
    the integral runs over all space, so a wave of frequency w is scaled by |w|^(2a). The operator
    is unbounded, and Lipschitz here only because inputs have finitely many modes.
    """

    period: ClassVar[float] = 2 * math.pi

    order: tuple[Positive, Positive] = (0.1, 0.7)
    """The range of alpha, below 1."""
    ood_order: tuple[Positive, Positive] | None = (0.1, 0.9)
    """The range of alpha in the out-of-distribution test."""
    field: GaussianField = GaussianField(length=1.5)
    """The random field that gives alpha its shape."""
    inputs: FourierSeries = FourierSeries(modes=8, decay=2.0)
    """The distribution of u."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_intervals(self, "order", "ood_order", below=1)

    def alpha_range(self) -> Range:
        return Range(name="order", low=self.order[0], high=self.order[1], ood=self.ood_order)

    def multiplier(self, alpha: Tensor, frequency: Tensor) -> Tensor:
        return (alpha * (2 * frequency.log())).exp_()

    def largest_multiplier(self, frequency: Tensor) -> Tensor:
        return frequency ** (2 * self.order[1])  # no frequency is below 1
