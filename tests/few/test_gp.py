"""`gp` and `transformed`, on design studies whose true outputs are known."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from design_studies import beam, circuit, plate, succeeded
from mnobench_models.kernels.covariance import Covariance
from mnobench_models.transforms import PowerLaw, candidates
from support import run

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the range")


def true_errors(study, models, folder):
    (alpha, y), (new, truth) = succeeded(study, 150, 1), succeeded(study, 300, 2)
    np.savez(path := folder / "runs.npz", alpha=alpha, y=y)
    arrays = {
        "alpha": {"key": "alpha", "axes": "sample channel"},
        "y": {"key": "y", "axes": "sample x"},
    }
    card = {"family": "file", "settings": {"path": str(path), "holdout": 0, "test": 0.05, **arrays}}
    suite = {"datasets": [card], "models": models, "bounds": [], "training": {"steps": 200}}
    for record in run(suite, folder / "out"):
        found = mnobench.load_model(record.model_path).predict(alpha=new).flatten(1).numpy()
        yield np.mean(np.linalg.norm(found - truth, axis=1) / np.linalg.norm(truth, axis=1))


@pytest.mark.parametrize(("study", "most"), [(plate, 0.008), (beam, 0.3), (circuit, 0.03)])
def test_it_finds_transforms_for_outputs_of_any_sign_and_size(tmp_path, study, most):
    assert next(true_errors(study, ["gp"], tmp_path)) < most


def test_a_network_gains_from_the_same_transform(tmp_path):
    models = ["pca-net", {"name": "transformed", "settings": {"member": "pca-net"}}]
    plain, transformed = true_errors(plate, models, tmp_path)
    assert transformed < plain


@given(st.integers(0, 10**6), st.sampled_from([0, 300]), st.booleans())
def test_every_transform_is_undone_by_its_inverse(seed, base, signed):
    rng = np.random.default_rng(seed)
    shapes = rng.normal(size=(9, 5, 2))
    y = torch.tensor(
        base + np.exp(rng.normal(0, 2, (9, 1, 1))) * (shapes if signed else abs(shapes))
    )
    for transform in candidates(y):
        assert torch.allclose(transform.inverse(transform(y)), y, rtol=1e-7, atol=1e-8)


def test_the_power_law_has_the_exponents_of_a_formula():
    z = torch.tensor(np.random.default_rng(0).uniform([1, 1, -1], [9, 3, 1], (40, 3)))
    law, y = PowerLaw(3), z[:, 0] ** 2 / z[:, 1] ** 3 * z[:, 2].exp()
    assert law.calibrate(z, y[:, None, None] * torch.tensor([[1.0], [-1.0]]))
    assert law.powers.tolist() == pytest.approx([2, -3, 0], abs=1e-6)


def test_the_likelihood_is_that_of_a_normal_distribution():
    from scipy.stats import multivariate_normal

    z, y = (torch.tensor(np.random.default_rng(s).random((20, n))) for s, n in ((0, 2), (1, 1)))
    covariance = Covariance(2).requires_grad_(False)
    covariance.warp.calibrate(z)
    gram = (covariance.factor(z) @ covariance.factor(z).T).numpy()
    variance = (y.T @ np.linalg.solve(gram, y)).item() / 20
    expected = -multivariate_normal(cov=variance * gram).logpdf(y[:, 0]) / 20
    constant = (np.log(2 * np.pi / 20) + 1) / 2
    assert covariance._misfit(z, y).item() + constant == pytest.approx(expected, rel=1e-6)
