import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import NearestNDInterpolator, RegularGridInterpolator
from torch.testing import assert_close

from mnobench.api import Axis, Interpolator, NotApplicable, Space

grids = st.lists(st.tuples(st.integers(2, 5), st.booleans()), min_size=1, max_size=3)


def uneven_grid(layout, rng):
    """A space on [-1, 2]^D, and the nodes of each axis."""
    axes = tuple(Axis(extent=(-1.0, 2.0), periodic=periodic) for _, periodic in layout)
    nodes = [-1 + 3 * (np.arange(n) + rng.uniform(0.1, 0.9, n)) / n for n, _ in layout]
    points = torch.cartesian_prod(*map(torch.tensor, nodes)).view(-1, len(axes))
    return Space(axes=axes).at(points), nodes


@given(layout=grids, own=st.booleans(), seed=st.integers(0, 99))
def test_grids_equal_scipy_within_and_beyond_the_domain(layout, own, seed):
    rng = np.random.default_rng(seed)
    space, nodes = uneven_grid(layout, rng)
    values = rng.normal(size=(2, 3, *space.grid, 2))
    x = rng.uniform(-3, 4, (*((2, 3) if own else (1, 1)), 20, len(layout)))
    got = Interpolator(space)(torch.tensor(values).flatten(2, -2).float(), torch.tensor(x).float())

    x = np.broadcast_to(x, (2, 3, 20, len(layout))).copy()
    for d, (_, periodic) in enumerate(layout):
        if periodic:
            nodes[d] = np.concatenate([nodes[d] + shift for shift in (-3, 0, 3)])
            values = np.concatenate([values] * 3, axis=2 + d)
        x[..., d] = x[..., d].clip(nodes[d][0], nodes[d][-1]) if not periodic else x[..., d] % 3
    for index in np.ndindex(2, 3):
        expected = RegularGridInterpolator(nodes, values[index])(x[index])
        np.testing.assert_allclose(got[index], expected, atol=1e-4)


@given(layout=grids, seed=st.integers(0, 99))
def test_nodes_in_any_order_give_their_own_values(layout, seed):
    rng = np.random.default_rng(seed)
    space, _ = uneven_grid(layout, rng)
    values, order = torch.randn(2, 1, space.size, 3), torch.tensor(rng.permutation(space.size))
    interpolate, x = Interpolator(space), space.points[order].float()[None, None]
    assert torch.equal(interpolate(values, x), values[:, :, order])
    assert torch.equal(interpolate.nearest(x)[0, 0], order)


def test_scattered_nodes_equal_scipys_nearest_neighbour():
    torch.manual_seed(0)
    nodes, values, x = torch.rand(30, 2), torch.randn(1, 1, 30, 2), torch.rand(1, 1, 50, 2)
    got = Interpolator(Space(axes=(Axis(), Axis(name="y")), points=nodes))(values, x)
    expected = NearestNDInterpolator(nodes.numpy(), values[0, 0].numpy())(x[0, 0].numpy())
    np.testing.assert_array_equal(got[0, 0], expected)


@pytest.mark.parametrize("periodic", [False, True])
def test_a_single_node_gives_a_constant(periodic):
    interpolate = Interpolator(Space.on_grid([Axis(periodic=periodic)], [1]))
    got = interpolate(torch.full((1, 1, 1, 1), 7.0), torch.rand(1, 1, 5, 1))
    assert_close(got, torch.full((1, 1, 5, 1), 7.0))


def test_a_vector_is_its_own_value():
    values = torch.randn(2, 3, 1, 4)
    assert torch.equal(Interpolator(Space(channels=4))(values, torch.zeros(2, 3, 1, 0)), values)


def test_functions_without_fixed_nodes_are_declined():
    with pytest.raises(NotApplicable, match="fixed nodes"):
        Interpolator(Space(axes=(Axis(),)))
