"""Checks that a restored model is the one that was trained, and that it treats samples singly."""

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
    "the model's predictions depend on the other samples of their batch. Take no statistics over "
    "a batch in evaluation mode"
)


def _few(samples: Samples) -> Samples:
    return select(samples, slice(_OPERATORS), slice(_FUNCTIONS))


def _predicted(model: Model, samples: Samples) -> Tensor:
    return Fitted(model).predict(samples).double().nan_to_num()


def _thinned(values: Tensor) -> Tensor:
    order = torch.rand(values.numel(), generator=torch.Generator().manual_seed(0)).argsort()
    return values.flatten()[order[:_KEPT]]


def _agree(first: Tensor, second: Tensor, y: Tensor, rounding: float) -> bool:
    """Up to rounding, or to what would move the error by a hundredth."""
    return bool((first - second).norm() <= rounding * first.norm() + 0.01 * (first - y).norm())


def testify(model: Model, validation: Samples) -> list[float]:
    """Some of a model's predictions, by which it can be recognised."""
    with isolated(), suppress(NotApplicable):
        return _thinned(_predicted(model, _few(validation))).tolist()
    return []


def check_restored(model: Model, validation: Samples, testimony: list[float]) -> None:
    if not testimony:
        return
    trained, restored = (torch.tensor(t).double() for t in (testimony, testify(model, validation)))
    y = _thinned(_few(validation).y)
    if restored.shape != trained.shape or not _agree(trained, restored, y, 1e-5):
        raise MnobenchError(
            "the model predicts otherwise once it is restored from its `state_dict`, so some of "
            "its state is not in there. Keep all that is random or fitted in parameters or with "
            "`register_buffer`, or override `Architecture.restore`"
        )


def is_random(model: Model, samples: Samples) -> bool:
    few = _few(samples)
    with isolated(), suppress(NotApplicable):
        return not _agree(_predicted(model, few), _predicted(model, few), few.y, 1e-5)
    return False


def depends_on_batch(model: Model, samples: Samples) -> bool:
    few = _few(samples)
    other = alone = select(few, slice(1), slice(1))
    if is_random(model, few):  # only in a batch of the same shape does it draw the same numbers
        firsts = torch.zeros_like(few.ids)
        other = select(few, firsts[:, 0], firsts)

    def first(batch: Samples) -> Tensor:
        with isolated():
            return _predicted(model, batch)[:1, :1]

    with suppress(NotApplicable):
        together = first(few)
        # A predictor that is random beyond our seeds is a fair one, as far as can be told.
        repeats = _agree(together, first(few), alone.y, 1e-5)
        return repeats and not _agree(together, first(other), alone.y, 1e-3)
    return False
