"""Interpolation from scattered nodes, and the areas of nodes."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay

from mnobench.api import from_scattered, node_areas
from mnobench.api.neighbours import nearest_nodes


@given(st.integers(0, 2**31), st.integers(1, 3))
def test_scattered_values_are_kept_at_their_nodes_and_within_their_range(seed, dimensions):
    torch.manual_seed(seed)
    nodes, values = torch.rand(1, 30, dimensions), torch.randn(1, 30, 2)
    x = torch.cat([nodes[0], 3 * torch.randn(20, dimensions)])
    found, distance = from_scattered(values, nodes, torch.ones(1, 30, 1), x)
    apart = torch.cdist(nodes, nodes)[0].sort().values[:, 1] > 1e-2
    torch.testing.assert_close(found[0, :30][apart], values[0][apart], atol=1e-2, rtol=0)
    assert values.min() <= found.min() <= found.max() <= values.max()
    torch.testing.assert_close(
        distance[..., 0], torch.cdist(x[None].double(), nodes.double()).amin(2).float()
    )


def test_scattered_values_on_a_plane_are_interpolated_on_it():
    torch.manual_seed(0)
    nodes, x, slope = (
        torch.rand(1, 400, 2),
        0.2 + 0.6 * torch.rand(50, 2),
        torch.tensor([[2.0], [-1.0]]),
    )
    found = from_scattered(nodes @ slope, nodes, torch.ones(1, 400, 1), x)[0]
    assert (found[0] - x @ slope).abs().median() < 1e-3


def test_the_areas_of_nodes_add_up_to_that_of_the_domain():
    corners = torch.cartesian_prod(*[torch.tensor([0.0, 2.0])] * 3)
    tetrahedra = torch.tensor(Delaunay(corners.numpy()).simplices).long()
    assert node_areas(corners, tetrahedra).sum().item() == pytest.approx(8)
    assert node_areas(corners, torch.tensor([[0, 1, 3, 2]])).tolist() == [1] * 4 + [0] * 4
    assert node_areas(corners, torch.tensor([[0, 3]])).sum().item() == pytest.approx(8**0.5)


@given(st.integers(0, 2**31), st.integers(1, 3), st.integers(1, 7), st.sampled_from([20, 2000]))
def test_the_nearest_nodes_are_those_of_a_search_through_all(seed, dimensions, count, size):
    torch.manual_seed(seed)
    nodes, x = torch.rand(size, dimensions, dtype=float), torch.randn(50, dimensions, dtype=float)
    expected = (x[:, None] - nodes).norm(dim=2).argsort()[:, :count]
    assert torch.equal(nearest_nodes(nodes, x, count), expected)


@pytest.mark.parametrize("real", [1, 3, 500])
def test_nodes_that_are_masked_do_not_count(real):
    torch.manual_seed(0)
    nodes, values, x = torch.rand(1, 900, 2), torch.randn(1, 900, 1), torch.rand(100, 2)
    kept = torch.randperm(900)[:real]
    mask = torch.zeros(1, 900, 1).index_fill(1, kept, 1)
    alone = from_scattered(values[:, kept], nodes[:, kept], mask[:, kept], x)
    torch.testing.assert_close(from_scattered(values, nodes, mask, x), alone)
