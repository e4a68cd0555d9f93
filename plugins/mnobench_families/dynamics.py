"""One family for the semilinear equations that APEBench is built from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from mnobench.api import Count, Streams
from mnobench_families.evolving import Evolving, Nonlinear
from mnobench_families.limits import check_counts
from mnobench_families.numbers import Number
from mnobench_families.solvers.box import Box

_LINEAR = ("advection", "diffusion", "dispersion", "hyperdiffusion")
_NONLINEAR = ("convection", "gradient_norm", "quadratic", "cubic")


@dataclass(frozen=True, kw_only=True)
class Dynamics(Evolving):
    """u_t = a sum of the terms below, in a periodic box of one to three dimensions.

    Each coefficient is a number, or an interval from which it is drawn as part of alpha. D^j is
    the sum over the axes of the j-th derivative along each.
    """

    growth: Number = 0.0
    """The coefficient of u."""
    advection: Number = 0.0
    """The coefficient of D u. A negative one moves the state to the right."""
    diffusion: Number = 0.0
    """The coefficient of D^2 u."""
    dispersion: Number = 0.0
    """The coefficient of D^3 u."""
    hyperdiffusion: Number = 0.0
    """The coefficient of D^4 u. A negative one damps."""
    convection: Number = 0.0
    """The coefficient of D (u^2) / 2, or with `vector` of div(u u^T) / 2. Burgers' has -1."""
    gradient_norm: Number = 0.0
    """The coefficient of |grad u|^2 / 2, less its mean."""
    quadratic: Number = 0.0
    """The coefficient of u^2."""
    cubic: Number = 0.0
    """The coefficient of u^3."""
    units: Literal["physical", "difficulty"] = "physical"
    """With `difficulty`, the coefficients are APEBench's gamma and delta, per frame and cell."""
    vector: bool = False
    """Whether u has a channel for each axis."""
    modes: Count = 5
    """The highest Fourier mode of an initial state along each axis."""
    start: tuple[float, float] | None = None
    """The range that each initial state fills. By default its mean is 0, and max |u| is 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, modes=(1, self.nodes // 2 - 1))
        if self.start and self.start[0] >= self.start[1]:
            raise ValueError("start: expected [low, high] with low < high")

    @property
    def channels(self) -> int:
        return self.dimensions if self.vector else 1

    @property
    def conserves_mean(self) -> bool:
        return all(self.coefficients[name].vanishes for name in ("growth", "quadratic", "cubic"))

    def sample_u(self, rng: Streams) -> Tensor:
        u = self.waves(rng, self.modes)
        if self.start is None:
            return u
        low, high = u.aminmax(dim=2, keepdim=True)
        return self.start[0] + (self.start[1] - self.start[0]) * (u - low) / (high - low)

    def _unit(self, name: str) -> float:
        """The factor that converts a coefficient to physical units."""
        if self.units == "physical":
            return 1.0
        if name == "growth":  # APEBench sums even the derivative of order 0 over the axes
            return self.dimensions / self.dt
        cell = self.length / self.nodes
        if name in _LINEAR:
            order = 1 + _LINEAR.index(name)
            return cell**order / (2 ** (order - 1) * self.dimensions * self.dt)
        slopes = {"convection": 1, "gradient_norm": 2}.get(name)
        return (cell**slopes / self.dimensions if slopes else 1.0) / self.dt

    def equation(
        self, box: Box, values: Mapping[str, Tensor], dtype: torch.dtype
    ) -> tuple[Tensor, Nonlinear | None]:
        c = {name: value * self._unit(name) for name, value in values.items()}
        linear = c["growth"] + 0 * box.slopes[0]
        for order, name in enumerate(_LINEAR, start=1):
            linear = linear + c[name] * torch.stack([box.slopes] * order).prod(0).sum(0)
        used = {n: c[n].to(dtype) for n in _NONLINEAR if not self.coefficients[n].vanishes}
        slopes, kept = box.slopes.to(dtype), box.kept.to(dtype)

        def term(name: str, state: Tensor, u: Tensor) -> Tensor:
            if name == "gradient_norm":
                squares = box.fields(state[:, :, :, None] * slopes).square().sum(3)
                return box.spectrum(squares) * (box.reach > 0) / 2
            if name != "convection":
                return box.spectrum(u ** (2 if name == "quadratic" else 3))
            if not self.vector:
                return box.spectrum(u.square()) * (slopes.sum(0) / 2)
            return (box.spectrum(u[:, :, :, None] * u[:, :, None]) * slopes).sum(3) / 2

        def nonlinear(state: Tensor) -> Tensor:
            u = box.fields(state := state * kept)
            first, *rest = (factor * term(name, state, u) for name, factor in used.items())
            return sum(rest, first)

        return linear, nonlinear if used else None
