"""How far a prediction is from obeying its equation. The family states the physics."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import Family, Inputs, Metric, Samples, error_ratio


class _BesideTruth(Metric):
    """A mean over functions. The score ending in `_true` is that of the true solution."""

    smooth: ClassVar[bool] = True

    def per_batch(self, prediction: Tensor, samples: Samples, family: Family) -> Tensor:
        both = (self._of(family, samples.inputs, y) for y in (prediction, samples.y))
        return torch.stack([values.double() for values in both], 2)

    @abstractmethod
    def _of(self, family: Family, inputs: Inputs, y: Tensor) -> Tensor: ...

    def reduce(self, values: Tensor) -> Mapping[str, float]:
        return dict(zip(("", "true"), values.mean((0, 1)).tolist(), strict=True))


@dataclass(frozen=True, kw_only=True)
class Residual(_BesideTruth):
    """The family's residual on the output grid, which is 1 for a prediction that does nothing.

    The grid has an error of its own, so the true solution has a residual too: `residual_true`. A
    value near or below that says no more about a model.
    """

    def _of(self, family: Family, inputs: Inputs, y: Tensor) -> Tensor:
        return family.residual(inputs, y)


@dataclass(frozen=True, kw_only=True)
class Conservation(_BesideTruth):
    """|mean q - mean q0| / mean |q0|, for a conserved density q that the inputs fix as q0.

    It is the mean over frames, for the worst of the family's quantities. `conservation_true` is the
    value that the true solution has on the same grid.
    """

    def _of(self, family: Family, inputs: Inputs, y: Tensor) -> Tensor:
        found, given = (density.double() for density in family.conserved(inputs, y))
        drift = (found.mean(3) - given.mean(3)).abs()
        return error_ratio(drift, given.abs().mean(3)).mean(2).amax(2)
