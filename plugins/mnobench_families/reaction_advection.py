"""The diffusion-reaction-advection equation of the MNO papers."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import Count, Positive, Range, Space
from mnobench_families.limits import check_intervals
from mnobench_families.solvers.periodic import Semilinear
from mnobench_families.trajectories import ParametricTrajectories

_NEARLY_ZERO = 1e-12


@dataclass(frozen=True, kw_only=True)
class ReactionAdvection(ParametricTrajectories):
    """u_t + v u_x = nu u_xx + rho u^p (1 - u^q). alpha is (nu, v, rho, p, q)."""

    unit_interval: ClassVar[bool] = True

    nu: Positive = 0.01
    """The central value of nu."""
    v: float = -1.0
    """The central value of v."""
    rho: Positive = 1.0
    """The central value of rho."""
    exponents: tuple[Positive, Positive] = (1.0, 3.0)
    """p and q are uniform between these, in the out-of-distribution test too."""
    resolution: Count = 48
    steps: Count = 42

    def __post_init__(self) -> None:
        super().__post_init__()
        check_intervals(self, "exponents")
        if self.exponents[0] < 1:
            raise ValueError("exponents: expected at least 1; below it solutions are not unique")

    def alpha_space(self) -> Space:
        low, high = self.exponents
        return Space.vector(
            *(self.around(name, getattr(self, name)) for name in ("nu", "v", "rho")),
            *(Range(name=name, low=low, high=high) for name in "pq"),
        )

    def equation(self, *parameters: Tensor) -> Semilinear:
        nu, v = parameters[:2]
        rho, p, q = (parameter.to(self.dtype) for parameter in parameters[2:])
        both = p + q

        def reaction(u: Tensor) -> Tensor:
            log = u.clamp(min=_NEARLY_ZERO).log_()  # one logarithm serves both powers
            return torch.sub((log * p).exp_(), (log * both).exp_()).mul_(rho)

        return Semilinear(symbol=lambda k: -nu * k**2, source=reaction, drift=v)
