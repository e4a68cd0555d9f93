"""The mean of several fits of one architecture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from mnobench.api import Count, Inputs, Model, Problem, Samples, Training
from mnobench.api.data import copied
from mnobench_models.members import AroundMember, MembersOwn

_APART = 1_000_003  # the seeds of the members' batches


@dataclass(frozen=True, kw_only=True)
class Ensemble(AroundMember):
    """The mean of several fits of `member`, which differ in their first weights and their batches.

    They share the budget evenly. That pays once a single fit has more time than it can use, and
    its error on the training data is far below that on new data.
    """

    from_scratch = True
    own_sensors: ClassVar[Any] = MembersOwn()
    own_rollouts: ClassVar[Any] = MembersOwn()
    shared_points: ClassVar[Any] = MembersOwn()
    learns: ClassVar[Any] = MembersOwn()

    count: Annotated[Count, Field(le=64)] = 4
    """The number of fits."""

    def build(self, problem: Problem) -> "EnsembleModel":
        return EnsembleModel([self._member.build(problem) for _ in range(self.count)])

    def fit(self, model: "EnsembleModel", training: Training) -> None:
        recipe = training.recipe
        epochs = recipe.epochs and recipe.epochs / self.count
        recipe = replace(recipe, steps=max(1, recipe.steps // self.count), epochs=epochs)
        for index, member in enumerate(model.members):
            own = replace(training, recipe=recipe, seed=training.seed + _APART * index)
            self._member.fit(member, own)

    def restore(self, problem: Problem, state: Mapping[str, Tensor]) -> Model:
        prefixes = [f"members.{index}." for index in range(self.count)]
        parts = [{k[len(p) :]: t for k, t in state.items() if k.startswith(p)} for p in prefixes]
        if sum(map(len, parts)) < len(state):
            raise RuntimeError(f"the weights are those of more than {self.count} members")
        return EnsembleModel([self._member.restore(problem, part) for part in parts])


class EnsembleModel(Model):
    def __init__(self, members: Sequence[Model]) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)
        self.takes_any_points, self.reads_u = members[0].takes_any_points, members[0].reads_u

    def forward(self, inputs: Inputs) -> Tensor:
        return torch.stack([member(copied(inputs)) for member in self.members]).mean(0)

    def calibrate_weights(self, samples: Samples) -> None:
        for member in self.members:
            member.calibrate_weights(samples)

    def at_resolution(self, problem: Problem) -> Model | None:
        moved = [member.at_resolution(problem) for member in self.members]
        return None if None in moved else EnsembleModel(moved)

    def points_held(self, inputs: Inputs) -> int:
        return self.members[0].points_held(inputs)

    def count_parameters(self) -> int:
        return sum(member.count_parameters() for member in self.members)
