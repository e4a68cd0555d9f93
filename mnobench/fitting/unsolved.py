"""Adds a loss on inputs that have no solution: the recipe's key `unsolved`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from mnobench.api import Family, GeneratedFamily, NotApplicable, Recipe, Samples
from mnobench.api.data import select
from mnobench.api.generated import unsolved_inputs
from mnobench.api.memory import available_memory
from mnobench.fitting.augmenting import Objective
from mnobench.fitting.batches import batch_shape
from mnobench.scoring.predict import check_shape


def unsolved_samples(family: Family | None, recipe: Recipe, seed: int) -> Samples:
    """Their targets are NaN, so that a loss which reads them cannot pass unnoticed."""
    assert recipe.unsolved and isinstance(family, GeneratedFamily)
    problem, shape = family.problem(), (recipe.unsolved.operators, recipe.batch_n_u)
    each = sum(space.size * space.channels for space in (problem.alpha, problem.u))
    if 8 * each * shape[0] * shape[1] > available_memory():
        raise NotApplicable("its unsolved inputs do not fit in memory; lower `unsolved.operators`")
    y = torch.full((), torch.nan).expand(*shape, problem.v.size, problem.v.channels)
    ids = torch.zeros(shape, dtype=torch.int64)
    return Samples(inputs=unsolved_inputs(family, *shape, seed), y=y, ids=ids)


def with_unsolved(
    objective: Objective,
    model: nn.Module,
    samples: Samples,
    loss: Callable[[Tensor, Samples], Tensor],
    recipe: Recipe,
) -> Objective:
    """The objective plus the loss of a random batch of `samples`, as large as a solved one."""
    assert recipe.unsolved
    weight, (operators, _) = recipe.unsolved.weight, batch_shape(samples, recipe)

    def both(solved: Samples) -> Tensor:
        batch = select(samples, torch.randint(len(samples), (operators,))).to(solved.y.device)
        prediction = check_shape(model(batch.inputs), batch.y)
        return objective(solved) + weight * loss(prediction, batch).mean()

    return both
