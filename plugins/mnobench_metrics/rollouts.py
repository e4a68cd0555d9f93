"""Errors of trajectories."""

from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import Family, Metric, NotApplicable, Samples, Space, error_ratio, relative_error
from mnobench.api.metric import ScoredSamples
from mnobench_metrics.spectral import energies


def _by_time(values: Tensor, space: Space) -> Tensor:
    """[A, U, Q, C] as [A, U, T, points, C]. Without an axis t, there is one frame."""
    names = [axis.name for axis in space.axes]
    if "t" not in names:
        return values[:, :, None]
    if space.points is None:
        raise NotApplicable("needs outputs on fixed nodes")
    times = space.points[:, names.index("t")]
    counts = times.unique(return_counts=True)[1]
    if (counts != counts[0]).any():
        raise NotApplicable("needs as many nodes at each time")
    return values[:, :, times.argsort(stable=True).view(len(counts), -1)]


@dataclass(frozen=True, kw_only=True)
class RolloutError(Metric):
    """exp(mean over steps of log e_t), where e_t is the mean relative L2 error of the frames at t.

    This is APEBench's score. It is not a mean over trajectories, so no certificate covers it.
    """

    smooth: ClassVar[bool] = True

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        return relative_error(_by_time(prediction, space), _by_time(y, space))

    def per_batch(self, prediction: Tensor, samples: Samples, family: Family) -> Tensor:
        space = samples.space if isinstance(samples, ScoredSamples) else None
        if space and space.most and [axis.name for axis in space.axes[:1]] == ["t"]:
            times = samples.inputs.x[..., 0]
            if (times == times[:1, :1]).all():  # each has its own mesh, and they are of one size
                at_times = replace(space, points=samples.inputs.x[0, 0])
                return self.per_function(prediction, samples.y, at_times)
        return super().per_batch(prediction, samples, family)

    def reduce(self, values: Tensor) -> float:
        errors = values.mean((0, 1))
        if errors.any() and not errors.all():
            raise NotApplicable("a step without any error would make the geometric mean zero")
        return errors.log().mean().exp().item()


@dataclass(frozen=True, kw_only=True)
class Spectrum(Metric):
    """The relative L2 error of the amplitude at each wavenumber, as a mean over trajectories.

    The amplitude is the square root of the time-averaged energy of the modes whose |k| rounds to
    that wavenumber. Phases are ignored, so the metric still separates models after a chaotic flow
    has left the true trajectory.
    """

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        amplitudes = []
        for values in (prediction, y):
            energy, squares = energies(values, space)
            shells = squares.sqrt().round().long()
            total = energy.new_zeros(*y.shape[:2], int(shells.max()) + 1)
            amplitudes.append(total.index_add_(2, shells, energy).sqrt())
        predicted, true = amplitudes
        return error_ratio(vector_norm(predicted - true, dim=2), vector_norm(true, dim=2))
