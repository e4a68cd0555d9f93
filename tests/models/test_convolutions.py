"""`resnet` and `unet`."""

import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mnobench.api import Axis, Draw, Inputs, Problem, Range, Space
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_models.convolutions import Block, Convolution
from mnobench_models.resnet import ResNet
from mnobench_models.unet import UNet
from support import fit


@given(
    st.lists(st.tuples(st.integers(1, 5), st.booleans()), min_size=1, max_size=3), st.integers(1, 7)
)
def test_a_convolution_wraps_or_sees_zeros_as_each_axis_says(axes, dilation):
    sizes, periodic = zip(*axes, strict=True)
    torch.manual_seed(0)
    layer, fields = Convolution((2, 3), periodic, 3, dilation), torch.randn(2, *sizes, 2)
    taps = []
    for offsets in itertools.product((-dilation, 0, dilation), repeat=len(sizes)):
        tap = fields
        for dim, (offset, size, wraps) in enumerate(zip(offsets, sizes, periodic, strict=True), 1):
            places = torch.arange(size) + offset
            inside = wraps | ((places >= 0) & (places < size))
            tap = (tap.movedim(dim, -1)[..., places % size] * inside).movedim(-1, dim)
        taps.append(tap)
    torch.testing.assert_close(layer(fields), layer.linear(torch.cat(taps, -1)))


@pytest.mark.parametrize("architecture", [ResNet(width=4), UNet(width=4)])
@pytest.mark.parametrize("grid", [(16,), (8, 12), (4, 8, 4)])
def test_a_step_on_a_periodic_grid_commutes_with_shifts_and_reads_alpha(architecture, grid):
    space = Space.on_grid([Axis(name=n, periodic=True) for n in "xyz"[: len(grid)]], grid)
    alpha = Space.vector(Range(name="a", low=0, high=1))
    torch.manual_seed(0)
    model = architecture.build(Problem(alpha=alpha, u=space, v=space, step="increment"))
    torch.nn.init.normal_(model.last.linear.weight)

    def step(field, a=0.2):
        inputs = Inputs(
            alpha=torch.full((1, 1, 1), a),
            u=field.reshape(1, 1, -1, 1),
            x=space.points.float()[None, None],
        )
        return model(inputs).view(grid)

    u = torch.randn(grid)
    torch.testing.assert_close(step(u.roll(4, -1)), step(u).roll(4, -1), atol=1e-4, rtol=0)
    assert not torch.allclose(step(u, 0.9), step(u), atol=1e-3)


@pytest.mark.parametrize("architecture", [ResNet(width=4), UNet(width=4)])
def test_the_features_grow_no_faster_than_a_large_input(architecture):
    space = Space.on_grid([Axis(name="x", periodic=True)], (16,))
    torch.manual_seed(0)
    model = architecture.build(Problem(alpha=Space(), u=space, v=space, step="increment"))
    fields, code = torch.randn(8, 16, 4), torch.randn(model.code_size)
    large, larger = (model.body(size * fields, code).norm() for size in (1e3, 1e6))
    assert (larger / large).item() == pytest.approx(1e3, rel=0.1)


def test_loading_other_tensors_leaves_a_block_as_it_was():
    torch.manual_seed(0)
    block, fields = Block(4, [True], 1, 0), 100 * torch.randn(2, 16, 4)
    before = block(fields, None)
    block.load_state_dict({}, strict=False)  # as the adapter of a rollout does
    assert torch.equal(block(fields, None), before)


@pytest.mark.parametrize("architecture", [ResNet(width=8), UNet(width=8)])
def test_they_learn_a_steady_card(architecture):
    family = HeatBurgers(sensors=32, nodes=32)
    model = fit(architecture, family, n_alpha=64, steps=150, batch=32)
    test = family.draw(Draw(split="test", n_alpha=64))
    assert ((model(test.inputs) - test.y).norm(dim=2) / test.y.norm(dim=2)).mean() < 0.1
