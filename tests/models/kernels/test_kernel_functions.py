import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern

from mnobench.api.kernels import Kernel, KernelLayer
from mnobench_models.kernels import matrices, sketches
from mnobench_models.kernels.tuning import Knob, Search

PEERS = {
    "gaussian": RBF(),
    "matern12": Matern(nu=0.5),
    "matern32": Matern(nu=1.5),
    "matern52": Matern(nu=2.5),
    "linear": DotProduct(sigma_0=1),
}
names = st.sampled_from(list(PEERS))


def normal(seed, *shape):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape))


@given(names, names, st.floats(0.1, 100), st.sampled_from([0, 1000]), st.integers(0, 99))
def test_a_product_kernel_equals_scikit_learns(first, second, length, offset, seed):
    b = normal(seed, 9, 5) + offset
    b[:, :2] = b[::3, :2].repeat_interleave(3, dim=0)  # as operators repeat their alpha
    lengths = torch.tensor([1, 2, length, length, length], dtype=torch.float64)
    kernel = Kernel(names=(first, second), sizes=(2, 3), lengths=lengths)
    z = (b / lengths).numpy()
    expected = PEERS[first](z[:7, :2], z[:, :2]) * PEERS[second](z[:7, 2:], z[:, 2:])
    np.testing.assert_allclose(kernel(b[:7], b), expected, rtol=1e-10, atol=1e-11)
    np.testing.assert_allclose(kernel.diagonal(b[:7]), expected.diagonal(), rtol=1e-10)


def test_many_blocks_give_the_same_matrix():
    a, b = normal(0, 700, 2), normal(1, 2000, 2)
    kernel = Kernel(names=("matern32",), sizes=(2,), lengths=torch.ones(2))
    assert len(list(kernel.against(b)(a))) > 1
    np.testing.assert_allclose(
        kernel(a, b, out=a.new_empty(700, 2000)), Matern()(a.numpy(), b.numpy()), atol=1e-12
    )


@pytest.mark.parametrize("name", ["gaussian", "matern32", "matern52"])
def test_gradients_are_right_even_at_distance_zero(name):
    kernel = Kernel(names=(name,), sizes=(2,), lengths=torch.ones(2))
    assert torch.autograd.gradcheck(lambda z: kernel(z, z), normal(0, 4, 2).requires_grad_())


def test_the_norm_is_that_of_the_kronecker_kernel():
    z, coef, root = normal(0, 5, 2), normal(1, 5, 3), normal(2, 3, 3)
    M = root @ root.T
    mixing = matrices.factor(M)
    kernel = Kernel(names=("gaussian",), sizes=(2,), lengths=torch.ones(2))
    layer = KernelLayer(kernel=kernel, centres=z, weights=coef @ mixing.T, mixing=mixing)
    big = torch.kron(torch.from_numpy(RBF()(z)), M)
    torch.testing.assert_close(layer(z).flatten(), big @ coef.flatten())
    assert layer.norm() == pytest.approx((coef.flatten() @ big @ coef.flatten()).sqrt())
    assert layer.spectrum.sum() == pytest.approx(M.trace())


def test_cancelling_weights_do_not_hide_their_norm():
    z = torch.tensor([[0.0], [1e-9]], dtype=torch.float64)
    kernel = Kernel(names=("gaussian",), sizes=(1,), lengths=torch.ones(1))
    derivative = KernelLayer(kernel=kernel, centres=z, weights=z.new_tensor([[1e9], [-1e9]]))
    assert derivative.norm() >= 1  # the exact norm, which the rounded Gram matrix puts at 0


@given(st.integers(1, 12), st.integers(1, 9), st.integers(1, 10))
def test_each_refinement_is_at_most_the_next(rows, outputs, rank):
    *chain, identity = matrices.refinements(normal(rows, rows, outputs), rank)
    assert identity is None
    grams = [mixing.T @ mixing for mixing in chain] + [torch.eye(outputs)]
    for i in range(4):
        assert torch.linalg.eigvalsh(grams[i + 1] - grams[i]).min() > -1e-12


def test_an_estimated_matrix_is_the_invertible_root_of_the_second_moments():
    targets = normal(0, 3, 5)
    mixing = matrices.estimated(targets)
    M, moments = mixing.T @ mixing, targets.T @ targets
    assert torch.dist(M @ M, moments / torch.linalg.matrix_norm(moments, 2)) < 1e-6
    assert torch.linalg.eigvalsh(M).min() > 1e-5


@pytest.mark.parametrize(("name", "p"), [("rademacher", 0.3), ("gaussian", 0.3), ("nystrom", None)])
def test_sketches_preserve_lengths_on_average(name, p):
    total = torch.zeros(6, 6, dtype=torch.float64)
    for seed in range(600):
        columns, (row, kept), values = sketches.draw(name, 4, 6, p, seed)
        S = torch.zeros(4, 6, dtype=torch.float64).index_put_((row, columns[kept]), values)
        total += S.T @ S / 600
    assert (total - torch.eye(6)).abs().max() < 0.2


def test_a_sparse_sketch_has_the_expected_number_of_columns():
    columns, _, values = sketches.draw("rademacher", 200, 20_000, None, seed=0)
    assert len(columns) == pytest.approx(20_000 * (1 - (1 - 20 / 20_000) ** 200), rel=0.05)
    assert values.abs().unique().tolist() == pytest.approx([(200 * 20 / 20_000) ** -0.5])


@given(st.integers(0, 9), st.integers(0, 4))
def test_the_search_finds_the_bottom_of_a_bowl_and_pays_for_the_whole_grid(i, j):
    knobs = {"i": Knob(range(10), start=5), "j": Knob(range(5), scan=1, ordered=False)}
    search = Search(knobs, lambda at: 1 + abs(at["i"] - i) + (at["j"] != j))
    assert search.run() == {"i": i, "j": j}
    assert search.cost == pytest.approx(math.log(50))
