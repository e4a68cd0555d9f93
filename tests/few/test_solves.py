"""A user's solver is called once for each sample. It logs each one, and fails on a fifth."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mnobench
from mnobench.data.solves import _Pace

FAMILY = """
import os
from dataclasses import dataclass

import torch

from mnobench.api import Axis, GeneratedFamily, NumericalError, Problem, Range, Space


@dataclass(frozen=True, kw_only=True)
class Decay(GeneratedFamily):
    chunk = {chunk}

    def problem(self):
        alpha = Space.vector(Range(name="rate", low=1, high=2), Range(name="load", low=1, high=2))
        return Problem.of_parameters(alpha, Space.on_grid([Axis(name="x")], [8]))

    def solve(self, alpha, u, x):
        assert torch.equal(u[:, 0], alpha)
        with open(os.environ["CALLS"], "a") as log:
            if log.tell() >= 20 * int(os.environ.get("DIE_AFTER", 10**9)):
                os._exit(9)
            log.writelines(f"{{rate:.17f}}\\n" for rate in alpha[:, 0, 0].tolist())
        rate, load = alpha[:, None, :, :1], alpha[:, None, :, 1:]
        if self.chunk == 1 and rate > 1.8:
            raise NumericalError("it ran away")
        return (load * (-rate * x).exp()).where(rate <= 1.8, torch.nan)
"""
SUITE = """
plugins: [decay.py]
datasets:
  - {family: decay, settings: {missing: drop}, n_alpha: 20, n_validation: 5, n_holdout: 5,
     n_test: 5}
models: [mean, kernel]
"""


@pytest.fixture(params=[1, 256], ids=["raising", "with NaN"])
def calls(request, tmp_path, monkeypatch):
    (tmp_path / "decay.py").write_text(FAMILY.format(chunk=request.param))
    (tmp_path / "suite.yaml").write_text(SUITE)
    monkeypatch.setenv("CALLS", str(log := tmp_path / "calls.log"))
    return lambda: np.array(log.read_text().split(), float)


def test_across_models_workers_a_kill_more_samples_and_a_cleared_cache(calls, cli, monkeypatch):
    assert "decay needs 35 new solves" in cli("run", "suite.yaml", "--dry-run")[1]
    with monkeypatch.context() as patch:
        patch.setenv("DIE_AFTER", "7")
        command = [sys.executable, "-m", "mnobench", "run", "suite.yaml", "--workers", "0"]
        assert subprocess.run(command, capture_output=True, check=False).returncode == 9
    assert 7 <= len(calls()) < 35

    assert cli("run", "suite.yaml", "--workers", 2, "--out", "a")[0] == 0
    assert (calls() <= 1.8).sum() == 35
    assert cli("cache", "--clear")[0] == 0
    Path("more.yaml").write_text(SUITE.replace("n_alpha: 20", "n_alpha: 25"))
    more = ("run", "more.yaml", "--out", "b")
    assert "decay needs 5 new solves" in cli(*more, "--dry-run")[1]
    assert cli(*more, "--workers", 0)[0] == 0
    assert (calls() <= 1.8).sum() == 40
    assert len({*calls()}) == len(calls()) > 40

    before = len(calls())
    assert cli("cache", "--clear-solves")[0] == cli(*more, "--workers", 0)[0] == 0
    assert len(calls()) == 2 * before


def test_failures_are_counted_and_the_rest_are_right(calls, cli, tmp_path):
    Path("strict.yaml").write_text(SUITE.replace("drop", "refuse"))
    assert cli("run", "strict.yaml", "--workers", 0, "--out", "a")[0] == 1
    assert cli("run", "suite.yaml", "--set", "bounds=[]", "--workers", 0, "--out", "b")[0] == 0
    frame = mnobench.load(tmp_path / "b")
    assert len({*calls()}) == len(calls())
    assert frame.failed_samples.tolist() == [(calls() > 1.8).sum()] * 2

    card = {"family": "decay", "settings": {"missing": "drop"}, "n_alpha": 20}
    before, train = len(calls()), mnobench.dataset(card, plugins=["decay.py"]).samples("train")
    rate, load = train.inputs.alpha[:, 0].T[..., None].numpy()
    x = train.inputs.x.flatten().numpy()
    assert train.y[:, 0, :, 0].numpy() == pytest.approx(load * np.exp(-rate * x), rel=1e-5)
    assert len(calls()) == before


def test_dask_workers_keep_their_solves_too(calls, cli):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        assert cli("run", "suite.yaml", "--scheduler", cluster.scheduler_address)[0] == 0
    assert (calls() <= 1.8).sum() == 35
    assert "decay needs 0 new solves" in cli("run", "suite.yaml", "--model", "gp", "--dry-run")[1]


def test_a_family_with_parameters_only_conforms(calls, cli):
    Path("decay.py").write_text(Path("decay.py").read_text().replace("1.8", "2"))
    assert "9 passed, 0 failed" in cli("plugin", "check", "decay.py")[1]
    Path("suite.yaml").write_text(SUITE.replace("n_alpha", "n_u"))
    assert "just one function" in cli("run", "suite.yaml")[2]


def test_an_edited_solver_solves_again(calls, cli, tmp_path):
    run = ("run", "suite.yaml", "--model", "mean", "--workers", 0)
    cli(*run)
    before, file = len(calls()), tmp_path / "decay.py"
    file.write_text(file.read_text().replace("(load *", "(2 * load *"))
    cli(*run)
    assert len(calls()) == 2 * before


@pytest.mark.parametrize(
    ("seconds", "last"), [(lambda n: 60.0 * n, 1), (lambda n: 0.01 * n, 32), (lambda _: 5.0, 1024)]
)
def test_a_costly_solver_gets_one_function_at_a_time_unless_it_is_vectorised(seconds, last):
    pace = _Pace()
    for _ in range(10):
        pace.took(pace.size, seconds(pace.size))
    assert pace.size == last
