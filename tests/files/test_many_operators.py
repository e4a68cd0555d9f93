"""Among very many random values of alpha, some are equal in float32."""

import numpy as np
import pytest

import mnobench


def problem_and_rows(folder, alpha, functions=1):
    u = np.random.default_rng(1).normal(size=(len(alpha), functions, 4))
    np.savez(folder / "d.npz", alpha=alpha, u=u, x=np.linspace(0, 1, 4), y=u.cumsum(-1))
    data = mnobench.dataset({"family": "file", "settings": {"path": folder / "d.npz"}})
    return data.problem, sum(len(data.split(s)) for s in ("train", "validation", "holdout", "test"))


@pytest.mark.parametrize("flags", [0, 1])
def test_draws_that_agree_by_rounding_stay_apart_and_independent(tmp_path, flags):
    rng = np.random.default_rng(0)
    alpha = np.hstack([rng.uniform(1, 2, (40_000, 1)), rng.integers(2, size=(40_000, flags))])
    assert len(np.unique(alpha.astype("f4"), axis=0)) < 39_980
    problem, rows = problem_and_rows(tmp_path, alpha)
    assert (problem.iid_operators, rows) == (True, 40_000)


@pytest.mark.parametrize(("count", "repeats"), [(40_000, 400), (500, 5)])
def test_more_repeats_than_rounding_explains_are_one_operator(tmp_path, count, repeats):
    alpha = np.random.default_rng(0).uniform(1, 2, (count, 1))
    problem, rows = problem_and_rows(tmp_path, np.vstack([alpha, alpha[:repeats]]))
    assert not problem.iid_operators
    assert rows <= count
