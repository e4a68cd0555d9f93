"""The Helmholtz problem of de Hoop, Huang, Qian and Stuart (2022)."""

import itertools
import math
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import ClassVar

import numpy as np
import torch
from scipy.linalg import eigh
from scipy.sparse import dia_array
from scipy.sparse.linalg import gmres
from torch import Tensor

from mnobench.api import Axis, GeneratedFamily, Inputs, Problem, Space, Streams, Symmetries
from mnobench_families.solvers import krylov
from mnobench_families.solvers.resampling import along_both, fewer, spline
from mnobench_families.solvers.sparse import Array, solve_iteratively

_AXES, _NODES = (Axis(name="x"), Axis(name="y")), 101
_FREQUENCY, _SPEED, _MODES = 1000, 20, 100
_SOURCE = slice(36, 65)  # the nodes of the edge y = 1 at which the flux is 1
_REACH = 12  # no mode among the lowest has this many half waves along an axis
_RESONANT, _ITERATIONS = 18, 32  # modes along an axis that reach past the frequency; GMRES steps
_ITERATE = partial(gmres, rtol=1e-8, restart=60, maxiter=2)


def _cosines(x: Tensor) -> Tensor:
    """The orthonormal cosines [S, _REACH] of the unit interval at points [S]."""
    k = torch.arange(_REACH, device=x.device)
    return (math.pi * x[:, None] * k).cos() * (1.0 + (k > 0)).double().sqrt()


@dataclass(frozen=True, eq=False)
class WaveSpeeds:
    """Functions 20 + tanh g, for a cosine series g."""

    coefficients: Tensor
    """[A, U, _REACH, _REACH]"""

    def __call__(self, points: Tensor) -> Tensor:
        # The points are grids, so the series is summed on the product of their distinct values.
        (x, rows), (y, columns) = (column.unique(return_inverse=True) for column in points.T)
        g = (_cosines(x) @ self.coefficients @ _cosines(y).T)[:, :, rows, columns, None]
        return _SPEED + g.tanh()


@dataclass(frozen=True, kw_only=True)
class DeHoopHelmholtz(GeneratedFamily):
    """-Lap v - (1000 / u)^2 v = 0 on the unit square, with a flux through the middle of y = 1.

    The wave speed u is 20 + tanh g, where g has the 100 lowest cosine modes after the constant, of
    size 1 / (pi^2 |k|^2 + 9). As in the original generator, the elements are bilinear on 101 x 101
    nodes, and the flux is the linear interpolant of 1 at the nodes from x = 0.36 to 0.64.
    """

    chunk: ClassVar[int] = 32
    nodes_only: ClassVar[bool] = True

    def problem(self) -> Problem:
        u, v = (Space.on_grid(_AXES, [_NODES] * 2, sup=sup) for sup in (_SPEED + 1.0, None))
        return Problem(alpha=Space.vector(), u=u, v=v, symmetries=Symmetries(flips=("x",)))

    def sample_u(self, rng: Streams) -> WaveSpeeds:
        squares = torch.arange(_REACH, dtype=torch.float64, device=rng.device).square()
        lengths, places = (squares[:, None] + squares).flatten().sort(stable=True)
        values = rng.normal(_MODES) / (math.pi**2 * lengths[1 : _MODES + 1] + 9)
        coefficients = values.new_zeros(*values.shape[:2], _REACH**2)
        coefficients[..., places[1 : _MODES + 1]] = values
        return WaveSpeeds(coefficients.unflatten(2, (_REACH, _REACH)))

    def solve(self, alpha: Tensor, u: WaveSpeeds, x: Tensor) -> Tensor:
        square = _square()
        ticks = torch.from_numpy(square.points).to(x.device)
        speeds = u(torch.cartesian_prod(ticks, ticks)).unflatten(2, (len(ticks), -1))[..., 0]
        solutions = [
            square.solve((_FREQUENCY / c) ** 2) for c in speeds.flatten(0, 1).cpu().numpy()
        ]
        return torch.from_numpy(np.stack(solutions)).view(*speeds.shape[:2], -1, 1).to(x.device)

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        """Keeps the lowest modes of the elements, since coarser elements would shift resonances."""
        count = fewer(_NODES, coarsen, _RESONANT)
        middles = (torch.arange(count, dtype=torch.float64) + 0.5) / count
        given = inputs.u[..., 0].flatten(0, 1).unflatten(1, (_NODES, _NODES))
        speeds = along_both(spline(_AXES[0].nodes(_NODES), middles, 3), given)
        iterations = fewer(_ITERATIONS, coarsen**0.5, 4)
        v = _square().in_lowest_modes((_FREQUENCY / speeds) ** 2, iterations)
        return v.view(inputs.u.shape)


