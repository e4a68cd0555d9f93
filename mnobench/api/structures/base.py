from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from mnobench.api.data import Inputs


@dataclass(frozen=True, kw_only=True, eq=False)
class Structure(ABC):
    """A model's function, written in a form that some bound understands.

    A model offers it from `Model.structures`, and an estimator asks for it by class with
    `Trial.structure`. The harness first checks that `evaluate` agrees with the model's `forward`.
    A subclass holds the tensors of the model as fields, and defines `evaluate`.

    Bounds cover every value of the tensors that a structure lists as trained. All else in it, such
    as sizes and scales, must have been chosen without looking at the training operators.
    """

    cost: float = 0.0
    """If training chose this class of functions among N that were fixed in advance: ln N.
    Estimators add it to ln(1 / delta); the core includes its own search over settings."""

    @abstractmethod
    def evaluate(self, inputs: Inputs) -> Tensor:
        """The prediction, from these fields alone. The core checks that it equals `forward`."""
