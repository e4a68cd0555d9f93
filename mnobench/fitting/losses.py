"""The training losses that a recipe can name. None depends on the units of the targets."""

import math

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import Samples, Space
from mnobench.api.grids import slopes
from mnobench.api.moments import spread_and_mean
from mnobench.errors import NotApplicable

_FLOOR = 0.05  # of the typical target size: smaller targets get no extra weight in training
_WHOLE = ("rel_l2", "area_l2")


class TrainingLoss:
    def __init__(self, name: str, samples: Samples, space: Space) -> None:
        self._name, self._space = name, space
        on_grid = space.grid and samples.inputs.shared and samples.y.shape[2] == space.size
        if name == "h1" and not on_grid:
            raise NotApplicable("the loss h1 needs training targets on a grid")
        if name == "area_l2" and not space.areas:
            raise NotApplicable("the loss area_l2 needs a mesh whose cells are known")
        spreads, means = (t.cpu() for t in spread_and_mean(samples.y[:4096]))
        # Rescale extreme targets, whose squares would overflow or underflow in float32. Scaling by
        # a power of two is exact.
        exponent = math.frexp(torch.hypot(spreads, means).max().item())[1]
        self._unit = 2.0 ** -max(exponent, -126) if abs(exponent) > 16 else 1.0
        spreads, means = spreads * self._unit, means * self._unit
        sizes = torch.hypot(spreads, means)
        self._size = sizes.square().mean().sqrt().item() or 1.0
        self._spread = spreads.square().mean().sqrt().item() or self._size
        sizes = sizes.where(sizes > 0, self._size)
        self._sizes = sizes.float()
        gains = {
            **dict.fromkeys(_WHOLE, self._size / self._spread),
            "channel_rel_l2": 1 / ((spreads / sizes).max().item() or 1.0),
        }
        self.gain = gains.get(name, 1.0)
        """A factor on the loss. Targets far from zero have tiny relative errors, and this keeps the
        gradients at their usual size."""

    def __call__(self, prediction: Tensor, y: Tensor, weights: Tensor | None = None) -> Tensor:
        """The loss [A, U] of each function. Points of weight 0 are padding."""
        if weights is not None:
            weights = weights if self._name == "area_l2" else (weights > 0).to(weights.dtype)
            factors = (weights / weights.mean(2, keepdim=True)).sqrt()
            prediction, y = prediction * factors, y * factors
        if self._unit != 1:
            prediction, y = prediction * self._unit, y * self._unit
        if self._name == "mse":
            return (prediction - y).square().mean((2, 3)) / self._spread**2
        if self._name in _WHOLE:
            floor = _FLOOR * self._size * math.sqrt(y.shape[2] * y.shape[3])
            error, size = (vector_norm(v, dim=(2, 3)) for v in (prediction - y, y))
            return error / size.clamp(min=floor)
        self._sizes = self._sizes.to(y.device)
        floors = _FLOOR * self._sizes * math.sqrt(y.shape[2])
        return (self._norms(prediction - y) / self._norms(y).maximum(floors)).mean(2)

    def _norms(self, values: Tensor) -> Tensor:
        """The norm [A, U, C] of each channel. For `h1` it includes the derivatives."""
        if self._name == "h1":
            values = torch.cat([values, *slopes(values, self._space)], dim=2)
        return vector_norm(values, dim=2)
