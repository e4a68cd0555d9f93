"""The constants of the Koopman and norm bounds, against quadrature and brute force."""

import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, linalg, stats

from mnobench.api import Activation
from mnobench_bounds.formulas.activations import Smooth, activation_norm
from mnobench_bounds.formulas.affine import chain
from mnobench_bounds.formulas.koopman import (
    koopman_lemma,
    koopman_split,
    possible_splits,
    split_terms,
)
from mnobench_bounds.formulas.logs import Ledger, grid_cost
from mnobench_bounds.formulas.norms import augmented, norm_baselines
from mnobench_bounds.formulas.sobolev import final_map, sobolev_kernel, weight_factor

SMOOTH = ["sine", "leaky_softplus"]
LINE = torch.linspace(-80, 80, 2**13, dtype=torch.float64)[:, None]
PLANE = torch.cartesian_prod(*[torch.linspace(-12, 12, 192, dtype=torch.float64)] * 2)
PLANE = PLANE.view(192, 192, 2)


def ln_sobolev(function, points, s):
    """ln of the H^s norm of a function to R^m that decays within a regular grid, by FFT."""
    *grid, d = points.shape
    h = (points.max() - points.min()).item() / (grid[0] - 1)
    squares = np.meshgrid(*[(2 * np.pi * np.fft.fftfreq(grid[0], h)) ** 2] * d)
    spectrum = np.abs(np.fft.fftn(function(points).numpy(), axes=range(d), norm="ortho")) ** 2
    return math.log(((1 + sum(squares)) ** s * spectrum.sum(-1)).sum() * h**d) / 2


def gaussian(z, r=1.0):
    return torch.exp(-z.square().sum(-1, keepdim=True) / r**2)


@pytest.mark.parametrize(("s", "distance"), [(1, 0.5), (2.5, 1.3), (3, 0)])
def test_the_kernel_is_the_fourier_transform_of_the_inverse_weight(s, distance):
    integral = integrate.quad(lambda w: (1 + w**2) ** -s, 0, np.inf, weight="cos", wvar=distance)
    kernel = sobolev_kernel(d=1, s=s, distance=distance)["kernel"]
    assert kernel == pytest.approx(integral[0] / math.pi, rel=1e-6)


def test_the_norms_of_the_heads_agree_with_quadrature():
    A = torch.tensor([[1.0, -2.0], [0.5, 0.3], [0.0, 1.0]], dtype=torch.float64)
    norms = final_map(d=2, s=3, r=1.5, head_frobenius=A.norm().item())
    assert norms["ln_norm_gaussian"] == pytest.approx(
        ln_sobolev(lambda z: gaussian(z, 1.5), PLANE, 3)
    )
    assert norms["ln_norm_window"] == pytest.approx(
        ln_sobolev(lambda z: z @ A.T * gaussian(z, 1.5), PLANE, 3)
    )


@pytest.mark.parametrize("W", [[[0.3], [0.2]], [[1.0], [0.0]], [[2.0], [-3.0]]])
def test_restricting_to_a_line_costs_no_more_than_the_weight_factor(W):
    matrix = torch.tensor(W, dtype=torch.float64)
    ratio = ln_sobolev(lambda x: gaussian(x @ matrix.T), LINE, 1) - ln_sobolev(gaussian, PLANE, 2)
    assert ratio <= weight_factor(W=W, s_in=1, s_out=2)["ln_w"] <= ratio + 1.5


@given(d=st.integers(1, 40), s=st.integers(1, 12))
def test_doubling_has_its_exact_norm(d, s):
    ln_norm = activation_norm(activation="linear", a=2, d=d, s=s)["ln_norm"]
    assert ln_norm == pytest.approx((s - d / 2) * math.log(2), abs=1e-9)


