"""Measures the error, the correlation and the blow-ups of rollouts at each time step."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import Inputs, Samples, relative_error
from mnobench.api.data import select
from mnobench.scoring.fitted import Fitted
from mnobench.storage.record_parts import RolloutScores
from mnobench.tasks.rollout.blowups import blown_up
from mnobench.tasks.rollout.framing import Framing

Framer = Callable[[Inputs], Framing]

CORRELATED = 0.8
_CHECKED = 32  # validation trajectories that a check during training rolls out


def _correlations(frames: Tensor, y: Tensor) -> Tensor:
    """The cosine between predicted and true frames, averaged over channels; 1 if both are zero."""
    sizes = vector_norm(frames, dim=3) * vector_norm(y, dim=3)
    equal = (frames == y).all(3).to(y.dtype)
    return torch.where(sizes > 0, (frames * y).sum(3) / sizes, equal).mean(3)


def validation_error(fitted: Fitted, validation: Samples, framing: Framer) -> float:
    """The geometric mean over time steps of the mean relative error, capped at 1 for each frame."""
    few = select(validation, slice(_CHECKED), slice(max(1, _CHECKED // len(validation))))
    errors = [
        relative_error(*map(framing(piece.inputs).split, (prediction, piece.y)))
        for prediction, piece in fitted.predictions(few)
    ]
    return torch.cat(errors).clamp(1e-12, 1).mean((0, 1)).log().mean().exp().item()


class ByStep:
    """The `Follower` of a rollout."""

    def __init__(self, dt: float, framing: Framer) -> None:
        self._dt, self._framing = dt, framing
        self._sums = torch.zeros((), dtype=torch.float64)
        self._count = 0
        self._blow_ups: Counter[int] = Counter()

    def __call__(self, prediction: Tensor, piece: Samples) -> None:
        framing = self._framing(piece.inputs)
        frames, y = map(framing.split, (prediction, piece.y))
        start = piece.inputs.u[:, :, None, -framing.size :, : y.shape[-1]].double()
        blown = blown_up(prediction, piece, framing)
        figures = [relative_error(frames, y), relative_error(start, y)]
        figures.append(_correlations(frames, y).where(~blown, 0))
        self._sums = self._sums + torch.stack(figures).sum((1, 2))
        self._count += piece.ids.numel()
        self._blow_ups.update(((~blown).sum(2) + 1)[blown[..., -1]].tolist())

    def warnings(self, split: str) -> list[str]:
        count = self._blow_ups.total()
        return [f"{count:,} of the {self._count:,} trajectories of {split} blew up"] * bool(count)

    def fields(self) -> dict[str, Any]:
        means, dt = self._sums / self._count, self._dt
        errors, persistence, correlations = ([float(f"{v:.6g}") for v in m] for m in means.tolist())
        lost = (means[2] < CORRELATED).nonzero()
        scores = RolloutScores(
            dt=dt,
            trajectories=self._count,
            errors=errors,
            persistence=persistence,
            correlations=correlations,
            correlation_time=dt * (int(lost[0]) + 1) if len(lost) else None,
            blow_ups=dict(sorted(self._blow_ups.items())),
        )
        return {"rollout": scores.model_dump()}
