"""Checks that a restored model is the one that was trained, and that it treats samples singly."""

from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor

from mnobench.api import Model, Samples
from mnobench.errors import MnobenchError, NotApplicable
from mnobench.isolation import isolated
from mnobench.scoring.predict import check_shape, predict

_OPERATORS, _FUNCTIONS, _KEPT = 4, 2, 128

BATCH_DEPENDENT = (
    "the model's predictions depend on the other samples of their batch. Take no statistics over "
    "a batch in evaluation mode"
)


def _few(samples: Samples) -> Samples:
    samples, some = samples[:_OPERATORS], slice(_FUNCTIONS)
    inputs = samples.inputs.functions(some)
    return replace(samples, inputs=inputs, y=samples.y[:, some], ids=samples.ids[:, some])


def _predicted(model: Model, samples: Samples) -> Tensor:
    return check_shape(predict(model, samples.inputs), samples.y).double().nan_to_num()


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


def depends_on_batch(model: Model, validation: Samples) -> bool:
    few = _few(validation)
    alone = replace(few[:1], inputs=few.inputs[:1].functions(slice(1)), y=few.y[:1, :1])
    with isolated(), suppress(NotApplicable):
        together, again = (_predicted(model, few)[:1, :1] for _ in range(2))
        repeats = _agree(together, again, alone.y, 1e-5)  # a random predictor is a fair one
        return repeats and not _agree(together, _predicted(model, alone), alone.y, 1e-3)
    return False
