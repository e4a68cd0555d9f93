"""Base classes for the MNO papers' families: x is periodic on [0, 2], and outputs span (t, x)."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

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
    Series,
    Space,
    Streams,
    Symmetries,
)
from mnobench.api.fourier import inverse_real_fft
from mnobench_families.limits import check_counts, check_even
from mnobench_families.residuals import trajectory_residual
from mnobench_families.solvers.periodic import Semilinear, evolve
from mnobench_families.solvers.resampling import fewer, periodic_series

X = Axis(extent=(0.0, 2.0), periodic=True)
MODES = 4
LEAST_RESOLUTION = 2 * MODES + 2
_SEARCH = 2048  # points among which the extremes of an initial state are sought


def cell_centres(count: int) -> Tensor:
    return X.nodes(count) + X.length / (2 * count)


def two_sines(rng: Streams) -> Series:
    """Two sines with distinct mode numbers up to `MODES`, rescaled to fill [0, 1].

    Amplitudes and phases are uniform; the published random sign is a shift of the phases.
    """
    amplitudes = rng.uniform(MODES) * (rng.uniform(MODES).argsort(-1) < 2)
    angles = rng.uniform(MODES, high=2 * math.pi)
    k = torch.arange(1, MODES + 1, dtype=torch.float64, device=rng.device) * (
        2 * math.pi / X.length
    )
    weights = [
        torch.zeros_like(angles[..., :1]),
        amplitudes * angles.sin(),
        amplitudes * angles.cos(),
    ]
    series = Series(
        coefficients=torch.cat(weights, dim=-1),
        frequencies=torch.cat([k.new_zeros(1), k, k])[:, None],
        phases=k.new_tensor([0] * (MODES + 1) + [math.pi / 2] * MODES),
    )
    # Between nodes h apart a function passes their values by at most h^2 max|u''| / 8, so the
    # state is within [0, 1] everywhere, and reaches both ends to 1e-4.
    values = series(X.nodes(_SEARCH).to(rng.device)[:, None])[..., 0]
    margin = (X.length / _SEARCH) ** 2 / 8 * (amplitudes @ k.square())
    low, high = values.amin(-1) - margin, values.amax(-1) + margin
    series.coefficients[..., 0] = -low
    series.coefficients.div_((high - low)[..., None])
    return series


@dataclass(frozen=True, kw_only=True)
class Trajectories(GeneratedFamily):
    """Maps an initial state of two sines in [0, 1] to the solution on a grid of times and cells."""

    nodes_only: ClassVar[bool] = True
    unit_interval: ClassVar[bool] = False
    """Whether a maximum principle keeps solutions in [0, 1]."""
    symmetries: ClassVar[Symmetries | None] = Symmetries(shifts=("x",))

    time: Positive = 2.0
    """The last time."""
    snapshots: Count = 22
    """The number of evenly spaced output times. The default is every third of the published 64."""
    with_start: bool = True
    """Whether the first output time is t = 0, as in the published errors."""
    nodes: Count = 32
    """The cell centres at which outputs are given."""
    sensors: Count = 32
    """The cell centres at which models see the initial state."""

    def __post_init__(self) -> None:
        least = 1 + self.with_start
        check_counts(self, snapshots=(least, 1024), nodes=(1, 1024), sensors=(1, 1024))

    @abstractmethod
    def alpha_space(self) -> Space: ...

    def output_sup(self) -> float | None:
        """A proven bound on every solution in the training distribution, if there is one."""
        return 1.0 if self.unit_interval else None

    @property
    def intervals(self) -> int:
        """How many gaps lie between t = 0 and the snapshots."""
        return self.snapshots - self.with_start

    def times(self) -> Tensor:
        return Axis(extent=(0, self.time)).nodes(self.intervals + 1)[-self.snapshots :]

    def problem(self) -> Problem:
        sensors = cell_centres(self.sensors)[:, None]
        return Problem(
            alpha=self.alpha_space(),
            u=Space(axes=(X,), points=sensors, grid=(self.sensors,), sup=1.0),
            v=Space(
                axes=(Axis(name="t", extent=(0.0, self.time)), X),
                points=torch.cartesian_prod(self.times(), cell_centres(self.nodes)),
                grid=(self.snapshots, self.nodes),
                sup=self.output_sup(),
            ),
            symmetries=self.symmetries,
        )

    def sample_u(self, rng: Streams) -> Series:
        return two_sines(rng)

    def seen_state(self, inputs: Inputs, modes: int) -> Series:
        """The lowest modes of the initial state, from its values at the sensors."""
        first = X.length / (2 * self.sensors)
        return periodic_series(inputs.u[..., 0], X.length, modes=modes, first=first)

    def frames(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor | None]:
        """The states [A, U, T, nodes] from the start on. If y has the start, also its error."""
        later, start = y[..., 0].unflatten(2, (-1, self.nodes)), inputs.u[..., -self.nodes :, 0]
        whole = later.shape[2] == self.snapshots and inputs.u.shape[2] == self.sensors
        if whole and self.sensors != self.nodes:
            nodes = cell_centres(self.nodes).to(y.device)[:, None]
            start = self.seen_state(inputs, self.sensors)(nodes)[..., 0]
        start = start[:, :, None].to(y)
        if whole and self.with_start:
            return later, later[:, :, :1] - start
        return torch.cat([start, later], 2), None

    def output(self, values: Tensor) -> Tensor:
        """Turns values [A, U, intervals + 1, nodes] from t = 0 on into the form that `solve`
        returns."""
        values = values[:, :, -self.snapshots :].flatten(2)[..., None]
        return values.clamp_(0, 1) if self.unit_interval else values  # this can only remove error


@dataclass(frozen=True, kw_only=True)
class SteppedTrajectories(Trajectories):
    """Trajectories from a spectral method and the ETDRK4 stepper."""

    resolution: Count = 128
    """The solver's points in x."""
    steps: Count = 126
    """The solver's steps in t, rounded up to the same number between all snapshots."""
    tolerance: Positive = 1e-3
    """The run stops if a solution's estimated relative error is above this."""
    precision: Literal["float32", "float64"] = "float32"
    """The solver's floating-point type. Stored data is float32 either way."""

    remedy: ClassVar[str] = "Raise `resolution` and `steps`."

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, resolution=(LEAST_RESOLUTION, 4096), steps=(1, 10**6))
        check_even(self, "resolution")

    @property
    def dtype(self) -> torch.dtype:
        return getattr(torch, self.precision)

    @property
    def checked(self) -> bool:
        """Whether the solver estimates its error."""
        return self.tolerance < math.inf

    def seen_operator(self, inputs: Inputs) -> Any:
        """alpha in the form that `solve` takes, from its values at the sensors."""
        return inputs.alpha.double()

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        size = fewer(self.resolution, coarsen, LEAST_RESOLUTION, even=True)
        coarse = replace(
            self, resolution=size, steps=fewer(self.steps, coarsen), tolerance=math.inf
        )
        u = self.seen_state(inputs, size // 2 - 1)
        return coarse.solve(self.seen_operator(inputs), u, inputs.x)

    def substeps(self, share: float = 1.0) -> int:
        """The steps between snapshots, for an equation that needs this share of `steps`."""
        return math.ceil(self.steps * share / self.intervals)

    def evolve(self, equation: Semilinear, u: Series, share: float = 1.0) -> tuple[Tensor, Tensor]:
        """The output [A, U, Q, 1], and an estimate [A, U] of its relative error."""
        device = u.coefficients.device
        values, error = evolve(
            equation,
            u(X.nodes(self.resolution).to(device)[:, None])[..., 0].to(self.dtype),
            cell_centres(self.nodes).to(device),
            period=X.length,
            interval=self.time / self.intervals,
            snapshots=self.intervals + 1,
            substeps=self.substeps(share),
            estimate=self.checked,
        )
        return self.output(values), error


@dataclass(frozen=True, kw_only=True)
class ParametricTrajectories(SteppedTrajectories):
    """One equation whose alpha is a few numbers, each uniform around a central value."""

    spread: Fraction = 0.1
    """How far a parameter may be from its central value, as a share of it."""
    ood_spread: Fraction | None = 0.2
    """The spread in the out-of-distribution test, whose range contains the ordinary one."""

    def around(self, name: str, centre: float) -> Range:
        def interval(spread: float) -> tuple[float, float]:
            return centre - abs(centre) * spread, centre + abs(centre) * spread

        low, high = interval(self.spread)
        ood = None if self.ood_spread is None else interval(self.ood_spread)
        return Range(name=name, low=low, high=high, ood=ood)

    @abstractmethod
    def equation(self, *parameters: Tensor) -> Semilinear:
        """The equation for the channels of alpha, each [A, 1, 1]."""

    def solve(self, alpha: Tensor, u: Series, x: Tensor) -> Tensor:
        values, error = self.evolve(self.equation(*alpha.split(1, dim=2)), u)
        self.require_accuracy(error, self.tolerance, alpha, self.remedy)
        return values

    def residual(self, inputs: Inputs, y: Tensor) -> Tensor:
        equation, dt = (
            self.equation(*inputs.alpha.double().split(1, dim=2)),
            self.time / self.intervals,
        )
        if equation.second_order:
            return super().residual(inputs, y)
        frames, misfit = self.frames(inputs, y)
        k = torch.arange(self.nodes // 2 + 1, device=y.device).double() * (2 * math.pi / X.length)
        states = torch.fft.rfft(frames)
        slopes = torch.zeros_like(states)
        for term, factor in ((equation.source, torch.ones_like(k)), (equation.flux, -1j * k)):
            if term:
                values = term(frames.flatten(1, 2)).view(frames.shape)
                slopes = slopes + torch.fft.rfft(values) * factor.to(states.dtype)
        return trajectory_residual(
            states,
            slopes,
            equation.symbol(k)[:, :, None],
            dt,
            fields=lambda spectra: inverse_real_fft(spectra, [self.nodes], "backward"),
            carried=1.0
            if equation.drift is None
            else (-1j * dt * equation.drift[..., None] * k).exp(),
            misfit=misfit,
        )
