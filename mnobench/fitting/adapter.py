"""Base class for wrappers that let any architecture run on a task, or on meshes.

An adapter stands around the architecture's own model. It states a plain problem for that model,
recasts the samples to it, and turns the model's answers into those of the task.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace

from torch import nn

from mnobench.api import Architecture, Features, Model, Problem, Samples, Structure
from mnobench.api.data import select
from mnobench.errors import NotApplicable
from mnobench.fitting.losses import Restate
from mnobench.fitting.trainer import Trainer

_FUNCTIONS, _VALUES = 2048, 2**22  # the most functions, and values of u, to choose first weights on


class Adapter(Model):
    """Subclasses take the task's problem and the inner model."""

    no_structure: str
    """Why the bounds that read a model's structure do not apply."""

    def __init__(self, problem: Problem, inner: Model) -> None:
        super().__init__()
        self.problem, self.inner = problem, inner

    @classmethod
    def is_needed(cls, architecture: Architecture, problem: Problem) -> bool:
        return True

    @classmethod
    @abstractmethod
    def plain(cls, problem: Problem) -> Problem:
        """The problem of the inner model."""

    @classmethod
    def functions(cls, problem: Problem, count: int) -> int:
        """About how many training functions the inner model gets for so many of the task's."""
        return count

    def calibrate(self, samples: Samples) -> None:
        """Sets any scales of its own."""

    @abstractmethod
    def recast(self, samples: Samples) -> Samples:
        """The task's samples as those of the inner model."""

    def restater(self, outer: Trainer) -> Restate:
        """What undoes `recast` on a prediction and its batch, for a loss that is `physical`."""
        return outer.restate

    def trainer(self, outer: Trainer) -> Trainer:
        """The trainer for the inner model."""
        samples, validation = self.recast(outer.samples), self.recast(outer.validation)
        plain, restate = self.plain(outer.problem), self.restater(outer)
        return replace(
            outer, problem=plain, samples=samples, validation=validation, restate=restate
        )

    def notes(self) -> list[str]:
        """Warnings for the record."""
        return []

    def structures(self) -> Iterable[Structure]:
        raise NotApplicable(self.no_structure)

    def count_parameters(self) -> int:
        inside = {id(parameter) for parameter in self.inner.parameters()}
        own = sum(p.numel() for p in self.parameters() if id(p) not in inside)
        return own + self.inner.count_parameters()


def calibrate(model: nn.Module, samples: Samples) -> None:
    """Sets the scales of a model and its parts, and then lets it choose its first weights."""
    if isinstance(model, Adapter):
        model.calibrate(samples)
        calibrate(model.inner, model.recast(samples))
        return
    for module in model.modules():
        if isinstance(module, Features):
            module.calibrate(samples)
    if isinstance(model, Model):
        model.calibrate_weights(_few(samples))


def _few(samples: Samples) -> Samples:
    """A bounded number of functions, of as many operators as possible."""
    size = max(1, samples.inputs.u[0, 0].numel())
    functions = min(_FUNCTIONS, max(64, _VALUES // size))
    samples = samples[:functions]
    return select(samples, functions=slice(functions // len(samples)))
