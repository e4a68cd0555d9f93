"""Errors that whole fits must reach on files as users bring them. Run with `pytest -m slow`."""

import h5py
import numpy as np
import pytest

import mnobench
from ellipses import ellipse
from support import run

pytestmark = pytest.mark.slow


def burgers(rng, nu, functions, frames, dt):
    """[operators, functions, frames, 64], by a Runge-Kutta method in NumPy."""
    k, shape = 2 * np.pi * np.arange(33), (len(nu), functions, 4)
    state = np.zeros((*shape[:2], 33), complex)
    state[..., 1:5] = 12 * (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.arange(1, 5)

    def slope(v):
        return -0.5j * k * np.fft.rfft(np.fft.irfft(v) ** 2) - nu[:, None, None] * k**2 * v

    found, h = [np.fft.irfft(state)], 4e-4
    while len(found) < frames:
        for _ in range(round(dt / h)):
            a = slope(state)
            b = slope(state + h / 2 * a)
            c = slope(state + h / 2 * b)
            state = state + h / 6 * (a + 2 * b + 2 * c + slope(state + h * c))
        found.append(np.fft.irfft(state))
    return np.stack(found, 2)


def test_resnet_rolls_out_burgers_of_varying_viscosity(tmp_path):
    rng = np.random.default_rng(0)
    nu = np.exp(rng.uniform(np.log(0.01), np.log(0.1), 150))
    np.savez(tmp_path / "d.npz", nu=nu, sol=(sol := burgers(rng, nu, 1, 41, 0.01)[:, 0]))
    settings = {
        "path": tmp_path / "d.npz",
        "alpha": {"key": "nu", "axes": "sample"},
        "y": {"key": "sol", "axes": "sample t x"},
        "grid": {"x": {"periodic": True}},
    }
    card = {"family": "file", "settings": settings, "rollout": {"horizon": 40}}
    training = {"steps": 2000, "batch": 32}
    (record,) = run({"datasets": [card], "models": ["resnet"], "training": training}, tmp_path)
    print("rollout", record.metrics["rollout"])
    assert record.metrics["rollout"] < 0.01

    tested = np.isin(nu.astype("f4"), mnobench.dataset(card).samples("test").inputs.alpha)
    saved = mnobench.load_model(record.model_path)
    frames = saved.rollout(alpha=nu[tested], u=sol[tested, None, 0], steps=40).numpy()[:, 0, ..., 0]
    truth = sol[tested, 1:]
    errors = (np.linalg.norm(frames - truth, axis=2) / np.linalg.norm(truth, axis=2)).mean(0)
    assert np.exp(np.log(errors).mean()) == pytest.approx(record.metrics["rollout"], rel=1e-3)


def test_transolver_solves_poisson_on_ellipses(tmp_path):
    rng = np.random.default_rng(0)
    with h5py.File(tmp_path / "d.h5", "w") as file:
        for i in range(400):
            file.create_group(f"{i:04}").update(ellipse(rng, 90, 200))
    u, y = ({"key": f"*/{key}", "axes": "sample point", "points": "*/xy"} for key in "fp")
    card = {"family": "file", "settings": {"path": tmp_path / "d.h5", "u": u, "y": y}}
    training = {"steps": 1000, "batch": 16}
    (record,) = run({"datasets": [card], "models": ["transolver"], "training": training}, tmp_path)
    print("ellipses", record.metrics["rel_l2"])
    assert record.metrics["rel_l2"] < 0.08


def test_mno_learns_the_viscosity_from_five_examples(tmp_path):
    rng = np.random.default_rng(0)
    nu = np.exp(rng.uniform(np.log(0.01), np.log(0.1), 320))
    sol = burgers(rng, nu, 16, 2, 0.25)
    x = np.arange(64)[:, None] / 64
    np.savez(tmp_path / "d.npz", alpha=nu[:, None], u=sol[:, :, 0], y=sol[:, :, 1], x=x)
    card = {"family": "file", "settings": {"path": tmp_path / "d.npz"}, "context": 5}
    suite = {"datasets": [card], "models": ["mno", "deeponet-blind"], "bounds": ["holdout"]}
    told, blind = (record.metrics["rel_l2"] for record in run(suite, tmp_path))
    print("context", told, blind)
    assert told < 0.025 and blind > 0.2
