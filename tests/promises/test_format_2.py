"""Stored results, models and exports of format 2. Never edit or regenerate `format-2`."""

import json
from pathlib import Path

import numpy as np
import pytest

import mnobench
from mnobench.results.report import Format
from promises.test_promises import within

STORED = Path(__file__).parent / "format-2"
RECORDS = {
    (record["dataset"], record["model"]): record
    for record in map(json.loads, map(Path.read_bytes, sorted(STORED.glob("results/records/*"))))
}
EXPORTS = {"plain": "plain.npz", "square": "square.npz", "runs": "runs.h5"}


def saved(dataset, model):
    cells = mnobench.load(STORED / "results").set_index(["dataset", "model"])
    return mnobench.load_model(cells.model_path[dataset, model])


def test_stored_records_open_whole(cli):
    status, output, _ = cli("report", STORED / "results", "--format", "json")
    read = {(record["dataset"], record["model"]): record for record in json.loads(output)}
    assert (status, len(read)) == (0, 10)
    for cell, stored in RECORDS.items():
        assert stored["schema_version"] == 2 and within(stored, read[cell]), cell


@pytest.mark.parametrize("form", Format)
def test_stored_records_give_every_report(cli, form):
    status, output, _ = cli("report", STORED / "results", "--format", form)
    assert status == 0 and "linear-no" in output


@pytest.mark.parametrize(("dataset", "model"), [cell for cell in RECORDS if cell[0] in EXPORTS])
def test_a_stored_model_reproduces_its_record_on_the_stored_export(dataset, model, tmp_path):
    card = {"family": "file", "settings": {"path": STORED / EXPORTS[dataset]}}
    card |= {"rollout": {}} if dataset == "runs" else {}
    row = mnobench.evaluate(saved(dataset, model), card, out=tmp_path, bounds=[])
    stored = RECORDS[dataset, model]["metrics"]["rel_l2"]
    assert row.rel_l2.item() == pytest.approx(stored, rel=1e-3, abs=1e-6)


def test_stored_bands_and_p_values_are_what_they_were():
    answers, data = np.load(STORED / "answers.npz"), np.load(STORED / "plain.npz")
    model, inputs = saved("plain", "mno"), {key: data[f"test/{key}"] for key in ("alpha", "u")}
    folded, designs = saved("designs", "gp"), answers["designs"]
    found = {
        "band": np.stack(model.band(**inputs)),
        "familiar": model.familiar(**inputs),
        "prediction": folded.predict(u=designs),
        "folded_band": np.stack(folded.band(u=designs)),
    }
    for name, values in found.items():
        np.testing.assert_allclose(values, answers[name], rtol=1e-3, atol=1e-5, err_msg=name)
    assert folded.problem.u.labels == ("load", "length", "wood=ash", "wood=oak")


def test_the_kept_suite_still_plans_its_cells(cli, tmp_path):
    options = ["--out", tmp_path / "again", "--data", STORED, "--dry-run"]
    status, output, error = cli("run", STORED / "results", *options)
    assert status == 0 and "linear-no" in output, error
