from typing import get_args

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from mnobench.api import MLP, Activation, ActivationName

NAMES = get_args(ActivationName)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("a", [0.1, 0.9])
def test_an_activation_is_zero_at_zero_and_its_lipschitz_constant_is_sharp(name, a):
    activation, z = Activation(name, a), torch.linspace(-15, 15, 30001, dtype=torch.float64)
    assert activation(z.new_zeros(())).item() == pytest.approx(0, abs=1e-15)
    steepest = (activation(z).diff() / z.diff()).abs().max().item()
    assert 0.99 * activation.lipschitz < steepest <= activation.lipschitz + 1e-9


@given(
    widths=st.lists(st.integers(1, 5), min_size=2, max_size=5),
    name=st.sampled_from(NAMES),
    skip=st.booleans(),
)
def test_layers_describe_the_whole_module(widths, name, skip):
    network, z = MLP(widths, name, skip=skip), torch.randn(2, 3, widths[0])
    layers = network.layers()
    assert layers.widths == widths
    assert set(layers.tensors()) == set(network.parameters())
    assert_close(layers(z), network(z))


def test_a_network_equals_torchs_sequence_of_its_layers():
    network, z = MLP([3, 4, 5, 2], "tanh", skip=True), torch.randn(7, 3)
    first, second = network.inner
    body = nn.Sequential(first, nn.Tanh(), second, nn.Tanh(), network.head)
    assert_close(network(z), body(z) + z @ network.skip.weight.T)


@given(seed=st.integers(0, 1000), scale=st.sampled_from([1e-3, 1.0, 1e3]))
def test_calibrated_layers_have_one_spread_and_ignore_what_never_varies(seed, scale):
    torch.manual_seed(seed)
    z = torch.cat([torch.randn(200, 3) * scale + scale, torch.zeros(200, 2)], dim=1)
    network = MLP([5, 16, 16, 2], "tanh")
    network.calibrate(z)
    assert not network.inner[0].weight[:, 3:].any()
    for layer in network.inner:
        assert layer(z).var(0, correction=0).mean().sqrt().item() == pytest.approx(0.8, rel=1e-3)
        z = layer(z).tanh()


def test_inputs_that_are_all_alike_leave_the_first_weights_as_they_are():
    network = MLP([2, 4, 1])
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    network.calibrate(torch.full((9, 2), 0.3))
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
