"""The interface through which any model is scored, whether it was trained here or elsewhere."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, product
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Model, Problem, Samples
from mnobench.api.data import counts
from mnobench.api.family import SplitName
from mnobench.api.model import Regenerating
from mnobench.api.structures.quantised import Quantised
from mnobench.errors import NotApplicable
from mnobench.scoring.keeping import keep
from mnobench.scoring.predict import check_shape, functions_per_call, predict
from mnobench.storage.seen import Seen
from mnobench.tasks.base import tasks_of

UNKNOWN_TRAINING = (
    "needs the samples that the model was fitted to, which are not known for a model that was "
    "brought from outside. `holdout` applies"
)


def unpadded(prediction: Tensor, piece: Samples) -> Iterator[tuple[Tensor, Samples]]:
    """Splits a piece into runs of operators with equal mesh sizes, in float64 and without padding.

    Padding must not reach any loss or metric.
    """
    prediction, piece = prediction.double(), replace(piece, y=piece.y.double())
    sensors, weights = piece.inputs.sensor_mask, piece.weights
    if sensors is None and weights is None:
        yield prediction, piece
        return
    columns = [
        [full.shape[2]] * len(piece) if marks is None else counts(marks).amax(1).tolist()
        for marks, full in ((sensors, piece.inputs.u), (weights, piece.y))
    ]
    start = 0
    for sizes, run in groupby(zip(*columns, strict=True)):
        rows = slice(start, start := start + len(list(run)))
        yield prediction[rows, :, : sizes[1]], piece[rows].padded(*sizes)


class Fitted:
    """A model to score, with what is known about how it was made.

    This base class knows nothing about the training, so only bounds on held-out samples apply.
    `Trained` adds what mnobench's trainer knows. `Function` and `Predictions` wrap models that
    users bring. A subclass overrides `_answer` to change how predictions are obtained, and the
    other methods to tell bounds what they may assume.
    """

    knows_training = False
    """Whether it was fitted here, to the training split."""
    earlier = Seen()
    """What it has seen besides the training and validation splits. Only other samples score it."""
    search_cost = 0.0
    """The logarithm of the number of candidate settings that the model was chosen from."""
    iid_training = False
    """Whether the training samples are independent draws. Held-out ones may be so in any case."""
    answers_anything = True
    """False for a file of predictions, which covers only the exported samples."""
    interpolates = False
    """Whether the model interpolates inputs from their own meshes to shared sensors."""

    def __init__(self, model: Any, problem: Problem | None = None) -> None:
        """The tasks of `problem` say what becomes of a prediction that overflows."""
        self.model: Model = model
        self.tasks = tasks_of(problem) if problem else []
        self.may_overflow = any(task.may_overflow for task in self.tasks)

    def predict(self, samples: Samples) -> Tensor:
        """The prediction [A, U, Q, C] that is scored."""
        prediction = self._answer(samples)
        for task in self.tasks:
            prediction = task.contained(prediction, samples)
        return prediction

    def _answer(self, samples: Samples) -> Tensor:
        """The model's own prediction. The model is never shown the targets."""
        if isinstance(self.model, Regenerating):
            solved = self.model.regenerated(samples.inputs, samples.ids)
            if solved is not None:
                return check_shape(solved, samples.y)
        if not self.batch_dependent:
            return check_shape(predict(self.model, samples.inputs), samples.y)
        # It is asked for one function at a time, so that no other test sample can help it.
        alone = (
            predict(self.model, samples.inputs[a : a + 1].functions(slice(u, u + 1)))
            for a, u in product(*map(range, samples.ids.shape))
        )
        return check_shape(torch.cat(list(alone))[:, 0].unflatten(0, samples.ids.shape), samples.y)

    def predictions(self, samples: Samples) -> Iterator[tuple[Tensor, Samples]]:
        """Pieces of `samples` with their predictions, both in float64 and without padding."""
        for piece in self.pieces(samples):
            yield from unpadded(self.predict(piece), piece)

    def uncontained(self, prediction: Tensor, piece: Samples) -> Tensor:
        """A result of `predictions`, with infinity where the model's own has overflowed."""
        for task in self.tasks:
            prediction = task.uncontained(prediction, piece)
        return prediction

    def pieces(self, samples: Samples) -> Iterator[Samples]:
        """Splits `samples` into as many operators at a time as one call of the model takes."""
        functions = functions_per_call(self.model, samples.inputs)
        return samples.chunks(max(1, functions // samples.y.shape[1]))

    def losses(self, samples: Samples, loss: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """[A]: the mean of a loss over each operator's functions."""
        means: list[Tensor] = []
        for prediction, piece in self.predictions(samples):
            keep(means, loss(prediction, piece.y).mean(1))
        return torch.cat(means)

    def lacks(self, split: SplitName) -> str | None:
        """The reason that there are no predictions for a split, or None if there are."""
        return None

    @property
    def batch_dependent(self) -> bool:
        """Whether a prediction was found to depend on the other samples of its batch."""
        return False

    @property
    def head_start(self) -> str | None:
        """What a held-out certificate must assume about the model; None if it began untrained."""
        return "the model was made and chosen without the held-out samples"

    @property
    def beyond_training(self) -> str | None:
        """The reason, if any, that the training error says nothing about the scored error."""
        return None

    def at_resolution(self, problem: Problem) -> Model | None:
        """The model for inputs on another grid, if it can read them there."""
        return self.model.at_resolution(problem)

    def warnings(self) -> list[str]:
        """Warnings about the model, for its record."""
        return []

    def refit(self, samples: Samples) -> Model:
        """The same architecture trained from scratch on `samples`, and on no others."""
        raise NotApplicable(UNKNOWN_TRAINING)

    def quantised(self) -> Quantised:
        """The model as integers on grids, for the bound `compression`."""
        raise NotApplicable(UNKNOWN_TRAINING)

    def for_bound(self, *, own: bool) -> "Fitted":
        """The model to give a bound, on the CPU. With `own`, changes reach no other bound."""
        return self
