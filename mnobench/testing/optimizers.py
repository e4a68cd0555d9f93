"""Conformance checks for optimizers. Each check's docstring is shown when it fails."""

import io
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from mnobench.api import Named, Optimizer, Recipe
from mnobench.fitting.optimizer import ScheduledOptimizer
from mnobench.testing.group import ComponentGroup, require, require_close
from mnobench.testing.pretend import DEVICE

_STEPS = 12


class OptimizerChecks(ComponentGroup[Optimizer]):
    foundations = (*ComponentGroup.foundations, "seeding")

    def descent(self) -> None:
        """`build` must return a torch optimizer that lowers the loss, for parameters of any number
        of axes."""
        losses = _losses(self.named)
        require(losses[-1] < losses[0], f"the loss went from {losses[0]:.3g} to {losses[-1]:.3g}")

    def seeding(self) -> None:
        """Draw random numbers from torch's global generator, and keep nothing between fits."""
        require_close(_losses(self.named), _losses(self.named), "two fits with one seed differ")

    def recipe(self) -> None:
        """Apply `recipe.lr` and `recipe.weight_decay`, or raise `NotApplicable` for a decay other
        than 0. In `step`, read each group's "lr", which the schedule changes."""
        changes: dict[str, Any] = {"lr": 3e-3, "weight_decay": 0.5, "schedule": "constant"}
        for key, value in changes.items():
            changed = _losses(self.named, **{key: value})
            require(not changed.equal(_losses(self.named)), f"it ignores `training.{key}`")

    def restore(self) -> None:
        """A stopped fit resumes from the optimizer's `state_dict`. Keep all that changes in its
        `state` or `param_groups`, as tensors, numbers, lists and dictionaries."""
        resumed = _losses(self.named, resume_at=_STEPS // 2)
        require_close(resumed, _losses(self.named), "a resumed fit differs")

    def device(self) -> None:
        """It must work on a GPU, which this check simulates. Make its state with `zeros_like`."""
        self.bench.on_device(_losses, self.named, DEVICE)


def _losses(named: Named[Any], device: str = "cpu", resume_at: int = 0, **keys: Any) -> Tensor:
    """The loss before each step of a small regression, whose parameters have one to three axes."""
    recipe = replace(Recipe(optimizer=named, steps=_STEPS, weight_decay=0), **keys)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv1d(2, 3, 3), nn.Tanh(), nn.Linear(4, 2)).to(device)
    u, parameters = torch.randn(16, 2, 6).to(device), list(model.parameters())
    optimizer, losses = ScheduledOptimizer(model, parameters, recipe), []

    def evaluate() -> Tensor:
        loss = (model(u) - u[:, :1, :2]).square().mean()
        optimizer.set_gradients(torch.autograd.grad(loss, parameters))
        return loss.detach()

    for step in range(1, _STEPS + 1):
        if step == resume_at:
            torch.save(optimizer.state_dict(), file := io.BytesIO())
            optimizer = ScheduledOptimizer(model, parameters, recipe)
            optimizer.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        torch.manual_seed(step)  # a checkpoint holds the global generators too
        losses.append(evaluate())
        optimizer.step(step, _STEPS, evaluate)
    return torch.stack(losses)
