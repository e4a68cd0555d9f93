"""A saved model says when it is asked about something that it has not learnt."""

import numpy as np
import pytest

import mnobench
from support import run


@pytest.mark.parametrize("name", ["green", "heat-burgers"])
def test_few_ordinary_inputs_are_flagged_and_nearly_all_large_ones(tmp_path, name):
    card = {"name": name, "n_alpha": 512, "n_u": 1, "n_validation": 4, "n_test": 1000}
    (record,) = run({"datasets": [card], "models": ["mean"], "bounds": []}, tmp_path)
    saved, new = (
        mnobench.load_model(record.model_path),
        mnobench.dataset(card).samples("test").inputs,
    )
    assert 0.02 < (saved.familiar(alpha=new.alpha, u=new.u) <= 0.05).float().mean() < 0.08
    assert (saved.familiar(alpha=new.alpha, u=5 * new.u) <= 0.05).float().mean() > 0.9
    saved.predict(alpha=new.alpha, u=new.u)
    with pytest.warns(UserWarning, match="u is unlike that of any training sample"):
        saved.predict(alpha=new.alpha[:4], u=5 * new.u[:4])


def test_warnings_name_the_parameter_or_the_axis(tmp_path):
    alpha = np.random.default_rng(0).uniform(1, 6, (100, 2))
    np.savez(path := tmp_path / "runs.npz", alpha=alpha, y=alpha @ np.eye(2, 8) + 1)
    arrays = {"alpha": {"key": "alpha", "axes": "sample channel", "names": ["power", "cooling"]}}
    settings = {"path": str(path), "y": {"key": "y", "axes": "sample x"}, **arrays}
    suite = {"datasets": [{"family": "file", "settings": settings}], "models": ["mean"]}
    saved = mnobench.load_model(run(suite, tmp_path / "out")[0].model_path)
    with pytest.warns(UserWarning, match="cooling is outside the range"):
        saved.predict(alpha=[[3, 0.6]])
    with pytest.warns(UserWarning, match="a point is outside the domain, whose x is 0 to 1"):
        saved.predict(alpha=[[3, 3]], x=[[24.0]])
    settings["alpha"]["names"] = ["power"]
    with pytest.raises(mnobench.InputError, match="expected 2 different names"):
        run(suite, tmp_path / "out")
