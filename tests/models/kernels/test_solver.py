import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import huber
from sklearn.metrics import mean_pinball_loss
from sklearn.svm import LinearSVR

from mnobench.api.structures.kernel_fit import ConvexLoss, RidgeSolver
from mnobench_models.kernels import matrices
from mnobench_models.kernels.deep import _shrinking

RNG = np.random.default_rng(0)
FEATURES, TARGETS = (torch.from_numpy(RNG.standard_normal((40, k))) for k in (3, 2))
MIXING = matrices.factor(torch.tensor([[1.0, 0.6], [0.6, 0.5]], dtype=torch.float64))
LOSSES = [
    ConvexLoss(name="huber", width=0.3),
    ConvexLoss(name="epsilon_insensitive", width=0.2),
    ConvexLoss(name="pinball", levels=(0.2,)),
]


def solver(loss, targets=TARGETS, **matrices_):
    return RidgeSolver(zip(FEATURES.split(15), targets.split(15), strict=True), loss, **matrices_)


def least(objective, size):
    options = {"xatol": 1e-8, "fatol": 1e-10, "maxfev": 4000}
    return minimize(objective, np.zeros(size), method="Nelder-Mead", options=options)


def test_epsilon_insensitive_equals_a_support_vector_machine():
    solution = solver(LOSSES[1], TARGETS[:, :1]).solve(2.0, iterations=3000, tolerance=1e-9)
    peer = LinearSVR(epsilon=0.2, C=1 / 2.0, fit_intercept=False, tol=1e-10, max_iter=10**6)
    expected = peer.fit(FEATURES, TARGETS[:, 0]).coef_
    np.testing.assert_allclose(solution.weights[0, :, 0], expected, atol=1e-4)


def test_huber_with_an_output_matrix_equals_a_general_minimiser():
    def objective(w):
        residuals = FEATURES.numpy() @ w.reshape(3, 2) @ MIXING.numpy() - TARGETS.numpy()
        return huber(0.3, residuals).sum() + w @ w / 2

    solution = solver(LOSSES[0], mixing=MIXING).solve(1.0, iterations=500, tolerance=1e-12)
    np.testing.assert_allclose(
        solution.weights.flatten(), minimize(objective, [0] * 6).x, atol=1e-4
    )


def test_coupled_quantiles_reach_the_joint_minimum():
    loss, y = ConvexLoss(name="pinball", levels=(0.2, 0.7)), TARGETS[:, 0].numpy()
    z = FEATURES[:, :1]

    def objective(w):
        low, high = MIXING.numpy().T @ w[:, None] * z.numpy().T
        pinball = mean_pinball_loss(y, low, alpha=0.2) + mean_pinball_loss(y, high, alpha=0.7)
        return 40 * pinball + w @ w / 2

    joint = RidgeSolver([(z, TARGETS[:, :1])], loss, coupling=MIXING)
    weights = joint.solve(1.0, iterations=2000, tolerance=1e-8).weights.flatten().numpy()
    assert objective(weights) == pytest.approx(least(objective, 2).fun, rel=1e-5)


@given(st.sampled_from(LOSSES), st.integers(1, 30), st.floats(0, 2), st.integers(0, 99))
def test_the_plane_lies_below_the_loss_however_early_the_solver_stops(loss, steps, size, seed):
    solution = solver(loss, mixing=MIXING).solve(0.5, iterations=steps)
    other = torch.from_numpy(np.random.default_rng(seed).standard_normal((1, 3, 2)))
    weights = size * solution.weights + other * (seed % 2)
    total = loss(FEATURES @ weights @ MIXING - TARGETS).sum()
    assert total >= solution.offset - solution.tilt * weights.norm() - 1e-9


@pytest.mark.parametrize("weight", [0.0, 2.0, 1000.0])
def test_the_last_deep_layer_minimises_the_unsquared_norm(weight):
    def objective(w):
        residuals = FEATURES.numpy() @ w - TARGETS[:, 0].numpy()
        return residuals @ residuals / 2 + weight * np.linalg.norm(w)

    fits = solver(ConvexLoss(), TARGETS[:, :1])
    weights = fits.least_squares(_shrinking(fits, weight))[0, :, 0]
    np.testing.assert_allclose(weights, least(objective, 3).x, atol=1e-5)
