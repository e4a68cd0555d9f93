"""Root mean squared errors, plain and normalised."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import Metric, NonNegative, NotApplicable, Space, error_ratio
from mnobench_metrics.frames import frames


@dataclass(frozen=True, kw_only=True)
class RMSE(Metric):
    """sqrt(mean over space of e^2), averaged over channels, times and functions (PDEBench).

    Where each function is a single point, as in a table, the mean under the root is taken over the
    test set instead, separately for each target.
    """

    smooth: ClassVar[bool] = True

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        squares = frames(prediction - y, space).square().mean(-1)
        return squares if y.shape[2] == 1 else squares.sqrt().mean(-1)

    def reduce(self, values: Tensor) -> float:
        return (values if self.is_mean(values) else values.mean((0, 1)).sqrt()).mean().item()

    def is_mean(self, values: Tensor) -> bool:
        return values.ndim == 2


@dataclass(frozen=True, kw_only=True)
class NRMSE(Metric):
    """sqrt(mean e^2 / (mean y^2 + eps)) over space, averaged over channels, times and functions.

    Where the denominator is zero, an exact prediction counts 0 and any other counts 1.
    """

    eps: NonNegative = 0.0
    """Added to the denominator. PDEBench uses 0, and The Well uses 1e-7."""

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        error, size = (frames(v, space).square().mean(-1) for v in (prediction - y, y))
        return error_ratio(error, size + self.eps).sqrt().mean(-1)


@dataclass(frozen=True, kw_only=True)
class VRMSE(Metric):
    """sqrt(mean e^2 / (var y + eps)) over space, averaged over channels, times and functions.

    As in The Well, the variance divides by n - 1.
    """

    eps: NonNegative = 1e-7
    """Added to the denominator, as in The Well. It has the units of y^2: lower it for small y."""

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        if y.shape[2] < 2:
            raise NotApplicable("needs two or more points for each function; `rrmse` suits tables")
        error = frames(prediction - y, space).square().mean(-1)
        return error_ratio(error, frames(y, space).var(-1) + self.eps).sqrt().mean(-1)


@dataclass(frozen=True, kw_only=True)
class RRMSE(Metric):
    """sqrt(mean e^2 / var y) over the whole test set, averaged over the targets (channels).

    Targets count equally whatever their units, and the best constant scores 1. A constant target
    counts 0 if it is predicted exactly, and 1 otherwise.
    """

    smooth: ClassVar[bool] = True

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        within, mean = torch.var_mean(y, dim=2, correction=0)
        return torch.stack([(prediction - y).square().mean(2), within, mean], dim=2)

    def reduce(self, values: Tensor) -> float:
        error, within, mean = values.flatten(0, 1).unbind(1)
        variance = within.mean(0) + mean.var(0, correction=0)
        return error_ratio(error.mean(0), variance).sqrt().mean().item()
