"""The nonlinear Klein-Gordon equation of the MNO papers."""

import math
from dataclasses import dataclass

from torch import Tensor

from mnobench.api import Count, Positive, Space
from mnobench_families.solvers.periodic import Semilinear
from mnobench_families.trajectories import MODES, ParametricTrajectories, X


@dataclass(frozen=True, kw_only=True)
class KleinGordon(ParametricTrajectories):
    """u_tt = a1^2 u_xx - a2^2 a1^4 u - a3 u^3 with u_t(0) = 0. alpha is (a1, a2, a3)."""

    centres: tuple[Positive, Positive, Positive] = (1.0, 1.0, 1.0)
    """The central values of a1, a2 and a3."""
    resolution: Count = 48
    steps: Count = 42

    def alpha_space(self) -> Space:
        return Space.vector(*(self.around(f"a{i}", a) for i, a in enumerate(self.centres, 1)))

    def output_sup(self) -> float:
        # With c = a1 and m = a2 a1^2, the conserved energy bounds E = int c^2 u_x^2 + m^2 u^2,
        # and u(x)^2 <= E coth(m L / 2c) / (2 c m), the Green's function of that form at 0.
        # A start in [0, 1] has int u_x^2 <= k^2 int (u - 1/2)^2 <= k^2 L / 4 for its top mode k.
        a1, a2, a3 = self.alpha_space().ranges
        top = 2 * math.pi * MODES / X.length
        energy = X.length * ((a1.high * top) ** 2 / 4 + (a2.high * a1.high**2) ** 2 + a3.high / 2)
        c, m = a1.low, a2.low * a1.low**2
        return math.sqrt(energy / (2 * c * m * math.tanh(m * X.length / (2 * c))))

    def equation(self, *parameters: Tensor) -> Semilinear:
        a1, a2, a3 = parameters
        cubic = -a3.to(self.dtype)
        return Semilinear(
            symbol=lambda k: -((a1 * k) ** 2) - (a2 * a1**2) ** 2,
            source=lambda u: u.pow(3).mul_(cubic),
            second_order=True,
        )
