"""Darcy flow as in the files `piececonst_r421` of Li et al. (2021)."""

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np
import torch
from scipy.fft import dstn, idctn
from scipy.interpolate import CubicSpline
from scipy.sparse import diags_array
from scipy.sparse.linalg import cg
from torch import Tensor

from mnobench.api import Axis, Count, GeneratedFamily, Inputs, Problem, Space, Streams
from mnobench_families.darcy import SQUARE
from mnobench_families.limits import check_counts
from mnobench_families.solvers.five_point import FivePoint
from mnobench_families.solvers.resampling import along_both, fewer, spline
from mnobench_families.solvers.sparse import Array, solve_iteratively

_LOW, _HIGH = 3.0, 12.0
# The spline can make a coefficient negative at the edge, and conjugate gradients may then stall.
_ITERATE = partial(cg, rtol=1e-4, maxiter=100)


@dataclass(frozen=True, eq=False)
class Cells:
    """Functions that are constant on each square cell of the unit square."""

    values: Tensor
    """[A, U, cells, cells]"""

    def __call__(self, points: Tensor) -> Tensor:
        rows, columns = (points * self.values.shape[-1]).long().T
        return self.values[:, :, rows, columns, None]


@dataclass(frozen=True, kw_only=True)
class FNODarcy(GeneratedFamily):
    """-div(u grad v) = 1 on the unit square, with v = 0 on its edge. The input u is 3 or 12.

    u is 12 where a Gaussian field is positive, whose cosine modes have the size 1 / (pi^2 |k|^2 +
    9). As in the original generator, u is drawn on cell centres and goes to the nodes of a
    five-point scheme by a cubic spline. The solution returns in the same way, so the outermost
    values are not zero.
    """

    chunk: ClassVar[int] = 4
    nodes_only: ClassVar[bool] = True

    resolution: Count = 421
    """The cells along each axis on which u is drawn and the equation is solved."""
    nodes: Count = 85
    """How many of them are given along each axis: the first, the last, and evenly between."""

    def __post_init__(self) -> None:
        check_counts(self, resolution=(5, 2049), nodes=(2, self.resolution))
        if (self.resolution - 1) % (self.nodes - 1):
            raise ValueError(
                f"nodes: expected one more than a divisor of {self.resolution - 1}, such as "
                f"{self.resolution}, got {self.nodes}"
            )

    def problem(self) -> Problem:
        half = 0.5 / self.resolution
        axes, grid = [Axis(name=n, extent=(half, 1 - half)) for n in "xy"], [self.nodes] * 2
        u, v = Space.on_grid(axes, grid, sup=_HIGH), Space.on_grid(axes, grid)
        return Problem(alpha=Space.vector(), u=u, v=v, symmetries=SQUARE)

    def sample_u(self, rng: Streams) -> Cells:
        squares = (math.pi * np.arange(self.resolution)) ** 2
        modes = rng.normal(*[self.resolution] * 2).cpu().numpy() / (squares[:, None] + squares + 9)
        modes[..., 0, 0] = 0
        field = idctn(modes, axes=(-2, -1), norm="ortho")
        return Cells(torch.from_numpy(np.where(field >= 0, _HIGH, _LOW)).to(rng.device))

    def solve(self, alpha: Tensor, u: Cells, x: Tensor) -> Tensor:
        size = self.resolution
        centres = (torch.arange(size, dtype=torch.float64, device=x.device) + 0.5) / size
        a, (to_nodes, to_centres) = u(torch.cartesian_prod(centres, centres)), _splines(size)
        to_given = to_centres[:: (size - 1) // (self.nodes - 1), 1:-1]
        solutions = [
            to_given @ five_point_solution(to_nodes @ cells @ to_nodes.T) @ to_given.T
            for cells in a.reshape(-1, size, size).cpu().numpy()
        ]
        return torch.from_numpy(np.stack(solutions)).view(*a.shape[:2], -1, 1).to(x.device)

    def _coefficient(self, inputs: Inputs) -> Tensor:
        return inputs.u[..., 0].unflatten(2, [self.nodes] * 2).clamp(min=_LOW / 10)

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        """The five-point scheme, for the geometric mean of u around each of fewer nodes."""
        size, inset = 1 + fewer(self.resolution - 1, coarsen, 4), 0.5 / self.resolution
        sensors = torch.linspace(inset, 1 - inset, self.nodes, dtype=torch.float64)
        ticks = torch.linspace(0, 1, size, dtype=torch.float64)
        reach = max(1 / (size - 1), 1 / (self.nodes - 1))
        hats = (1 - (ticks[:, None] - sensors).abs() / reach).clamp(min=0)
        a = along_both(hats / hats.sum(1, keepdim=True), self._coefficient(inputs).log()).exp()
        v = FivePoint(a).solve(1.0, iterations=min(8, size.bit_length()))
        return along_both(spline(ticks, sensors, 3), v).flatten(2)[..., None]

    def _scheme(self, inputs: Inputs, y: Tensor) -> tuple[FivePoint, Tensor, Tensor]:
        a = self._coefficient(inputs).to(y)
        return FivePoint(a, inset=0.5 / self.resolution), y.reshape(a.shape), torch.ones_like(a)

    def residual(self, inputs: Inputs, y: Tensor) -> Tensor:
        return FivePoint.residual(*self._scheme(inputs, y))

    def conserved(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor]:
        return FivePoint.balance(*self._scheme(inputs, y))


@cache
def _splines(size: int) -> tuple[Array, Array]:
    """The matrices that interpolate from cell centres to as many nodes, and back."""
    centres, nodes, unit = (np.arange(size) + 0.5) / size, np.linspace(0, 1, size), np.eye(size)
    matrices = CubicSpline(centres, unit)(nodes), CubicSpline(nodes, unit)(centres)
    there, back = (np.where(abs(m) > 1e-30, m, 0) for m in matrices)  # subnormal numbers are slow
    return there, back


def five_point_solution(a: Array) -> Array:
    """The solution at the inner nodes, for a coefficient [N, N]. A face has its nodes' mean."""
    size = len(a) - 2
    across, along = (a[1:, 1:-1] + a[:-1, 1:-1]) / 2, (a[1:-1, 1:] + a[1:-1, :-1]) / 2
    centre = (across[1:] + across[:-1] + along[:, 1:] + along[:, :-1]).ravel()
    far, near = -across[1:-1].ravel(), -np.pad(along[:, 1:-1], [(0, 0), (0, 1)]).ravel()[:-1]
    matrix = diags_array([far, near, centre, near, far], offsets=[-size, -1, 0, 1, size])
    rates = 2 - 2 * np.cos(math.pi * np.arange(1, size + 1) / (size + 1))
    rates = (rates[:, None] + rates).astype(np.float32)
    sines = partial(dstn, type=1, norm="ortho", overwrite_x=True)

    def inverse_laplacian(load: Array) -> Array:
        return sines(sines(load.reshape(size, size).astype(np.float32)) / rates).astype(float)

    load = np.full(size**2, (size + 1) ** -2.0)
    return solve_iteratively(_ITERATE, matrix, load, inverse_laplacian).reshape(size, size)
