"""The baseline that predicts no change."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import Architecture, Inputs, Interpolator, Model, NotApplicable, Problem, Training


@dataclass(frozen=True, kw_only=True)
class Persistence(Architecture):
    """The latest frame of u, at every later time. A useful stepper must do better than this."""

    from_scratch = True
    learns = False
    search: ClassVar = {}
    operator_from: ClassVar = "neither"

    def build(self, problem: Problem) -> "PersistenceModel":
        return PersistenceModel(problem)

    def fit(self, model: Model, training: Training) -> None:
        """There is nothing to learn."""


class PersistenceModel(Model):
    def __init__(self, problem: Problem) -> None:
        super().__init__()
        u, v = problem.u, problem.v
        given, asked = ([axis.name for axis in space.axes] for space in (u, v))
        if {*given} - {"t"} != {*asked} - {"t"} or u.channels < v.channels or problem.parametric:
            raise NotApplicable("needs u to be a state of the same kind as the output")
        self._still, self._channels = problem.step == "increment", v.channels
        self.reads_u = not self._still
        self._latest = {axis.name: axis.extent[1] for axis in u.axes if axis.name == "t"}
        self._given, self._asked, self.interpolate = given, asked, Interpolator(u)

    def forward(self, inputs: Inputs) -> Tensor:
        x = inputs.x
        columns = [
            torch.full_like(x[..., 0], self._latest[name])
            if name in self._latest
            else x[..., self._asked.index(name)]
            for name in self._given
        ]
        points = torch.stack(columns, dim=-1) if columns else x[..., :0]
        state = self.interpolate(inputs.u[..., : self._channels], points)
        return torch.zeros_like(state) if self._still else state.clone()
