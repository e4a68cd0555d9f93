import math

import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process.kernels import RBF

from mnobench_bounds.kernels import satisfiability
from mnobench_bounds.kernels.corollary import critical_radius, radius_and_dimension, sketch_excess
from mnobench_bounds.kernels.proposition import perron_frobenius
from mnobench_bounds.kernels.satisfiability import sketch_check

spectra = st.lists(st.floats(1e-6, 10), min_size=1, max_size=40)


@given(spectra)
def test_the_critical_radius_solves_its_equation(mu):
    result, mu = critical_radius(mu=mu), sorted(mu, reverse=True)
    r = result["delta_n_sq"]
    assert np.minimum(r, mu).mean() == pytest.approx(r**2, rel=1e-7)
    assert result["d_n"] == next((j for j, value in enumerate(mu, 1) if value <= r), len(mu))


@given(spectra)
def test_the_leading_eigenvalues_are_enough(mu):
    mu = sorted(mu, reverse=True)
    leading = mu[: math.isqrt(math.ceil(len(mu) * sum(mu))) + 1]
    expected = tuple(critical_radius(mu=mu).values())
    assert radius_and_dimension(leading, sum(mu), len(mu)) == pytest.approx(expected)


def sketched_sample(seed, rows, size, p=0.5):
    rng = np.random.default_rng(seed)
    S = rng.choice([-1, 0, 1], (size, rows), p=[p / 2, 1 - p, p / 2]) / math.sqrt(size * p)
    return rng.standard_normal((rows, 4)), S


@given(st.integers(0, 999), st.integers(5, 25))
def test_the_sketch_check_equals_its_definitions(seed, size):
    x, S = sketched_sample(seed, 30, size)
    got, K = sketch_check(x=x.tolist(), ell=1.5, S=S.tolist()), RBF(1.5)(x)
    mu, U = (part[..., ::-1] for part in np.linalg.eigh(K / 30))
    d, r = got["d_n"], got["delta_n_sq"]
    SU = S @ U
    missed = K - K @ S.T @ np.linalg.pinv(S @ K @ S.T) @ S @ K
    defect = np.linalg.norm(SU[:, :d].T @ SU[:, :d] - np.eye(d), 2)
    assert got["isometry_defect"] == pytest.approx(defect)
    assert got["c"] == pytest.approx(np.linalg.norm(SU[:, d:] * np.sqrt(mu[d:] / r), 2))
    assert got["e_S"] == pytest.approx(np.linalg.norm(missed, 2) / 30)
    assert defect > 0.5 or got["e_S"] <= (1 + 2 * got["c"] ** 2) * r


def test_the_check_of_a_large_matrix_errs_on_the_safe_side(monkeypatch):
    x, S = sketched_sample(0, 300, 60)
    exact = sketch_check(x=x.tolist(), ell=1.5, S=S.tolist())
    monkeypatch.setattr(satisfiability, "_EXACT_ROWS", 0)
    quick = sketch_check(x=x.tolist(), ell=1.5, S=S.tolist())
    assert exact["e_S"] <= quick["e_S"] <= 3 * exact["e_S"]
    assert exact["delta_n_sq"] <= quick["delta_n_sq"] * (1 + 1e-12)
    assert quick == pytest.approx(exact | {"e_S": quick["e_S"]}, rel=1e-3)


@given(st.lists(st.floats(1e-3, 100), min_size=9, max_size=9), st.integers(1, 10**6))
def test_the_sharp_bound_implies_the_printed_one_for_a_satisfiable_sketch(values, n):
    names = ("J", "B", "lam", "norm_M", "trace_M", "kappa", "delta_n_sq", "c", "rho")
    inputs = dict(zip(names, values, strict=True))
    result = sketch_excess(**inputs, e_S=(1 + 2 * inputs["c"] ** 2) * inputs["delta_n_sq"], n=n)
    assert result["sharp"] <= result["printed"]


def test_equation_14_holds_on_a_ball_and_equation_16_does_not():
    rng, n = np.random.default_rng(0), 64
    x, coef = rng.standard_normal((n, 2)), rng.standard_normal((n, 1)).tolist()
    z = np.tanh(x)
    got = perron_frobenius(
        x=x.tolist(), z=z.tolist(), ell_1=1, ell_L=1, tau=0.1, coef=coef, M=[[1.0]], y=coef
    )
    K, signs = RBF()(z), rng.choice([-1, 1], (2000, n))
    measured = got["last_norm"] * np.sqrt(((signs @ K) * signs).sum(1)).mean() / n
    assert got["eq16_printed"] < measured <= got["frozen_features"] <= got["eq14"]
    largest = scipy.linalg.eigvalsh(K, RBF()(x) + 0.1 * np.eye(n))[-1]
    assert got["pf_norm"] == pytest.approx(math.sqrt(largest))


def test_the_check_leaves_the_random_generator_alone(monkeypatch):
    monkeypatch.setattr(satisfiability, "_EXACT_ROWS", 0)
    before = torch.get_rng_state()
    sketch_check(x=[0.0, 1.0], ell=1, S=[[1.0, 0.0]])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("formula", "inputs", "message"),
    [
        ("critical_radius", '{"mu": [0, 0]}', "positive eigenvalue"),
        ("sketch_check", '{"x": [0, 1], "ell": 1, "S": [[1]]}', "column for each"),
        (
            "perron_frobenius",
            '{"x": [0], "z": [0], "ell_1": 1, "ell_L": 1, "tau": 1, "coef": [[1]], "M": [[-1]],'
            ' "y": [[0]]}',
            "semi-definite",
        ),
    ],
)
def test_bad_inputs_are_explained(cli, formula, inputs, message):
    status, _, errors = cli("theory", formula, "--inputs", inputs)
    assert status == 2
    assert message in errors
