"""A card's `rollout` key: a model learns one step of a trajectory, and is scored on many."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, ClassVar

from torch import Tensor

from mnobench.api import Family, Inputs, NotApplicable, Problem, Rollout, Samples
from mnobench.scoring.fitted import Fitted
from mnobench.suite.schema import Card
from mnobench.tasks.base import Sampling, Task
from mnobench.tasks.rollout import blowups, scores
from mnobench.tasks.rollout.framing import Framing
from mnobench.tasks.rollout.stepping import Unrolled
from mnobench.tasks.rollout.timeline import Timeline, time_axis
from mnobench.tasks.rollout.windows import TrajectoryWindows


class RolloutTask(Task):
    adapters = (Unrolled,)
    metrics = ("rollout", "rel_l2", "mse", "spectrum")
    training: ClassVar = {"input_noise": 3e-3}  # with much less, many models blow up
    beyond_training = Unrolled.no_structure
    counts_epochs = may_overflow = any_length = True

    @classmethod
    def family(cls, card: Card, family: Family) -> Family:
        assert card.rollout
        return family.for_rollout(card.rollout)

    @classmethod
    def plan(
        cls,
        card: Card,
        family: Family,
        problem: Problem,
        earlier: Sequence[Sampling],
        generated: bool,
    ) -> Sampling:
        assert card.rollout
        return TrajectoryWindows.plan(family, problem, card.rollout)

    @property
    def _settings(self) -> Rollout:
        assert self.problem.rollout
        return self.problem.rollout

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline.of(self.problem)

    def _framing(self, inputs: Inputs) -> Framing:
        return Framing.of(self._timeline, self._settings.history, inputs)

    def contained(self, prediction: Tensor, samples: Samples) -> Tensor:
        return blowups.contained(prediction, samples, self._framing(samples.inputs))

    def uncontained(self, prediction: Tensor, samples: Samples) -> Tensor:
        return blowups.unbounded(prediction, samples, self._framing(samples.inputs))

    def validation_error(self, fitted: Fitted, validation: Samples) -> float:
        return scores.validation_error(fitted, validation, self._framing)

    def follower(self) -> scores.ByStep:
        return scores.ByStep(self._timeline.dt, self._framing)

    def traits(self) -> Mapping[str, object]:
        own = self._settings
        described = f"history {own.history}, target {own.target}"
        return {"rollout": described, "frames of forcing": own.forcing_frames}

    def exported_keys(self) -> Mapping[str, Any]:
        return {"rollout": {key: value for key, value in asdict(self._settings).items() if value}}

    def exported(self) -> Problem:
        if time_axis(self.problem.alpha) is not None or self._settings.forcing_frames:
            raise NotApplicable("its steps differ from one another, by their time or their forcing")
        if self.problem.v.most:
            raise NotApplicable("each of its trajectories has a mesh of its own")
        return replace(self.problem, v=self._timeline.space(1))

    def targets_like(self, y: Tensor) -> Problem:
        frame = self._timeline.frame
        steps = max(1, y.shape[2:].numel() // (frame.size * frame.channels))
        return replace(self.problem, v=self._timeline.space(steps))
