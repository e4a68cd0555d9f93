"""The parametric wave equation of the MNO papers."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mnobench.api import Axis, Count, GaussianField, Inputs, Positive, Series, Space, Streams
from mnobench_families.coefficients import coefficient_range, levelled_field
from mnobench_families.limits import check_counts, check_field
from mnobench_families.solvers.resampling import fewer
from mnobench_families.trajectories import MODES, Trajectories, cell_centres


def mode_amplitudes(speeds: Tensor, changes: Tensor, k: Tensor, times: Tensor) -> Tensor:
    """z [A, T, K] at `times`, where z'' = -(a k)^2 z, z(0) = 1 and z'(0) = 0.

    a is speeds[:, j] from changes[j] on, and changes[0] is 0. Each piece is solved exactly.
    """

    def advance(z: Tensor, slope: Tensor, rate: Tensor, dt: Tensor) -> tuple[Tensor, Tensor]:
        cosine, sine = torch.cos(rate * dt), dt * torch.sinc(rate * dt / math.pi)  # sin / rate
        return cosine * z + sine * slope, cosine * slope - rate**2 * sine * z

    rates = speeds[..., None] * k
    states = [(torch.ones_like(rates[:, 0]), torch.zeros_like(rates[:, 0]))]
    for rate, dt in zip(rates.unbind(1), changes.diff(), strict=False):
        states.append(advance(*states[-1], rate, dt))
    piece = torch.bucketize(times, changes, right=True) - 1
    z, slope = (torch.stack(values, dim=1)[:, piece] for values in zip(*states, strict=True))
    return advance(z, slope, rates[:, piece], (times - changes[piece])[:, None])[0]


@dataclass(frozen=True, kw_only=True)
class VariableWave(Trajectories):
    """u_tt = a(t)^2 u_xx with u_t(0) = 0. alpha is the speed a, a step function of time.

    The solution is a closed form. A changing speed pumps energy in, so no bound is declared.
    """

    speed: Positive = 1.0
    """The largest value of the speed a. Its smallest is 0."""
    ood_speed: Positive | None = 1.2
    """The largest value of a in the out-of-distribution test."""
    field: GaussianField = GaussianField(length=1.0)
    """The random field that gives a its shape, after the line between its ends is removed."""
    levels: Count = 64
    """a takes a new value at this many evenly spaced times, the first 0 and the last `time`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, levels=(3, 1024))
        check_field(self.field, self._clock)

    @property
    def _clock(self) -> Axis:
        return Axis(name="t", extent=(0.0, self.time))

    def alpha_space(self) -> Space:
        space = Space.on_grid([self._clock], [self.levels], sup=self.speed)
        return replace(space, ranges=(coefficient_range(self.speed, self.ood_speed),))

    def sample_alpha(self, rng: Streams, *, ood: bool) -> Tensor:
        # As published, the field is read at the centres of `levels` equal cells.
        centres = (torch.arange(self.levels, dtype=torch.float64) + 0.5) * self.time / self.levels
        bounds = coefficient_range(self.speed, self.ood_speed)
        speed = levelled_field(self.field, rng, centres, bounds, ood=ood)
        return speed(centres.to(rng.device)[:, None])

    def solve(self, alpha: Tensor, u: Series, x: Tensor) -> Tensor:
        return self._solve(alpha[..., 0], self._clock.nodes(self.levels).to(x.device), u)

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        """Neighbouring levels of the speed are replaced by their mean."""
        speeds, count = inputs.alpha[..., :-1, 0].double(), fewer(self.levels - 1, coarsen)
        firsts = torch.arange(count + 1, device=speeds.device) * (self.levels - 1) // count
        means = torch.nn.functional.pad(speeds.cumsum(1), (1, 0))[:, firsts].diff() / firsts.diff()
        changes = self._clock.nodes(self.levels).to(speeds.device)[firsts[:-1]]
        return self._solve(means, changes, self.seen_state(inputs, MODES))

    def _solve(self, speeds: Tensor, changes: Tensor, u: Series) -> Tensor:
        times = self.times().to(speeds.device)
        amplitudes = mode_amplitudes(speeds, changes, u.frequencies[:, 0], times)
        basis = u.basis(cell_centres(self.nodes).to(speeds.device)[:, None])
        return self.output((amplitudes[:, None] * u.coefficients[:, :, None]) @ basis.T)
