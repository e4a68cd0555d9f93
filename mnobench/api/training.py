"""What an architecture is given to fit a model with."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from mnobench.api.data import Samples
from mnobench.api.settings import Count, Fraction, NonNegative, Positive, Settings
from mnobench.api.space import Problem


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """How every gradient-trained model is trained: a suite's `training` key."""

    steps: Count = 2000
    """The budget. It is in steps and not seconds, so that a seed reproduces its result."""
    lr: Positive = 1e-2
    """The peak learning rate, which then falls linearly to zero."""
    warmup: Fraction = 0.05
    """The share of the steps over which the learning rate rises."""
    weight_decay: NonNegative = 0.01
    """Decoupled decay of the weight matrices."""
    optimizer: Literal["soap", "adam"] = "soap"
    loss: Literal["rel_l2", "mse"] = "rel_l2"
    batch: Count = 256
    """Functions in each step."""
    batch_n_u: Count = 4
    """How many of them share an operator."""
    batch_n_x: Count = 512
    """Query points in each step; a random subset where functions have more."""
    checks: Count = 10
    """How often the validation error is measured. The best weights are kept."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Training(ABC):
    """The training and validation data, on the model's device, and the shared trainer."""

    problem: Problem
    samples: Samples
    validation: Samples
    """For every choice that is not fitted: ridge, scales, stopping."""
    recipe: Recipe
    seed: int
    device: str

    @abstractmethod
    def minimize(
        self,
        model: nn.Module,
        *,
        penalty: Callable[[], Tensor] | None = None,
        after_step: Callable[[], None] | None = None,
        objective: Callable[[Samples], Tensor] | None = None,
    ) -> None:
        """Train the parameters of `model`, and keep those with the least validation error.

        `penalty` is added to the loss. `after_step` runs without gradients, before the first step
        and after each, for instance to project onto constraints. `objective` replaces the
        recipe's loss on a batch. `dataclasses.replace` gives a trainer for other samples.
        """

    @abstractmethod
    def error(self, model: nn.Module) -> float:
        """The recipe's loss on the validation data."""
