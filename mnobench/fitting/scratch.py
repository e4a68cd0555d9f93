"""Detects pretrained weights. A bound that refits a model needs it to start from scratch."""

from dataclasses import replace

import torch
from torch import Tensor

from mnobench.api import Problem, Samples
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.candidates import fit_candidate
from mnobench.suite.models import Candidate

_OPERATORS = 32
_RICH = 16  # with fewer distinct values, a tensor is a fixed start such as ones or the identity


def inherited_weights(candidate: Candidate, problem: Problem, samples: Samples) -> str | None:
    """The name of a tensor that is the same after two fits with different seeds and data, if
    any."""
    # The trial fits must barely move the weights, so that those they start from can be compared.
    recipe = replace(candidate.recipe, steps=1, epochs=None, seconds=None, checks=1, lr=1e-9)
    recipe = replace(recipe, quantise=False, solve_last_layer=False)
    first, second = (
        fit_candidate(
            replace(candidate, recipe=recipe),
            problem,
            _scrambled(samples[:_OPERATORS], seed),
            _scrambled(samples[:_OPERATORS], seed + 2),
            seed=seed,
        )[0]
        for seed in (1, 2)
    )
    parameters, other = dict(first.named_parameters()), second.state_dict()
    built = Assembly(candidate.architecture, problem).build().state_dict()
    for name, values in first.state_dict().items():
        if name in parameters:
            shared = _alike(values, other.get(name), 0.1)
        else:  # a buffer from `build`, such as a grid, is part of the design
            shared = _alike(values, other.get(name), 1e-4) and not _alike(values, built.get(name))
        if shared:
            return name
    return None


def _scrambled(samples: Samples, seed: int) -> Samples:
    """Replaces the data by noise of the same range, so that two fits learn nothing in common."""
    generator = torch.Generator().manual_seed(seed)

    def mixed(values: Tensor) -> Tensor:
        if not values.numel():
            return values
        low, high = values.flatten(0, -2).aminmax(dim=0)
        return low + (high - low) * torch.rand(values.shape, generator=generator)

    inputs = replace(samples.inputs, alpha=mixed(samples.inputs.alpha), u=mixed(samples.inputs.u))
    return replace(samples, inputs=inputs, y=mixed(samples.y), ids=samples.ids + seed)


def _alike(first: Tensor, second: Tensor | None, tolerance: float = 1e-4) -> bool:
    if second is None or first.shape != second.shape:
        return False
    first, second = (torch.view_as_real(t) if t.is_complex() else t for t in (first, second))
    if not first.is_floating_point() or len(first.unique()) < _RICH:
        return False
    return bool((first - second).norm() <= tolerance * (first - first.mean()).norm())
