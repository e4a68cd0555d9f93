"""The points at which something can take part in the steps of the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from torch import Tensor


class Callback(ABC):
    """Each step calls `before_loss`, `gradients` and `after_update`, once and in that order."""

    @abstractmethod
    def before_loss(self, done: int, total: int) -> None:
        """`done` of the `total` steps are finished."""

    @abstractmethod
    def gradients(self, of_loss: Sequence[Tensor], loss: Tensor) -> Sequence[Tensor]:
        """The gradients for the optimizer, given those of the loss."""

    @abstractmethod
    def after_update(self) -> None: ...

    @abstractmethod
    def validating(self) -> AbstractContextManager[float]:
        """Surrounds a validation check, and may put other weights into the model for that time.

        It yields a factor on the error, which counts only when checks are compared.
        """

    @abstractmethod
    def state_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...
