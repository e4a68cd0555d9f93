"""The baseline that ignores all inputs."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from mnobench.api import Architecture, Inputs, Interpolator, Model, Problem, Space, Training


class MeanModel(Model):
    reads_u = False

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.interpolate = Interpolator(Space() if space.points is None else space)
        self.field = nn.Parameter(torch.zeros(space.size, space.channels), requires_grad=False)

    def forward(self, inputs: Inputs) -> Tensor:
        values = self.field[None, None]
        if len(self.field) > 1:
            values = self.interpolate(values, inputs.x)
        return values.expand(*inputs.u.shape[:2], inputs.x.shape[2], -1)


@dataclass(frozen=True, kw_only=True)
class Mean(Architecture):
    """The mean training target at each output node, whatever alpha and u are.

    A target at any other point counts towards the nearest node.
    """

    from_scratch = True
    search: ClassVar = {}
    operator_from: ClassVar = "neither"
    validates: ClassVar = False

    def build(self, problem: Problem) -> MeanModel:
        return MeanModel(problem.v)

    def fit(self, model: MeanModel, training: Training) -> None:
        sums = torch.zeros_like(model.field, dtype=torch.float64)
        counts = sums.new_zeros(len(sums), 1)
        pieces = training.samples.chunks(max(1, 2**20 // training.samples.y[0].numel()))
        for piece in (piece.to(training.device) for piece in pieces):
            nodes = piece.y.new_zeros((), dtype=torch.long)
            if len(sums) > 1:
                nodes = model.interpolate.nearest(piece.inputs.x)
            nodes = nodes.expand(piece.y.shape[:3]).flatten()
            sums.index_add_(0, nodes, piece.y.flatten(0, 2).double())
            counts[:, 0] += nodes.bincount(minlength=len(sums))
        if model.interpolate.coincident:  # a node that no target was told to be at shares its place
            first = model.interpolate.nearest(model.interpolate.nodes[:, None, None]).flatten()
            sums, counts = (t.where(counts > 0, t[first]) for t in (sums, counts))
        model.field.copy_(torch.where(counts > 0, sums / counts, sums.sum(0) / counts.sum()))
