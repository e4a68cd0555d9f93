"""Steady Darcy flow in two dimensions, with the coefficient and the source both varying."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
from torch import Tensor

from mnobench.api import (
    Axis,
    Count,
    FourierSeries,
    GaussianField,
    GeneratedFamily,
    Inputs,
    Positive,
    Problem,
    Range,
    Series,
    Space,
    Streams,
    Symmetries,
)
from mnobench_families.limits import check_counts, check_field, check_intervals
from mnobench_families.solvers.elliptic import dirichlet_square
from mnobench_families.solvers.five_point import FivePoint
from mnobench_families.solvers.resampling import along_both, fewer, spline

_AXES = (Axis(name="x"), Axis(name="y"))
SQUARE = Symmetries(flips=("x",), turns=(("x", "y"),))
"""With its turns, one flip gives all eight symmetries of the square."""


@dataclass(frozen=True, kw_only=True)
class Darcy(GeneratedFamily):
    """-div(a grad v) = u on the unit square, with v = 0 on its boundary. alpha is the field a.

    a is smooth, unlike the two-valued fields of the FNO papers, so that solutions are accurate.
    """

    chunk: ClassVar[int] = 64
    nodes_only: ClassVar[bool] = True

    coefficient: tuple[Positive, Positive] = (0.25, 4.0)
    """At each point a is log-uniform between these."""
    ood_coefficient: tuple[Positive, Positive] | None = (0.2, 5.0)
    """The range of a in the out-of-distribution test."""
    field: GaussianField = GaussianField(length=0.4)
    """The random field that gives the coefficient a its shape."""
    inputs: FourierSeries = FourierSeries(modes=3, decay=1.0)
    """The distribution of the source u."""
    sensors: Count = 16
    """The points along each axis at which models see a and u."""
    nodes: Count = 32
    """The points along each axis at which outputs are given."""
    resolution: Count = 32
    """The solver's points along each axis."""
    iterations: Count = 10
    """The number of conjugate-gradient iterations. A rougher or wider-ranging a needs more."""
    tolerance: Positive = 1e-3
    """The run stops if a solution's estimated relative error is above this."""
    precision: Literal["float32", "float64"] = "float32"
    """The solver's floating-point type. Stored data is float32 either way."""

    def __post_init__(self) -> None:
        check_intervals(self, "coefficient", "ood_coefficient")
        check_counts(self, sensors=(1, 512), nodes=(3, 512), resolution=(8, 512))
        check_field(self.field, *_AXES)

    @property
    def _range(self) -> Range:
        low, high = self.coefficient
        return Range(name="a", low=low, high=high, log=True, ood=self.ood_coefficient)

    def problem(self) -> Problem:
        seen, source = Space.on_grid(_AXES, [self.sensors] * 2), self.inputs.sup(*_AXES)
        # Talenti's comparison: |v| is at most the peak for the least a and the largest source on
        # a disc of the same area.
        sup = source / (4 * math.pi * self.coefficient[0])
        return Problem(
            alpha=replace(seen, sup=self.coefficient[1], ranges=(self._range,)),
            u=replace(seen, sup=source),
            v=Space.on_grid(_AXES, [self.nodes] * 2, sup=sup),
            symmetries=SQUARE,
        )

    def sample_alpha(self, rng: Streams, *, ood: bool) -> Callable[[Tensor], Tensor]:
        return self.field.sample_within(rng, self._range, *_AXES, ood=ood)

    def sample_u(self, rng: Streams) -> Series:
        return self.inputs.sample(rng, *_AXES)

    def solve(
        self, alpha: Callable[[Tensor], Tensor], u: Callable[[Tensor], Tensor], x: Tensor
    ) -> Tensor:
        square, grid = dirichlet_square(self.resolution, self.nodes), [self.resolution] * 2
        points = torch.cartesian_prod(square.ticks, square.ticks).to(x.device)
        a, f = (
            values[..., 0].unflatten(-1, grid).to(getattr(torch, self.precision))
            for values in (alpha(points), u(points))
        )
        v, error = square.solve(a[:, None], f, self.iterations)
        self.require_accuracy(error, self.tolerance, alpha, "Raise `resolution` and `iterations`.")
        return v.flatten(2)[..., None]

    def _at(self, inputs: Inputs, ticks: Tensor) -> tuple[Tensor, Tensor]:
        """a [A, 1, N, N] and the source [A, U, N, N] on another grid, by quintic splines."""
        matrix, grid = spline(_AXES[0].nodes(self.sensors), ticks, 5), [self.sensors] * 2
        a = inputs.alpha[:, None].clamp(min=1e-30).log()
        a, f = (along_both(matrix, values[..., 0].unflatten(2, grid)) for values in (a, inputs.u))
        return a.exp(), f

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        square = dirichlet_square(fewer(self.resolution, coarsen, 4), self.nodes)
        iterations = fewer(self.iterations, coarsen, 2)
        v, _ = square.solve(*self._at(inputs, square.ticks), iterations, estimate=False)
        return v.flatten(2)[..., None]

    def _scheme(self, inputs: Inputs, y: Tensor) -> tuple[FivePoint, Tensor, Tensor]:
        a, f = self._at(inputs.to(y.dtype), _AXES[0].nodes(self.nodes))
        return FivePoint(a), y.reshape(f.shape), f

    def residual(self, inputs: Inputs, y: Tensor) -> Tensor:
        return FivePoint.residual(*self._scheme(inputs, y))

    def conserved(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor]:
        return FivePoint.balance(*self._scheme(inputs, y))
