"""Errors over all the points and channels of a function."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import Metric, Space


@dataclass(frozen=True, kw_only=True)
class RelL2(Metric):
    """The mean over test functions of |prediction - y| / |y|, over all points and channels.

    A function whose target is zero counts 0 if it is predicted exactly, and 1 otherwise.
    """

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        error, size = vector_norm(prediction - y, dim=(2, 3)), vector_norm(y, dim=(2, 3))
        return torch.where(size > 0, error / size, error.sign())


@dataclass(frozen=True, kw_only=True)
class MSE(Metric):
    """The mean of (prediction - y)^2 over functions, points and channels."""

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        return (prediction - y).square().mean((2, 3))
