"""Shortens a step of the optimizer that has gone too far.

Adam and SOAP move every weight by about the learning rate, however much the loss depends on it. A
short fit has no time to warm up, and too few steps to recover from one that throws the model off.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_HALVINGS = 16
_HARMLESS = 1.01  # the factor by which a step may raise the loss


def shorten(
    weights: Sequence[Tensor],
    origin: Sequence[Tensor],
    loss: Callable[[], float],
    before: float,
    *,
    least: bool,
) -> None:
    """Halves the step from `origin` to `weights`, in place, while the loss is above `before`.

    With `least`, it goes on for as long as the loss falls. That suits a fit with too few steps to
    correct an overshoot.
    """

    @torch.no_grad()
    def scale(factor: float) -> None:
        for weight, start in zip(weights, origin, strict=True):
            weight.sub_(start).mul_(factor).add_(start)

    found, harmless = math.inf, before * _HARMLESS if before > 0 else before / _HARMLESS
    for _ in range(_HALVINGS):
        longer, found = found, loss()
        if longer <= harmless and not found < longer:
            scale(2)
            return
        if found <= harmless and not least:
            return
        scale(0.5)
