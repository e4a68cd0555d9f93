"""Forced incompressible flow on a periodic square."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
from torch import Tensor

from mnobench.api import (
    Axis,
    Count,
    FourierSeries,
    GeneratedFamily,
    Inputs,
    NonNegative,
    Positive,
    Problem,
    Range,
    Series,
    Space,
    Streams,
)
from mnobench_families.limits import check_counts, check_even, check_intervals
from mnobench_families.solvers.box import Box
from mnobench_families.solvers.resampling import fewer, on_periodic_grid
from mnobench_families.solvers.vorticity import flow

_AXES = tuple(Axis(name=name, extent=(0.0, 2 * math.pi), periodic=True) for name in "xy")


@dataclass(frozen=True, kw_only=True)
class NavierStokes(GeneratedFamily):
    """v_t + v . grad v + grad p = nu Lap v + (f_x sin(m y), f_y sin(m x)), with div v = 0.

    The square has period 2 pi. alpha is (nu, f_x, f_y), u is the initial vorticity of a flow of
    mean zero, and the output is the velocity at `time`, in two channels.
    """

    chunk: ClassVar[int] = 32
    nodes_only: ClassVar[bool] = True

    nu: tuple[Positive, Positive] = (0.03, 0.2)
    """The viscosity is log-uniform between these."""
    ood_nu: tuple[Positive, Positive] | None = (0.02, 0.03)
    """The range of the viscosity in the out-of-distribution test."""
    forcing: NonNegative = 0.5
    """f_x and f_y are uniform within plus or minus this."""
    forcing_mode: Count = 2
    """The wave number m of the force."""
    time: Positive = 1.0
    """The time of the output."""
    inputs: FourierSeries = FourierSeries(modes=3, decay=1.5)
    """The distribution of the initial vorticity."""
    sensors: Count = 16
    """The points along each axis at which models see u."""
    nodes: Count = 32
    """The points along each axis at which outputs are given."""
    resolution: Count = 32
    """The solver's points along each axis."""
    steps: Count = 16
    """The solver's steps in t."""
    tolerance: Positive = 1e-3
    """The run stops if a solution's estimated relative error is above this."""
    precision: Literal["float32", "float64"] = "float32"
    """The solver's floating-point type. Stored data is float32 either way."""

    def __post_init__(self) -> None:
        check_intervals(self, "nu", "ood_nu")
        least = 4 * max(self.inputs.modes, self.forcing_mode)
        check_counts(self, sensors=(1, 512), nodes=(1, 512), resolution=(least, 1024))
        check_even(self, "resolution")

    def problem(self) -> Problem:
        start = self.inputs.sup(*_AXES)
        # By the maximum principle only the force's curl can raise max |vorticity|. Each component
        # of the velocity is the vorticity convolved with a kernel of L1 norm period / 4.
        vorticity = start + self.time * 2 * self.forcing_mode * self.forcing
        return Problem(
            alpha=Space.vector(
                Range(name="nu", low=self.nu[0], high=self.nu[1], log=True, ood=self.ood_nu),
                *(Range(name=f"f_{axis}", low=-self.forcing, high=self.forcing) for axis in "xy"),
            ),
            u=Space.on_grid(_AXES, [self.sensors] * 2, sup=start),
            v=replace(
                Space.on_grid(_AXES, [self.nodes] * 2, channels=2, sup=vorticity * math.pi / 2),
                labels=("v_x", "v_y"),
            ),
        )

    def sample_u(self, rng: Streams) -> Series:
        return self.inputs.sample(rng, *_AXES)

    def solve(self, alpha: Tensor, u: Series, x: Tensor) -> Tensor:
        ticks = _AXES[0].nodes(self.resolution).to(x.device)
        start = u(torch.cartesian_prod(ticks, ticks))[..., 0].unflatten(-1, (len(ticks), -1))
        velocity, error = self._flow(alpha, start, self.steps, estimate=True)
        self.require_accuracy(error, self.tolerance, alpha, "Raise `resolution` and `steps`.")
        return velocity

    def _flow(
        self, alpha: Tensor, start: Tensor, steps: int, *, estimate: bool
    ) -> tuple[Tensor, Tensor]:
        nu, f_x, f_y = alpha[..., None].split(1, dim=2)
        ticks = _AXES[0].nodes(start.shape[-1]).to(start.device)
        wave = self.forcing_mode * torch.cos(self.forcing_mode * ticks)
        velocity, error = flow(
            start.to(getattr(torch, self.precision)),
            nu,
            f_y * wave[:, None] - f_x * wave,
            _AXES[0].nodes(self.nodes).to(start.device),
            time=self.time,
            steps=steps,
            estimate=estimate,
        )
        return velocity.flatten(2, 3), error

    def _vorticity(self, inputs: Inputs) -> Tensor:
        return inputs.u[..., 0].unflatten(2, [self.sensors] * 2)

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        size = fewer(self.resolution, coarsen, 2 * self.forcing_mode + 2, even=True)
        start, steps = (
            on_periodic_grid(self._vorticity(inputs), size, 2),
            fewer(self.steps, coarsen),
        )
        return self._flow(inputs.alpha.double(), start, steps, estimate=False)[0]

    def residual(self, inputs: Inputs, y: Tensor) -> Tensor:
        """A single time can only show div v = 0. It is measured against the first vorticity."""
        box = Box(2, self.nodes, _AXES[0].length, y.device)
        spectra = box.spectrum(y.mT.unflatten(3, [self.nodes] * 2))
        divergence = box.real_fields((spectra * box.slopes.to(spectra.dtype)).sum(2))
        size = inputs.u.square().mean((2, 3)).sqrt()
        return divergence.flatten(2).norm(dim=2) / (self.nodes * size)

    def conserved(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor]:
        """The momentum along each axis."""
        box = Box(2, self.sensors, _AXES[0].length, y.device)
        stream = box.spectrum(self._vorticity(inputs)) / box.laplacian.where(
            box.reach > 0, math.inf
        )
        start = [box.real_fields(stream * slope) for slope in (-box.slopes[1], box.slopes[0])]
        return y[:, :, None], torch.stack(start, -1).flatten(2, 3)[:, :, None]
