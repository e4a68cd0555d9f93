"""The bounded losses in which bounds are stated."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api.relative import error_ratio


@dataclass(frozen=True, kw_only=True)
class Loss(ABC):
    """A bounded loss, in which a bound is stated.

    A subclass sets `name`, and defines `ceiling` and `__call__`. The loss of every function must
    lie in [0, ceiling], because certificates rely on that range; the harness checks it. Override
    `lipschitz` if the loss has a finite slope, which bounds from a Rademacher complexity need.
    """

    name: ClassVar[str]

    @property
    @abstractmethod
    def ceiling(self) -> float: ...

    @abstractmethod
    def __call__(self, prediction: Tensor, y: Tensor) -> Tensor:
        """The loss [A, U] of each function, from predictions and targets [A, U, Q, C]."""

    @property
    def label(self) -> str:
        """What records call it."""
        return self.name

    def lipschitz(self, y: Tensor) -> float:
        """Its slope at these targets, for predictions in the root-mean-square norm."""
        return math.inf


@dataclass(frozen=True, kw_only=True)
class ClippedRelL2(Loss):
    """min(1, |prediction - y| / max(|y|, floor)), in root-mean-square norms; 0 / 0 is 0."""

    name: ClassVar[str] = "clipped_rel_l2"
    floor: float = 0.0

    @property
    def ceiling(self) -> float:
        return 1.0

    @property
    def label(self) -> str:
        # A floor lowers the loss, so a bound on it does not bound the plain relative error.
        return "floored_rel_l2" if self.floor else self.name

    def __call__(self, prediction: Tensor, y: Tensor) -> Tensor:
        error, size = _rms(prediction - y), _rms(y).clamp(min=self.floor)
        return error_ratio(error, size).nan_to_num(1.0).clamp(max=1)

    def lipschitz(self, y: Tensor) -> float:
        return _rms(y.double()).min().clamp(min=self.floor).reciprocal().item()


@dataclass(frozen=True, kw_only=True)
class ClippedMSE(Loss):
    """The mean squared error of the prediction clipped to [-beta, beta], for |y| <= beta."""

    name: ClassVar[str] = "clipped_mse"
    beta: float

    @property
    def ceiling(self) -> float:
        return 4 * self.beta**2

    def __call__(self, prediction: Tensor, y: Tensor) -> Tensor:
        return (prediction.clamp(-self.beta, self.beta) - y).square().mean((-2, -1))

    def lipschitz(self, y: Tensor) -> float:
        return 4 * self.beta


def _rms(values: Tensor) -> Tensor:
    return torch.linalg.vector_norm(values, dim=(-2, -1)) / math.sqrt(values.shape[-2:].numel())


CLIPPED_REL_L2 = ClippedRelL2()
