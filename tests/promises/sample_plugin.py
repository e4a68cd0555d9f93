"""A plugin as its author wrote it for the first release. It must keep working unchanged."""

import math
from dataclasses import dataclass

import torch
from torch import nn

from mnobench import Component, NotApplicable, hookimpl
from mnobench.api import (
    CLIPPED_REL_L2,
    MLP,
    Architecture,
    Axis,
    Bound,
    BoundEstimator,
    Count,
    Factor,
    Features,
    FourierSeries,
    GeneratedFamily,
    Metric,
    Model,
    Problem,
    Range,
    Separable,
    Space,
)

CIRCLE = Axis(periodic=True)


@dataclass(frozen=True, kw_only=True)
class Shift(GeneratedFamily):
    """v(x) = u(x - alpha)"""

    inputs: FourierSeries = FourierSeries(modes=2)
    nodes: Count = 8

    def problem(self):
        line = Space.on_grid([CIRCLE], [self.nodes], sup=self.inputs.sup(CIRCLE))
        shift = Range(name="shift", low=0, high=0.1, ood=(0.1, 0.2))
        return Problem(alpha=Space.vector(shift), u=line, v=line)

    def sample_u(self, rng):
        return self.inputs.sample(rng, CIRCLE)

    def solve(self, alpha, u, x):
        return u(x - alpha[..., None])


class TwoNets(Model):
    def __init__(self, problem, width):
        super().__init__()
        self.features = Features(problem, frequencies=2)
        self.branch = MLP([self.features.alpha_size + self.features.u_size, width, width])
        self.trunk = MLP([self.features.x_size, width])
        self.mix = nn.Linear(width, problem.v.channels, bias=False)

    def forward(self, inputs):
        branch = self.branch(self.features.alpha_u(inputs))[:, :, None]
        return self.features.output(self.mix(branch * self.trunk(self.features.x(inputs))))

    def structures(self):
        branch = Factor(reads="alpha_u", layers=self.branch.layers())
        factors = (branch, Factor(reads="x", layers=self.trunk.layers()))
        yield Separable(features=self.features, factors=factors, theta=self.mix.weight)


@dataclass(frozen=True, kw_only=True)
class Decayed(Architecture):
    width: Count = 8

    def build(self, problem):
        return TwoNets(problem, self.width)

    def fit(self, model, training):
        training.minimize(model, penalty=lambda: 1e-4 * model.mix.weight.square().sum())


@dataclass(frozen=True, kw_only=True)
class Hoeffding(BoundEstimator):
    def estimate(self, trial):
        if not trial.problem.iid_operators:
            raise NotApplicable("needs independently drawn operators")
        losses = trial.losses(trial.model, trial.holdout(), CLIPPED_REL_L2)
        mean, slack = losses.mean().item(), math.sqrt(-math.log(trial.delta) / (2 * len(losses)))
        return Bound(
            log10=math.log10(mean + slack),
            quantity="risk",
            loss=CLIPPED_REL_L2,
            kind="certificate",
            terms={"mean": mean, "slack": slack},
        )


@dataclass(frozen=True, kw_only=True)
class MeanAbsolute(Metric):
    def per_function(self, prediction, y, space):
        return torch.mean((prediction - y).abs(), dim=(2, 3))


@hookimpl
def mnobench_components():
    return [
        Component(kind="family", name="shift", target=Shift),
        Component(kind="architecture", name="decayed", target=Decayed),
        Component(kind="bound", name="hoeffding", target=Hoeffding),
        Component(kind="metric", name="mean_absolute", target=MeanAbsolute),
    ]
