"""Any architecture, fitted to targets that are transformed as for `gp`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import (
    Features,
    Inputs,
    Interpolator,
    Model,
    NotApplicable,
    Problem,
    Samples,
    Training,
)
from mnobench_models.kernels.gp import GP, screened, searched
from mnobench_models.members import AroundMember
from mnobench_models.transforms import Kind, Transform

_CALIBRATED = 512  # the most operators that set the member's scales


@dataclass(frozen=True, kw_only=True)
class Transformed(AroundMember):
    """`member` learns a transform of the targets, such as their logarithm, which is then undone.

    That helps where their size varies by orders of magnitude. Its loss and its curve are those of
    the transformed targets, and its scores are in physical units.
    """

    from_scratch = True
    shared_points: ClassVar = True

    transform: Kind | None = None
    """By default the one with which `gp` has the least leave-one-out error."""

    def build(self, problem: Problem) -> "TransformedModel":
        return TransformedModel(problem, self._member.build(_unbounded(problem)))

    def fit(self, model: "TransformedModel", training: Training) -> None:
        recipe, problem = training.recipe, training.problem
        if problem.step or recipe.augment or recipe.unsolved or recipe.loss.component.physical:
            raise NotApplicable(
                "a transformed target does not suit a rollout, `augment`, `unsolved`, or a loss "
                "in physical units"
            )
        if new := not model.chosen:  # a model that starts from another keeps its transform
            self._choose(model, training)
        samples, validation = (model.targets(s) for s in (training.samples, training.validation))
        if new:
            few = samples[:_CALIBRATED].to(training.device)
            for module in model.member.modules():
                if isinstance(module, Features):
                    module.calibrate(few)
            model.member.calibrate_weights(few)
        own = replace(training, problem=_unbounded(problem), samples=samples, validation=validation)
        self._member.fit(model.member, own)

    @torch.no_grad()
    def _choose(self, model: "TransformedModel", training: Training) -> None:
        few = training.samples[searched(len(training.samples))].to(training.device)
        reader = GP().build(training.problem).to(training.device)
        reader.features.calibrate(few)
        z, y = reader.prepare(few)
        rows = searched(len(z))
        best = screened(z[rows], y[rows], self.transform)[0]
        model.transform.load_state_dict(best.transform.state_dict())
        model.chosen.fill_(True)

    def restore(self, problem: Problem, state: Mapping[str, Tensor]) -> Model:
        inner = {k.removeprefix("member."): t for k, t in state.items() if k.startswith("member.")}
        model = TransformedModel(problem, self._member.restore(_unbounded(problem), inner))
        model.load_state_dict(state)
        return model


def _unbounded(problem: Problem) -> Problem:
    return replace(problem, v=replace(problem.v, sup=None, ranges=()))


class TransformedModel(Model):
    chosen: Tensor

    def __init__(self, problem: Problem, member: Model) -> None:
        super().__init__()
        self.member, self.transform = member, Transform(problem.v.channels)
        self.interpolate, self.reads_u = Interpolator(problem.v), member.reads_u
        self.register_buffer("chosen", torch.tensor(False))

    def targets(self, samples: Samples) -> Samples:
        device = self.chosen.device
        parts = [self.transform(part.y.to(device)).to(samples.y) for part in samples.chunks(64)]
        return replace(samples, y=torch.cat(parts))

    def forward(self, inputs: Inputs) -> Tensor:
        nodal = self.member(replace(inputs, x=self.interpolate.nodes[None, None].clone()))
        y, sup = self.transform.inverse(nodal.double()).to(nodal), self.interpolate.space.sup
        return self.interpolate(y if sup is None else y.clamp(-sup, sup), inputs.x)

    def count_parameters(self) -> int:
        return self.member.count_parameters()
