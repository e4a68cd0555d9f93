"""The optimizers that a recipe can name."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import nn

from mnobench.api import Optimizer, Recipe
from mnobench_training.soap import Soap

_DENSE = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


@dataclass(frozen=True, kw_only=True)
class SOAP(Optimizer):
    """SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner.

    Its averages run over 4 to 20 steps, more in a longer fit. Weight decay applies to matrices.
    """

    from_scratch = True
    # It has no rotations yet in its first step, so that step moves all rows of a matrix much the
    # same way. At the peak rate, which a short run reaches at once, it throws a wide model far off.
    first_step = 0.1
    rotates: ClassVar[bool] = True

    def build(self, parameters: list[nn.Parameter], recipe: Recipe) -> Soap:
        return self.build_for(nn.Module(), parameters, recipe)

    def build_for(self, model: nn.Module, parameters: list[nn.Parameter], recipe: Recipe) -> Soap:
        return Soap(
            parameters,
            lr=recipe.lr,
            memory=_memory(recipe.steps),
            weight_decay=recipe.weight_decay,
            rotate=self.rotates,
            dense={layer.weight for layer in model.modules() if isinstance(layer, _DENSE)},
        )

    def replan(self, optimizer: torch.optim.Optimizer, steps: int) -> None:
        optimizer.param_groups[0]["memory"] = _memory(steps)

    def preload(self) -> None:
        """It does not need torch's compiler."""


@dataclass(frozen=True, kw_only=True)
class Adam(SOAP):
    """`soap` without its rotations. This is a variant of AdamW; for torch's own, use `adamw`.

    Its averages run over 4 to 20 steps, more in a longer fit. Updates are clipped, a matrix with
    many inputs takes shorter steps, and weight decay applies to matrices only.
    """

    from_scratch = True
    first_step = 1.0
    rotates = False


@dataclass(frozen=True, kw_only=True)
class AdamW(Optimizer):
    """torch's AdamW, with its default betas. Weight decay applies to all parameters."""

    from_scratch = True

    def build(self, parameters: list[nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
        return torch.optim.AdamW(parameters, lr=recipe.lr, weight_decay=recipe.weight_decay)


def _memory(steps: int) -> int:
    """The steps that the optimizer averages over. A short run changes quickly, so it has few."""
    return min(max(round(math.sqrt(steps) / 3), 4), 20)
