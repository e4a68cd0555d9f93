"""What an architecture is given to fit a model with."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Protocol, runtime_checkable

from pydantic import Field
from torch import Tensor, nn

from mnobench.api.data import Samples
from mnobench.api.nested import Named
from mnobench.api.optimizer import Optimizer
from mnobench.api.settings import Count, Fraction, NonNegative, Positive, Settings, added
from mnobench.api.space import Problem
from mnobench.api.training_loss import TrainingLoss


@dataclass(frozen=True, kw_only=True)
class Unsolved(Settings):
    """A loss on further inputs of a generated family, which are drawn but never solved."""

    loss: Named[TrainingLoss] = Named(TrainingLoss, "residual")
    """It must not read the targets."""
    weight: Positive = 1.0
    """Its factor, beside the loss on the data."""
    operators: Annotated[Count, Field(le=10**6)] = 2048
    """How many are drawn, each with `batch_n_u` functions."""


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """How every gradient-trained model is trained: a suite's `training` key."""

    steps: Count = 2000
    """The budget, unless `epochs` or `seconds` is set."""
    epochs: Positive | None = added(None)
    """A budget in passes over the training functions."""
    seconds: Positive | None = added(None)
    """A budget in wall time for the whole fit. A seed then does not reproduce its result."""
    lr: Positive = 1e-2
    """The peak learning rate. Where the default batch is at most 16, the default is 0.005."""
    warmup: Fraction = 0.05
    """The share of the budget over which the learning rate rises. However short that is, the first
    step of `soap` has at most a tenth of the peak rate."""
    schedule: Literal["linear", "cosine", "constant"] = added("linear")
    """What the learning rate does after that. The first two fall to zero."""
    weight_decay: NonNegative = 0.01
    """Decoupled decay of the weight matrices and, with `adamw`, of all other parameters too.
    Where the default batch is at most 16, the default is 0.03."""
    clip: Positive | None = added(None)
    """The greatest norm of the gradient. A longer one is scaled down."""
    optimizer: Named[Optimizer] = Named(Optimizer, "soap")
    """A name, or `{name: ..., settings: {...}}`. `mnobench show NAME` describes each."""
    loss: Named[TrainingLoss] = Named(TrainingLoss, "rel_l2")
    """A name, or `{name: ..., settings: {...}}`. It also measures the validation error."""
    solve_last_layer: bool = True
    """After the last step, let the model solve for its last layer by least squares, and keep that
    if the validation error falls. The branch-and-trunk models can, on shared points. The solve
    ignores `weight_decay`, so turn it off to keep weights small. It is left out with `quantise`,
    `augment`, `unsolved`, `unroll`, `input_noise` or `context`, and if a fit has its own penalty,
    constraint or objective. On a rollout it is also left out with a loss that is `physical`."""
    quantise: bool = added(False)
    """Train the weights onto a grid, which the bound `compression` needs."""
    compress: Positive = added(0.1)
    """With `quantise`: the strength of the penalty on the length of the model's code. It is the
    relative rise in the loss that training accepts to save one nat on every weight."""
    unroll: Annotated[Count, Field(le=1000)] = added(1)
    """On a card with `rollout`: the steps that the loss follows, with gradients through all."""
    input_noise: NonNegative = added(0.0)
    """On a card with `rollout`: noise on the input frames of half of each batch, as a share of
    their spread. The model learns to remove it, which keeps long rollouts stable. There the
    default is 0.003."""
    augment: bool = added(False)
    """Train on samples that are flipped, turned and shifted by the card's `symmetries`."""
    unsolved: Unsolved | None = added(None)
    """With `{}`, each step adds the equation's residual on a batch of inputs without a solution."""
    precision: Literal["float32", "bfloat16"] = added("float32")
    """Of the products and convolutions in the first four fifths of the steps. Weights, losses,
    validation and scores stay in float32. `bfloat16` is quicker only for large layers, on hardware
    that has it."""
    batch: Count = 256
    """Functions in each step. Unless it is given, it falls for functions of over 256 sensors."""
    batch_n_u: Count = 4
    """How many of them share an operator. Unless it is given, it falls with the default batch."""
    batch_n_x: Count = 512
    """Query points in each step; a random subset where functions have more. Rollouts use all.
    Unless it is given, it rises as `batch` falls."""
    checks: Count = 10
    """How often the validation error is measured. The best weights are kept, which may be the
    starting ones. Unless it is given, it falls where checks would take over a tenth of a fit.
    Under a budget in `seconds`, that always holds."""

    def __post_init__(self) -> None:
        if self.epochs and self.seconds:
            raise ValueError("epochs and seconds exclude each other")
        for key, base in (("optimizer", Optimizer), ("loss", TrainingLoss)):
            object.__setattr__(self, key, Named(base, getattr(self, key)))  # `replace` gives names


@runtime_checkable
class Stateful(Protocol):
    """Anything that a checkpoint can save and restore, such as a torch module."""

    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> object: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Training(ABC):
    """The data and the shared trainer, as `Architecture.fit` gets them. The harness makes it.

    A `fit` can use it in three ways:
    - Call `minimize`, once or several times. The recipe, checkpoints and curves then just work.
    - Run a loop of its own on `samples`, and call `report` so that the curve is recorded.
    - Solve for the weights from `samples` in closed form.

    The data are on the model's device if they fit there. Large data are mapped from disk, so read
    them with `samples.chunks`. The hold-out and the test data are not available.
    """

    revision: ClassVar[int] = 2
    """The trainer's, in every model's id. It rises when the same recipe gives another model."""

    problem: Problem
    samples: Samples
    validation: Samples
    """Use these to choose settings, such as a ridge, a length scale or when to stop."""
    recipe: Recipe
    seed: int
    device: str

    @abstractmethod
    def minimize(
        self,
        model: nn.Module,
        *,
        penalty: Callable[[], Tensor] | None = None,
        after_step: Callable[[], None] | None = None,
        objective: Callable[[Samples], Tensor] | None = None,
        state: Stateful | None = None,
    ) -> None:
        """Train the parameters of `model`, and keep those with the least validation error.

        The starting weights count too, so the model never ends worse on validation than it began.
        With an `objective` they do not, since such a stage may only prepare a later one.

        `penalty` is added to the loss. `after_step` runs without gradients, before the first step
        and after each, for instance to project onto constraints. `objective` replaces the
        recipe's loss on a batch. `dataclasses.replace` gives a trainer for other samples.

        A stopped fit resumes by running `fit` again, with finished calls restored and not repeated.
        A checkpoint holds the model's `state_dict` and plain numbers, the global random generators,
        and `state.state_dict()`. So `state` must cover all else that changes between steps, as
        tensors, numbers, lists and dictionaries. If nothing else does, pass `state=model`. A call
        with one of the three functions above and no `state` starts again from its first step.
        """

    @abstractmethod
    def error(self, model: nn.Module) -> float:
        """The recipe's loss on the validation data."""

    def report(  # noqa: B027
        self, step: int, *, train: float, validation: float | None = None, steps: int | None = None
    ) -> None:
        """From a loop of your own: add a point to the curve, after `step` of its `steps`."""
