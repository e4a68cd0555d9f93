"""Scores of predictions, computed in two steps so that batch sizes cannot matter."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from mnobench.api.data import Samples
from mnobench.api.family import Family
from mnobench.api.settings import Settings
from mnobench.api.space import Space


@dataclass(frozen=True, kw_only=True, eq=False)
class ScoredSamples(Samples):
    space: Space
    """That of `y`, which may be on another grid than the family's, or be a part of it."""


def space_of(samples: Samples, family: Family) -> Space:
    return samples.space if isinstance(samples, ScoredSamples) else family.problem().v


class Metric(Settings, ABC):
    """A measure of a model's error on the test data. Lower must be better.

    Write a subclass as a frozen, keyword-only dataclass, and define `per_function`, or `per_batch`
    if it needs the inputs or the family. The harness calls it on one batch of test functions after
    another, in physical units and without noise. It joins the values of all batches, and calls
    `reduce` once to get the score.

    By default the score is the mean, and the harness adds a standard error. Override `reduce` for
    another summary, or for several named scores. Either method may raise `NotApplicable` with a
    reason, and the metric is then shown as skipped.
    """

    by_operator: ClassVar[bool] = False
    """Whether `reduce` needs one row for each operator even where the split is by function.
    There it then gets the mean over each operator's functions, as [operators, 1, ...]."""
    smooth: ClassVar[bool] = False
    """Whether the score is a smooth function of means, unlike a maximum or a quantile. `reduce` is
    then also called on parts of the test, which gives a standard error by the jackknife."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "per_batch" in vars(cls) and cls.per_function is Metric.per_function:
            cls.per_function = None  # type: ignore[assignment]  # so the class is not abstract

    def per_batch(self, prediction: Tensor, samples: Samples, family: Family) -> Tensor:
        """Values [A, U, ...]. `prediction` and `samples.y` are float64 [A, U, Q, C].

        `samples.inputs` are those that the model was given, without padding.
        """
        return self.per_function(prediction, samples.y, space_of(samples, family))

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