@pytest.mark.parametrize("name", SMOOTH)
def test_the_derivatives_of_an_activation_keep_their_bounds(name):
    smooth, z = Smooth(name, 0.3), torch.linspace(-15, 15, 3001, dtype=torch.float64)
    values = Activation(name, 0.3)(z.requires_grad_())
    for order, ln_bound in enumerate(smooth.ln_derivatives(6), start=1):
        (values,) = torch.autograd.grad(values.sum(), z, create_graph=True)
        assert values.abs().max() <= math.exp(ln_bound) + 1e-12
        assert order > 1 or values.min() >= smooth.slopes[0] - 1e-12


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("s", [1, 2, 4])
def test_no_wave_packet_is_stretched_by_more_than_the_activation_norm(name, s):
    activation, ratios = Activation(name, 0.5), []
    for centre, width, frequency in itertools.product([-3, 0, 3.1, 6], [0.4, 2], [0, 8]):

        def packet(z, centre=centre, width=width, frequency=frequency):
            return gaussian(z - centre, width) * torch.cos(frequency * z)

        after = ln_sobolev(lambda z, packet=packet: packet(activation(z)), LINE, s)
        ratios.append(after - ln_sobolev(packet, LINE, s))
    ln_norm = activation_norm(activation=name, a=0.5, d=1, s=s)["ln_norm"]
    assert max(ratios) <= ln_norm <= max(ratios) + math.log(10)


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("widths", [[1, 1], [1, 1, 1], [1, 2, 3]])
@pytest.mark.parametrize("seed", range(3))
def test_rho_exceeds_the_sobolev_norm_of_a_network(name, widths, seed):
    torch.manual_seed(seed)
    shapes = itertools.pairwise([*widths, 2])
    *weights, head = (torch.eye(b, a).double() + 0.2 * torch.randn(b, a) for a, b in shapes)

    def network(z):
        for depth, W in enumerate(weights):
            z = (Activation(name, 0.5)(z) if depth else z) @ W.T + 0.3
        return z @ head.T * gaussian(z, 2)

    Ws = [W.tolist() for W in weights]
    bound = koopman_lemma(Ws=Ws, head=head.tolist(), r=2, activation=name, a=0.5, n=1)
    assert ln_sobolev(network, LINE, 1) <= bound["ln_sobolev_norm"]


def lemma(head, M=None):
    """For one layer that changes nothing, on one point."""
    Ws, M = [np.eye(np.shape(head)[1]).tolist()], M if M is None else np.asarray(M).tolist()
    return koopman_lemma(Ws=Ws, head=head, r=2, activation="sine", a=0.5, n=1, M=M)


@pytest.mark.parametrize("c", [1e-300, 0.01, 1, 1e308])
def test_scaling_the_output_matrix_changes_the_norm_and_not_the_complexity(c):
    head = [[1.0, -2.0], [0.5, 0.3], [0.0, 1.0]]
    plain, scaled = lemma(head), lemma(head, c * np.eye(3))
    assert scaled["ln_rademacher"] == pytest.approx(plain["ln_rademacher"])
    assert scaled["ln_sobolev_norm"] == pytest.approx(plain["ln_sobolev_norm"] - math.log(c) / 2)


def test_with_an_output_matrix_the_norm_is_that_of_the_whitened_network():
    A, M = np.array([[1.0], [-3.0]]), np.array([[2.0, 1.0], [1.0, 5.0]])
    whitened = torch.from_numpy(np.linalg.solve(linalg.sqrtm(M), A))
    exact = ln_sobolev(lambda z: z @ whitened.T * gaussian(z, 2), LINE, 1)
    assert lemma(A.tolist(), M)["ln_sobolev_norm"] == pytest.approx(exact)


@given(seed=st.integers(0, 999))
def test_the_best_output_matrix_gives_the_sum_of_the_singular_values_of_the_head(seed):
    A, other = np.random.default_rng(seed).normal(size=(2, 3, 3))
    U, singular, _ = np.linalg.svd(A)
    gain = math.log(singular.sum() / (math.sqrt(3) * np.linalg.norm(A)))
    best = lemma(A.tolist(), U * singular @ U.T)["ln_rademacher"]
    assert best == pytest.approx(lemma(A.tolist())["ln_rademacher"] + gain)
    assert best <= lemma(A.tolist(), other @ other.T + 1e-3 * np.eye(3))["ln_rademacher"]


@pytest.mark.parametrize(
    ("M", "message"),
    [
        ([[1]], "2 rows of 2 numbers"),
        ([[1, 0, 0], [0, 1, 0]], "2 rows of 2 numbers"),
        ([[1e-20, 1e-20], [0, 1e-20]], "a symmetric"),
        ([[1, 2], [2, 1]], "a positive definite .* from -1 to 3"),
        ([[1, 0], [0, 1e-12]], "a positive definite matrix that is not nearly singular"),
        ([[0, 0], [0, 0]], "a positive definite"),
    ],
)
def test_a_bad_output_matrix_is_refused(M, message):
    with pytest.raises(ValueError, match=f"M: expected {message}"):
        lemma([[1.0], [2.0]], M)


