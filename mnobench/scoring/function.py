"""Scores a model that a user brings as a Python function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

from torch import Tensor, nn

from mnobench.api import Inputs, Model, Problem, Samples, Space
from mnobench.api.family import SplitName
from mnobench.data.dataset import UNSEEN, Dataset, shown_holdouts
from mnobench.errors import InputError
from mnobench.scoring.consistency import depends_on_batch, is_random
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.saved_model import SavedModel
from mnobench.scoring.shapes import as_prediction, first_not_finite
from mnobench.storage.seen import Seen

_READ = (
    "needs held-out samples that the model's program has not read, and this one has read them. "
    "Evaluate the model in a program that leaves `holdout` alone"
)


class _Adapter(Model):
    takes_any_points = False  # a user's function may work only on the card's own points

    def __init__(self, function: Callable[[Inputs], Any], space: Space) -> None:
        super().__init__()
        self.function, self._space = function, space

    def train(self, mode: bool = True) -> Self:
        return self  # `evaluating` sets and restores the mode of the user's module

    def forward(self, inputs: Inputs) -> Tensor:
        shape = (*inputs.u.shape[:2], inputs.x.shape[2], self._space.channels)
        name = "predict's result, [operators, functions, points, channels]"
        # A copy, since the function may write its next result to the same buffer.
        return as_prediction(name, self.function(inputs), shape, self._space).clone()


@contextmanager
def evaluating(function: object) -> Iterator[None]:
    """Temporarily puts a module, or the module that a method belongs to, in evaluation mode."""
    owner = getattr(function, "__self__", function)
    if not isinstance(owner, nn.Module):
        yield
        return
    modes = {module: module.training for module in owner.modules()}
    try:
        owner.eval()
        yield
    finally:
        for module, training in modes.items():
            module.training = training


def saved_model_of(function: object) -> SavedModel | None:
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, SavedModel) else None


class Function(Fitted):
    def __init__(self, function: Callable[[Inputs], Any], dataset: Dataset) -> None:
        super().__init__(_Adapter(function, dataset.spec.problem.v), dataset.spec.problem)
        self._dataset, self._saved = dataset, saved_model_of(function)
        self.earlier = self._saved._seen if self._saved else Seen()

    def at_resolution(self, problem: Problem) -> Model | None:
        return self._saved.model.at_resolution(problem) if self._saved else None

    def lacks(self, split: SplitName) -> str | None:
        read = (self._dataset.id, self._dataset.holdout_seed) in shown_holdouts
        return _READ if split == "holdout" and read else None

    def _answer(self, samples: Samples) -> Tensor:
        prediction = super()._answer(samples)
        if not self.may_overflow and (at := first_not_finite(prediction)):
            raise InputError(f"predict's result: NaN or infinity {self._place(samples.ids[at])}")
        return prediction

    def _place(self, sample: Tensor) -> str:
        """Where the sample with this id is, for an error message."""
        for name in UNSEEN:
            start = 0
            for block in self._dataset.split(name).blocks():
                for row, function in (block.ids == sample).nonzero().tolist():
                    return f"for the sample [{start + row}, {function}] of {name}, counted from 0"
                start += len(block)
        return "for a sample that a bound asked for"

    @cached_property
    def _probe(self) -> Samples:
        return self._dataset.split("test").first(4)

    @cached_property
    def batch_dependent(self) -> bool:
        return depends_on_batch(self.model, self._probe)

    def warnings(self) -> list[str]:
        varies = (
            "its predictions differ from call to call, and the scores are of single draws. If that "
            "is dropout, call `.eval()` first"
        )
        return [varies] if is_random(self.model, self._probe) else []
