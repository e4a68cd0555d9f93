"""The training losses that a recipe can name. None depends on the units of the targets."""

import math
from abc import abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import NotApplicable, Samples, Space, TrainingLoss
from mnobench.api.grids import slopes
from mnobench.api.moments import spread_and_mean

_FLOOR = 0.05  # of the typical target size: smaller targets get no extra weight in training


class _Targets:
    """The space of the training targets, and their typical sizes after scaling by `unit`."""

    def __init__(self, samples: Samples, space: Space) -> None:
        spreads, means = (t.cpu() for t in spread_and_mean(samples.y))
        # Rescale extreme targets, whose squares would overflow or underflow in float32. Scaling by
        # a power of two is exact.
        exponent = math.frexp(torch.hypot(spreads, means).max().item())[1]
        self.unit = 2.0 ** -max(exponent, -126) if abs(exponent) > 16 else 1.0
        spreads, means = spreads * self.unit, means * self.unit
        sizes = torch.hypot(spreads, means)
        self.size = sizes.square().mean().sqrt().item() or 1.0
        self.spread = spreads.square().mean().sqrt().item() or self.size
        sizes = sizes.where(sizes > 0, self.size)
        self.space, self.channel_sizes = space, sizes.float()
        self.relative_spread = (spreads / sizes).max().item() or 1.0


class _Scaled(TrainingLoss):
    """A loss that measures errors against the training targets. Call `prepared` first."""

    physical = False
    targets: _Targets

    def prepared(self, samples: Samples, space: Space) -> Self:
        loss = copy(self)
        object.__setattr__(loss, "targets", _Targets(samples, space))  # it is no setting
        return loss

    def per_batch(self, prediction: Tensor, samples: Samples, family: Any) -> Tensor:
        y, unit = samples.y, self.targets.unit
        if samples.weights is not None:
            weights = self._weights(samples.weights)
            factors = (weights / weights.mean(2, keepdim=True)).sqrt()
            prediction, y = prediction * factors, y * factors
        if unit != 1:
            prediction, y = prediction * unit, y * unit
        return self._of(prediction - y, y)

    def _weights(self, areas: Tensor) -> Tensor:
        """Every point counts alike, except padding."""
        return (areas > 0).to(areas.dtype)

    @abstractmethod
    def _of(self, error: Tensor, y: Tensor) -> Tensor: ...


@dataclass(frozen=True, kw_only=True)
class MSE(_Scaled):
    """The mean squared error, divided by the variance of the training targets."""

    from_scratch = True

    def _of(self, error: Tensor, y: Tensor) -> Tensor:
        return error.square().mean((2, 3)) / self.targets.spread**2


@dataclass(frozen=True, kw_only=True)
class RelL2(_Scaled):
    """|prediction - y| / |y| in the L2 norm, with |y| at least 5 % of the typical target's."""

    from_scratch = True

    @property
    def gain(self) -> float:
        # Targets far from zero have tiny relative errors. This keeps gradients at their usual size.
        return self.targets.size / self.targets.spread

    def _of(self, error: Tensor, y: Tensor) -> Tensor:
        floor = _FLOOR * self.targets.size * math.sqrt(y.shape[2] * y.shape[3])
        return vector_norm(error, dim=(2, 3)) / vector_norm(y, dim=(2, 3)).clamp(min=floor)


@dataclass(frozen=True, kw_only=True)
class AreaL2(RelL2):
    """`rel_l2` with the nodes of a mesh weighted by their areas."""

    from_scratch = True

    def prepared(self, samples: Samples, space: Space) -> Self:
        if not space.areas:
            raise NotApplicable("the loss area_l2 needs a mesh whose cells are known")
        return super().prepared(samples, space)

    def _weights(self, areas: Tensor) -> Tensor:
        return areas


@dataclass(frozen=True, kw_only=True)
class ChannelRelL2(_Scaled):
    """The mean over channels of `rel_l2`, so that small channels count as much as large ones."""

    from_scratch = True

    @property
    def gain(self) -> float:
        return 1 / self.targets.relative_spread

    def _of(self, error: Tensor, y: Tensor) -> Tensor:
        targets = self.targets
        targets.channel_sizes = targets.channel_sizes.to(y.device)
        floors = _FLOOR * targets.channel_sizes * math.sqrt(y.shape[2])
        return (self._norms(error) / self._norms(y).maximum(floors)).mean(2)

    def _norms(self, values: Tensor) -> Tensor:
        """The norm [A, U, C] of each channel."""
        return vector_norm(values, dim=2)


@dataclass(frozen=True, kw_only=True)
class H1(ChannelRelL2):
    """`channel_rel_l2` of the values and their derivatives in space. It needs a whole grid."""

    from_scratch = True
    needs_whole_grid = True

    @property
    def gain(self) -> float:
        return 1.0

    def _norms(self, values: Tensor) -> Tensor:
        return vector_norm(torch.cat([values, *slopes(values, self.targets.space)], dim=2), dim=2)


@dataclass(frozen=True, kw_only=True)
class Residual(TrainingLoss):
    """The metric `residual`. It reads no target, so it also serves `training.unsolved`."""

    from_scratch = True
    needs_whole_grid = needs_own_nodes = True

    def per_batch(self, prediction: Tensor, samples: Samples, family: Any) -> Tensor:
        return family.residual(samples.inputs, prediction)
