"""A model's weights as integers on a grid, for the tensors that training has changed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mnobench.api.data import Inputs
from mnobench.api.structures.base import Structure

MAX_INTEGER = 2048  # of a grid that training makes
_LEVELS = range(-512, 512)


@dataclass(frozen=True, kw_only=True, eq=False)
class Quantised(Structure):
    """A quantised model. The core offers it for any model that was trained with `quantise`.

    `blank` and `restore` must not depend on the training data, since a bound does not count their
    code length. Tensors that are in neither `integers` nor `exact` keep their values in `blank`.
    """

    blank: Mapping[str, Tensor]
    """The `state_dict` before training."""
    integers: Mapping[str, Tensor]
    """The changed tensors that lie on a grid: int64, with a last axis of two if complex."""
    levels: Mapping[str, int]
    """Each grid's spacing, from -512 to 511. A weight is its integer times 2^(level / 4)."""
    exact: Mapping[str, Tensor]
    """The changed tensors that lie on no grid, such as the statistics of a batch norm."""
    restore: Callable[[dict[str, Tensor]], nn.Module]
    """Builds the model from a `state_dict`."""

    def evaluate(self, inputs: Inputs) -> Tensor:
        state = {name: values.clone() for name, values in {**self.blank, **self.exact}.items()}
        for name, integers in self.integers.items():
            as_real(state[name]).copy_(integers).mul_(step_of(self.levels[name]))
        return self.restore(state)(inputs)


def as_real(values: Tensor) -> Tensor:
    return torch.view_as_real(values.resolve_conj()) if values.is_complex() else values


def step_of(level: int) -> float:
    return 2 ** (level / 4)


def level_of(step: float) -> int:
    return min(max(round(4 * math.log2(step)), _LEVELS[0]), _LEVELS[-1])


def find_grid(weights: Tensor) -> tuple[int, Tensor] | None:
    """The level and the integers of the coarsest grid that holds some weights exactly."""
    values = as_real(weights.detach())
    if not values.is_floating_point() or not values.isfinite().all():
        return None
    sizes = values[values != 0].abs()
    coarsest = level_of(sizes.min().item()) if len(sizes) else 0

    def holds(some: Tensor, level: int) -> bool:
        return torch.equal((some / step_of(level)).round() * step_of(level), some)

    for level in range(coarsest, coarsest - level_of(2 * MAX_INTEGER), -1):
        if level in _LEVELS and holds(sizes[:64], level) and holds(sizes, level):
            integers = (values / step_of(level)).round()
            return (level, integers.long()) if (integers.abs() < 2**20).all() else None
    return None
