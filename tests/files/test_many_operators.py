"""Among very many random values of alpha, some are equal in float32."""

import numpy as np
import pytest

import mnobench


@pytest.mark.parametrize(("count", "repeats"), [(40_000, 0), (40_000, 400), (500, 6)])
def test_a_repeated_alpha_is_one_operator_and_the_rest_are_certified(tmp_path, count, repeats):
    rng = np.random.default_rng(0)
    alpha = rng.uniform(1, 2, (count, 1)).astype("f4")
    alpha = np.vstack([alpha, alpha[:repeats]])
    u = rng.normal(size=(len(alpha), 1, 4))
    np.savez(tmp_path / "d.npz", alpha=alpha, u=u, x=np.linspace(0, 1, 4), y=u.cumsum(-1))
    settings = {"path": tmp_path / "d.npz", "independent": True}
    data = mnobench.dataset({"family": "file", "settings": settings})
    splits = (
        data.samples(name).inputs.alpha for name in ("train", "validation", "holdout", "test")
    )
    assert np.array_equal(np.sort(np.concatenate(list(splits)), None), np.unique(alpha))
    assert len(np.unique(alpha)) < len(alpha) and data.problem.iid_operators
