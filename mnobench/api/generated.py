"""Hierarchical sampling from a solver, as in [WS] Definition 3.2."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from mnobench.api.data import Inputs, Samples
from mnobench.api.family import Draw, Family, Split
from mnobench.api.points import choose_nodes, choose_points, take_nodes
from mnobench.api.space import Problem, Space
from mnobench.api.streams import Streams
from mnobench.errors import NumericalError

Sampled = Tensor | Callable[[Tensor], Tensor]
"""Values [*batch, S, C] at a space's sensors, or functions that give them at points [S, D]."""


class GeneratedFamily(Family):
    """Independent operators, each with fresh inputs. Everything here is float64."""

    chunk: ClassVar[int] = 256
    """Functions for each call of `solve`, in whole operators. It bounds the working memory."""
    nodes_only: ClassVar[bool] = False
    """Whether `solve` knows the output only on the nodes of `problem().v`. If so, it is always
    asked for all of them, and training points are picked from among them."""

    def sample_alpha(self, rng: Streams, *, ood: bool) -> Sampled:
        """One operator for each stream [A]. By default, uniform on the ranges of alpha."""
        ranges = self.problem().alpha.ranges
        values = rng.uniform(1, len(ranges))
        for channel, bounds in enumerate(ranges):
            values[..., channel] = bounds.quantile(values[..., channel], ood=ood)
        return values

    @abstractmethod
    def sample_u(self, rng: Streams) -> Sampled:
        """One input for each stream [A, U]."""

    @abstractmethod
    def solve(self, alpha: Any, u: Any, x: Tensor) -> Tensor:
        """G[alpha][u](x) as [A, U, Q, C], for `x` of shape [A, U, Q, D] or [1, 1, Q, D].

        `alpha` and `u` are whatever the samplers returned. Raise `NumericalError`, naming the
        parameters, where the result cannot be trusted.
        """

    def describe(self, alpha: Any) -> tuple[str, ...] | None:
        """The symbolic form of each operator, in the tokens of `Problem.vocabulary`."""
        return None

    def size(self, split: Split) -> int | None:
        offers_ood = any(bounds.ood for bounds in self.problem().alpha.ranges)
        return 0 if split == "ood" and not offers_ood else None

    def draw(self, request: Draw) -> Samples:
        problem = self.problem()
        root = Streams.seeded(request.seed, request.split, device=request.device)
        operators = np.arange(request.start, request.start + request.n_alpha)
        step = max(1, self.chunk // (request.n_u or 1))
        return Samples.join(
            [
                self._draw_chunk(problem, request, root.spawn(operators[first : first + step]))
                for first in range(0, len(operators), step)
            ]
        )

    def _draw_chunk(self, problem: Problem, request: Draw, operators: Streams) -> Samples:
        functions = operators.spawn(np.arange(request.n_u or 1))
        alpha = self.sample_alpha(operators.fork("alpha"), ood=request.split == "ood")
        u = self.sample_u(functions.fork("u"))
        if self.nodes_only and problem.v.points is not None:
            x = problem.v.points[None, None].to(request.device)
            nodes = choose_nodes(problem.v.size, request, functions)
            x, y = take_nodes(x, self.solve(alpha, u, x), nodes)
        else:
            x = choose_points(problem.v, request, functions).to(request.device)
            y = self.solve(alpha, u, x)
        inputs = Inputs(
            alpha=_observe(alpha, problem.alpha, request.device),
            u=_observe(u, problem.u, request.device),
            x=x,
            text=self.describe(alpha),
        )
        y = y.float()
        if not y.isfinite().all():
            culprit = inputs.alpha[~y.isfinite().flatten(1).all(1)][0].flatten()[:8].tolist()
            raise NumericalError(f"{type(self).__name__} has no finite solution at alpha {culprit}")
        ids = torch.from_numpy(functions.keys.view(np.int64))
        return Samples(inputs=inputs.to(torch.float32), y=y, ids=ids).to("cpu")


def _observe(sampled: Sampled, space: Space, device: str) -> Tensor:
    if isinstance(sampled, Tensor):
        return sampled
    if space.points is None:
        raise TypeError("a sampler returned functions, but their space has no sensor points")
    return sampled(space.points.to(device))
