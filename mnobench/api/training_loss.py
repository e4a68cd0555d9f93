"""The losses that models are trained on."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from torch import Tensor

from mnobench.api.data import Samples
from mnobench.api.settings import Settings
from mnobench.api.space import Space


class TrainingLoss(Settings, ABC):
    """What the shared trainer minimises: a suite's `training: {loss: ...}`.

    Write a subclass as a frozen, keyword-only dataclass that defines `per_batch`. The trainer takes
    its mean over each batch, and keeps the weights with the least mean on the validation data.
    Values of about 1 suit optimizers best, so divide by a typical size if the units are extreme.

    On a card with `rollout`, a function is one step: `inputs.u` starts with the latest frame, and
    the prediction and `y` are the next frame. The weights kept are then those that roll out best.
    """

    from_scratch: ClassVar[bool | None] = None
    """True says that it uses no data but those that it is given, as `Architecture.from_scratch`
    does. Without it, bounds that refit a model decline."""
    needs_whole_grid: ClassVar[bool] = False
    """True if it needs the targets at every node of a grid, as finite differences do. Otherwise a
    step has at most `training.batch_n_x` points of each function."""
    needs_own_nodes: ClassVar[bool] = False
    """True if that grid must be the family's own, and alpha must not be hidden."""
    physical: ClassVar[bool] = True
    """With False it gets batches as the model does, which is faster. Meshes are then padded, inputs
    may be interpolated, a rollout's targets may be scaled increments, and checks are in float64."""

    @abstractmethod
    def per_batch(self, prediction: Tensor, samples: Samples, family: Any) -> Tensor:
        """The loss [A, U] of each function, differentiable in the prediction [A, U, Q, C].

        `samples` holds the inputs and the targets `y`, in physical units and without padding.
        `family` is the card's `Family`, for its settings and equations.
        """

    def prepared(self, samples: Samples, space: Space) -> "TrainingLoss":
        """The loss to use for these training samples, such as a copy that holds their scale.

        Of large data it gets the first operators, and meshes are padded here. `space` is that of
        the model's output. Raise `NotApplicable` if the loss does not suit them.
        """
        return self

    @property
    def gain(self) -> float:
        """A factor on the gradients. It changes neither the values shown nor `training.clip`."""
        return 1.0
