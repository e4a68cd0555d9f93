"""A plate with a hole of varying shape, each with a mesh of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mnobench.api import (
    Axis,
    Count,
    Fraction,
    GeneratedFamily,
    Inputs,
    Positive,
    Problem,
    Range,
    Space,
    Streams,
    Whole,
    node_areas,
)
from mnobench_families.limits import check_counts, check_intervals
from mnobench_families.solvers.elements import Array, plane_stress
from mnobench_families.solvers.resampling import fewer, nearest_series

_AXES = (Axis(name="x"), Axis(name="y"))
_OUTPUTS = ("v_x", "v_y", "s_xx", "s_yy", "s_xy")
_DEGREE = 6
_MODES = 3  # of the load along each edge


def place(alpha: Array, points: Array) -> Array:
    """Maps (s, t) in the unit square to the quarter plate.

    t sets the angle, and s runs from the hole to the edge in geometrically growing steps.
    """
    radius, a2, a4 = alpha
    angle = points[1] * (np.pi / 2)
    hole = radius * (1 + a2 * np.cos(2 * angle) + a4 * np.cos(4 * angle))
    edge = 1 / np.where(points[1].real < 0.5, np.cos(angle), np.sin(angle))
    return hole * (edge / hole) ** points[0] * np.array([np.cos(angle), np.sin(angle)])


def _waves(x: Tensor) -> Tensor:
    """[Q, 2, modes]: the cosines along each edge, at points [Q, 2]."""
    return (x.flip(-1)[..., None] * torch.arange(_MODES, device=x.device) * math.pi).cos()


def _pulls(weights: Tensor, x: Tensor) -> Tensor:
    return torch.einsum("...ck,qck->...qc", weights, _waves(x))


@dataclass(frozen=True, kw_only=True)
class ShapeElasticity(GeneratedFamily):
    """Plane stress in the square |x|, |y| < 1 with a hole r < radius (1 + a2 cos 2t + a4 cos 4t).

    The edges are pulled along their normals, symmetrically, so the data cover one quarter. u has
    the pull on the edge x = 1 as a function of y, and that on y = 1 as a function of x, each
    constant across the plate. The outputs are the displacements v_x and v_y for a modulus of 1,
    and the stresses s_xx, s_yy and s_xy. A smaller hole has more nodes.
    """

    radius: tuple[Positive, Positive] = (0.2, 0.4)
    """The hole's radius is uniform between these."""
    ood_radius: tuple[Positive, Positive] | None = (0.4, 0.5)
    """The range of the radius in the out-of-distribution test."""
    waviness: Fraction = 0.2
    """a2 is uniform within plus or minus this, and a4 within a fifth of it."""
    poisson_ratio: Fraction = 0.3
    nodes: Count = 17
    """The number of mesh nodes along the edge of the hole."""
    refinements: Whole = 0
    """How often the solver halves its elements, which are of sixth order."""

    def __post_init__(self) -> None:
        check_intervals(self, "radius", "ood_radius", below=0.6)
        check_counts(self, nodes=(3, 400), refinements=(0, 3))
        if self.waviness > 0.25 or min(*self.radius, *self.ood_radius or ()) < 0.15:
            raise ValueError("expected a waviness of at most 0.25, and radii of 0.15 or more")
        if self.poisson_ratio >= 0.5:
            raise ValueError("poisson_ratio: expected less than 0.5")

    def _layers(self, radius: float) -> int:
        """The number of nodes from the hole to the outer edge, such that cells are about square."""
        return 1 + max(2, round((self.nodes - 1) * -math.log(radius) / (math.pi / 2)))

    def problem(self) -> Problem:
        (low, high), wave = self.radius, self.waviness
        most = self.nodes * self._layers(min(low, *self.ood_radius or self.radius))
        return Problem(
            alpha=Space.vector(
                Range(name="radius", low=low, high=high, ood=self.ood_radius),
                Range(name="a2", low=-wave, high=wave),
                Range(name="a4", low=-wave / 5, high=wave / 5),
            ),
            u=Space(axes=_AXES, channels=2, most=most),
            v=Space(axes=_AXES, channels=len(_OUTPUTS), most=most, areas=True, labels=_OUTPUTS),
        )

    def sample_u(self, rng: Streams) -> Callable[[Tensor], Tensor]:
        """A mean pull from 0.5 to 1 along x and from -0.5 to 1 along y, and two cosines on each."""
        weights = rng.uniform(2, _MODES, low=-0.25, high=0.25)
        weights[..., 0, 0] += 0.75
        weights[..., 1, 0] = 0.25 + 3 * weights[..., 1, 0]
        return partial(_pulls, weights)

    def _reference(self, layers: int) -> Array:
        ticks = np.linspace(0, 1, layers), np.linspace(0, 1, self.nodes)
        return np.array(np.meshgrid(*ticks, indexing="ij")).reshape(2, -1)

    def mesh_of(self, alpha: Tensor) -> tuple[Tensor, Tensor]:
        shape = np.array(alpha.flatten().tolist())
        nodes = torch.from_numpy(place(shape, self._reference(self._layers(shape[0]))).T.clip(0, 1))
        return nodes, node_areas(nodes, self.mesh_triangles(nodes))

    def mesh_triangles(self, nodes: Tensor) -> Tensor:
        number = torch.arange(len(nodes)).view(-1, self.nodes)
        a, b, c, d = number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]
        return torch.cat([torch.stack(t, -1).flatten(0, 1) for t in ((a, b, c), (a, c, d))])

    def solve(self, alpha: Tensor, u: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        return self._solve(alpha, u, x.shape[2], 1.0)

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        waves = _waves(inputs.x[0, 0].double())
        weights = [nearest_series(waves[:, edge], inputs.u[..., edge]) for edge in range(2)]
        u = partial(_pulls, torch.stack(weights, 2))
        return self._solve(inputs.alpha, u, len(waves), coarsen)

    def _solve(
        self, alpha: Tensor, u: Callable[[Tensor], Tensor], nodes: int, coarsen: float
    ) -> Tensor:
        def tractions(points: Array, normals: Array) -> Array:
            pulls = u(torch.from_numpy(points.reshape(2, -1).T).to(alpha.device))[0].mT
            return pulls.cpu().numpy().reshape(-1, *points.shape) * normals

        shape = np.array(alpha.flatten().tolist())
        solutions = self.under(shape, tractions, nodes // self.nodes, coarsen)
        return torch.from_numpy(solutions).to(alpha.device)[None]

    def under(
        self,
        alpha: Array,
        tractions: Callable[[Array, Array], Array],
        layers: int | None = None,
        coarsen: float = 1.0,
    ) -> Array:
        """The outputs [n, Q, 5] for any symmetric forces [n, 2, ...] at points with normals.

        With `coarsen`, first the number of elements falls, and then their degree.
        """
        cells = fewer(most := 4 << self.refinements, coarsen)
        degree = fewer(_DEGREE, coarsen * cells / most, 2)
        at, shape = self._reference(layers or self._layers(alpha[0])), partial(place, alpha)
        return plane_stress(shape, (cells, 2 * cells), self.poisson_ratio, tractions, at, degree)
