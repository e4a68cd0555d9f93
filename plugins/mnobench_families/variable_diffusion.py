"""The parametric diffusion-reaction equation of the MNO papers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import Axis, Count, GaussianField, Inputs, Positive, Series, Space, Streams
from mnobench_families.coefficients import coefficient_range, levelled_field
from mnobench_families.limits import check_counts, check_field
from mnobench_families.residuals import trajectory_residual
from mnobench_families.solvers.diffusion import staggered_grid
from mnobench_families.solvers.etdrk4 import ETDRK4, norms
from mnobench_families.solvers.resampling import spline
from mnobench_families.trajectories import SteppedTrajectories, X, cell_centres

_SEARCH = 2049  # points among which the extremes of a are sought


@dataclass(frozen=True, kw_only=True)
class VariableDiffusion(SteppedTrajectories):
    """u_t = (a(x) u_x)_x + u (1 - u). alpha is the diffusivity a.

    a touches zero, and has a kink where the ends of the interval meet. If it is zero at the kink,
    the solution develops a jump there.
    """

    chunk: ClassVar[int] = 64  # each operator brings matrices of its own
    unit_interval: ClassVar[bool] = True

    diffusivity: Positive = 0.01
    """The largest value of the diffusivity a. Its smallest is 0."""
    ood_diffusivity: Positive | None = 0.012
    """The largest value of a in the out-of-distribution test."""
    field: GaussianField = GaussianField(length=1.0)
    """The random field that gives a its shape, after the line between its ends is removed."""
    sensors: Count = 32
    """The cell centres at which models see the initial state, and the cell edges for a."""
    resolution: Count = 112
    steps: Count = 21

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, resolution=(1, 512))
        check_field(self.field, Axis(extent=X.extent))

    def alpha_space(self) -> Space:
        space = Space.on_grid([X], [self.sensors], sup=self.diffusivity)
        return replace(space, ranges=(coefficient_range(self.diffusivity, self.ood_diffusivity),))

    def sample_alpha(self, rng: Streams, *, ood: bool) -> Callable[[Tensor], Tensor]:
        bounds = coefficient_range(self.diffusivity, self.ood_diffusivity)
        nodes = Axis(extent=X.extent).nodes(_SEARCH)
        return levelled_field(self.field, rng, nodes, bounds, ood=ood)

    def seen_operator(self, inputs: Inputs) -> Callable[[Tensor], Tensor]:
        """A cubic spline from end to end, which keeps the kink."""
        a = torch.cat([inputs.alpha, inputs.alpha[:, :1]], 1).double()
        edges = Axis(extent=X.extent).nodes(self.sensors + 1)
        return lambda x: (spline(edges, x[:, 0], 3).to(a) @ a).clamp(min=0)

    def residual(self, inputs: Inputs, y: Tensor) -> Tensor:
        """That of finite volumes with the trapezoid rule in time."""
        frames, misfit = self.frames(inputs, y)
        a = self.seen_operator(inputs)(X.nodes(self.nodes)[:, None]).mT[:, None].to(y)
        flux = a * (frames - frames.roll(1, 3)) * (self.nodes / X.length) ** 2
        slopes, dt = flux.roll(-1, 3) - flux + frames * (1 - frames), self.time / self.intervals
        return trajectory_residual(frames, slopes, y.new_zeros(1), dt, misfit=misfit)

    def solve(self, alpha: Callable[[Tensor], Tensor], u: Series, x: Tensor) -> Tensor:
        grid, device, dtype = staggered_grid(self.resolution, X.length), x.device, self.dtype
        rates, modes = grid.diagonalise(alpha(grid.faces.to(device)[:, None])[..., 0])
        modes, scale = modes.to(dtype), grid.scale.to(device, dtype)
        to_cells = modes.mT / scale  # the state holds the weight of each eigenvector
        from_cells = modes * scale[:, None]
        start = u(grid.cells.to(device)[:, None])[..., 0].to(dtype) @ from_cells
        stepper = ETDRK4(
            start,
            rates[:, None] + 1,
            lambda state: (state @ to_cells).square_() @ from_cells,
            self.time / (self.intervals * self.substeps()),
            gain=-1.0,
            estimate=self.checked,
        )
        states, error = [start], start.new_zeros(start.shape[:2])
        for _ in range(self.intervals):
            states.append(stepper.advance(self.substeps()))
            error = error.maximum(norms(stepper.defect))

        cells = (torch.stack(states, dim=2).flatten(1, 2) @ to_cells).unflatten(
            1, (-1, len(states))
        )
        tails = (cells @ grid.highest.T.to(cells)).norm(dim=3).amax(2)
        error = error.maximum(tails) / norms(states[-1])
        self.require_accuracy(error, self.tolerance, alpha, self.remedy)
        return self.output(cells @ grid.at(cell_centres(self.nodes)).T.to(cells))
