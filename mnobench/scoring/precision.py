"""Calls a saved model in the precision of its inputs, and with gradients if they ask for them."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from mnobench.api import Inputs, Model
from mnobench.api.data import columns
from mnobench.isolation import full_precision
from mnobench.scoring.predict import predict

T = TypeVar("T")


def predict_like(model: Model, inputs: Inputs) -> Tensor:
    return call_like(model, inputs, lambda *a: predict(*a, gradients=torch.is_grad_enabled()))


def call_like(model: Model, inputs: Inputs, call: Callable[[Model, Inputs], T]) -> T:
    """`call(model, inputs)`, in float64 if any input is, and differentiable if any input is."""
    tensors = [value for _, value, _ in columns(inputs) if isinstance(value, Tensor)]
    gradients = torch.is_grad_enabled() and any(t.requires_grad for t in tensors)

    def run(dtype: torch.dtype) -> T:
        own = _frozen(model, dtype) if gradients or dtype == torch.float64 else model
        with full_precision(dtype), torch.set_grad_enabled(gradients):
            return call(own, inputs.to(dtype))

    if all(t.dtype != torch.float64 for t in tensors):
        return run(torch.float32)
    try:
        return run(torch.float64)
    except (RuntimeError, TypeError) as error:  # a plugin's code may insist on float32
        result = run(torch.float32)
        warnings.warn(
            f"this model cannot run in float64, so it used float32: {error}", stacklevel=4
        )
        return result


def _frozen(model: Model, dtype: torch.dtype) -> Model:
    """A copy whose weights take no gradients, and have at least this precision."""
    replacements: dict[int, Any] = {}
    for tensor in (*model.parameters(), *model.buffers()):
        values = tensor.detach()
        if values.is_floating_point() or values.is_complex():
            values = values.to(torch.promote_types(values.dtype, dtype))
        is_weight = isinstance(tensor, nn.Parameter)
        replacements[id(tensor)] = nn.Parameter(values, False) if is_weight else values
    return deepcopy(model, replacements)
