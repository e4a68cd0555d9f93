"""Trains a model on the single steps of trajectories."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from mnobench.api import Inputs, Interpolator, Model, Samples
from mnobench.api.data import functions_at
from mnobench.errors import NotApplicable
from mnobench.fitting.augmenting import Objective
from mnobench.fitting.trainer import Trainer
from mnobench.scoring.predict import check_shape

if TYPE_CHECKING:
    from mnobench.tasks.rollout.stepping import Unrolled


class _Candidate(Model):
    """Rolls out the module that is being trained, to measure its validation error."""

    takes_any_points = False

    def __init__(self, unrolled: "Unrolled", inner: nn.Module) -> None:
        super().__init__()
        self.inner, self._forward, self._held = inner, unrolled.forward, unrolled.points_held

    def points_held(self, inputs: Inputs) -> int:
        return self._held(inputs)

    def forward(self, inputs: Inputs) -> Tensor:
        return self._forward(inputs, self.inner)


@dataclass(frozen=True, kw_only=True, eq=False)
class StepTrainer(Trainer):
    """Trains on single steps, and validates on whole rollouts."""

    unrolled: "Unrolled"
    whole: Trainer
    steps: Trainer
    """The trainer on the card's own steps. It keeps them if an architecture swaps `samples`."""

    @property
    def _units(self) -> Tensor:
        return self.unrolled.scale if self.unrolled.increments else super()._units

    @property
    def _is_gridded(self) -> bool:
        """Whether the states of its samples were interpolated from their meshes to a grid."""
        return bool(self.steps.problem.u.most) and not self.problem.u.most

    @cached_property
    def _from_grid(self) -> Interpolator:
        return Interpolator(self.problem.u).to(self.device)

    def error(self, model: nn.Module) -> float:
        if self.validation is not self.steps.validation:
            return super().error(model)
        return self.whole.error(_Candidate(self.unrolled, model))

    def _objective(self, model: nn.Module, own: Objective | None) -> Objective:
        usual, recipe = super()._objective(model, own), self.recipe
        if recipe.unroll == 1:
            return (lambda batch: usual(self._disturbed(batch))) if recipe.input_noise else usual
        if own is not None:
            raise NotApplicable("`training.unroll` needs the recipe's loss; the model has its own")
        if self._is_gridded:
            raise NotApplicable("`training.unroll` on meshes needs a model that reads the meshes")
        return lambda batch: self._through_steps(model, batch)

    def _disturbed(self, batch: Samples) -> Samples:
        """Adds noise to half of the states. Their targets still lead to the true next frame."""
        unrolled, state = self.unrolled, batch.inputs.u
        size = self.recipe.input_noise * unrolled.spread.tile(unrolled.history)
        chosen = torch.rand_like(state[..., :1, :1]) < 0.5
        noisy = state.clone()
        noisy[..., : len(size)] += torch.randn_like(state[..., : len(size)]) * size * chosen
        if self._is_gridded:
            noise = (noisy - state)[..., : unrolled.channels]
            at_nodes = self._from_grid(noise, batch.inputs.x)
            y = batch.y - at_nodes / unrolled.scale if unrolled.increments else batch.y
        else:
            y = unrolled.target(noisy, unrolled.following(state, batch.y), unrolled.scale)
        return replace(batch, inputs=replace(batch.inputs, u=noisy), y=y)

    def _through_steps(self, model: nn.Module, batch: Samples) -> Tensor:
        """The mean loss over the next `unroll` steps, or as many as a trajectory has left."""
        unrolled, stored = self.unrolled, self.steps.samples
        ids, order = self._sorted_ids
        wanted = batch.ids.to(ids.device).contiguous()
        places = order[torch.searchsorted(ids, wanted).clamp(max=len(ids) - 1)]
        if (stored.ids.flatten()[places] != wanted).any():
            raise NotApplicable("`training.unroll` needs the card's samples; the model has its own")
        length = stored.ids.shape[1] // self.whole.samples.ids.shape[1]
        left = 1 + places % length  # a trajectory's last step comes first
        inputs = self._disturbed(batch).inputs if self.recipe.input_noise else batch.inputs
        state, total = inputs.u, torch.zeros((), device=inputs.u.device)

        def taken(values: Tensor, at: Tensor) -> Tensor:
            """A batch of meshes has less padding than the stored ones."""
            return functions_at(values, at)[:, :, : inputs.u.shape[2]].to(inputs.u)

        for step in range(min(self.recipe.unroll, length)):
            at = places - (left - 1).clamp(max=step)
            true_state, y = taken(stored.inputs.u, at), taken(stored.y, at)
            frame = unrolled.following(state, check_shape(model(replace(inputs, u=state)), y))
            true = replace(batch, inputs=replace(inputs, u=true_state), y=y)
            losses = self._loss(unrolled.target(true_state, frame, unrolled.scale), true)
            total = total + losses.where((step < left).to(losses.device), 0).sum()
            later = taken(stored.inputs.u, places - (left - 1).clamp(max=step + 1))
            state = unrolled.moved(state, frame, unrolled.given_in(later))
        return total / left.clamp(max=self.recipe.unroll).sum().item()

    @cached_property
    def _sorted_ids(self) -> tuple[Tensor, Tensor]:
        ids, order = self.steps.samples.ids.flatten().sort()
        return ids, order
