"""The check that an architecture starts from no pretrained weights."""

from dataclasses import dataclass

import torch
from torch import nn

from mnobench.api import Architecture, Model, Recipe
from mnobench.fitting.scratch import inherited_weights
from mnobench.suite.models import Candidate
from models.toys import PROBLEMS, draw


class Solved(Model):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.linspace(5, 9, 64).view(8, 8))  # stands for a checkpoint

    def forward(self, inputs):
        return (inputs.u[..., 0] @ self.weight)[..., None]

    def solve_last_layer(self, samples):
        u, y = (values.reshape(-1, 8) for values in (samples.inputs.u, samples.y))
        self.weight.copy_(torch.linalg.lstsq(u, y).solution)


@dataclass(frozen=True, kw_only=True)
class Pretrained(Architecture):
    def build(self, problem):
        return Solved()


def test_a_closed_form_solve_does_not_hide_pretrained_weights():
    problem, candidate = PROBLEMS["no-alpha"], Candidate(architecture=Pretrained(), recipe=Recipe())
    assert inherited_weights(candidate, problem, draw(problem, 32, 4)) == "weight"
