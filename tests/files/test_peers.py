"""Files that other projects wrote."""

import json

import numpy as np
import pytest
import torch
import yaml

REACTION = {
    "u": {"key": "f_train", "test_key": "f_test", "axes": "sample x t"},
    "y": {"key": "u_train", "test_key": "u_test", "axes": "sample x t"},
}
VECTOR = {"key": "testdouble", "axes": "_ sample"}
# Paths, further settings, and the training operators, functions and points.
SETS = {
    "apebench": ("apebench/*_train.npy", "apebench/*_test.npy", {}, (3, 14, 20 * 160)),
    "antiderivative": ("deepxde/*_train.npz", "deepxde/*_test.npz", {}, (1, 120, 100)),
    "reaction": ("matlab/reaction_diffusion.mat", None, REACTION, (1, 160, 800)),
    "v7.3": ("matlab/testhdf5_7.4_GLNX86.mat", None, {"u": VECTOR, "y": VECTOR}, (1, 5, 1)),
    "burgers": (
        "neuraloperator/burgers_train_16.pt",
        "neuraloperator/burgers_test_16.pt",
        {},
        (1, 640, 256),
    ),
    "darcy": (
        "neuraloperator/darcy_train_16.pt",
        "neuraloperator/darcy_test_16.pt",
        {},
        (1, 800, 256),
    ),
    "poisson": ("poisson/*.npz", None, {}, (1, 60, 5082)),
    "well": ("the_well/dummy.hdf5", None, {}, (1, 1, 9 * 32 * 32)),
}


@pytest.fixture
def settings(shared):
    def of(name):
        path, test, more, _ = SETS[name]
        paths = {"path": path, "test_path": test}
        return {key: str(shared / "data" / value) for key, value in paths.items() if value} | more

    return of


@pytest.mark.parametrize("name", SETS)
def test_it_runs(cli, tmp_path, settings, name):
    datasets = [{"name": name, "family": "file", "settings": settings(name)}]
    suite = {"datasets": datasets, "models": ["mean"], "bounds": ["holdout"]}
    (tmp_path / "s.yaml").write_text(yaml.dump(suite))
    status, table, _ = cli("run", "s.yaml", "--workers", 0, "--out", "out")
    (cell,) = json.loads(cli("report", "out", "--format", "json")[1])
    assert status == 0 and "split by function" in table
    assert (cell["n_alpha"], cell["n_u"], cell["n_x"]) == SETS[name][-1]
    assert (cell["bounds"][0]["status"] == "ok") == (name not in ("apebench", "reaction", "well"))


def test_the_v73_sample_is_a_row_as_in_matlab(cli, family, drawn, settings):
    assert "testdouble    [1, 9]" in cli("data", "inspect", settings("v7.3")["path"])[1]
    values = drawn(family(**settings("v7.3"))).y.flatten().sort().values
    np.testing.assert_allclose(values, np.linspace(0, 2 * np.pi, 9), rtol=1e-6)


def test_the_antiderivative_is_that_of_the_input(family, drawn, settings):
    test = drawn(family(**settings("antiderivative")), "test")
    integral = torch.cumulative_trapezoid(test.inputs.u, test.inputs.x, dim=2)
    assert (integral - test.y[:, :, 1:]).norm() / test.y.norm() < 0.02


def test_the_burgers_test_file_holds_no_training_sample(family, drawn, settings):
    read = family(**settings("burgers"))
    assert not torch.isin(drawn(read, "test").ids, drawn(read, "train").ids).any()


def test_apebench_decays_faster_with_more_diffusion(family, drawn, settings):
    read = family(**settings("apebench"))
    test = drawn(read, "test")
    gamma, last = test.inputs.alpha[:, 0, -1].view(3, 4), test.y[:, 0, -160:, 0].view(3, 4, -1)
    assert gamma[:, 0].tolist() == [1, 1.5, 2.5] and (last.std(-1).diff(dim=0) < 0).all()
    assert "the 3 operators share their inputs" in read.problem().scope
    assert "t from 1 to 40, beyond 1 to 20" in read.caveats()[-1]
    assert family(**settings("apebench"), slice={"t": [0, 21]}).test_shift() is None
