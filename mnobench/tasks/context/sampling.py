"""Hides alpha, and draws example pairs for each operator."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Draw, Problem, Samples, Space, Streams
from mnobench.api.data import select
from mnobench.data.noise import noisy
from mnobench.errors import InputError
from mnobench.suite.schema import Card
from mnobench.tasks.base import Sampling


@dataclass(frozen=True, kw_only=True)
class WithExamples(Sampling):
    examples: int
    shuffled: bool
    """Whether to pick examples at random, because a file's order may be systematic."""
    values: int | None = None
    """How many target points an example has, where the splits differ in them. None for all."""

    @property
    def other_grids(self) -> bool:  # type: ignore[override]
        return not self.examples

    def identity(self, card: Card) -> object:
        return vars(self) | {"nodes": _nodes(card)}, card.noise, card.outliers, card.outlier_size

    def problem(self, problem: Problem) -> Problem:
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

    def draw(self, request: Draw, source: Callable[[Draw], Samples], card: Card) -> Samples:
        """Draw extra functions for each operator as its examples, which are not scored."""
        count, nodes = self.examples, _nodes(card)
        whole = replace(request, n_u=request.n_u and request.n_u + count)
        samples = shown = self._ordered(source(whole))
        inputs = replace(samples.inputs, alpha=torch.zeros(len(samples), 1, 0), text=None)
        if not count:
            return replace(samples, inputs=inputs)
        if (request.n_x, request.points) != (nodes, "shared"):
            shown = self._ordered(source(replace(whole, n_x=nodes, points="shared")))
        samples = _without_examples(samples, count)
        u, y = shown.inputs.u[:, :count].clone(), shown.y[:, :count, : self.values].clone()
        if card.noise_proxy:  # in every split, since examples are measurements
            operators = Streams(samples.ids[:, 0].contiguous().numpy().view(np.uint64))
            ids = torch.from_numpy(operators.spawn(np.arange(count)).keys.view(np.int64))
            y = noisy(replace(samples, y=y, ids=ids), card, 0).y
        hidden = replace(samples.inputs, alpha=inputs.alpha, text=None, example_u=u, example_y=y)
        return replace(samples, inputs=hidden)

    def _ordered(self, samples: Samples) -> Samples:
        if not (self.shuffled and self.examples):
            return samples
        streams = Streams(samples.ids.contiguous().numpy().view(np.uint64))
        keys = streams.fork("examples").uniform() + 2 * _repeats(samples.ids)
        return select(samples, torch.arange(len(samples)), keys.argsort(dim=1, stable=True))


def _nodes(card: Card) -> int | None:
    """If training sees only some nodes, so do the examples of every split."""
    return card.n_x if card.points == "shared" else None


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
