"""Ids that a release has stored are those of the same suite now."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch

import mnobench
from mnobench.api import Count, Settings, added
from mnobench.execution.options import Options, make_jobs
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest, plain
from mnobench.registry import Registry
from mnobench.results.store import read_folders
from mnobench.suite.plan import make_plan

STORED = Path(__file__).parents[1] / "promises" / "format-1"
RELEASED = json.loads(Path(__file__).with_name("released_ids.json").read_text())


def jobs(suite, cache):
    return make_jobs(make_plan(suite, Registry.installed()), Options(), Cache(cache))


def test_every_card_keeps_its_id(tmp_path):
    found = jobs({"datasets": list(RELEASED), "models": ["mean"]}, tmp_path)
    assert {job.cell.dataset.label: job.dataset_id for job in found} == RELEASED


def test_every_architecture_keeps_its_id(tmp_path):
    old = {r.model: (r.dataset_id, r.model_id) for r in read_folders([STORED / "results"])}
    found = jobs(STORED / "suite.yaml", tmp_path)
    assert {job.cell.model.label: (job.dataset_id, job.cell.model.id) for job in found} == old


def test_a_fresh_run_compares_with_the_stored_one(cli, tmp_path):
    models = ("mean", "mno", "kernel")
    (tmp_path / "old" / "records").mkdir(parents=True)
    for name in (f"records/burgers.{model}.0.json" for model in models):
        (tmp_path / "old" / name).write_bytes((STORED / "results" / name).read_bytes())
    chosen = [word for model in models for word in ("--model", model)]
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
