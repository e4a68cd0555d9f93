"""Models, and the architectures that build and fit them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

from torch import Tensor, nn

from mnobench.api.data import Inputs, Samples
from mnobench.api.family import Family
from mnobench.api.nested import Named
from mnobench.api.settings import Settings
from mnobench.api.space import Problem
from mnobench.api.structures.base import Structure
from mnobench.api.training import Training


class Model(nn.Module, ABC):
    """An approximation of G[alpha][u](x): a torch module that maps `Inputs` to predictions.

    A subclass must define `forward`. The other methods are optional, and their docstrings say what
    each one adds. An `Architecture` builds and fits the model.

    A model must keep three rules:
    - Everything that it learns is in its `state_dict`. The harness saves that, restores a new
      model from it, and scores the restored one.
    - In evaluation mode, a function's prediction does not depend on the rest of the batch.
    - It takes any number of operators and functions, in physical units. For standardised values,
      keep a `Features` as an attribute; the harness calibrates it before fitting.
    """

    takes_any_points: bool = True
    """Whether a very long list of query points may be split over several calls of `forward`."""
    reads_u: bool = True
    """False spares a model that ignores u the cost of interpolating it from a mesh."""
    only_torch: bool = True
    """False if much of a prediction is computed outside torch. No FLOPs are then recorded."""

    @abstractmethod
    def forward(self, inputs: Inputs) -> Tensor:
        """Predictions [A, U, Q, C] in physical units, each independent of the rest of the batch."""

    def calibrate_weights(self, samples: Samples) -> None:
        """Choose first weights that suit the data, for instance with `MLP.calibrate`.

        The core calls it once before `fit`, after it has calibrated the `Features`, with at most
        2,048 functions. It is not called for a model with `start_from`. Read no other data here,
        since bounds rely on that, and leave any weights that `build` has loaded as they are.
        """

    def solve_last_layer(self, samples: Samples) -> None:
        """Improve the trained weights in closed form, as by least squares for a linear layer.

        `Training.minimize` calls it at its end, without gradients, and keeps the change only if
        the validation error falls. `samples` are training samples, and may be on another device.
        `Recipe.solve_last_layer` says when it is not called.
        """

    def structures(self) -> Iterable[Structure]:
        """Descriptions of `forward` that bounds can read, such as a `Separable`.

        Without any, only the bounds that treat a model as a black box apply.
        """
        return ()

    def at_resolution(self, problem: Problem) -> "Model | None":
        """This fitted model for the same problem on another grid, if it can read inputs there.

        With None, the core interpolates the inputs to the training grid, and the score says so.
        """
        return None

    def points_held(self, inputs: Inputs) -> int:
        """The memory that predicting one function takes, counted in points and sensors.

        The core gives `forward` fewer functions at a time if this is larger.
        """
        return inputs.x.shape[2] + inputs.u.shape[2]

    def count_parameters(self) -> int:
        """How many real numbers are fitted. Override it to count buffers, such as centres."""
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


class Regenerating(Model):
    """The solver that made the data. It may need more of a sample than the sensors show."""

    @abstractmethod
    def regenerated(self, inputs: Inputs, ids: Tensor) -> Tensor | None:
        """The outputs for the samples with these ids, or None if `forward` can give them."""


class Architecture(Settings, ABC):
    """A kind of model: its settings, and how to build and fit a `Model` from them.

    Write a subclass as a frozen, keyword-only dataclass. Its fields are the settings that a suite
    can change. It must define `build`, and holds no state of its own.

    For each data set and seed, the harness does this:
    1. It seeds torch and calls `build` with the problem. No samples are known yet.
    2. It calibrates the model's `Features`, and calls `Model.calibrate_weights`.
    3. It moves the model to the device and calls `fit`, which by default uses the shared trainer.
    4. It saves the `state_dict`, calls `restore` on that, and scores and certifies the result.

    On a card with `rollout`, `context` or meshes, the harness wraps the model, so that `build` and
    `fit` still see an ordinary problem. `own_rollouts`, `operator_from` and `own_sensors` opt out.

    Any method may raise `NotApplicable` with a reason, and the cell is then skipped. Raise
    `NumericalError` if a fit has failed.
    """

    revision: ClassVar[int] = 1
    """Raise it when the same settings give another model. It enters the model's id, so that results
    from before and after the change are not pooled."""
    search: ClassVar[Mapping[str, Sequence[Any]]] = {
        "training.lr": (3e-3, 1e-2, 3e-2),
        "training.weight_decay": (0.01, 0.1, 0.3),
    }
    """Values worth trying for settings and recipe, where a suite allows several `trials`. A model
    first tries the rates above, unless it overrides `fit` and leaves `training.lr` out of here, as
    a closed-form method should."""
    from_scratch: ClassVar[bool | None] = None
    """True says that it uses no data but those given to `fit`, and so no pretrained weights. Bounds
    that refit a model, or that count from its first weights, decline without it. A subclass must
    say so again. False says that it does use other data, which held-out bounds then mention."""
    own_sensors: ClassVar[bool] = False
    """True if it reads `Inputs.sensors` and `sensor_mask`, and answers at each function's own
    points. If not, the core interpolates such inputs to a shared grid."""
    own_rollouts: ClassVar[bool] = False
    """True if it predicts all frames of a rollout at once. If not, it learns a single step."""
    shared_points: ClassVar[bool] = False
    """True if `fit` needs the targets of all functions at the same points. Targets on meshes are
    then interpolated to a grid."""
    operator_from: ClassVar[Literal["alpha", "examples", "neither"]] = "alpha"
    """How the model learns which operator is meant. It matters on a card with `context`, which
    hides alpha. With "alpha" it gets a learnt code of the example pairs in place of alpha. With
    "examples" it gets the pairs themselves, as `Inputs.example_u` and `Inputs.example_y`."""
    reads_samples: ClassVar[bool] = False
    """On a card with `context`, a `fit` of your own gets finished codes in its samples, from an
    encoder that is trained first. If it only calls `minimize`, without an `objective`, write
    `reads_samples = False` in the same class. The encoder then learns together with the model."""
    batch_sensors: ClassVar[int] = 2**18
    """Under a budget in `seconds`, the default batch has about so many sensors in all. That suits a
    model that reads u through one dense layer. Lower it for one that works on every node."""
    learns: ClassVar[bool] = True
    """False says that the model is complete once it is built. The harness then skips `fit`."""
    validates: ClassVar[bool] = True
    """False says that `fit` reads no validation samples. With `folds` it then trains on all."""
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

    def for_family(self, family: Named[Family]) -> Self:
        """The architecture for one card's family, if it uses the equation and not only samples."""
        return self

    def working_bytes(self, problem: Problem, functions: int) -> int:
        """Memory that `fit` needs for that many training functions, beyond data and parameters."""
        return 0

    def activation_bytes(self, problem: Problem) -> int:
        """Memory that a training step needs for each function of its batch, to a factor of two."""
        return 0

    def valid_sizes(self) -> Sequence[int]:
        """The values that `size_setting` may take, rising. Any that `build` refuses is skipped."""
        return range(1, 4097)

    def resized(self, width: int) -> Self | None:
        """This architecture at one of its `valid_sizes`; None if it has no setting for that."""
        knob: dict[str, Any] = {self.size_setting: width}
        return replace(self, **knob) if self.size_setting in self.__dataclass_fields__ else None
