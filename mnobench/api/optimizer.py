"""The optimizers that models are trained with."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import nn

from mnobench.api.settings import Settings

if TYPE_CHECKING:
    from mnobench.api.training import Recipe


class Optimizer(Settings, ABC):
    """Builds the torch optimizer of a fit: a suite's `training: {optimizer: ...}`.

    Write a subclass as a frozen, keyword-only dataclass that defines `build`. The trainer does this
    with the result:
    - It takes each parameter group's `lr` as its peak rate, and scales that by the schedule.
    - It sets the gradients and calls `step`. If `step` requires a closure, as that of L-BFGS does,
      it gets one that evaluates the same batch again.
    - It shortens any of the first eight steps that raises the loss of its own batch.
    - It keeps the optimizer's `state_dict` in checkpoints.
    """

    from_scratch: ClassVar[bool | None] = None
    """True says that it uses no data or pretrained weights of its own, as
    `Architecture.from_scratch` does. Without it, bounds that refit a model decline."""
    first_step: ClassVar[float] = 1.0
    """The greatest share of the peak rate that the first step gets."""

    @abstractmethod
    def build(self, parameters: list[nn.Parameter], recipe: "Recipe") -> torch.optim.Optimizer:
        """A new optimizer. Apply `recipe.lr` and `recipe.weight_decay` here: nothing else does."""

    def build_for(
        self, model: nn.Module, parameters: list[nn.Parameter], recipe: "Recipe"
    ) -> torch.optim.Optimizer:
        """Override this if the optimizer must know which layers the parameters belong to."""
        return self.build(parameters, recipe)

    def replan(self, optimizer: torch.optim.Optimizer, steps: int) -> None:
        """With a budget in seconds, this is told a new estimate of all `steps` now and then."""

    def preload(self) -> None:
        """Imports what `build` needs, before the clock of a fit starts."""
        import_module("torch._dynamo")  # torch's own optimizers load it, which takes a second
