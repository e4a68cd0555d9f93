"""The interface through which the core knows a task."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

from torch import Tensor

from mnobench.api import Draw, Family, GeneratedFamily, Problem, Recipe, Samples
from mnobench.api.family import SplitName
from mnobench.api.moves import Moves
from mnobench.errors import InputError
from mnobench.identity.code import harness_digest
from mnobench.suite.schema import Card

# Each task by its key in a `Card` and a `Problem`, in the order in which they apply. They are
# imported when used, since they build on the trainer and the scorer, which call them.
_TASKS = {
    "rollout": "mnobench.tasks.rollout:RolloutTask",
    "context": "mnobench.tasks.context:ContextTask",
}


class Sampling(ABC):
    """How a task turns the samples of one family into its own."""

    other_grids: bool = False
    """Whether a model can also be tested at other resolutions."""
    validation_functions: ClassVar[int | None] = None
    """The functions for each generated validation operator, if not the usual number."""

    @abstractmethod
    def problem(self, source: Problem) -> Problem:
        """The problem that is scored, from the one before this task."""

    @abstractmethod
    def draw(self, request: Draw, source: Callable[[Draw], Samples], card: Card) -> Samples:
        """The task's samples, from those that `source` draws."""

    @abstractmethod
    def identity(self, card: Card) -> object:
        """What the data's id and cache keys must hold."""

    def unlike_test(self, split: SplitName) -> str | None:
        """Why the errors on a split do not stand for those on the test, if they do not."""
        return None

    def shared_points(self) -> int | None:
        """How many target points, from the first on, every split has. None for all."""
        return None


class Follower(Protocol):
    """Is called with each piece of a split and its prediction, and gathers a task's figures."""

    def __call__(self, prediction: Tensor, piece: Samples) -> None: ...

    def fields(self) -> dict[str, Any]:
        """For the test: the fields of a record."""

    def warnings(self, split: str) -> list[str]:
        """For a further split, whose figures no record holds."""


@dataclass(frozen=True)
class Task(ABC):
    """What changes when a card has one of the keys of `_TASKS`. The defaults change nothing.

    A task takes part in each stage of a run:
    1. Planning: `family` and `plan` give the `Sampling` that makes its problem and its samples.
    2. Fitting: its `adapters` wrap the architecture's model, which then sees a plain problem.
    3. Scoring: it adds `metrics`, a `follower` of the test and further `evaluations`.

    After planning it needs only the problem, so a saved model finds its tasks too.
    """

    problem: Problem

    adapters: ClassVar[Sequence[Any]] = ()
    """Subclasses of `fitting.adapter.Adapter`, from the outermost to the innermost."""
    evaluations: ClassVar[Sequence[Any]] = ()
    """Each is a `scoring.evaluations.Evaluation`."""
    metrics: ClassVar[tuple[str, ...]] = ()
    """If given, the metrics that are always recorded. The first ranks by default."""
    training: ClassVar[Mapping[str, Any]] = {}
    """Defaults of the recipe."""
    beyond_training: ClassVar[str | None] = None
    """The reason, if any, that bounds on the training error do not cover the scored one."""
    counts_epochs: ClassVar[bool] = False
    """Whether its adapter turns `epochs` into steps, as it trains on other functions."""
    hides_alpha: ClassVar[bool] = False
    may_overflow: ClassVar[bool] = False
    """Whether a prediction that is not finite is scored, by `contained`, and is not an error."""
    any_length: ClassVar[bool] = False
    """Whether a model's weights mean the same for targets of another size."""

    @classmethod
    def family(cls, card: Card, family: Family) -> Family:
        """The family that the card draws from."""
        return family

    @classmethod
    @abstractmethod
    def plan(
        cls,
        card: Card,
        family: Family,
        problem: Problem,
        earlier: Sequence[Sampling],
        generated: bool,
    ) -> Sampling:
        """Raises `InputError` if the task cannot apply. It must not depend on the card's sizes."""

    def contained(self, prediction: Tensor, samples: Samples) -> Tensor:
        """The prediction that metrics are given."""
        return prediction

    def uncontained(self, prediction: Tensor, samples: Samples) -> Tensor:
        """The prediction that bounds are given, from a result of `contained`."""
        return prediction

    def validation_error(self, fitted: Any, validation: Samples) -> float | None:
        """The error of a `Fitted` by which weights and trials are chosen. None for the loss."""
        return None

    def follower(self) -> Follower | None:
        return None

    def traits(self) -> Mapping[str, object]:
        """What must be equal, besides the spaces, for one model to start from another."""
        return {}

    def exported_keys(self) -> Mapping[str, Any]:
        """The keys that a card needs to read an export of these data as the same task."""
        return {}

    def exported(self) -> Problem:
        """The problem of an exported model. Raises `NotApplicable` if there can be none."""
        return self.problem

    def targets_like(self, y: Tensor) -> Problem:
        """The problem for targets [A, K, ...] that a user gives to a saved model."""
        return self.problem

    def given_inputs(self, alpha: Any, examples: Any, operators: int) -> dict[str, Tensor]:
        """The fields of `Inputs` that the task adds to a call of a saved model."""
        return {}


def tasks_asked_by(owner: Card | Problem) -> dict[str, type[Task]]:
    asked = (key for key in _TASKS if getattr(owner, key) is not None)
    return {key: pkgutil.resolve_name(_TASKS[key]) for key in asked}


def tasks_of(problem: Problem) -> list[Task]:
    return [task(problem) for task in tasks_asked_by(problem).values()]


def tasks_digest(problem: Problem) -> list[str]:
    """The digests of the code of a problem's tasks, for cache keys."""
    return [harness_digest(task.__module__) for task in tasks_asked_by(problem).values()]


def without_unasked_tasks(problem: Problem, card: Card) -> Problem:
    """An export says how it was cut, but only a card makes the task a rollout."""
    return problem if card.rollout else replace(problem, rollout=None)


def check_recipe(recipe: Recipe, problem: Problem, card: Card, family: Family, label: str) -> None:
    """Refuses the keys of a task that the data set does not have."""
    losses = [recipe.loss, *([recipe.unsolved.loss] if recipe.unsolved else [])]
    thinned = card.points != "shared" or card.n_x not in (None, problem.v.size)
    for loss in (loss for loss in losses if loss.component.needs_own_nodes):
        if thinned or problem.context is not None:
            raise InputError(
                f'the loss {loss} needs alpha and all nodes, and "{label}" has `context`, `n_x` '
                "or `points`"
            )
    if recipe.unsolved and (
        tasks_of(problem) or problem.v.points is None or not isinstance(family, GeneratedFamily)
    ):
        raise InputError(
            "`training.unsolved` needs one generated family with fixed nodes, and neither "
            f'`rollout` nor `context`. "{label}" is not such a card'
        )
    if (recipe.unroll > 1 or recipe.input_noise) and not problem.rollout:
        raise InputError(
            "`training.unroll` and `training.input_noise` are for cards with `rollout`, and "
            f'"{label}" has none'
        )
    if recipe.augment and problem.context is not None:
        raise InputError("`training.augment` moves alpha with the samples, and `context` hides it")
    if recipe.augment and not Moves(problem).generators:
        raise InputError(f'`training.augment` needs `symmetries`, and "{label}" declares none')
