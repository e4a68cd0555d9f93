"""Scores of predictions, computed in two steps so that batch sizes cannot matter."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from torch import Tensor

from mnobench.api.settings import Settings
from mnobench.api.space import Space


class Metric(Settings, ABC):
    """An error in physical units: lower is better. Either step may raise `NotApplicable`."""

    @abstractmethod
    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        """Values [A, U, ...] from float64 [A, U, Q, C] tensors.

        `space` holds the query points, or None where every function has its own.
        """

    def reduce(self, values: Tensor) -> float | Mapping[str, float]:
        """The score, from the values of all test functions. Keys are recorded as `<name>_<key>`."""
        return values.mean().item()
