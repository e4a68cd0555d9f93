"""Turns a generated family's samplers and solver into samples, a chunk at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from mnobench.api.data import Inputs, Samples, side_by_side
from mnobench.api.family import Draw
from mnobench.api.points import choose_nodes, choose_points, take_nodes
from mnobench.api.solving import keeper_of
from mnobench.api.space import Problem, Space
from mnobench.api.streams import Streams
from mnobench.errors import NumericalError

if TYPE_CHECKING:
    from mnobench.api.generated import GeneratedFamily

Sampled = Tensor | Callable[[Tensor], Tensor]
"""Values [*batch, S, C] at a space's sensors, or functions that give them at points [S, D]."""

_FAILURES, _FOR_EACH_SUCCESS = 30, 20  # with more, a solver is taken to be broken


@dataclass(frozen=True)
class Generation:
    family: "GeneratedFamily"
    problem: Problem
    request: Draw

    def draw(self, operators: Streams) -> Samples:
        step = 1 if self.problem.v.most else max(1, self.family.chunk // (self.request.n_u or 1))
        parts = np.split(operators.keys, range(step, len(operators.keys), step))
        return Samples.join([self._draw_operators(Streams(k, self.request.device)) for k in parts])

    def _draw_operators(self, operators: Streams) -> Samples:
        """An operator whose solve fails is drawn again, from a stream that follows from its own."""
        parts, places, failures = list[Samples](), list[int](), 0
        waiting = np.arange(len(operators.keys))
        while True:
            samples = self._attempt(operators)
            if (good := samples.y.abs().flatten(1).amax(1).isfinite()).all() and not parts:
                return samples
            parts += [samples[good.nonzero()[:, 0]]] if good.any() else []
            places, waiting = [*places, *waiting[good.numpy()]], waiting[~good.numpy()]
            if not len(waiting):
                return Samples.join(parts)[torch.tensor(places).argsort()]
            failures += len(waiting)
            operators = Streams(operators.keys[~good.numpy()], self.request.device)
            if self.family.missing != "drop" or failures > _FAILURES + _FOR_EACH_SUCCESS * len(
                places
            ):
                raise NumericalError(self._failure(operators, failures, len(places)))
            if keeper := keeper_of(self.family):
                keeper.redrawn += len(waiting)
            operators = operators.fork("again")

    def _failure(self, failed: Streams, failures: int, successes: int) -> str:
        alpha = self.family.sample_alpha(failed.fork("alpha"), ood=self.request.split == "ood")
        advice = "The setting `missing: drop` leaves such operators out"
        if self.family.missing == "drop":
            advice = f"It failed {failures:,} times, and succeeded {successes:,} times"
        name = self.family._name(alpha, 0, torch.zeros(0, device=self.request.device))
        return f"{name}: there is no finite solution. {advice}"

    def _attempt(self, operators: Streams) -> Samples:
        indices = np.arange(self.request.n_u or 1)
        parts = [
            self._draw_chunk(operators, operators.spawn(some))
            for some in np.split(indices, indices[self.family.chunk :: self.family.chunk])
        ]
        own_points = self.request.points == "iid" or self.problem.v.most
        return side_by_side(parts, own_points=bool(own_points and self.problem.v.axes))

    def _draw_chunk(self, operators: Streams, functions: Streams) -> Samples:
        problem, request = self.problem, self.request
        ood, device = request.split == "ood", request.device
        alpha, u = sampled(self.family, problem, operators, functions, ood=ood)
        weights, sensors, nodes = None, problem.u, None
        if problem.v.most:
            x, weights = (values.to(device)[None, None] for values in self.family.mesh_of(alpha))
            sensors = replace(sensors, points=x[0, 0]) if sensors.most else sensors
        elif self.family.nodes_only and problem.v.points is not None:
            x = problem.v.points[None, None].to(device)
            nodes = choose_nodes(problem.v.size, request, functions)
        else:
            x = choose_points(problem.v, request, functions).to(device)
        inputs = Inputs(
            alpha=observe(alpha, problem.alpha, device),
            u=observe(u, sensors, device),
            x=x,
            text=self.family.describe(alpha),
        )
        ids = torch.from_numpy(functions.keys.view(np.int64))

        whole = cache(lambda: self.family.solve(alpha, u, x))

        def solve(rows: list[int], columns: slice) -> Tensor:
            points = x if inputs.shared else x[rows, columns]
            if len(rows) * (columns.stop - columns.start) == ids.numel():
                return whole()
            if isinstance(alpha, Tensor) and isinstance(u, Tensor):
                return self.family.solve(alpha[rows], u[rows, columns], points)
            keys = operators.keys[rows], functions.keys[rows, columns]
            own = sampled(
                self.family, problem, Streams(keys[0], device), Streams(keys[1], device), ood=ood
            )
            same = alike(observe(own[0], problem.alpha, device), inputs.alpha[rows])
            if same and alike(observe(own[1], sensors, device), inputs.u[rows, columns]):
                return self.family.solve(*own, points)
            return whole()[rows, columns]  # its samplers do not follow their streams

        fitting = inputs.u.shape[:2] == ids.shape and len(inputs.alpha) == len(ids)
        if (keeper := keeper_of(self.family)) and fitting:  # the harness refuses any other shape
            shape = (x.shape[2], problem.v.channels)
            y = keeper.solved(ids, inputs, solve, shape, failing=self.family.missing == "drop").to(
                device
            )
        else:
            y = whole()
        if weights is not None:
            x, weights = (t.expand(*y.shape[:2], -1, -1) for t in (x, weights.float()[..., None]))
        elif nodes is not None and (request.points == "iid" or nodes.shape[2] < problem.v.size):
            x, y = take_nodes(x, y, nodes)
        own = {"sensors": x, "sensor_mask": torch.ones_like(x[..., :1])} if problem.u.most else {}
        inputs = replace(inputs, x=x, **own).to(torch.float32)  # type: ignore[arg-type]
        return Samples(inputs=inputs, y=y.float(), ids=ids, weights=weights).to("cpu")


def sampled(
    family: "GeneratedFamily",
    problem: Problem,
    operators: Streams,
    functions: Streams,
    *,
    ood: bool,
) -> tuple[Any, Any]:
    """alpha and u, as `solve` gets them."""
    alpha = family.sample_alpha(operators.fork("alpha"), ood=ood)
    if problem.parametric:
        values = observe(alpha, problem.alpha, operators.device)
        return alpha, values[:, None].repeat(1, functions.keys.shape[1], 1, 1)
    return alpha, family.input_under(alpha, family.sample_u(functions.fork("u")))


def alike(first: Tensor, second: Tensor) -> bool:
    """Whether they differ only by rounding."""
    same = first.shape == second.shape
    return same and bool((first.to(second) - second).norm() <= 1e-5 * second.norm())


def observe(sampled: Sampled, space: Space, device: str | torch.device) -> Tensor:
    """What a sampler returned, as values at the sensors."""
    if isinstance(sampled, Tensor):
        return sampled
    if space.points is None:
        raise TypeError("a sampler returned functions, but their space has no sensor points")
    return sampled(space.points.to(device))
