"""The conservation law of the MNO papers."""

import math
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from mnobench.api import Count, Inputs, Positive, Space
from mnobench_families.solvers.periodic import Semilinear, polynomial
from mnobench_families.trajectories import ParametricTrajectories


@dataclass(frozen=True, kw_only=True)
class Conservation(ParametricTrajectories):
    """u_t + (k1 u + k2 u^2 / 2 + k3 u^3 / 3)_x = (eps / pi) u_xx. alpha is (eps, k1, k2, k3)."""

    unit_interval: ClassVar[bool] = True

    eps: Positive = 0.1
    """The central value of eps."""
    flux: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """The central values of k1, k2 and k3."""
    resolution: Count = 96
    steps: Count = 126

    def alpha_space(self) -> Space:
        centres = zip(("eps", "k1", "k2", "k3"), (self.eps, *self.flux), strict=True)
        return Space.vector(*(self.around(name, centre) for name, centre in centres))

    def equation(self, *parameters: Tensor) -> Semilinear:
        eps, k1, k2, k3 = parameters
        speed = k1 + k2 / 2 + k3 / 4  # of the state 1/2, to which solutions settle
        return Semilinear(
            symbol=lambda k: -eps / math.pi * k**2,
            flux=polynomial(k1 - speed, k2 / 2, k3 / 3, dtype=self.dtype),
            drift=speed,
        )

    def conserved(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor]:
        frames, misfit = self.frames(inputs, y)
        start = frames[:, :, :1] - (0 if misfit is None else misfit)
        return y.unflatten(2, (-1, self.nodes)), start[..., None]
