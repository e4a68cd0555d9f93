"""Burgers' equation as in the file `burgers_data_R10` of Li et al. (2021)."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import (
    Axis,
    Count,
    GeneratedFamily,
    Inputs,
    Problem,
    Series,
    Space,
    Streams,
    Symmetries,
)
from mnobench_families.limits import check_counts
from mnobench_families.solvers.cole_hopf import solve_burgers
from mnobench_families.solvers.resampling import fewer, periodic_series

_AXIS = Axis(extent=(0.0, 2 * math.pi), periodic=True)
_MODES, _VISCOSITY = 20, 0.1
_QUADRATURE, _IMAGES = 256, 2  # exact to rounding for inputs of ten times the usual size


@dataclass(frozen=True, kw_only=True)
class FNOBurgers(GeneratedFamily):
    """z_t + z z_x = 0.1 z_xx with period 2 pi, from z(0) = u to z(1), by the Cole-Hopf formula.

    u has the modes k = 1 to 20, with normal coefficients of size 25 sqrt(2) / (4 pi^2 k^2 + 25).
    That is the published file's law: its inputs were drawn for period 1, and solved for 2 pi.
    """

    nodes_only: ClassVar[bool] = True

    nodes: Count = 128
    """The points at which inputs and outputs are given. The file has 8,192."""

    def __post_init__(self) -> None:
        check_counts(self, nodes=(1, 2**16))

    def problem(self) -> Problem:
        space = Space.on_grid([_AXIS], [self.nodes])
        symmetries = Symmetries(flips=("x",), shifts=("x",), channels={"u": ("x",), "y": ("x",)})
        return Problem(alpha=Space.vector(), u=space, v=space, symmetries=symmetries)

    def sample_u(self, rng: Streams) -> Series:
        k = torch.arange(1, _MODES + 1, dtype=torch.float64, device=rng.device).repeat(2)
        sizes = 25 * math.sqrt(2) / ((2 * math.pi * k) ** 2 + 25)
        phases = k.new_tensor([0, math.pi / 2]).repeat_interleave(_MODES)
        return Series(
            coefficients=rng.normal(len(k)) * sizes, frequencies=k[:, None], phases=phases
        )

    def solve(self, alpha: Tensor, u: Series, x: Tensor) -> Tensor:
        return self._solve(u, x, _QUADRATURE)

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        nodes = fewer(_QUADRATURE, coarsen, 4)
        u = periodic_series(inputs.u[..., 0], _AXIS.length, modes=(nodes - 1) // 2, mean=False)
        return self._solve(u, _AXIS.nodes(self.nodes).to(u.phases)[None, None, :, None], nodes)

    def conserved(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor]:
        return y[:, :, None], inputs.u[:, :, None]

    def _solve(self, u: Series, x: Tensor, nodes: int) -> Tensor:
        # Dividing x, t and the viscosity by the period gives the same equation with period 1.
        period, batch = _AXIS.length, u.coefficients.shape[:2]
        start = replace(
            u, coefficients=u.coefficients.flatten(0, 1)[None], frequencies=u.frequencies * period
        )
        nu = x.new_tensor([_VISCOSITY / period])
        z = solve_burgers(start, x / period, nu, 1 / period, nodes, _IMAGES)
        return z[0].unflatten(0, batch)
