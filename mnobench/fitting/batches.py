"""An endless stream of training batches, which is the same for every model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Recipe, Samples
from mnobench.api.data import counts, select


def batch_shape(samples: Samples, recipe: Recipe) -> tuple[int, int]:
    """The number of operators in a batch, and the number of functions of each."""
    n_alpha, n_u = samples.ids.shape
    functions = min(n_u, max(recipe.batch_n_u, recipe.batch // n_alpha))
    return min(n_alpha, max(1, recipe.batch // functions)), functions


def in_steps(recipe: Recipe, samples: Samples) -> Recipe:
    """The recipe with a budget in epochs converted to the equivalent number of steps."""
    if recipe.epochs is None:
        return recipe
    steps = recipe.epochs * samples.ids.numel() / math.prod(batch_shape(samples, recipe))
    return replace(recipe, steps=max(1, round(min(steps, 2.0**62))), epochs=None)


class Batches:
    """Iterates over random batches. An epoch shows each training function about once."""

    def __init__(self, samples: Samples, recipe: Recipe, seed: int) -> None:
        self._samples, self._shape = samples, batch_shape(samples, recipe)
        self._points = recipe.batch_n_x
        self._padded = samples.weights is not None and not samples.inputs.shared
        self._generator = torch.Generator().manual_seed(seed)
        self._begin_epoch()

    def __next__(self) -> Samples:
        if (indices := next(self._epoch, None)) is None:
            self._begin_epoch()
            indices = next(self._epoch)
        self._taken += 1
        operators, functions, points = indices
        if not self._padded:
            return select(self._samples, operators, functions, points)
        return self._within_limit(select(self._samples, operators, functions), points)

    def _within_limit(self, batch: Samples, points: Tensor | None) -> Samples:
        """Trims a batch's padding, and subsamples each mesh that exceeds the limit of points."""
        assert batch.weights is not None
        mask, real = batch.inputs.sensor_mask, counts(batch.weights)
        sensors = batch.inputs.u.shape[2] if mask is None else int(counts(mask).max())
        if points is None or real.max() <= len(points):
            return batch.padded(sensors, int(real.max()))
        batch, size = batch.padded(sensors, batch.y.shape[2]), len(points)
        assert batch.weights is not None
        places = torch.arange(size, device=real.device)
        shifts = (points.to(real.device).double() * 0.6180339887).frac()  # seeded, in [0, 1)
        spread = ((places + shifts) * real[..., None] / size).long()
        index = torch.where(real[..., None] > size, spread, places)[..., None]
        x, y, weights = (
            t.take_along_dim(index, 2) for t in (batch.inputs.x, batch.y, batch.weights)
        )
        return replace(batch, inputs=replace(batch.inputs, x=x), y=y, weights=weights)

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
