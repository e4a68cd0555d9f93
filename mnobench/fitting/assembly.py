"""Builds, fits and restores an architecture's model inside the adapters that a task needs."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from mnobench.api import Architecture, Model, Problem, Samples
from mnobench.errors import MnobenchError
from mnobench.fitting.adapter import Adapter, calibrate
from mnobench.fitting.gridding import Gridded, GriddedTargets
from mnobench.fitting.trainer import Trainer
from mnobench.tasks.base import tasks_asked_by

_INNER = "inner."


@dataclass(frozen=True)
class Assembly:
    architecture: Architecture
    problem: Problem
    outer: tuple[type[Adapter], ...] = ()
    """The adapters that already wrap this one."""

    @cached_property
    def _adapter(self) -> type[Adapter] | None:
        of_tasks = (a for task in tasks_asked_by(self.problem).values() for a in task.adapters)
        left = (a for a in (*of_tasks, GriddedTargets, Gridded) if a not in self.outer)
        return next((a for a in left if a.is_needed(self.architecture, self.problem)), None)

    @property
    def _inner(self) -> "Assembly":
        assert self._adapter
        plain = self._adapter.plain(self.problem)
        return Assembly(self.architecture, plain, (*self.outer, self._adapter))

    @property
    def recasts(self) -> bool:
        """Whether a fit makes a copy of the training samples in another form."""
        return self._adapter is not None and self.architecture.learns

    def build(self, calibration: Samples | None = None) -> Model:
        """Builds an unfitted model, and calibrates it if `calibration` samples are given."""
        if self._adapter:
            model: Model = self._adapter(self.problem, self._inner.build())
        elif not isinstance(model := self.architecture.build(deepcopy(self.problem)), Model):
            got = type(model).__name__
            raise MnobenchError(f"`build` returned a {got}, which must subclass mnobench.api.Model")
        if calibration is not None:
            calibrate(model, calibration)
        return model

    def fit(self, model: Model, trainer: Trainer) -> None:
        if not self.architecture.learns:
            return
        if isinstance(model, Adapter):
            self._inner.fit(model.inner, model.trainer(trainer))
        else:
            self.architecture.fit(model, trainer)

    def restore(self, state: dict[str, Tensor]) -> Model:
        if not self._adapter:
            return self.architecture.restore(deepcopy(self.problem), state)
        inside = {k.removeprefix(_INNER): t for k, t in state.items() if k.startswith(_INNER)}
        model = self._adapter(self.problem, self._inner.restore(inside))
        own = {key: t for key, t in state.items() if not key.startswith(_INNER)}
        found = model.load_state_dict(own, strict=False)
        faults = [k for k in found.missing_keys if not k.startswith(_INNER)] + found.unexpected_keys
        if faults:
            raise MnobenchError(f"the tensor {faults[0]} is missing or unknown")
        return model

    def working_bytes(self, functions: int, batch: int, unroll: int) -> int:
        """The memory of a fit beyond data and parameters. `batch` and `unroll` are the recipe's."""
        if self._adapter:
            each = self._adapter.functions(self.problem, 1)
            return self._inner.working_bytes(functions * each, batch * min(unroll, each), 1)
        step = min(functions, batch) * self.architecture.activation_bytes(deepcopy(self.problem))
        return step + self.architecture.working_bytes(deepcopy(self.problem), functions)
