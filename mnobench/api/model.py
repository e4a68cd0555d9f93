"""Models, and the architectures that build and fit them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

from torch import Tensor, nn

from mnobench.api.data import Inputs, Samples
from mnobench.api.settings import Settings
from mnobench.api.space import Problem
from mnobench.api.structures.base import Structure
from mnobench.api.training import Training


class Model(nn.Module, ABC):
    """An approximation of G[alpha][u](x). Everything that it learns is in its `state_dict`."""

    @abstractmethod
    def forward(self, inputs: Inputs) -> Tensor:
        """Predictions [A, U, Q, C] in physical units, each independent of the rest of the batch."""

    def structures(self) -> Iterable[Structure]:
        """Descriptions of `forward` for bounds to read."""
        return ()

    def at_resolution(self, problem: Problem) -> "Model | None":
        """The same fitted model for the problem on other grids, if it can take its inputs there.

        With None, the core interpolates them to the sensors of training, and marks the score.
        """
        return None

    def count_parameters(self) -> int:
        """The real numbers fitted to data. Override it to add stored centres and the like."""
        return sum(p.numel() * (2 if p.is_complex() else 1) for p in self.parameters())

    def extra_metrics(self, samples: Samples) -> Mapping[str, Tensor]:
        """Values [A, U] that only this model can give, such as the coverage of its quantiles.

        The core averages them over test operators, whose targets here carry the card's noise.
        """
        return {}

    def own_interval(self, inputs: Inputs) -> tuple[Tensor, Tensor, float] | None:
        """For a model of quantiles: a low and a high end [A, U, Q, C], and the share of noisy
        target values that they are meant to hold. The bound `band` calibrates them."""
        return None


class Architecture(Settings, ABC):
    """Settings, and how to make a model from them. Any method may raise `NotApplicable`."""

    search: ClassVar[Mapping[str, Sequence[Any]]] = {
        "training.lr": (3e-3, 1e-2, 3e-2),
        "training.weight_decay": (0.01, 0.1, 0.3),
    }
    """Values worth trying for settings and recipe, where a suite allows several `trials`."""
    from_scratch: ClassVar[bool | None] = None
    """False if it starts from weights that have seen data: bounds that refit it then decline.
    None leaves it to a check, and True overrules that check."""
    own_sensors: ClassVar[bool] = False
    """True if it reads `Inputs.sensors` and `sensor_mask`, and answers at each function's own
    points. If not, the core interpolates such inputs to a shared grid."""
    operator_from: ClassVar[Literal["alpha", "examples", "neither"]] = "alpha"
    """What tells it the operator. On a card with `context`, one that reads alpha gets a code of
    the examples in its place, and one that reads examples gets `Inputs.example_u` and `_y`."""
    size_setting: ClassVar[str] = "width"
    """The setting that a budget of `parameters` changes."""

    @abstractmethod
    def build(self, problem: Problem) -> Model:
        """An unfitted model. torch's global generator is seeded beforehand."""

    def fit(self, model: Any, training: Training) -> None:
        """Fit a model from `build`. Closed-form methods override this."""
        training.minimize(model)

    def restore(self, problem: Problem, state: Mapping[str, Tensor]) -> Model:
        """A fitted model from its `state_dict`. Override it where shapes depend on the data."""
        model = self.build(problem)
        model.load_state_dict(state)
        return model

    def working_bytes(self, problem: Problem, functions: int) -> int:
        """Memory that `fit` needs for that many training functions, beyond data and parameters."""
        return 0

    def valid_sizes(self) -> Sequence[int]:
        """The valid values of that setting, rising. Those that `build` refuses are passed over."""
        return range(1, 4097)

    def resized(self, width: int) -> Self | None:
        """This architecture at one of its `valid_sizes`; None if it has no setting for that."""
        knob: dict[str, Any] = {self.size_setting: width}
        return replace(self, **knob) if self.size_setting in self.__dataclass_fields__ else None
