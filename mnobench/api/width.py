"""How wide a band is at each point, up to one factor.

Saved models hold weights for these features, so their meaning and order must never change.
"""

import math
from typing import Annotated, Self

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from mnobench.api.data import Inputs, Samples
from mnobench.api.space import Space

_LISTED = 16  # a vector up to this long is described by its values, and a longer one by moments
_CHANNELS = 4  # that are described by moments
_FURTHEST = 6  # standard deviations; features are cut there, so that no width runs away
_TINY = 1e-30
# The fit stands in for the largest error of a function, and for a high quantile over functions,
# by means of these powers.
_OVER_POINTS, _OVER_FUNCTIONS = 8, 3


class Width(BaseModel):
    """exp of a linear function of features of the input and the prediction. It never sees y."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    grid: list[int] | None
    periodic: list[bool]
    sizes: list[Annotated[float, Field(gt=0)]]
    """The usual size of the prediction in each channel."""
    errors: list[Annotated[float, Field(gt=0)]]
    """The usual size of its error."""
    logs: list[bool] = []
    """Which features of a whole function are taken as logarithms."""
    centres: list[float] = []
    spreads: list[Annotated[float, Field(gt=0)]] = []
    weights: list[float] = []
    own_sensors: bool = False
    """Whether u differs in length, so that only its moments can describe it."""

    def __call__(self, inputs: Inputs, prediction: Tensor) -> Tensor:
        """[A, U, Q, C], positive and in float64."""
        whole, local = self._standardised(*self._features(inputs, prediction))
        logs = _linear(whole, local, whole.new_tensor(self.weights))
        return (logs.exp() * whole.new_tensor(self.errors)).view(prediction.shape)

    @classmethod
    def fit(cls, samples: Samples, prediction: Tensor, space: Space) -> Self:
        """The width whose mean is least, once it is scaled to hold most of these functions."""
        prediction = _finite(prediction)
        errors = (prediction - samples.y).abs().flatten(0, 1)
        grid = space.at(samples.inputs.x[0, 0].double() if samples.inputs.shared else None).grid
        width = cls(
            grid=list(grid) if grid and space.points is not None else None,
            periodic=[axis.periodic for axis in space.axes],
            own_sensors=samples.inputs.sensors is not None,
            sizes=_usual(prediction.flatten(0, 1)),
            errors=_usual(errors),
        )
        whole, local = width._features(samples.inputs, prediction)
        logs = (whole > 0).flatten(0, -2).all(0)
        columns = [values.flatten(0, -2) for values in (_warped(whole, logs), local)]
        centres = torch.cat([values.mean(0) for values in columns])
        spreads = torch.cat([values.std(0, correction=0) for values in columns])
        varies = spreads > 1e-6 * centres.abs() + _TINY
        learnt = {"logs": logs, "centres": centres, "spreads": spreads.where(varies, 1.0)}
        width = width.model_copy(update={key: v.tolist() for key, v in learnt.items()})
        usual = errors.new_tensor(width.errors)
        weights = _narrowest(*width._standardised(whole, local), errors / usual, usual)
        return width.model_copy(update={"weights": (weights * varies).tolist()})

    def _features(self, inputs: Inputs, prediction: Tensor) -> tuple[Tensor, Tensor]:
        """The features of whole functions [N, 1, C, F], and of single points [N, Q, C, G]."""
        batch = prediction.shape[:2]
        values = _finite(prediction).flatten(0, 1)
        values = values / values.new_tensor(self.sizes)
        fields = [values.abs(), *self._changes(values)]
        means = [field.mean(1, keepdim=True) + 1e-6 for field in fields]
        peaks = [field.amax(1, keepdim=True) + 1e-6 for field in fields]
        u = _summary(inputs.u, 0 if self.own_sensors else _LISTED)
        u = u[..., : u.shape[2] * 3 // 4] if self.own_sensors else u  # their order means nothing
        given = [_summary(inputs.alpha, _LISTED)[:, None].expand(*batch, -1), u]
        shared = torch.cat(given, 2).flatten(0, 1)[:, None, None]
        whole = [torch.stack([*means, *peaks], 3), shared.expand(-1, 1, values.shape[2], -1)]

        pairs = zip(fields, means, strict=True)
        local = [(self._smoothed(field) / mean + 0.3).log() for field, mean in pairs]
        for x in inputs.x.double().flatten(0, 1).unbind(2):
            low, high = x.aminmax(dim=1, keepdim=True)
            unit = (2 * (x - low) / (high - low + _TINY) - 1)[..., None].expand_as(values)
            local += [unit, unit**2, unit**8]
        return torch.cat(whole, 3), torch.stack(local, 3)

    def _standardised(self, whole: Tensor, local: Tensor) -> tuple[Tensor, Tensor]:
        counts = [whole.shape[3], local.shape[3]]
        centres, spreads = (whole.new_tensor(v).split(counts) for v in (self.centres, self.spreads))
        whole = (_warped(whole, torch.tensor(self.logs)) - centres[0]) / spreads[0]
        local = (local - centres[1]) / spreads[1]
        return whole.clamp(-_FURTHEST, _FURTHEST), local.clamp(-_FURTHEST, _FURTHEST)

    def _neighbours(self, values: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        """The values [N, Q, C] one node before and after, along an axis of the grid."""
        assert self.grid
        count, on_grid = self.grid[axis], values.unflatten(1, self.grid)
        steps = (torch.arange(count) + side for side in (-1, 1))
        nodes = (
            step % count if self.periodic[axis] else step.clamp(0, count - 1) for step in steps
        )
        before, after = (on_grid.index_select(1 + axis, i).view(values.shape) for i in nodes)
        return before, after

    def _changes(self, values: Tensor) -> list[Tensor]:
        """The sizes of the first and second differences, where there is a grid."""
        if not self.grid:
            return []
        slope, bend = torch.zeros_like(values), torch.zeros_like(values)
        for axis in range(len(self.grid)):
            before, after = self._neighbours(values, axis)
            slope += (after - before).abs()
            bend += (after + before - 2 * values).abs()
        return [slope, bend]

    def _smoothed(self, values: Tensor) -> Tensor:
        for axis in [*range(len(self.grid or ()))] * 2:
            before, after = self._neighbours(values, axis)
            values = (before + values + after) / 3
        return values


def _finite(values: Tensor) -> Tensor:
    return values.double().nan_to_num(0, 0, 0)


def _usual(values: Tensor) -> list[float]:
    """The root mean square of each channel of [N, Q, C], kept above 0."""
    return values.square().mean((0, 1)).sqrt().clamp(min=1e-100).tolist()


def _summary(values: Tensor, listed: int) -> Tensor:
    """[..., S, C] as a few numbers."""
    values = values.double()
    if values.shape[-2:].numel() <= listed:
        return values.flatten(-2)
    values = values[..., :_CHANNELS]
    steps = (values - values.roll(1, -2)).abs()
    moments = values.mean(-2), values.std(-2, correction=0), values.abs().amax(-2), steps.mean(-2)
    return torch.cat(moments, -1)


def _warped(whole: Tensor, logs: Tensor) -> Tensor:
    return torch.where(logs, whole.clamp(min=1e-100).log(), whole)


def _linear(whole: Tensor, local: Tensor, weights: Tensor) -> Tensor:
    first, second = weights.split([whole.shape[3], local.shape[3]])
    return whole @ first + local @ second


@torch.enable_grad()
def _narrowest(whole: Tensor, local: Tensor, errors: Tensor, usual: Tensor) -> Tensor:
    """The weights. The objective is convex, and its ridge keeps few samples near a flat width."""
    log_errors, log_usual = (errors + 1e-6).log(), (usual / usual.max()).log()
    weights = whole.new_zeros(whole.shape[3] + local.shape[3], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=30, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        logs = _linear(whole, local, weights)
        scores = (_OVER_POINTS * (log_errors - logs)).logsumexp((1, 2)) / _OVER_POINTS
        factor = (_OVER_FUNCTIONS * scores).logsumexp(0) / _OVER_FUNCTIONS
        value = factor + (logs + log_usual).logsumexp((0, 1, 2)) - math.log(logs.numel())
        value = value + 4 * weights.square().sum() / len(errors)
        value.backward()
        return value

    optimizer.step(objective)
    return weights.detach()
