"""Base class for families that evolve a state in a periodic box, frame by frame."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import ClassVar, Literal, Self

import torch
from torch import Tensor

from mnobench.api import (
    Axis,
    Count,
    GeneratedFamily,
    InputError,
    Inputs,
    Positive,
    Problem,
    Range,
    Rollout,
    Space,
    Streams,
    Symmetries,
    Whole,
)
from mnobench_families.limits import check_counts, check_even
from mnobench_families.numbers import Coefficient, Number, spelled_out
from mnobench_families.residuals import trajectory_residual
from mnobench_families.solvers.box import Box
from mnobench_families.solvers.etdrk4 import ETDRK2, ETDRK4, norms
from mnobench_families.solvers.resampling import fewer, on_periodic_grid

Nonlinear = Callable[[Tensor], Tensor]
_MOST_VALUES = 2**27  # in one trajectory


@dataclass(frozen=True, kw_only=True)
class Evolving(GeneratedFamily):
    """Maps a state to the frames that follow it. alpha holds the coefficients that are drawn.

    A subclass declares each coefficient as a setting of the type `Number`, and implements
    `sample_u` and `equation`.
    """

    nodes_only: ClassVar[bool] = True
    chunk: ClassVar[int] = 64

    dimensions: Count = 1
    nodes: Count = 64
    """The number of nodes along each axis, for both the solver and the data."""
    length: Positive = 1.0
    """The period of each axis."""
    dt: Positive = 1.0
    """The time between frames."""
    frames: Count = 20
    """The number of frames after the initial state. A card's `rollout` adds more if needed."""
    with_start: bool = False
    """Whether the first frame, which is u, is among the targets too."""
    warmup: Whole = 0
    """The frames simulated and dropped before the initial state, so that a chaotic flow settles."""
    substeps: Count = 1
    """The solver's steps between frames."""
    scheme: Literal["etdrk4", "apebench"] = "etdrk4"
    """The time stepper. `apebench` copies that project's ETDRK2, and estimates no error."""
    tolerance: Positive = 1e-3
    """With `etdrk4`, the run stops if one frame's estimated relative error is above this."""
    precision: Literal["float32", "float64"] = "float64"
    """The solver's floating-point type. Stored data is float32 either way."""

    def __post_init__(self) -> None:
        most = 10**6
        check_counts(self, dimensions=(1, 3), nodes=(8, 2**16), warmup=(0, most))
        check_counts(self, substeps=(1, most), frames=(1, 2 * most))
        check_even(self, "nodes")
        if not self.coefficients:
            raise ValueError("expected one or more settings of the type `Number`")
        if (values := self.frames * self.nodes**self.dimensions) > _MOST_VALUES:
            raise ValueError(
                f"a trajectory would have {values:,} points, above the limit of {_MOST_VALUES:,}. "
                "Lower `nodes` or `frames`"
            )

    @property
    def coefficients(self) -> dict[str, Coefficient]:
        names = (f.name for f in fields(self) if f.type is Number)
        return {name: spelled_out(name, getattr(self, name)) for name in names}

    @property
    def channels(self) -> int:
        return 1

    @property
    def conserves_mean(self) -> bool:
        """Whether the mean of each channel never changes."""
        return False

    @property
    def axes(self) -> list[Axis]:
        names = "xyz"[: self.dimensions]
        return [Axis(name=name, extent=(0.0, self.length), periodic=True) for name in names]

    @abstractmethod
    def equation(
        self, box: Box, values: Mapping[str, Tensor], dtype: torch.dtype
    ) -> tuple[Tensor, Nonlinear | None]:
        """Returns the linear factor of each Fourier mode, and the nonlinear part or None.

        The nonlinear part maps spectra [A, U, C, ...] to spectra. `values` has each coefficient in
        float64, shaped to broadcast against them.
        """

    def for_rollout(self, rollout: Rollout) -> Self:
        frames = max(self.frames, (rollout.frames or 0) - 1)
        return replace(self, frames=frames, with_start=True)

    def caveats(self) -> list[str]:
        still = all(coefficient.vanishes for coefficient in self.coefficients.values())
        return ["every coefficient is 0, so the state never changes"] * still

    def at_resolution(self, nodes: int) -> Self:
        raise InputError(
            "`nodes` is the solver's own grid, so changing it changes the trajectories"
        )

    def problem(self) -> Problem:
        drawn = {name: c for name, c in self.coefficients.items() if c.low < c.high}
        ranges = (
            Range(name=n, low=c.low, high=c.high, log=c.log, ood=c.ood) for n, c in drawn.items()
        )
        grid = [self.nodes] * self.dimensions
        time = Axis(name="t", extent=(self.dt * (not self.with_start), self.dt * self.frames))
        if self.frames == 1 and not self.with_start:
            time = Axis(name="t", extent=(self.dt / 2, 3 * self.dt / 2))  # a lone node is central
        counts = [self.frames + self.with_start, *grid]
        u, v = (
            replace(Space.on_grid(*nodes, channels=self.channels), labels=self.labels())
            for nodes in ((self.axes, grid), ([time, *self.axes], counts))
        )
        return Problem(
            alpha=Space.vector(*ranges),
            u=u,
            v=v,
            symmetries=self.symmetries(),
        )

    def labels(self) -> tuple[str, ...]:
        """The names of the channels. By default, several are the components of a vector."""
        return tuple(f"u_{axis.name}" for axis in self.axes) if self.channels > 1 else ()

    def symmetries(self) -> Symmetries:
        """By default nothing depends on the position, so every shift is one."""
        return Symmetries(shifts=tuple(axis.name for axis in self.axes))

    def waves(self, rng: Streams, modes: int) -> Tensor:
        """APEBench's random states [A, U, S, C], of mean zero and with max |u| = 1 on the nodes.

        Each mode with at most so many cycles along every axis has a uniform amplitude and phase.
        """
        box = Box(self.dimensions, self.nodes, self.length, torch.device(rng.device))
        inside = (box.reach <= modes) & (box.reach > 0)
        shape = (self.channels, int(inside.sum()))
        amplitudes, phases = rng.uniform(*shape, low=-1), rng.uniform(*shape, high=2 * math.pi)
        spectrum = box.slopes.new_zeros(*amplitudes.shape[:-1], *inside.shape)
        spectrum[..., inside] = amplitudes * (1j * phases).exp()
        u = box.real_fields(spectrum * 0.5 ** (box.slopes != 0).sum(0)).flatten(3)
        return (u / u.abs().amax(3, keepdim=True)).mT

    def input_under(self, alpha: Tensor, u: Tensor) -> Tensor:
        for frame in self._frames(alpha, u, self.warmup, checked=False):
            u = frame
        return u

    def solve(self, alpha: Tensor, u: Tensor, x: Tensor) -> Tensor:
        later = (frame.float() for frame in self._frames(alpha, u, self.frames, checked=True))
        return torch.cat([*[u.float()] * self.with_start, *later], dim=2)

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        later = self.coarse_rollout(inputs, coarsen, self.frames)
        return torch.cat([inputs.u, later], dim=2) if self.with_start else later

    def coarse_rollout(self, inputs: Inputs, coarsen: float, steps: int) -> Tensor:
        frames = self._frames(
            inputs.alpha.double(), inputs.u, steps, checked=False, coarsen=coarsen
        )
        return torch.cat([frame.to(inputs.u) for frame in frames], dim=2)

    def _values(self, alpha: Tensor) -> dict[str, Tensor]:
        """Each coefficient, shaped to broadcast against spectra."""
        drawn, shape = iter(alpha[:, 0].T), (-1, 1, 1, *[1] * self.dimensions)
        return {
            name: (next(drawn) if c.low < c.high else alpha.new_full((1,), c.low)).reshape(shape)
            for name, c in self.coefficients.items()
        }

    def _frames(
        self, alpha: Tensor, u: Tensor, count: int, *, checked: bool, coarsen: float = 1.0
    ) -> Iterator[Tensor]:
        """Yields the next `count` states [A, U, S, C]."""
        if not count:
            return
        nodes, substeps = fewer(self.nodes, coarsen, 8, even=True), fewer(self.substeps, coarsen)
        box = Box(self.dimensions, nodes, self.length, u.device)
        start = u.mT.unflatten(3, [self.nodes] * self.dimensions)
        start = start.to(getattr(torch, self.precision) if coarsen == 1 else torch.float32)
        state = box.spectrum(on_periodic_grid(start, nodes, self.dimensions))
        linear, nonlinear = self.equation(box, self._values(alpha), state.dtype)
        fourth_order = nonlinear and self.scheme == "etdrk4"
        scheme = partial(ETDRK4, estimate=checked) if fourth_order else ETDRK2
        stepper = scheme(state, linear, nonlinear or torch.zeros_like, self.dt / substeps)
        error, left_out = u.new_zeros(u.shape[:2]), (~box.kept).to(state.dtype)
        for _ in range(count):
            box.symmetrise(state := stepper.advance(substeps))
            if checked and isinstance(stepper, ETDRK4):
                defect = norms(stepper.defect).maximum(norms(state * left_out))
                error = error.maximum(defect / norms(state).clamp(min=1e-30))
                stepper.defect.zero_()
            fields = box.real_fields(state)  # waves move Nyquist's mode too
            yield on_periodic_grid(fields, self.nodes, self.dimensions).flatten(3).mT
        if checked:
            error = error + 0 * norms(state)  # NaN if it has blown up
            self.require_accuracy(error, self.tolerance, alpha, "Raise `nodes` and `substeps`.")

    def _start(self, inputs: Inputs, y: Tensor) -> Tensor:
        """[A, U, 1, S, C]: the state that the outputs y follow."""
        return inputs.u[:, :, None, -(self.nodes**self.dimensions) :, : self.channels].to(y)

    def residual(self, inputs: Inputs, y: Tensor) -> Tensor:
        box, start = Box(self.dimensions, self.nodes, self.length, y.device), self._start(inputs, y)
        frames = torch.cat([start, y.unflatten(2, (-1, start.shape[3]))], 2)
        fields, misfit = frames.mT.unflatten(4, [self.nodes] * self.dimensions), None
        if fields.shape[2] > self.frames + 1:  # y has the start too
            fields, misfit = fields[:, :, 1:], fields[:, :, :2].diff(dim=2)
        states = box.spectrum(fields)
        linear, nonlinear = self.equation(box, self._values(inputs.alpha.double()), states.dtype)
        slopes = (nonlinear or torch.zeros_like)(states.flatten(1, 2)).view(states.shape)
        return trajectory_residual(
            states, slopes, linear[:, :, None], self.dt, fields=box.real_fields, misfit=misfit
        )

    def conserved(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor]:
        if not self.conserves_mean:
            return super().conserved(inputs, y)
        start = self._start(inputs, y)
        return y.unflatten(2, (-1, start.shape[3])), start
