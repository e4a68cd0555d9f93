"""One fit, scored on further grids."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

import mnobench
from mnobench import InputError
from mnobench.api import Axis, Count, GeneratedFamily, Problem, Space
from support import SMALL, run

SMOOTH = {"burgers_share": 0, "sensors": 16, "nodes": 16, "inputs": {"modes": 4}}


def test_fno_takes_the_finer_input_and_mno_gets_it_interpolated(tmp_path):
    entry = {
        "name": "heat-burgers",
        **SMALL,
        "n_alpha": 64,
        "settings": SMOOTH,
        "test_grids": [64, 16],
    }
    suite = {"datasets": [entry], "models": ["fno", "mno"], "bounds": []}
    fno, mno = run(suite | {"training": {"steps": 100, "batch": 32}}, tmp_path)
    assert [(r.grid, r.interpolated) for r in fno.resolutions] == [(16, False), (64, False)]
    assert [r.interpolated for r in mno.resolutions] == [False, True]
    assert fno.resolutions[0].metrics == pytest.approx(fno.metrics)
    assert fno.resolutions[1].metrics["rel_l2"] < 1.5 * fno.metrics["rel_l2"]

    fine = mnobench.dataset(entry | {"settings": SMOOTH | {"sensors": 64, "nodes": 64}}).samples(
        "test"
    )
    given = {"alpha": fine.inputs.alpha, "u": fine.inputs.u[:, :, ::4], "x": fine.inputs.x[0, 0]}
    errors = (mnobench.load_model(mno.model_path).predict(**given) - fine.y).norm(
        dim=2
    ) / fine.y.norm(dim=2)
    assert mno.resolutions[1].metrics["rel_l2"] == pytest.approx(errors.mean().item(), rel=1e-4)


def test_further_grids_keep_the_id_of_the_data_and_its_fit(tmp_path):
    suite = {"models": ["mno"], "training": {"steps": 5}, "bounds": []}
    entry = {"name": "green", **SMALL}
    (plain,) = run(suite | {"datasets": [entry]}, tmp_path)
    (more,) = run(suite | {"datasets": [entry | {"test_grids": 40}]}, tmp_path)
    assert (more.dataset_id, more.fit_seconds) == (plain.dataset_id, plain.fit_seconds)
    assert (plain.resolutions, more.resolutions[0].grid) == ([], 40)


def waves(folder, name, count, nodes, seed):
    phases = np.random.default_rng(seed).uniform(0, 7, (count, 1))
    u = np.sin(2 * np.pi * np.arange(nodes) / nodes + phases) * (1 + phases / 7)
    np.savez(folder / name, u=u, y=2 * u)
    fields = {key: {"key": key, "axes": "sample x"} for key in "uy"}
    return {"path": folder / name, "grid": {"x": {"periodic": True}}, **fields}


def test_a_file_is_scored_at_its_other_strides_and_on_a_finer_test_file(tmp_path):
    settings = waves(tmp_path, "d.npz", 60, 32, 0)
    strided = {"name": "a", "settings": settings | {"stride": {"x": 4}}, "test_grids": [8, 32]}
    finer = {
        "name": "b",
        "settings": settings | {"test_path": waves(tmp_path, "t.npz", 9, 64, 1)["path"]},
    }
    datasets = [entry | {"family": "file"} for entry in (strided, finer)]
    suite = {
        "datasets": datasets,
        "models": ["persistence", "fno"],
        "training": {"steps": 5},
        "bounds": [],
    }
    records = run(suite, tmp_path / "out")
    marks = [[(r.grid, r.interpolated) for r in record.resolutions] for record in records]
    assert marks == [
        [(8, False), (32, True)],
        [(8, False), (32, False)],
        [(64, True)],
        [(64, False)],
    ]
    assert records[1].resolutions[0].metrics == pytest.approx(records[1].metrics)
    for record in records[2:]:  # ranked by what it does on the test as given
        assert record.resolutions[0].metrics == pytest.approx(record.metrics)
    saved = mnobench.load_model(records[3].model_path)
    row = mnobench.evaluate(saved, datasets[1], name="fno", out=tmp_path / "again")
    assert row.rel_l2.item() == pytest.approx(records[3].metrics["rel_l2"])
    with pytest.raises(InputError, match=r"strides give 32, 16, 11, .* and not 64"):
        mnobench.dataset(datasets[0] | {"test_grids": [64]})


@dataclass(frozen=True, kw_only=True)
class Noise(GeneratedFamily):
    nodes: Count = 8

    def problem(self):
        space = Space.on_grid([Axis()], [self.nodes])
        return Problem(alpha=Space(channels=0), u=space, v=space)

    def sample_u(self, rng):
        return rng.normal(self.nodes, 1)

    def solve(self, alpha, u, x):
        return torch.ones_like(u)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"family": Noise}, "draws other functions"),
        ({"family": "dynamics"}, "solver's own grid"),
        ({"name": "dynamics"}, "steps in time"),
        ({"name": "conservation", "test_grids": [5000]}, "at 5,000 nodes: nodes: expected 1 to"),
    ],
)
def test_a_grid_that_a_family_cannot_give_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        mnobench.dataset({"test_grids": [32]} | entry)