def test_the_cut_off_coordinate_is_no_larger_than_the_split_assumes():
    """For x -> x on [-2, 2], s = 1: the coordinate on [-3, 3], averaged over a window of +-1."""

    def cut_off(z):
        return ((z + 1).clamp(-3, 3) ** 2 - (z - 1).clamp(-3, 3) ** 2) / 4

    inside = LINE[LINE.abs() <= 2]
    torch.testing.assert_close(cut_off(inside), inside)
    terms = split_terms(chain([[[1.0]]]), 1, X=2, slope=1, activation=None, n=1)
    ln_norm = terms["ln_lower_layers"] - math.log(0.5) / 2  # k(x, x) is 1/2 for H^1
    assert ln_sobolev(cut_off, LINE, 1) <= ln_norm <= ln_sobolev(cut_off, LINE, 1) + 1


def test_split_zero_rounds_weights_and_biases_apart():
    """The class that bounds only a spread + c has a complexity above that sum."""
    n, spread = 400, math.sqrt(2 * math.log(2))
    half = np.arange(n // 2 + 1)  # half of the inputs are +1, and half -1
    first, second = np.meshgrid(2 * half - n // 2, 2 * half - n // 2)
    chance = np.outer(*[stats.binom.pmf(half, n // 2, 0.5)] * 2)
    joint = (chance * np.maximum(abs(first - second) / spread, abs(first + second))).sum()
    assert joint / math.sqrt(n) > 1.04

    ledger = Ledger()
    split_terms(chain([[[3.0]]], [[0.5]]), 0, X=1, slope=1, activation=None, n=n, round_up=ledger)
    assert ledger.cost == pytest.approx(grid_cost(7) + grid_cost(-4))  # 3 and 0.5, rounded up


def test_splits_end_at_the_first_layer_that_narrows_or_loses_rank():
    assert possible_splits([3, 4, 4, 2, 5], smooth=True) == range(3)
    assert possible_splits([3, 4, 4, 2, 5], smooth=False) == range(2)
    assert possible_splits([3, 2], smooth=True) == possible_splits([9999] * 2, smooth=True)
    flat = koopman_split(Ws=[[[1, 1], [1, 1]]], bs=[[0, 0]], X=1, activation="sine", a=0.5, n=9)
    assert list(flat) == ["ln_rademacher_split_0"]


def test_the_augmented_matrices_are_the_same_relu_network():
    rng = np.random.default_rng(0)
    layers = chain([rng.normal(size=(4, 3)), rng.normal(size=(2, 4))], [[1, -1, 2, 0], [3, 4]])
    (first, second), (hidden, last), x = layers, augmented(layers), rng.normal(size=3)
    expected = second.W @ np.maximum(first.W @ x + first.b, 0) + second.b
    np.testing.assert_allclose(last @ np.maximum(hidden @ [*x, 1], 0), expected)


def test_the_bounds_exceed_the_exact_complexity_of_affine_maps():
    x = np.random.default_rng(0).uniform(-1, 1, (6, 2))
    Ws, bs = [[[1.0, -2.0], [0.5, 0.0]]], [[0.5, -1.0]]
    signs = np.array(list(itertools.product([-1, 1], repeat=12))).reshape(-1, 2, 6)
    sums = signs @ np.column_stack([x, np.ones(6)]) / 6
    in_ball = math.sqrt(6.5) * np.linalg.norm(sums, axis=(1, 2)).mean()
    by_rows = (3 * abs(sums[..., :2]).max(-1) + abs(sums[..., 2])).sum(1).mean()

    norms = norm_baselines(Ws=Ws, bs=bs, sum_sq_inputs=(x**2).sum(), n=6, J=1)
    split = koopman_split(Ws=Ws, bs=bs, X=1, activation="sine", a=0.5, n=6)
    assert in_ball <= math.exp(norms["ln_frobenius"]) <= 3 * in_ball
    assert by_rows <= math.exp(split["ln_rademacher_split_0"]) <= 3 * by_rows
