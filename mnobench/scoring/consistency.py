"""Checks that a restored model equals the trained one, and that it treats samples independently."""

from contextlib import suppress

import torch
from torch import Tensor

from mnobench.api import Model, Samples
from mnobench.api.data import select
from mnobench.errors import MnobenchError, NotApplicable
from mnobench.isolation import isolated
from mnobench.scoring.fitted import Fitted

_OPERATORS, _FUNCTIONS, _KEPT = 4, 2, 128

BATCH_DEPENDENT = (
    "the model's predictions depend on the other samples of their batch. Do not compute "
    "statistics over a batch in evaluation mode"
)


def _few(samples: Samples) -> Samples:
    return select(samples, slice(_OPERATORS), slice(_FUNCTIONS))


def _predicted(model: Model, samples: Samples) -> Tensor:
    return Fitted(model).predict(samples).double().nan_to_num()


def _thinned(values: Tensor) -> Tensor:
    order = torch.rand(values.numel(), generator=torch.Generator().manual_seed(0)).argsort()
    return values.flatten()[order[:_KEPT]]


def _agree(first: Tensor, second: Tensor, y: Tensor, rounding: float) -> bool:
    """Whether two predictions differ only by rounding, or by less than 1 % of their error."""
    return bool((first - second).norm() <= rounding * first.norm() + 0.01 * (first - y).norm())


def sample_predictions(model: Model, validation: Samples) -> list[float]:
    """A sample of a model's predictions, which `check_restored` later compares with."""
    with isolated(), suppress(NotApplicable):
        return _thinned(_predicted(model, _few(validation))).tolist()
    return []


def check_restored(model: Model, validation: Samples, predictions: list[float]) -> None:
    if not predictions:
        return
    trained, restored = (
        torch.tensor(t).double() for t in (predictions, sample_predictions(model, validation))
    )
    y = _thinned(_few(validation).y)
    if restored.shape != trained.shape or not _agree(trained, restored, y, 1e-5):
        raise MnobenchError(
            "the model predicts otherwise once it is restored from its `state_dict`, so some of "
            "its state is missing there. Keep every random or fitted tensor in a parameter or a "
            "buffer (`register_buffer`), or override `Architecture.restore`"
        )


def is_random(model: Model, samples: Samples) -> bool:
    few = _few(samples)
    with isolated(), suppress(NotApplicable):
        return not _agree(_predicted(model, few), _predicted(model, few), few.y, 1e-5)
    return False


def depends_on_batch(model: Model, samples: Samples) -> bool:
    """Whether the prediction for a sample changes with the other samples of its batch."""
    few = _few(samples)
    other = alone = select(few, slice(1), slice(1))
    if is_random(model, few):  # it draws the same random numbers only for an equal batch shape
        firsts = torch.zeros_like(few.ids)
        other = select(few, firsts[:, 0], firsts)

    def first(batch: Samples) -> Tensor:
        with isolated():
            return _predicted(model, batch)[:1, :1]

    with suppress(NotApplicable):
        together = first(few)
        # A model with a random generator of its own cannot be checked, so it passes.
        repeats = _agree(together, first(few), alone.y, 1e-5)
        return repeats and not _agree(together, first(other), alone.y, 1e-3)
    return False
