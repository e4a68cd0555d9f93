"""Calling a model on any number of samples in bounded memory."""

import torch
from torch import Tensor, nn

from mnobench.api import Inputs
from mnobench.api.data import copied
from mnobench.errors import MnobenchError

# Models hold a vector of some hundred features for each point and sensor of a call.
_POINTS_PER_CALL = 2**17
# A call reads every weight, so a very large model would spend most of a small call waiting on them.
_WEIGHTS_PER_POINT, _MOST_POINTS = 64, 2**20


def check_shape(prediction: Tensor, y: Tensor) -> Tensor:
    """Refuse to broadcast a prediction against its target."""
    if prediction.shape != y.shape:
        raise MnobenchError(
            f"the model returned shape {list(prediction.shape)}; expected {list(y.shape)}"
        )
    return prediction


def predict(model: nn.Module, inputs: Inputs) -> Tensor:
    """The prediction in evaluation mode, on the device of `inputs`."""
    device = next((t.device for t in (*model.parameters(), *model.buffers())), inputs.u.device)
    per_call = functions_per_call(model, inputs)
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


def functions_per_call(model: nn.Module, inputs: Inputs) -> int:
    weights = sum(t.numel() for t in (*model.parameters(), *model.buffers()))
    points = min(max(_POINTS_PER_CALL, weights // _WEIGHTS_PER_POINT), _MOST_POINTS)
    return max(1, points // (inputs.x.shape[2] + inputs.u.shape[2]))
