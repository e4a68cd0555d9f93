"""The keys of a recipe that follow the data, where a suite leaves them out."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from mnobench.api import Architecture, Problem, Recipe, Space
from mnobench.suite.dataset_spec import DatasetSpec
from mnobench.tasks.base import tasks_asked_by

_LEAST_BATCH, _HUGE = 4, 2**18  # a function of more sensors than that is a batch on its own
# Small batches give noisy gradients. At the usual rate, a deep network's weights drift and diverge.
_SMALL_BATCH, _GENTLE = 16, {"lr": 5e-3, "weight_decay": 0.03}
_BATCH_SENSORS = 2**16
_QUERY_POINTS = Recipe.batch * Recipe.batch_n_x
_CHECK_SHARE = 0.3  # validation functions for each one trained on; one costs a third as much
_CHEAP_CHECKS = 2**22  # so many sensors are validated in seconds, whatever the budget


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What the defaults depend on. The size of the training set is no part of it."""

    sensors: int
    points: int
    """Those of one function's targets."""
    validation: int
    """About how many functions a check predicts."""
    of_tasks: Mapping[str, Any]

    @classmethod
    def of(cls, dataset: DatasetSpec) -> Self:
        problem, validation = dataset.problem, dataset.requests["validation"]
        tasks = tasks_asked_by(problem).values()
        return cls(
            sensors=_sensors(problem),
            points=problem.v.size,
            validation=validation.n_alpha * (validation.n_u or 1),
            of_tasks={key: value for task in tasks for key, value in task.training.items()},
        )

    def fill(self, recipe: Recipe, stated: Collection[str], architecture: Architecture) -> Recipe:
        """The recipe with a value that suits the data for each key that is not `stated`."""

        def settled(**keys: Any) -> Recipe:
            return replace(recipe, **{key: v for key, v in keys.items() if key not in stated})

        # Under a budget in steps or epochs, all models get the same batches.
        room = (architecture.batch_sensors if recipe.seconds else _BATCH_SENSORS) / self.sensors
        least = _LEAST_BATCH if self.sensors < _HUGE else 1
        batch = min(Recipe.batch, 2 ** int(math.log2(max(room, least))))
        together = max(1, Recipe.batch_n_u * batch // Recipe.batch)
        gentle = _GENTLE if batch <= _SMALL_BATCH else {}
        recipe = settled(batch=batch, batch_n_u=together, **gentle, **self.of_tasks)
        points = max(Recipe.batch_n_x, min(self.points, _QUERY_POINTS // recipe.batch))
        return settled(batch_n_x=points, checks=self._checks(recipe))

    def _checks(self, recipe: Recipe) -> int:
        if recipe.seconds or recipe.epochs:
            return Recipe.checks
        trained = recipe.steps * recipe.batch * self.sensors
        affordable = max(_CHEAP_CHECKS, _CHECK_SHARE * trained) / (self.validation * self.sensors)
        return max(1, min(Recipe.checks, int(affordable)))


def _sensors(problem: Problem) -> int:
    """The size of one function in space: its sensors, or a quarter of a far finer output grid."""
    axes = {axis.name for axis in problem.u.axes} - {"t"}
    return max(_nodes(problem.u, axes), _nodes(problem.v, axes) // 4 if problem.v.grid else 1)


def _nodes(space: Space, axes: Collection[str]) -> int:
    """The nodes along some axes of a space."""
    if space.points is None:
        return space.size
    if space.grid:
        return math.prod(
            n for axis, n in zip(space.axes, space.grid, strict=True) if axis.name in axes
        )
    others = [d for d, axis in enumerate(space.axes) if axis.name not in axes]
    return space.size // math.prod(len(space.points[:, d].unique()) for d in others) or 1
