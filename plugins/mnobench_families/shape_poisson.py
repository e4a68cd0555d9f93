"""Poisson's equation on domains of varying shape, each with a mesh of its own."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from mnobench.api import (
    Axis,
    Count,
    FourierSeries,
    Fraction,
    GeneratedFamily,
    Inputs,
    Positive,
    Problem,
    Range,
    Series,
    Space,
    Streams,
    Whole,
    node_areas,
)
from mnobench_families.limits import check_counts, check_intervals
from mnobench_families.solvers.elements import Array, poisson
from mnobench_families.solvers.resampling import fewer, nearest_series

_ORDERS = (2, 3, 4)


@lru_cache(maxsize=32)
def disc(rings: int) -> tuple[Array, Array]:
    """Nodes [2, Q] of the unit disc, with 6 k on its k-th ring, and their triangles [3, K]."""
    from scipy.spatial import Delaunay

    polar = [
        k / rings * np.exp(2j * np.pi * (np.arange(6 * k) + 0.3 * k) / (6 * k))
        for k in range(1, rings + 1)
    ]
    z = np.concatenate([[0], *polar])
    nodes = np.stack([z.real, z.imag])
    return nodes, np.sort(Delaunay(nodes.T).simplices.T.astype(np.int64), axis=0)


def _rings_of(nodes: int) -> int:
    return round((math.sqrt(12 * nodes - 3) - 3) / 6)


@dataclass(frozen=True, kw_only=True)
class ShapePoisson(GeneratedFamily):
    """-Lap v = u inside r < R(theta), and v = 0 on that curve.

    R = radius (1 + sum_k a_k cos(k theta) + b_k sin(k theta)) for k = 2, 3, 4, and alpha is the
    radius with those six numbers. A larger domain has more nodes.
    """

    radius: tuple[Positive, Positive] = (0.7, 1.0)
    """The domain's mean radius is uniform between these."""
    waviness: Fraction = 0.2
    """a_k and b_k are uniform between -waviness / k and waviness / k."""
    ood_waviness: Fraction | None = 0.3
    """The waviness in the out-of-distribution test, whose range contains the ordinary one."""
    mean: float = 1.0
    """The constant part of the source u."""
    inputs: FourierSeries = FourierSeries(modes=2)
    """The random part of u, on the square from -1.5 to 1.5 times the largest radius."""
    nodes: Count = 17
    """The approximate number of mesh nodes across a domain of the largest radius."""
    refinements: Whole = 0
    """How many times the solver halves the size of that mesh's cells."""

    def __post_init__(self) -> None:
        check_intervals(self, "radius")
        check_counts(self, nodes=(13, 400), refinements=(0, 3))
        if max(self.waviness, self.ood_waviness or 0) > 0.3:
            raise ValueError("waviness: expected at most 0.3, beyond which the mesh would fold")

    @property
    def _axes(self) -> tuple[Axis, ...]:
        reach = 1.5 * self.radius[1]
        return tuple(Axis(name=name, extent=(-reach, reach)) for name in "xy")

    def _rings(self, radius: float) -> int:
        return max(6, round((self.nodes - 1) / 2 * radius / self.radius[1]))

    def problem(self) -> Problem:
        def wave(name: str, k: int) -> Range:
            size, ood = self.waviness / k, self.ood_waviness and self.ood_waviness / k
            return Range(name=f"{name}{k}", low=-size, high=size, ood=(-ood, ood) if ood else None)

        radius = Range(name="radius", low=self.radius[0], high=self.radius[1])
        waves = max(self.waviness, self.ood_waviness or 0) * sum(math.sqrt(2) / k for k in _ORDERS)
        reach = self.radius[1] * (1 + waves)
        axes = tuple(Axis(name=name, extent=(-reach, reach)) for name in "xy")
        rings = self._rings(self.radius[1])
        most = 1 + 3 * rings * (rings + 1)
        return Problem(
            alpha=Space.vector(radius, *(wave(name, k) for k in _ORDERS for name in "ab")),
            u=Space(axes=axes, most=most),
            v=Space(axes=axes, most=most, areas=True),
        )

    def sample_u(self, rng: Streams) -> Series:
        series = self.inputs.sample(rng, *self._axes)
        constant = torch.full_like(series.coefficients[..., :1], self.mean)
        return Series(
            coefficients=torch.cat([series.coefficients, constant], dim=-1),
            frequencies=torch.cat([series.frequencies, series.frequencies[:1] * 0]),
            phases=torch.cat([series.phases, series.phases[:1] * 0]),
        )

    def outline(self, alpha: Array, angles: Array) -> Array:
        """The distance R(theta) from the origin to the boundary."""
        pairs = zip(_ORDERS, alpha[1:].reshape(-1, 2), strict=True)
        waves = sum(a * np.cos(k * angles) + b * np.sin(k * angles) for k, (a, b) in pairs)
        return alpha[0] * (1 + waves)

    def _mesh(self, alpha: Array, rings: int | None = None) -> tuple[Array, Array]:
        unit, triangles = disc(rings or self._rings(alpha[0]))
        depth, outline = np.hypot(*unit), self.outline(alpha, np.arctan2(unit[1], unit[0]))
        return unit * (alpha[0] + (outline - alpha[0]) * depth**0.5), triangles

    def mesh_of(self, alpha: Tensor) -> tuple[Tensor, Tensor]:
        nodes, triangles = (
            torch.tensor(t.T) for t in self._mesh(np.array(alpha.flatten().tolist()))
        )
        return nodes, node_areas(nodes, triangles)

    def mesh_triangles(self, nodes: Tensor) -> Tensor:
        return torch.tensor(disc(_rings_of(len(nodes)))[1].T)

    def solve(self, alpha: Tensor, u: Series, x: Tensor) -> Tensor:
        solutions = self._solve(alpha, u, _rings_of(x.shape[2]), self.refinements, degree=3)
        return torch.from_numpy(solutions).to(x.device)[None, :, :, None]

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        """First the degree of the elements falls, and then their number."""
        from scipy.interpolate import LinearNDInterpolator

        nodes, own = inputs.x[0, 0].double(), _rings_of(inputs.x.shape[2])
        u = self.sample_u(Streams.seeded(0, device=nodes.device))
        u = replace(u, coefficients=nearest_series(u.basis(nodes), inputs.u[..., 0]))
        refinements = max(0, self.refinements - int(math.log2(coarsen)))
        coarsen /= 2 ** (self.refinements - refinements)
        rings = fewer(own, coarsen / 3, 2)
        v = self._solve(inputs.alpha, u, rings, refinements, fewer(3, coarsen))
        if rings < own:
            v = LinearNDInterpolator(disc(rings)[0].T, v.T, fill_value=0)(disc(own)[0].T).T
        return torch.from_numpy(v).to(nodes.device)[None, :, :, None]

    def _solve(self, alpha: Tensor, u: Series, rings: int, refinements: int, degree: int) -> Array:
        shape = np.array(alpha.flatten().tolist())

        def to_boundary(points: Array) -> Array:
            return (
                points * self.outline(shape, np.arctan2(points[1], points[0])) / np.hypot(*points)
            )

        def sources(points: Array) -> Array:
            values = u(torch.from_numpy(points.reshape(2, -1).T).to(alpha.device))
            return values.cpu().numpy().reshape(-1, *points.shape[1:])

        return poisson(*self._mesh(shape, rings), to_boundary, sources, refinements, degree)
