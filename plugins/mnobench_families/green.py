"""[WS] Example 2.5: Green's operators of the Dirichlet problem on (0, a)."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mnobench.api import (
    Axis,
    Count,
    FourierSeries,
    GeneratedFamily,
    Inputs,
    Positive,
    Problem,
    Range,
    Series,
    Space,
    Streams,
)
from mnobench_families.limits import check_counts
from mnobench_families.solvers.resampling import fewer

_AXIS = Axis()


def solve_poisson(source: Series, x: Tensor, length: Tensor) -> Tensor:
    """v [A, U, Q, 1] with -v'' = source on (0, length), and v = 0 at its ends and beyond.

    `length` is [A, 1, 1, 1]. Each cosine is integrated twice in closed form, and a line then
    restores the boundary values.
    """
    squares = source.frequencies[:, 0].square()
    constant = squares == 0
    level = (source.coefficients * source.phases.cos())[..., constant].sum(-1)[..., None, None]
    waves = replace(source, coefficients=(source.coefficients / squares).masked_fill(constant, 0))
    left, right = waves(torch.zeros_like(length)), waves(length)
    v = waves(x) - left - (right - left) * x / length + level * x * (length - x) / 2
    return v * (x < length)


@dataclass(frozen=True, kw_only=True)
class Green(GeneratedFamily):
    """-v'' = u on (0, a) with v(0) = v(a) = 0, extended by zero to [0, 1]. alpha is a.

    The solution is a closed form.
    """

    lengths: tuple[Positive, Positive] = (0.5, 1.0)
    """a is uniform between these."""
    ood_lengths: tuple[Positive, Positive] | None = (0.4, 0.5)
    """The range of a in the out-of-distribution test."""
    inputs: FourierSeries = FourierSeries(decay=1.0)
    """The distribution of u: cosines on [0, 1]."""
    sensors: Count = 64
    """The points at which models see u."""
    nodes: Count = 64
    """The query points of the test."""

    def __post_init__(self) -> None:
        check_counts(self, sensors=(1, 2**18), nodes=(1, 2**18))
        for name in ("lengths", "ood_lengths"):
            low, high = getattr(self, name) or (1, 1)
            if not low <= high <= 1:
                raise ValueError(f"{name}: expected [low, high] with low <= high <= 1")

    def problem(self) -> Problem:
        # A source within +-1 gives |v| <= a^2 / 8. For cos(w x), v is cos(w x) / w^2 less the
        # line through its end values, so also |v| <= 2 / w^2.
        frequencies, sizes = self.inputs.spectrum(_AXIS)
        gains = (2 / frequencies[:, 0] ** 2).clamp(max=1 / 8)
        low, high = self.lengths
        return Problem(
            alpha=Space.vector(Range(name="a", low=low, high=high, ood=self.ood_lengths)),
            u=Space.on_grid([_AXIS], [self.sensors], sup=self.inputs.sup(_AXIS)),
            v=Space.on_grid([_AXIS], [self.nodes], sup=(sizes @ gains).item()),
        )

    def sample_u(self, rng: Streams) -> Series:
        return self.inputs.sample(rng, _AXIS)

    def solve(self, alpha: Tensor, u: Series, x: Tensor) -> Tensor:
        return solve_poisson(u, x, alpha[..., None])

    def _source(self, inputs: Inputs, modes: int) -> Series:
        """The lowest cosines through the sensors, from the Fourier series of u and its mirror."""
        u = inputs.u[..., 0].double()
        spectrum = torch.fft.rfft(torch.cat([u, u[..., 1:-1].flip(-1)], -1), norm="forward").real
        k = torch.arange(min(modes, max(1, self.sensors - 1))).to(u)
        return Series(
            coefficients=spectrum[..., : len(k)] * (1 + (k > 0)),
            frequencies=math.pi * k[:, None],
            phases=torch.zeros_like(k),
        )

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        u = self._source(inputs, fewer(self.inputs.modes, coarsen))
        return self.solve(inputs.alpha.double(), u, inputs.x.double())

    def residual(self, inputs: Inputs, y: Tensor) -> Tensor:
        """The three-point scheme's, in the norm of H^-1: v' plus the integral of u is constant."""
        x, step = _AXIS.nodes(self.nodes).to(y), 1 / max(1, self.nodes - 1)
        v, length = y[..., 0], inputs.alpha.to(y)
        u = self._source(inputs, self.inputs.modes)(x.double()[:, None])[..., 0].to(y)
        inside = x < length - step / 2  # the last cell runs from the last of these to the end
        held, gaps = v * (inside & (x > 0)), x.where(inside, length).diff()
        loads = u[..., 1:-1] * (gaps[..., 1:] + gaps[..., :-1]) / 2
        integral = torch.nn.functional.pad(loads.cumsum(-1), (1, 0))

        def varying(flux: Tensor) -> Tensor:
            return (flux - (flux * gaps).sum(-1, keepdim=True) / length) * gaps.sqrt()

        outside = v * ((x >= length) | (x == 0)) / step**0.5
        parts = [varying(held.diff() / gaps.clamp(min=step / 2) + integral), outside]
        return torch.cat(parts, -1).norm(dim=-1) / varying(integral).norm(dim=-1)
