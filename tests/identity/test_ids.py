"""An id stays the same from release to release, until a revision says that it must not."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch

import mnobench
from mnobench.api import Count, Settings, Training, added
from mnobench.execution.options import Options, make_jobs
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest, plain
from mnobench.registry import Registry
from mnobench.results.store import read_folders
from mnobench.suite.plan import make_plan
from mnobench_models.mean import Mean
from support import run, small_suite

STORED = Path(__file__).parents[1] / "promises" / "format-1"
RELEASED = json.loads(Path(__file__).with_name("released_ids.json").read_text())


def jobs(suite, cache):
    return make_jobs(make_plan(suite, Registry.installed()), Options(), Cache(cache))


def test_every_card_keeps_its_id(tmp_path):
    found = jobs({"datasets": list(RELEASED), "models": ["mean"]}, tmp_path)
    assert {job.cell.dataset.label: job.dataset_id for job in found} == RELEASED


def test_stored_results_have_the_same_data_and_models_of_another_revision(tmp_path):
    old = {record.model: record for record in read_folders([STORED / "results"])}
    found = {job.cell.model.label: job for job in jobs(STORED / "suite.yaml", tmp_path)}
    assert {n: job.dataset_id for n, job in found.items()} == {n: old[n].dataset_id for n in old}
    assert not {job.cell.model.id for job in found.values()} & {r.model_id for r in old.values()}


def test_a_revision_enters_the_id_and_the_record(tmp_path, monkeypatch):
    def cell():
        (record,) = run(small_suite(bounds=[]), tmp_path)
        return record.model_id, record.settings["revisions"]

    found = [cell(), cell()]
    for owner in (Mean, Training):
        monkeypatch.setattr(owner, "revision", 100)
        found.append(cell())
    ids, revisions = zip(*found, strict=True)
    assert ids[0] == ids[1] and len(set(ids)) == 3
    assert revisions[2:] == (
        revisions[0] | {"architecture": 100},
        {"trainer": 100, "architecture": 100},
    )


def test_a_fresh_model_starts_from_a_stored_one(tmp_path):
    path = STORED / "results/models/burgers.mno.0.safetensors"
    (parent,) = (r for r in read_folders([STORED / "results"]) if r.model == "mno")
    card = {"family": "file", "settings": {"path": STORED / "burgers.npz"}}
    model = {"name": "mno", "start_from": str(path), "training": {"steps": 1, "lr": 1e-9}}
    suite = {"datasets": [card], "models": [model], "training": {"solve_last_layer": False}}
    (child,) = run(suite | {"bounds": []}, tmp_path)
    assert child.metrics["rel_l2"] == pytest.approx(parent.metrics["rel_l2"], rel=1e-3)


def test_a_fresh_run_compares_with_the_stored_one(cli, tmp_path):
    models = ("mean", "mno", "kernel")
    (tmp_path / "old" / "records").mkdir(parents=True)
    for name in (f"records/burgers.{model}.0.json" for model in models):
        (tmp_path / "old" / name).write_bytes((STORED / "results" / name).read_bytes())
    chosen = [word for model in models for word in ("--model", model)]
    former = {"depth": 2, "trunk_depth": 2, "activation": "gelu"}  # as the changelog says
    chosen += [f"--set=models.mno.settings.{key}={value}" for key, value in former.items()]
    assert cli("run", STORED / "suite.yaml", "--out", "new", "--workers", 0, *chosen)[0] == 0
    status, output, _ = cli("compare", "old", "new", "--format", "json")
    assert status == 0 and len(json.loads(output)["findings"]) == 9


def test_an_added_setting_counts_only_where_it_is_used():
    @dataclass(frozen=True, kw_only=True)
    class Before(Settings):
        width: Count = 4

    @dataclass(frozen=True, kw_only=True)
    class After(Before):
        depth: Count = added(2)

    assert digest(Before()) == digest(After()) == digest(After(depth=2))
    assert plain(After(depth=3)) == {"width": 4, "depth": 3}


def test_a_model_with_unknown_keys_opens_with_a_warning(tmp_path, caplog):
    path = STORED / "results/models/burgers.mno.0.safetensors"
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["mnobench"])
    header["problem"]["later"], header["problem"]["u"]["cells"], header["more"] = 1, [2], 3
    newer = tmp_path / "newer.safetensors"
    metadata = {"mnobench": json.dumps(header)}
    safetensors.torch.save_file(safetensors.torch.load_file(path), newer, metadata)
    inputs = {"alpha": [[0.02, 1]], "u": np.linspace(0, 1, 8)[None, None]}
    expected, got = (mnobench.load_model(file).predict(**inputs) for file in (path, newer))
    assert got.numpy() == pytest.approx(expected.numpy())
    assert "['cells', 'later']" in caplog.text
