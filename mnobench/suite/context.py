"""A card's `context` key: alpha is hidden, and a model infers the operator from example pairs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Draw, Problem, Samples, Space, Streams
from mnobench.api.data import select
from mnobench.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Context:
    examples: int
    nodes: int | None
    """The card's `n_x`. If training sees only some nodes, so do the examples of every split."""
    shuffled: bool
    """Whether to pick examples at random, because a file's order may be systematic."""
    values: int | None = None
    """For rollouts, how many target points an example has: those of the shortest trajectory."""

    def hide(self, problem: Problem) -> Problem:
        """The problem without alpha. Raises `InputError` if this task cannot apply to it."""
        if problem.parametric:
            raise InputError(
                "alpha cannot be hidden: there is no input function, so alpha is the only input"
            )
        if self.examples and problem.unit != "operator":
            raise InputError(
                f"examples need a split by operator, and this one is by {problem.unit}. Name "
                "`alpha`, or an axis `operator`"
            )
        if self.examples and (problem.u.most or (problem.v.axes and problem.v.points is None)):
            raise InputError(
                "examples need the same nodes for all functions, and here each has its own. "
                "Only `context: 0` works on such data"
            )
        blank = Space(channels=0, sup=0.0)
        return replace(problem, alpha=blank, vocabulary=None, groups=None, context=self.examples)

    def draw(self, request: Draw, source: Callable[[Draw], Samples]) -> Samples:
        """Draw extra functions for each operator as its examples, which are not scored."""
        count = self.examples
        whole = replace(request, n_u=request.n_u and request.n_u + count)
        samples = shown = self._ordered(source(whole))
        inputs = replace(samples.inputs, alpha=torch.zeros(len(samples), 1, 0), text=None)
        if not count:
            return replace(samples, inputs=inputs)
        if (request.n_x, request.points) != (self.nodes, "shared"):
            shown = self._ordered(source(replace(whole, n_x=self.nodes, points="shared")))
        samples = _without_examples(samples, count)
        u, y = shown.inputs.u[:, :count].clone(), shown.y[:, :count, : self.values].clone()
        hidden = replace(samples.inputs, alpha=inputs.alpha, text=None, example_u=u, example_y=y)
        return replace(samples, inputs=hidden)

    def _ordered(self, samples: Samples) -> Samples:
        if not (self.shuffled and self.examples):
            return samples
        streams = Streams(samples.ids.contiguous().numpy().view(np.uint64))
        keys = streams.fork("examples").uniform() + 2 * _repeats(samples.ids)
        return select(samples, torch.arange(len(samples)), keys.argsort(dim=1, stable=True))


def _repeats(ids: Tensor) -> Tensor:
    """[A, U]: the functions that come a second time, as those of a file's short operator do."""
    ordered, order = ids.sort(dim=1, stable=True)
    again = torch.zeros_like(ids, dtype=torch.bool)
    return again.scatter_(1, order[:, 1:], ordered[:, 1:] == ordered[:, :-1])


def _without_examples(samples: Samples, count: int) -> Samples:
    """The functions after the first `count`. Repeated ones come last, and none is an example."""
    distinct = (~_repeats(samples.ids)).sum(1, keepdim=True)
    if distinct.min() <= count:
        raise InputError(
            f"context: {count:,} examples and a function to score need {count + 1:,} for each "
            f"operator, and there are {distinct.min():,}"
        )
    others = count + torch.arange(samples.ids.shape[1] - count) % (distinct - count)
    return select(samples, torch.arange(len(samples)), others)
