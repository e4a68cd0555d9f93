"""Calling a model on any number of samples in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from mnobench.api import Inputs, Samples
from mnobench.errors import MnobenchError

# Models hold a vector of some hundred features for each point and sensor of a call.
_POINTS_PER_CALL = 2**17
# A call reads every weight, so a very large model would spend most of a small call waiting on them.
_WEIGHTS_PER_POINT, _MOST_POINTS = 64, 2**20

Batch = TypeVar("Batch", Inputs, Samples)


def check_shape(prediction: Tensor, y: Tensor) -> Tensor:
    """Refuse to broadcast a prediction against its target."""
    if prediction.shape != y.shape:
        raise MnobenchError(
            f"the model returned shape {list(prediction.shape)}; expected {list(y.shape)}"
        )
    return prediction


def copied(batch: Batch) -> Batch:
    """For a plugin, which may write to what it is given."""
    own = {f.name: getattr(batch, f.name) for f in fields(batch)}
    copies: dict[str, Any] = {k: v.clone() for k, v in own.items() if isinstance(v, Tensor)}
    copies |= {k: copied(v) for k, v in own.items() if isinstance(v, Inputs)}
    return replace(batch, **copies)


def predict(model: nn.Module, inputs: Inputs) -> Tensor:
    """The prediction in evaluation mode, on the device of `inputs`."""
    device = next((t.device for t in (*model.parameters(), *model.buffers())), inputs.u.device)
    per_call = _functions_per_call(model, inputs)
    n_u = inputs.u.shape[1]
    was_training = model.training
    model.eval()
    rows = []
    with torch.no_grad():
        for start in range(0, len(inputs), step := max(1, per_call // n_u)):
            operators = inputs[start : start + step]
            pieces = [operators.functions(slice(i, i + per_call)) for i in range(0, n_u, per_call)]
            rows.append(torch.cat([model(copied(piece).to(device)) for piece in pieces], dim=1))
    model.train(was_training)
    return torch.cat(rows).to(inputs.u.device)


def _functions_per_call(model: nn.Module, inputs: Inputs) -> int:
    weights = sum(t.numel() for t in (*model.parameters(), *model.buffers()))
    points = min(max(_POINTS_PER_CALL, weights // _WEIGHTS_PER_POINT), _MOST_POINTS)
    return max(1, points // (inputs.x.shape[2] + inputs.u.shape[2]))


def predictions(model: nn.Module, samples: Samples) -> Iterator[tuple[Tensor, Samples]]:
    """Pieces of `samples` with their predictions, both in float64."""
    step = max(1, _functions_per_call(model, samples.inputs) // samples.y.shape[1])
    for piece in samples.chunks(step):
        prediction = check_shape(predict(model, piece.inputs), piece.y)
        yield prediction.double(), replace(piece, y=piece.y.double())


def operator_losses(
    model: nn.Module, samples: Samples, loss: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """[A]: the mean of a loss over each operator's functions."""
    return torch.cat([loss(p, piece.y).mean(1) for p, piece in predictions(model, samples)])
