"""How wide a band is at each point, up to one factor.

Saved models hold weights for these features, so their meaning and order must never change.
"""

import inspect
import math
from collections.abc import Iterator
from typing import Annotated, Self

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from mnobench.api.data import Inputs, Samples
from mnobench.api.space import Space

_LISTED = 16  # a vector up to this long is described by its values, and a longer one by moments
_CHANNELS = 4  # that are described by moments
_FURTHEST = 6  # standard deviations; features are cut there, so that no width runs away
_TINY, _HUGE = 1e-30, 1e30
_ROUNDING = 1e-6  # a feature that varies by less than this share is constant
_AT_ONCE = 2**17  # values, so that their features stay in the processor's cache
_FITTED = 2**18  # the most values that the weights are fitted to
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
        widths = []
        for whole, local in self._features(inputs, prediction):
            count = whole.shape[3]
            logs = (self._standard(whole) @ whole.new_tensor(self.weights[:count])).to(local[0])
            for index, feature in enumerate(local, start=count):
                logs = logs.add(self._standard_local(feature, index), alpha=self.weights[index])
            widths.append(logs)
        width = torch.cat(widths).double().exp_()
        return (width * width.new_tensor(self.errors)).view(prediction.shape)

    @classmethod
    def fit(cls, samples: Samples, prediction: Tensor, space: Space) -> Self:
        """The width whose mean is least, once it is scaled to hold most of these functions."""
        prediction = _finite(prediction)
        errors = (prediction - samples.y).abs_().flatten(0, 1)
        grid = space.at(samples.inputs.x[0, 0].double() if samples.inputs.shared else None).grid
        width = cls(
            grid=list(grid) if grid and space.points is not None else None,
            periodic=[axis.periodic for axis in space.axes],
            own_sensors=samples.inputs.sensors is not None,
            sizes=_usual(prediction.flatten(0, 1)),
            errors=_usual(errors),
        )
        # A random part of the points is enough for a few dozen weights.
        count = max(1, _FITTED // errors[:, 0].numel())
        points = torch.randperm(errors.shape[1], generator=torch.Generator().manual_seed(0))[:count]
        pieces = [
            (whole, torch.stack(torch.broadcast_tensors(*(each[:, points] for each in local)), 3))
            for whole, local in width._features(samples.inputs, prediction)
        ]
        whole, local = map(torch.cat, zip(*pieces, strict=True))
        logs = (whole > 0).flatten(0, -2).all(0)
        columns = [values.flatten(0, -2) for values in (_warped(whole, logs), local.double())]
        centres = torch.cat([values.mean(0) for values in columns])
        spreads = torch.cat([values.std(0, correction=0) for values in columns])
        rounding = _ROUNDING * (centres.abs() + (torch.arange(len(centres)) >= len(logs)))
        varies = spreads > rounding + _TINY
        learnt = {"logs": logs, "centres": centres, "spreads": spreads.where(varies, 1.0)}
        width = width.model_copy(update={key: v.tolist() for key, v in learnt.items()})
        each = [width._standard_local(f, i) for i, f in enumerate(local.unbind(3), len(logs))]
        usual = errors.new_tensor(width.errors)
        weights = _narrowest(
            width._standard(whole), torch.stack(each, 3), errors[:, points] / usual, usual
        )
        return width.model_copy(update={"weights": (weights * varies).tolist()})

    def _features(
        self, inputs: Inputs, prediction: Tensor
    ) -> Iterator[tuple[Tensor, list[Tensor]]]:
        """For a few functions at a time: their features [N, 1, C, F], and those of single points.

        Each of the latter has the precision of the inputs, and broadcasts to [N, Q, C].
        """
        batch, step = prediction.shape[:2], max(1, _AT_ONCE // prediction[0, 0].numel())
        u = _summary(inputs.u, 0 if self.own_sensors else _LISTED)
        u = u[..., : u.shape[2] * 3 // 4] if self.own_sensors else u  # their order means nothing
        given = [_summary(inputs.alpha, _LISTED)[:, None].expand(*batch, -1), u]
        shared = torch.cat(given, 2).flatten(0, 1)[:, None, None]
        places = _places(inputs.x.flatten(0, 1)) if inputs.shared else None
        for start in range(0, batch.numel(), step):
            rows = slice(start, start + step)
            values = _finite(prediction.flatten(0, 1)[rows])
            values = values.div_(values.new_tensor(self.sizes)).clamp_(-_HUGE, _HUGE).to(inputs.u)
            fields = [values.abs(), *self._changes(values)]
            means = [field.mean(1, keepdim=True) + 1e-6 for field in fields]
            peaks = [field.amax(1, keepdim=True) + 1e-6 for field in fields]
            whole = [
                torch.stack([*means, *peaks], 3).double(),
                shared[rows].expand(-1, 1, values.shape[2], -1),
            ]
            pairs = zip(fields, means, strict=True)
            local = [self._smoothed(field).div_(mean).add_(0.3).log_() for field, mean in pairs]
            yield torch.cat(whole, 3), local + (places or _places(inputs.x.flatten(0, 1)[rows]))

    def _standard(self, whole: Tensor) -> Tensor:
        centres, spreads = (
            whole.new_tensor(each[: whole.shape[3]]) for each in (self.centres, self.spreads)
        )
        whole = (_warped(whole, torch.tensor(self.logs)) - centres) / spreads
        return whole.clamp(-_FURTHEST, _FURTHEST)

    def _standard_local(self, feature: Tensor, index: int) -> Tensor:
        return (
            (feature - self.centres[index]).div_(self.spreads[index]).clamp_(-_FURTHEST, _FURTHEST)
        )

    def _neighbours(self, values: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        """The values [N, *grid, C] one node before and after, along an axis of the grid."""
        dim, count, wraps = 1 + axis, values.shape[1 + axis], self.periodic[axis]
        ends = values.narrow(dim, 0, 1), values.narrow(dim, count - 1, 1)
        wide = torch.cat([ends[wraps], values, ends[not wraps]], dim)
        return wide.narrow(dim, 0, count), wide.narrow(dim, 2, count)

    def _changes(self, values: Tensor) -> list[Tensor]:
        """The sizes of the first and second differences, where there is a grid."""
        if not self.grid:
            return []
        values = values.unflatten(1, self.grid)
        slope, bend = torch.zeros_like(values), torch.zeros_like(values)
        for axis in range(len(self.grid)):
            before, after = (side - values for side in self._neighbours(values, axis))
            slope += (after - before).abs_()
            bend += after.add_(before).abs_()
        return [slope.flatten(1, -2), bend.flatten(1, -2)]

    def _smoothed(self, values: Tensor) -> Tensor:
        if not self.grid:
            return values
        values = values.unflatten(1, self.grid)
        for axis in [*range(len(self.grid))] * 2:
            values = torch.add(*self._neighbours(values, axis)).add_(values)
        return values.flatten(1, -2).div_(9 ** len(self.grid))


def _places(x: Tensor) -> list[Tensor]:
    """Features [N, Q, 1] of the points [N, Q, D]."""
    features = []
    for along in x.double().unbind(2):
        low, high = along.aminmax(dim=1, keepdim=True)
        unit = (2 * (along - low) / (high - low + _TINY) - 1)[..., None].to(x)
        features += [unit, square := unit.square(), square.square().square()]
    return features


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


class _LBFGS(torch.optim.LBFGS):
    # Its wrapper imports torch's compiler, which takes longer than most runs' bounds.
    add_param_group = inspect.unwrap(torch.optim.LBFGS.add_param_group)


@torch.enable_grad()
def _narrowest(whole: Tensor, local: Tensor, errors: Tensor, usual: Tensor) -> Tensor:
    """The weights. The objective is convex, and its ridge keeps few samples near a flat width."""
    log_errors, log_usual = (errors + 1e-6).log().float(), (usual / usual.max()).log().float()
    weights = whole.new_zeros(whole.shape[3] + local.shape[3], requires_grad=True)
    optimizer = _LBFGS([weights], max_iter=30, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        first, second = weights.split([whole.shape[3], local.shape[3]])
        logs = (whole @ first).float() + local @ second.float()
        scores = (_OVER_POINTS * (log_errors - logs)).logsumexp((1, 2)).double() / _OVER_POINTS
        factor = (_OVER_FUNCTIONS * scores).logsumexp(0) / _OVER_FUNCTIONS
        size = (logs + log_usual).logsumexp((1, 2)).double().logsumexp(0) - math.log(logs.numel())
        value = factor + size + 4 * weights.square().sum() / len(errors)
        (weights.grad,) = torch.autograd.grad(value, weights)
        return value

    optimizer.step(objective)
    return weights.detach()
