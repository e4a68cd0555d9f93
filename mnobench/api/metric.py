"""Scores of predictions, computed in two steps so that batch sizes cannot matter."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from torch import Tensor

from mnobench.api.settings import Settings
from mnobench.api.space import Space


class Metric(Settings, ABC):
    """An error in physical units: lower is better. Either step may raise `NotApplicable`."""

    by_operator: ClassVar[bool] = False
    """Whether `reduce` needs one row for each operator even where the split is by function.
    There it then gets the mean over each operator's functions, as [operators, 1, ...]."""

    @abstractmethod
    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        """Values [A, U, ...] from float64 [A, U, Q, C] tensors.

        `space` holds the query points, or None where every function has its own.
        """

    def reduce(self, values: Tensor) -> float | Mapping[str, float]:
        """The score, from the values of all test functions.

        Keys are recorded as `<name>_<key>`, and the empty key as the name alone.
        """
        return values.mean().item()

    def is_mean(self, values: Tensor) -> bool:
        """Whether the score is the plain mean of `values`, which gives it a standard error."""
        return type(self).reduce is Metric.reduce
