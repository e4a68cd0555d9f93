"""Endless training batches, the same for every model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Recipe, Samples
from mnobench.api.data import select


def batch_shape(samples: Samples, recipe: Recipe) -> tuple[int, int]:
    """The operators of a batch, and the functions of each."""
    n_alpha, n_u = samples.ids.shape
    functions = min(n_u, max(recipe.batch_n_u, recipe.batch // n_alpha))
    return min(n_alpha, max(1, recipe.batch // functions)), functions


def in_steps(recipe: Recipe, samples: Samples) -> Recipe:
    """With a budget in epochs turned into the steps that show so many functions."""
    if recipe.epochs is None:
        return recipe
    steps = recipe.epochs * samples.ids.numel() / math.prod(batch_shape(samples, recipe))
    return replace(recipe, steps=max(1, round(min(steps, 2.0**62))), epochs=None)


class Batches:
    """An epoch shows each function about once."""

    def __init__(self, samples: Samples, recipe: Recipe, seed: int) -> None:
        self._samples, self._shape = samples, batch_shape(samples, recipe)
        self._points = samples.y.shape[2] if recipe.loss == "h1" else recipe.batch_n_x
        self._generator = torch.Generator().manual_seed(seed)
        self._begin_epoch()

    def __next__(self) -> Samples:
        if (indices := next(self._epoch, None)) is None:
            self._begin_epoch()
            indices = next(self._epoch)
        self._taken += 1
        return select(self._samples, *indices)

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self._start, "taken": self._taken}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._generator.set_state(state["epoch"])
        self._begin_epoch()
        self._taken = state["taken"]
        for _ in range(self._taken):
            next(self._epoch)

    def _begin_epoch(self) -> None:
        self._start, self._taken = self._generator.get_state(), 0
        self._epoch: Iterator[tuple[Tensor, Tensor, Tensor | None]] = self._indices()

    def _indices(self) -> Iterator[tuple[Tensor, Tensor, Tensor | None]]:
        n_alpha, n_u, n_x, _ = self._samples.y.shape
        generator, (operators, functions) = self._generator, self._shape
        columns = torch.rand(n_alpha, n_u, generator=generator).argsort(1)
        for first in range(0, n_u - functions + 1, functions):
            rows = torch.randperm(n_alpha, generator=generator)
            for start in range(0, n_alpha - operators + 1, operators):
                chosen, points = rows[start : start + operators], None
                if n_x > self._points:
                    points = torch.randperm(n_x, generator=generator)[: self._points].sort().values
                yield chosen, columns[chosen, first : first + functions], points
