"""`radius` keeps a fit inside the ball that the bounds measure."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from sklearn.gaussian_process.kernels import RBF

import support
from mnobench import InputError
from mnobench.api.settings import stated
from mnobench_models.kernels.deep import DeepVVRKHS
from mnobench_models.kernels.exact import ExactKernel
from mnobench_models.kernels.sketched import SketchedKernel
from models.kernels.toys import PROBLEM, PROBLEMS, draw, error, fit, predict, rows

KERNELS = {"alpha_kernel": "gaussian", "u_kernel": "gaussian", "standardise": False}
FIXED = KERNELS | {"alpha_length": 1.5, "u_length": 1.5}
M = ((1.0, 0.5, 0, 0), (0.5, 2.0, 0, 0), (0, 0, 0.1, 0), (0, 0, 0, 1.0))
SKETCH = SketchedKernel(**FIXED, size=16, iterations=10)
MODELS = {
    "kernel": ExactKernel(**FIXED),
    "searched": ExactKernel(**KERNELS, u_length=2, M="estimated"),
    "singular": ExactKernel(**FIXED, M=((1.0,) * 4,) * 4),
    "sketched": replace(SKETCH, M="estimated"),
    "huber": replace(SKETCH, loss="huber", M=M),
    "epsilon": replace(SKETCH, loss="epsilon_insensitive"),
    "quantiles": replace(SKETCH, loss="pinball", sketch="nystrom"),
    "network": SketchedKernel(size=16, features="network", u_kernel="gaussian", u_length=4),
    "deep": DeepVVRKHS(width=12, hidden=4),
}
TRAIN, TINY = draw(PROBLEM, 20), draw(PROBLEM, 3)


def norm(model):
    return model.expansion().last.norm()


@pytest.mark.parametrize("name", MODELS)
def test_a_radius_is_met_when_it_binds_and_changes_nothing_otherwise(name):
    free, huge, held = (
        fit(replace(MODELS[name], radius=radius), TRAIN, steps=2) for radius in (None, 1e30, 0.3)
    )
    assert torch.equal(free.weights, huge.weights) and free.ridge == huge.ridge
    assert norm(free) > 0.3 >= norm(held) > 0.3 * (1 - 1e-5)
    assert held.cost == free.cost
    assert norm(MODELS[name].restore(PROBLEM, held.state_dict())) <= 0.3
    assert "radius" not in stated(MODELS[name])


@pytest.mark.parametrize("machine", [ExactKernel, SketchedKernel])
@pytest.mark.parametrize("radius", [1e-200, 1e-9, 3e4])
def test_extreme_radii_hold_although_weights_cancel(machine, radius):
    smooth = machine(**FIXED | {"alpha_length": 60, "u_length": 60}, ridge=1e-12, radius=radius)
    model = fit(smooth, draw(PROBLEM, 40))
    assert model.ridge > 1e-12 and norm(model) <= radius
    assert radius < 1e-100 or norm(model) > 0.9 * radius


def best_in_ball(features, y, mixing, radius, loss):
    """The least loss of features W mixing over |W| <= radius, and those values, by SLSQP."""
    shape = (features.shape[1], len(mixing))
    size = shape[0] * shape[1]

    def residuals(w):
        return (features @ w[:size].reshape(shape) @ mixing - y).flatten()

    constraints = [{"type": "ineq", "fun": lambda w: radius**2 - w[:size] @ w[:size]}]
    if callable(loss):
        start, objective = np.zeros(size), lambda w: loss(residuals(w)).sum()
    else:  # the greatest of some lines, with a variable above them for each residual
        start, objective = np.r_[np.zeros(size), np.ones(y.size)], lambda w: w[size:].sum()
        constraints += [
            {"type": "ineq", "fun": lambda w, a=a, b=b: w[size:] - a * residuals(w) - b}
            for a, b in loss
        ]
    found = minimize(objective, start, constraints=constraints, method="SLSQP", tol=1e-11)
    return found.fun, residuals(found.x).reshape(y.shape) + y


def huber(r):
    return np.where(abs(r) < 0.1, r**2 / 2, 0.1 * (abs(r) - 0.05))


@pytest.mark.parametrize("matrix", ["identity", M])
@pytest.mark.parametrize(
    ("settings", "loss"),
    [
        (None, np.square),
        ({}, np.square),
        ({"loss": "huber"}, huber),
        ({"loss": "epsilon_insensitive", "epsilon": 0.1}, [(1, -0.1), (-1, -0.1), (0, 0)]),
        ({"loss": "pinball", "quantiles": (0.3,)}, [(-0.3, 0), (0.7, 0)]),
    ],
)
def test_a_tiny_fit_is_that_of_a_general_constrained_solver(settings, loss, matrix):
    keys = FIXED | {"ridge": 1e-9, "radius": 1.5, "M": matrix}
    machine = ExactKernel(**keys)
    if settings is not None:
        machine = SketchedKernel(**keys, **settings, sketch="nystrom", iterations=500)
    got, y = predict(fit(machine, TINY), TINY.inputs).numpy(), TINY.y.double().view(-1, 4).numpy()
    features = np.linalg.cholesky(RBF(1.5)(rows(TINY.inputs).numpy()))
    mixing = np.eye(4) if matrix == "identity" else np.linalg.cholesky(M).T
    least, expected = best_in_ball(features, y, mixing, 1.5, loss)
    r = got - y
    values = loss(r) if callable(loss) else np.max([a * r + b for a, b in loss], axis=0)
    assert least * (1 - 1e-6) <= values.sum() <= least * 1.003
    if loss is np.square:
        np.testing.assert_allclose(got, expected, atol=2e-5)


def test_the_last_deep_layer_is_that_of_a_general_constrained_solver():
    deep = DeepVVRKHS(width=4, hidden=2, rank=2, refine="none", lambda2=0, radius=1)
    model = fit(deep, TRAIN, steps=2)
    last, z = model.last_layer(), model.rows(TRAIN)
    kernel, centres = RBF(last.kernel.lengths.numpy()), last.centres.numpy()
    features = np.linalg.solve(np.linalg.cholesky(kernel(centres)), kernel(centres, z.numpy())).T
    y = model.targets(TRAIN.y).numpy()
    _, expected = best_in_ball(features, y, last.mixing.numpy(), 1, np.square)
    np.testing.assert_allclose(last(z), expected, atol=2e-5)


@pytest.mark.parametrize("matrix", ["identity", "estimated"])
def test_the_kernel_is_chosen_among_fits_inside_the_ball(matrix):
    machine = ExactKernel(**KERNELS, u_emphasis=0, M=matrix)
    free, chosen = fit(machine, TRAIN), fit(replace(machine, radius=3), TRAIN)
    lengths = {"alpha_length": free.lengths[0].item(), "u_length": free.lengths[-1].item()}
    afterwards = fit(replace(machine, **lengths, radius=3), TRAIN)
    test = draw(PROBLEM, 50, seed=2)
    assert error(chosen, test) < 0.9 * error(afterwards, test)


def test_validation_may_prefer_a_fit_well_inside_the_ball():
    noise = torch.randn(TRAIN.y.shape, generator=torch.Generator().manual_seed(0))
    noisy = replace(TRAIN, y=TRAIN.y + noise / 2)
    free = fit(MODELS["kernel"], noisy)
    held = fit(replace(MODELS["kernel"], radius=1.5 * norm(free)), noisy)
    assert held.ridge == free.ridge


def test_the_radius_covers_the_outputs_that_a_search_leaves_out():
    line = PROBLEMS["line"]
    problem = replace(line, v=line.v.on_grid(line.v.axes, [300]))
    model = fit(ExactKernel(**FIXED, search_rows=20, radius=2), draw(problem, 20), problem)
    assert model.weights.shape[1] == 300 and 2 * (1 - 1e-5) < norm(model) <= 2


def test_a_bound_with_the_same_radius_accepts_the_saved_model(tmp_path):
    settings = FIXED | {"size": 16, "loss": "huber", "iterations": 10, "radius": 0.5}
    suite = support.small_suite(
        models=[{"name": "sketched-kernel", "settings": settings | {"standardise": True}}],
        bounds=[{"name": "sketch", "settings": {"radius": 0.5, "draws": 0, "planted": False}}],
    )
    (record,) = support.run(suite, tmp_path)
    bound, *_ = record.bounds
    assert bound.kind == "certificate" and 0.499 < bound.terms["norm"] <= bound.terms["rho"] == 0.5


@pytest.mark.parametrize("name", ["kernel", "sketched-kernel", "deep-vvrkhs"])
def test_a_radius_must_be_positive(name, tmp_path):
    suite = support.small_suite(models=[{"name": name, "settings": {"radius": 0}}])
    with pytest.raises(InputError, match="greater than 0"):
        support.run(suite, tmp_path)
