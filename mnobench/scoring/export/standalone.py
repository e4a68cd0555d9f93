"""A model at its own nodes, as a function of plain tensors."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from mnobench.api import Features, Inputs, Model, Problem, Range
from mnobench.errors import NotApplicable
from mnobench.scoring.export.constants import Answering, Noting
from mnobench.tasks.base import tasks_of

Limits = Sequence[tuple[float, float]]
"""The range of each channel of alpha in training, where the problem declares none."""


class Standalone(nn.Module):
    """Takes `alpha` [A, S, C] and `u` [A, U, S, C], as far as the problem has them."""

    x: Tensor

    def __init__(self, model: Model, problem: Problem, seen: Limits) -> None:
        super().__init__()
        for task in tasks_of(problem):
            problem = task.exported()
        if problem.u.most or (problem.v.axes and problem.v.points is None):
            raise NotApplicable("it needs fixed sensors and nodes, but each function has its own")
        self.model = deepcopy(model).eval().requires_grad_(False)
        self._problem, self._seen = problem, seen
        self._mode: AbstractContextManager[Any] = nullcontext()
        nodes = torch.zeros(1, 0) if problem.v.points is None else problem.v.points
        self.register_buffer("x", nodes.float()[None, None])
        self._names = ["alpha"] * bool(problem.alpha.channels) + ["u"] * (not problem.parametric)
        self.values = sum(s.size * s.channels for s in (problem.alpha, problem.u, problem.v))

    def inputs(self, alpha: Tensor | None = None, u: Tensor | None = None) -> Inputs:
        if u is None:
            assert alpha is not None
            u = alpha.reshape(-1, 1, self._problem.u.size, self._problem.u.channels)
        alpha = torch.zeros(u.shape[0], 1, 0) if alpha is None else alpha
        return Inputs(alpha=alpha.clone(), u=u.clone(), x=self.x.clone())

    def forward(self, alpha: Tensor | None = None, u: Tensor | None = None) -> Tensor:
        with self._mode:
            return self.model(self.inputs(alpha, u))

    def examples(self, operators: int, functions: int) -> dict[str, Tensor]:
        """Random arguments of about the size that the model was trained on."""
        alpha, u = self._problem.alpha, self._problem.u
        ranges = alpha.ranges or [Range(name="", low=low, high=high) for low, high in self._seen]
        units = torch.rand(operators, alpha.size, alpha.channels)
        for channel, bounds in enumerate(ranges):
            units[..., channel] = bounds.quantile(units[..., channel])
        values = torch.randn(operators, functions, u.size, u.channels)
        if features := next((m for m in self.model.modules() if isinstance(m, Features)), None):
            values = features.like_u(values)
        return {name: {"alpha": units, "u": values}[name] for name in self._names}

    def program(self) -> ExportedProgram:
        given = self.examples(3, 2)
        self(**given)  # fills any caches
        self._mode = noting = Noting(given.values())
        self(**given)
        self._mode = Answering(noting.answers)
        axes = {"alpha": {0: Dim.DYNAMIC}, "u": {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}}
        shapes = {name: axes[name] for name in given}
        return torch.export.export(self, (), given, dynamic_shapes=shapes, strict=False)

    def signature(self) -> str:
        own = self._problem
        functions = "1" if own.parametric else "functions"
        spaces = {
            "alpha": ("", own.alpha),
            "u": ("functions, ", own.u),
            "y": (f"{functions}, ", own.v),
        }
        shapes = {
            k: f"{k} [operators, {more}{s.size}, {s.channels}]" for k, (more, s) in spaces.items()
        }
        return f"{', '.join(shapes[name] for name in self._names)} -> {shapes['y']}"
