from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from mnobench.api.data import Inputs


@dataclass(frozen=True, kw_only=True, eq=False)
class Structure(ABC):
    """A model's function, written in a form that some bound understands.

    Whatever a structure does not list as trained must be fixed without the training operators.
    """

    cost: float = 0.0
    """ln of the number of options, declared in advance, from which training chose this class.
    Estimators add it to ln(1 / delta); the core includes its own search over settings."""

    @abstractmethod
    def evaluate(self, inputs: Inputs) -> Tensor:
        """The prediction, from these fields alone. The core checks that it equals `forward`."""
