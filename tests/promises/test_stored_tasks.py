"""Stored results, models and exports of rollouts, meshes, examples, bands and transfer.

They are in format 1, and use the keys that it has gained since the files in `format-1`.
Never edit or regenerate `format-1-tasks`.
"""

import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import mnobench
from mnobench.execution.options import Options, make_jobs
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.results.report import Format
from mnobench.suite.plan import make_plan
from promises.test_promises import opens_whole

STORED = Path(__file__).parent / "format-1-tasks"
RECORDS = {
    (record["dataset"], record["model"]): record
    for record in map(json.loads, map(Path.read_bytes, sorted(STORED.glob("results/records/*"))))
}
EXPORTS = {"steps": "steps.npz", "shapes": "shapes.h5"}


def exported(dataset):
    card = {"family": "file", "settings": {"path": STORED / EXPORTS.get(dataset, "plain.npz")}}
    return card | ({"rollout": {"history": 2, "horizon": 3}} if dataset == "steps" else {})


def saved(dataset, model):
    cells = mnobench.load(STORED / "results").set_index(["dataset", "model"])
    return mnobench.load_model(cells.model_path[dataset, model])


def test_stored_records_open_whole(cli):
    status, output, _ = cli("report", STORED / "results", "--format", "json")
    read = {(record["dataset"], record["model"]): record for record in json.loads(output)}
    assert (status, len(read)) == (0, 14)
    for cell, stored in RECORDS.items():
        assert opens_whole(stored, read[cell]), cell


@pytest.mark.parametrize("form", Format)
def test_stored_records_give_every_report(cli, form):
    status, output, _ = cli("report", STORED / "results", "--format", form)
    assert status == 0 and "transolver" in output


def test_a_fresh_run_would_have_the_stored_data_ids(tmp_path):
    pytest.importorskip("neuralop")
    pytest.importorskip("skfem")
    plan = make_plan(STORED / "suite.yaml", Registry.installed())
    fresh = {
        (job.cell.dataset.label, job.cell.model.label): job.dataset_id
        for job in make_jobs(plan, Options(), Cache(tmp_path))
    }
    assert fresh == {cell: r["dataset_id"] for cell, r in RECORDS.items()}


@pytest.mark.filterwarnings("ignore:nu is outside the range")
@pytest.mark.parametrize(("dataset", "model"), [cell for cell in RECORDS if cell[0] != "examples"])
def test_a_stored_model_reproduces_its_record_on_the_stored_export(dataset, model, tmp_path):
    if model == "gino" and not find_spec("neuralop"):
        pytest.skip("needs the extra fno")
    row = mnobench.evaluate(saved(dataset, model), exported(dataset), out=tmp_path, bounds=[])
    stored = RECORDS[dataset, model]["metrics"]["rel_l2"]
    assert row.rel_l2.item() == pytest.approx(stored, rel=1e-3)


@pytest.mark.parametrize("model", [model for dataset, model in RECORDS if dataset == "examples"])
def test_a_stored_model_of_examples_reproduces_its_record(model):
    with np.load(STORED / "examples.npz") as data:
        u, y, *examples = (data[f"test/{key}"] for key in ("u", "y", "example_u", "example_y"))
    error = saved("examples", model).predict(u=u, examples=examples).numpy() - y
    ratios = np.linalg.norm(error, axis=(2, 3)) / np.linalg.norm(y, axis=(2, 3))
    assert ratios.mean() == pytest.approx(RECORDS["examples", model]["metrics"]["rel_l2"], rel=1e-3)


def test_a_stored_band_has_the_ends_that_it_had():
    with np.load(STORED / "plain.npz") as data:
        ends = saved("plain", "mno").band(alpha=data["test/alpha"], u=data["test/u"])
    np.testing.assert_allclose(np.stack(ends), np.load(STORED / "band.npy"), rtol=1e-3, atol=1e-5)
