import pytest
import torch
from torch import nn

from mnobench.api import Inputs
from mnobench.scoring.predict import predict


class Counting(nn.Module):
    def __init__(self, weights):
        super().__init__()
        self.register_buffer("weights", torch.zeros(1).expand(weights))
        self.calls = []

    def forward(self, inputs):
        self.calls.append(inputs.u.shape[0] * inputs.u.shape[1])
        return inputs.u[:, :, :1] * inputs.x


@pytest.mark.parametrize(("weights", "most"), [(10, 16), (2**25, 64), (2**40, 128)])
def test_calls_grow_with_the_model_up_to_a_limit_and_keep_the_order(weights, most):
    u, x = torch.randn(80, 4, 1, 1), torch.rand(1, 1, 2**13 - 1, 1)
    model = Counting(weights)
    assert torch.equal(predict(model, Inputs(alpha=torch.zeros(80, 1, 1), u=u, x=x)), u * x)
    assert max(model.calls) == most
