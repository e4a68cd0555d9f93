"""The largest values of the relative L2 error: its worst operator and its quantiles."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor

from mnobench.api import Fraction
from mnobench_metrics.norms import RelL2


@dataclass(frozen=True, kw_only=True)
class WorstOperator(RelL2):
    """The largest, over test operators, of the mean relative L2 error on an operator's inputs."""

    by_operator: ClassVar[bool] = True

    def reduce(self, values: Tensor) -> float:
        return values.mean(1).max().item()


@dataclass(frozen=True, kw_only=True)
class Percentile(RelL2):
    """A quantile of the relative L2 error over test functions, interpolated linearly."""

    level: Fraction = 0.95
    """The level of the quantile: the share of functions with a smaller error."""

    def reduce(self, values: Tensor) -> float:
        return float(np.quantile(values.numpy(), self.level))
