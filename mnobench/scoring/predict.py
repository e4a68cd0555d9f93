"""Calls a model on any number of samples with bounded memory."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from mnobench.api import Inputs, Model
from mnobench.api.data import copied
from mnobench.api.interpolation import needs_all_nodes
from mnobench.errors import MnobenchError

# A model typically holds a few hundred features for each point and sensor of a call.
_POINTS_PER_CALL = 2**17
# Each call reads every weight from memory, so a very large model gets larger calls.
_WEIGHTS_PER_POINT, _MOST_POINTS = 64, 2**20


def check_shape(prediction: Tensor, y: Tensor) -> Tensor:
    """Refuses a prediction whose shape is not the target's, so that nothing is broadcast."""
    if prediction.shape != y.shape:
        raise MnobenchError(
            f"the model returned shape {list(prediction.shape)}; expected {list(y.shape)}"
        )
    return prediction


def predict(model: nn.Module, inputs: Inputs, *, gradients: bool = False) -> Tensor:
    """The prediction in evaluation mode, on the device of `inputs`."""
    device = next(chain(model.parameters(), model.buffers(), [inputs.u])).device
    per_call = functions_per_call(model, inputs)
    n_u = inputs.u.shape[1]
    was_training = model.training
    model.eval()
    rows = []
    with torch.set_grad_enabled(gradients):
        for start in range(0, len(inputs), step := max(1, per_call // n_u)):
            operators = inputs[start : start + step]
            pieces = [operators.functions(slice(i, i + per_call)) for i in range(0, n_u, per_call)]
            rows.append(torch.cat([_call(model, piece, device) for piece in pieces], dim=1))
    model.train(was_training)
    return torch.cat(rows).to(inputs.u.device)


def _call(model: nn.Module, inputs: Inputs, device: torch.device) -> Tensor:
    """Calls the model, splitting the query points if one function has too many for one call."""
    many = inputs.x.shape[2] > _POINTS_PER_CALL
    divisible = not isinstance(model, Model) or model.takes_any_points
    if many and divisible and not needs_all_nodes(model):
        # A model that works only on its whole grid may raise any error here. It gets one call.
        with suppress(Exception):
            runs = [replace(inputs, x=x) for x in inputs.x.split(_points_per_call(model), dim=2)]
            parts = [model(copied(run).to(device)) for run in runs]
            if [part.shape[2] for part in parts] == [run.x.shape[2] for run in runs]:
                return torch.cat(parts, dim=2)
    return model(copied(inputs).to(device))


def _points_per_call(model: nn.Module) -> int:
    weights = sum(t.numel() for t in (*model.parameters(), *model.buffers()))
    return min(max(_POINTS_PER_CALL, weights // _WEIGHTS_PER_POINT), _MOST_POINTS)


def functions_per_call(model: nn.Module, inputs: Inputs) -> int:
    # `minimize` also takes plain modules, which get the default.
    kind: Any = type(model) if isinstance(model, Model) else Model
    return max(1, _points_per_call(model) // kind.points_held(model, inputs))
