"""Measures the error, the correlation and the blow-ups of rollouts at each time step."""

from collections import Counter

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import Problem, Samples
from mnobench.api.data import select
from mnobench.api.timeline import Timeline
from mnobench.scoring.blowups import blown_up
from mnobench.scoring.fitted import Fitted
from mnobench.storage.record_parts import RolloutScores

CORRELATED = 0.8
_CHECKED = 32  # validation trajectories that a check during training rolls out


def _errors(frames: Tensor, y: Tensor) -> Tensor:
    """The relative L2 error [A, U, steps] of frames [A, U, steps, S, C]."""
    error, size = (vector_norm(values, dim=(3, 4)) for values in (frames - y, y))
    return torch.where(size > 0, error / size, error.sign())


def _correlations(frames: Tensor, y: Tensor) -> Tensor:
    """The cosine between predicted and true frames, averaged over channels; 1 if both are zero."""
    sizes = vector_norm(frames, dim=3) * vector_norm(y, dim=3)
    equal = (frames == y).all(3).to(y.dtype)
    return torch.where(sizes > 0, (frames * y).sum(3) / sizes, equal).mean(3)


def validation_error(fitted: Fitted, validation: Samples) -> float:
    """The geometric mean over time steps of the mean relative error, capped at 1 for each frame."""
    assert fitted.frame_nodes
    few = select(validation, slice(_CHECKED), slice(max(1, _CHECKED // len(validation))))
    errors = [
        _errors(
            *(values.unflatten(2, (-1, fitted.frame_nodes)) for values in (prediction, piece.y))
        )
        for prediction, piece in fitted.predictions(few)
    ]
    return torch.cat(errors).clamp(1e-12, 1).mean((0, 1)).log().mean().exp().item()


class Follower:
    """Accumulates figures by time step. Call it with each piece of predictions, then `course`."""

    def __init__(self, problem: Problem) -> None:
        self._timeline = Timeline.of(problem.v)
        self._sums = torch.zeros((), dtype=torch.float64)
        self._count = 0
        self._blow_ups: Counter[int] = Counter()

    def __call__(self, prediction: Tensor, piece: Samples) -> None:
        nodes = self._timeline.frame.size
        frames, y = (values.unflatten(2, (-1, nodes)) for values in (prediction, piece.y))
        start = piece.inputs.u[:, :, None, -nodes:, : y.shape[-1]].double()
        blown = blown_up(prediction, piece, nodes)
        figures = [_errors(frames, y), _errors(start, y), _correlations(frames, y).where(~blown, 0)]
        self._sums = self._sums + torch.stack(figures).sum((1, 2))
        self._count += piece.ids.numel()
        self._blow_ups.update(((~blown).sum(2) + 1)[blown[..., -1]].tolist())

    def course(self) -> RolloutScores:
        means, dt = self._sums / self._count, self._timeline.dt
        errors, persistence, correlations = ([float(f"{v:.6g}") for v in m] for m in means.tolist())
        lost = (means[2] < CORRELATED).nonzero()
        return RolloutScores(
            dt=dt,
            trajectories=self._count,
            errors=errors,
            persistence=persistence,
            correlations=correlations,
            correlation_time=dt * (int(lost[0]) + 1) if len(lost) else None,
            blow_ups=dict(sorted(self._blow_ups.items())),
        )
