"""A card's `context` key: alpha is hidden, and a model infers the operator from example pairs."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from mnobench.api import Family, Problem
from mnobench.errors import InputError, NotApplicable
from mnobench.scoring.shapes import as_tensor, shaped
from mnobench.suite.schema import Card
from mnobench.tasks.base import Sampling, Task, tasks_of
from mnobench.tasks.context.encoding import Encoded, Precoded
from mnobench.tasks.context.reshuffling import Reshuffled
from mnobench.tasks.context.sampling import WithExamples
from mnobench.tasks.context.shots import with_fewer_examples


class ContextTask(Task):
    adapters = (Reshuffled, Precoded, Encoded)
    evaluations = (with_fewer_examples,)
    hides_alpha = True

    @classmethod
    def plan(
        cls,
        card: Card,
        family: Family,
        problem: Problem,
        earlier: Sequence[Sampling],
        generated: bool,
    ) -> Sampling:
        assert card.context is not None
        values = next(filter(None, (sampling.shared_points() for sampling in earlier)), None)
        return WithExamples(examples=card.context, shuffled=not generated, values=values)

    def traits(self) -> Mapping[str, object]:
        return {"use of examples": True} if self.problem.context else {}

    def exported(self) -> Problem:
        if self.problem.context:
            raise NotApplicable("it reads example pairs, besides u")
        return self.problem

    def given_inputs(self, alpha: Any, examples: Any, operators: int) -> dict[str, Tensor]:
        if alpha is not None and as_tensor(alpha).numel():
            raise InputError("alpha: the card of this model hides it, so leave it out")
        if not (most := self.problem.context):
            return {}
        if not isinstance(examples, tuple | list) or len(examples) != 2:
            raise InputError("examples: this model needs a pair (u, y) of arrays [A, K, ...]")
        u, y = map(as_tensor, examples)
        if u.ndim < 2 or not u.shape[1]:
            raise InputError(f"examples: expected u as [A, K, ...], got {list(u.shape)}")
        batch, problem = (operators, u.shape[1]), tasks_of(self.problem)[0].targets_like(y)
        if u.shape[1] != most:
            message = f"this model's guarantees are for {most:,} examples, not {u.shape[1]:,}"
            warnings.warn(message, stacklevel=4)
        return {
            "example_u": shaped("examples: u", u, batch, problem.u),
            "example_y": shaped("examples: y", y, batch, problem.v),
        }
