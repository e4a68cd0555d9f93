"""Errors over all the points and channels of a function."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from mnobench.api import Family, Metric, NotApplicable, Samples, Space, error_ratio, relative_error
from mnobench.api.metric import space_of


@dataclass(frozen=True, kw_only=True)
class RelL2(Metric):
    """The mean over test functions of |prediction - y| / |y|, over all points and channels.

    A function whose target is zero counts 0 if it is predicted exactly, and 1 otherwise.
    """

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        return relative_error(prediction, y)


@dataclass(frozen=True, kw_only=True)
class AreaL2(Metric):
    """The mean relative L2 error, with each node weighted by its area.

    A finely meshed region then counts by its size, and not by its number of nodes.
    """

    def per_batch(self, prediction: Tensor, samples: Samples, family: Family) -> Tensor:
        if samples.weights is None or not space_of(samples, family).areas:
            raise NotApplicable("needs a mesh whose cells are known")
        root = samples.weights.double().sqrt()
        return relative_error(prediction * root, samples.y * root)


@dataclass(frozen=True, kw_only=True)
class ScaledL1(Metric):
    """The median over test functions of sum |prediction - y| / sum |y - m|.

    This is the relative L1 error after targets are scaled to [0, 1], as in CNO's benchmarks
    (Raonic et al., arXiv 2302.01178). m is the least target value that the file states, under the
    key that the card gives as `minimum`. Where m < 0, it can be far below the plain relative error.
    """

    minimum: float | None = None
    """m itself, in place of the file's. With 0, this is the plain median relative L1 error."""

    def per_batch(self, prediction: Tensor, samples: Samples, family: Family) -> Tensor:
        if (least := family.target_minimum() if self.minimum is None else self.minimum) is None:
            raise NotApplicable("needs the setting `minimum`, in the metric or in a file's card")
        y = samples.y
        return error_ratio((prediction - y).abs().sum((2, 3)), (y - least).abs().sum((2, 3)))

    def reduce(self, values: Tensor) -> float:
        return float(np.median(values.numpy()))


@dataclass(frozen=True, kw_only=True)
class MSE(Metric):
    """The mean of (prediction - y)^2 over functions, points and channels."""

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        return (prediction - y).square().mean((2, 3))


@dataclass(frozen=True, kw_only=True)
class MaxError(Metric):
    """The largest |prediction - y| over all test functions, points and channels."""

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        return (prediction - y).abs().amax((2, 3))

    def reduce(self, values: Tensor) -> float:
        return values.max().item()
