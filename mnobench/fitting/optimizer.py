"""Runs a recipe's optimizer, whoever wrote it, on the recipe's schedule."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mnobench.api import Recipe
from mnobench.errors import MnobenchError, NotApplicable
from mnobench.fitting.losses import running
from mnobench.isolation import random_states, set_random_states


def rate_share(recipe: Recipe, step: int, total: int) -> float:
    """The learning rate at a step, counted from 1, as a share of the peak rate."""
    rise = max(1.0, recipe.warmup * total)
    left = min((total + 1 - step) / (total + 1 - rise), 1.0)
    falls = {"linear": left, "cosine": (1 - math.cos(math.pi * left)) / 2, "constant": 1.0}
    most = recipe.optimizer.component.first_step if step == 1 else 1.0
    return min(step / rise, falls[recipe.schedule], most)


class ScheduledOptimizer:
    """The torch optimizer that a recipe names, with the peak rate of each parameter group."""

    def __init__(self, model: nn.Module, parameters: list[nn.Parameter], recipe: Recipe) -> None:
        self._part, self._parameters, self._recipe = recipe.optimizer.part, parameters, recipe
        with running(self._part):
            self._optimizer = self._part.component.build_for(model, list(parameters), recipe)
            if not isinstance(self._optimizer, torch.optim.Optimizer):
                got = type(self._optimizer).__name__
                raise MnobenchError(f"`build` returned a {got}; expected a torch.optim.Optimizer")
            closure = inspect.signature(self._optimizer.step).parameters.get("closure")
            self._needs_closure = closure is not None and closure.default is closure.empty
            if self._needs_closure and recipe.quantise:
                raise NotApplicable("`quantise` needs one evaluation of the loss in each step")
        self._peaks = [group.get("lr") for group in self._optimizer.param_groups]

    def set_gradients(self, gradients: Sequence[Tensor]) -> None:
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            # Unlike those of `backward`, these may share memory or have other strides.
            foreign = self._part.foreign
            parameter.grad = torch.empty_like(parameter).copy_(gradient) if foreign else gradient

    def step(self, step: int, total: int, evaluate: Callable[[], Tensor]) -> None:
        """`evaluate` sets the gradients of this step's batch again, and returns its loss."""
        share = rate_share(self._recipe, step, total)
        for group, peak in zip(self._optimizer.param_groups, self._peaks, strict=True):
            if peak is not None:
                group["lr"] = peak * share
        with running(self._part):
            self._optimizer.step(*[_repeatable(evaluate)] if self._needs_closure else [])
        for parameter in self._parameters:
            parameter.grad = None

    def replan(self, steps: int) -> None:
        with running(self._part):
            self._part.component.replan(self._optimizer, steps)

    def state_dict(self) -> dict[str, Any]:
        with running(self._part):
            return self._optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        with running(self._part):
            self._optimizer.load_state_dict(state)


def _repeatable(evaluate: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """A closure with the same dropout and noise in each call, as a line search needs."""
    generators = random_states()

    @torch.enable_grad()
    def closure() -> Tensor:
        set_random_states(generators)
        return evaluate()

    return closure
