"""Operators that scale each wave of u by a factor that depends on alpha(x)."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import (
    Axis,
    Count,
    FourierSeries,
    GaussianField,
    GeneratedFamily,
    Problem,
    Range,
    Series,
    Space,
    Streams,
    Symmetries,
)
from mnobench_families.limits import check_counts, check_field

_MAX_VALUES = 2**20  # in one block of the scaled basis


@dataclass(frozen=True, kw_only=True)
class VariableMultiplier(GeneratedFamily):
    """G[alpha][cos(w . x - p)](x) = m(alpha(x), |w|) cos(w . x - p), on a periodic domain.

    Inputs are finite Fourier series, so this is exact at any point.
    """

    period: ClassVar[float]

    dimensions: Count = 1
    """The dimension of space, 1 or 2. With 2, lower `inputs.modes`, `sensors` and `nodes`."""
    field: GaussianField
    """The random field that gives alpha its shape. At each point alpha is uniform on its range."""
    inputs: FourierSeries
    """The distribution of u."""
    sensors: Count = 64
    """The points along each axis at which models see alpha and u."""
    nodes: Count = 64
    """The query points of the test along each axis."""

    def __post_init__(self) -> None:
        check_counts(self, dimensions=(1, 2))
        most = 2 ** (18 // self.dimensions)
        check_counts(self, sensors=(1, most), nodes=(1, most))
        check_field(self.field, *self.axes)

    @property
    def axes(self) -> list[Axis]:
        names = "xy"[: self.dimensions]
        return [Axis(name=name, extent=(0.0, self.period), periodic=True) for name in names]

    @abstractmethod
    def alpha_range(self) -> Range: ...

    @abstractmethod
    def multiplier(self, alpha: Tensor, frequency: Tensor) -> Tensor:
        """m for every pair of alpha [..., 1] and |w| [F]."""

    @abstractmethod
    def largest_multiplier(self, frequency: Tensor) -> Tensor:
        """A bound on |m| over the range of alpha."""

    def problem(self) -> Problem:
        axes, bounds = self.axes, self.alpha_range()
        frequencies, sizes = self.inputs.spectrum(*axes)
        sup = (sizes @ self.largest_multiplier(frequencies.norm(dim=1))).item()
        seen = Space.on_grid(axes, [self.sensors] * len(axes))
        names = tuple(axis.name for axis in axes)
        return Problem(
            alpha=replace(seen, sup=bounds.high, ranges=(bounds,)),
            u=replace(seen, sup=self.inputs.sup(*axes)),
            v=Space.on_grid(axes, [self.nodes] * len(axes), sup=sup),
            symmetries=Symmetries(flips=names, turns=tuple(pairwise(names)), shifts=names),
        )

    def sample_alpha(self, rng: Streams, *, ood: bool) -> Callable[[Tensor], Tensor]:
        return self.field.sample_within(rng, self.alpha_range(), *self.axes, ood=ood)

    def sample_u(self, rng: Streams) -> Series:
        return self.inputs.sample(rng, *self.axes)

    def solve(self, alpha: Callable[[Tensor], Tensor], u: Series, x: Tensor) -> Tensor:
        local = alpha(x.flatten(1, 2)).unflatten(1, x.shape[1:3])  # [A, U or 1, Q, 1]
        # Waves of one length share a multiplier, which is the costly part.
        lengths, index = u.frequencies.norm(dim=1).unique(return_inverse=True)
        step = max(1, _MAX_VALUES // (len(local) * x.shape[1] * len(index)))
        parts = []
        for values, points in zip(local.split(step, dim=2), x.split(step, dim=2), strict=True):
            factors = self.multiplier(values, lengths)
            waves = factors.gather(3, index.expand(*values.shape[:3], -1)).mul_(u.basis(points))
            parts.append(torch.einsum("auqk,auk->auq", waves, u.coefficients))
        return torch.cat(parts, dim=2)[..., None]