class _Square:
    """Bilinear elements with 3 x 3 Gauss points, as the product of two lines of linear elements."""

    def __init__(self) -> None:
        step, (roots, weights) = 1 / (_NODES - 1), np.polynomial.legendre.leggauss(3)
        self.points = ((np.arange(_NODES - 1)[:, None] + (roots + 1) / 2) * step).ravel()
        """The Gauss points along one axis."""
        weights = np.tile(weights, _NODES - 1) * step / 2
        distances = self.points / step - np.arange(_NODES)[:, None]
        hats = (1 - abs(distances)).clip(0)
        slopes = -np.sign(distances) * (hats > 0) / step
        # Row j of these holds the product of hat j with the hat before it, itself and the next.
        self._products = np.concatenate([hats * np.roll(hats, s, 0) * weights for s in (1, 0, -1)])
        bends = np.concatenate([slopes * np.roll(slopes, s, 0) * weights for s in (1, 0, -1)])
        self._stiffness = np.outer(bends.sum(1), self._products.sum(1))
        self._stiffness += self._stiffness.T.copy()

        mass = hats * weights @ hats.T
        rates, self._modes = eigh(slopes * weights @ slopes.T, mass)
        self._rates = rates[:, None] + rates - (_FREQUENCY / _SPEED) ** 2
        self._load = np.outer(mass[:, _SOURCE].sum(1), np.eye(_NODES)[-1]).ravel()

    def solve(self, potential: Array) -> Array:
        """The solution at the nodes, for (frequency / speed)^2 at the Gauss points."""
        entries = self._stiffness - self._products @ potential @ self._products.T
        diagonals = entries.reshape(3, _NODES, 3, _NODES).swapaxes(1, 2).reshape(9, -1)
        offsets = [i * _NODES + j for i, j in itertools.product((1, 0, -1), repeat=2)]
        matrix = dia_array((diagonals, offsets), shape=(_NODES**2,) * 2)
        return solve_iteratively(_ITERATE, matrix, self._load, self._at_constant_speed)

    def in_lowest_modes(self, potential: Tensor, iterations: int) -> Tensor:
        """Solutions [B, nodes, nodes] for potentials [B, M, M] at the middles of equal cells.

        The speed varies only for the lowest M x M modes. The others have that of a constant speed.
        """
        modes, inverse, load, constant = (values.to(potential) for values in self._modal)
        count = potential.shape[-1]
        load, inverse = load[:count, :count], inverse[:count, :count]
        k = torch.arange(count, dtype=torch.float64)
        cosines = ((k[:, None] + 0.5) * k * (math.pi / count)).cos() * (
            (1 + (k > 0)) / count
        ).sqrt()
        cosines, change = cosines.to(potential), potential - (_FREQUENCY / _SPEED) ** 2

        def apply(weights: Tensor) -> Tensor:
            return weights - along_both(cosines.T, along_both(cosines, weights * inverse) * change)

        weights = krylov.gmres(apply, load.expand_as(change), iterations)
        return along_both(modes[:, :count], (weights - load) * inverse) + constant

    @cached_property
    def _modal(self) -> tuple[Tensor, ...]:
        """The modes as cosines, their inverse rates, their loads, and v at a constant speed."""
        modes = self._modes * np.sign(self._modes[0])
        load = modes.T @ self._load.reshape(_NODES, _NODES) @ modes
        parts = modes, 1 / self._rates, load, self._at_constant_speed(self._load)
        return tuple(map(torch.from_numpy, parts))

    def _at_constant_speed(self, load: Array) -> Array:
        modes = self._modes
        return modes @ (modes.T @ load.reshape(_NODES, _NODES) @ modes / self._rates) @ modes.T


_square = cache(_Square)
