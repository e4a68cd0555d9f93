import csv
import io
import json
import re
import statistics
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnobench import InputError
from mnobench.results.report import Format, render
from mnobench.results.store import read_folders, read_record, slug, write_cell
from mnobench.results.text import upper_limit
from mnobench.storage.records import BoundRecord, Example, Packed, Record
from support import run, small_suite

MANUAL = Path(__file__).parents[2] / "docs" / "records.md"
HOSTILE = ["<script>", "=1+1", "a_b|c", "../x", "695e0514", "\x1b[2J", "naïve 模型"]


def cell(model="m", error=0.1, seed=0, tightness=0.1, **fields):
    claim = {"kind": "certificate", "quantity": "risk", "delta": 0.05, "vacuous": False}
    bounds = [
        BoundRecord(
            name="holdout",
            loss="clipped_rel_l2",
            log10_value=-1 + seed / 10,
            log10_tightness=tightness,
            **claim,
        ),
        BoundRecord(
            name="covering",
            source="[WS]",
            loss="clipped_mse",
            log10_value=400,
            log10_tightness=404.2,
            **claim | {"vacuous": True},
        ),
    ]
    sizes = {"n_alpha": 256, "n_u": 16, "n_x": 64, "parameters": 12_345_678, "fit_seconds": 1234.5}
    defaults = {"dataset": "d", "metrics": {"rel_l2": error}, "bounds": bounds, **sizes}
    return Record(model=model, seed=seed, **defaults | fields)


def rows(records, **options):
    lines = render(records, Format.table, **options).split("\n\n")[0].splitlines()
    return [line.split() for line in lines[3:]]


def test_models_are_ranked_by_error_and_never_by_tightness():
    records = [cell("worse", 0.5, tightness=0.01), cell("better", 0.01, tightness=1)]
    assert [row[:3] for row in rows(records)] == [
        ["1", "better", "0.0100"],
        ["2", "worse", "0.500"],
    ]


def test_seeds_give_a_mean_a_spread_and_the_worst_certificate():
    errors = [0.1, 0.2, 0.6]
    (row,) = rows([cell(error=error, seed=seed) for seed, error in enumerate(errors)])
    assert row[2:4] == ["0.300", f"{statistics.stdev(errors):.2g}"]
    assert row[5:] == ["0.159", "1.26", "10^404.2", "vacuous"]  # 10^-0.8, rounded up


def test_the_first_certificate_counts_and_not_the_least():
    record = cell()
    first = record.bounds[0]
    other = first.model_copy(update={"name": "other", "log10_value": -5})
    foreign = other.model_copy(update={"own_model": False})
    record.bounds[:] = [foreign, first, other]
    assert record.certificate is first


def test_a_model_that_lost_a_seed_is_not_ranked_and_the_reason_is_shown():
    lost = cell("lucky", seed=1, status="failed", reason="diverged", metrics={}, bounds=[])
    table = rows([cell("lucky", 0.001), lost, cell("steady", 0.5)])
    assert [row[:2] for row in table] == [["1", "steady"], ["-", "lucky"], ["lucky:", "failed:"]]


def test_one_label_with_other_settings_or_data_is_never_averaged():
    records = [cell(error=0.1, model_id="aaaaaaa"), cell(error=0.3, seed=1, model_id="bbbbbbb")]
    assert [row[1:4] for row in rows(records)] == [
        ["m", "(aaaaaa)", "0.100"],
        ["m", "(bbbbbb)", "0.300"],
    ]
    text = render([cell(dataset_id="aaaaaaa"), cell(dataset_id="bbbbbbb")], Format.table)
    assert "d (aaaaaa):" in text and "d (bbbbbb):" in text


def test_another_metric_can_rank():
    records = [
        cell("a", metrics={"rel_l2": 1, "mse": 2}),
        cell("b", metrics={"rel_l2": 2, "mse": 1}),
    ]
    assert [row[1] for row in rows(records, rank_by="mse")] == ["b", "a"]
    with pytest.raises(InputError, match='Did you mean "mse"'):
        rows(records, rank_by="msee")


labels = st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=1, max_size=200)


@given(model=labels, dataset=labels, error=st.floats(1e-12, 1e12), tightness=st.floats(-3, 1e4))
def test_the_table_fits_100_columns(model, dataset, error, tightness):
    extras = {"ood_metrics": {"rel_l2": error}, "stderr": {"rel_l2": error}, "warnings": [model]}
    record = cell(model, error, tightness=tightness, dataset=dataset, **extras)
    assert max(map(len, render([record], Format.table).splitlines())) <= 100


def test_labels_stay_text_in_every_format():
    records = [cell(label, dataset="<b>") for label in HOSTILE]
    assert "\x1b" not in render(records, Format.table)
    markdown = render(records, Format.markdown)
    assert all(text in markdown for text in (r"\<script\>", r"a\_b\|c", r"### \<b\>"))
    table = list(csv.DictReader(io.StringIO(render(records, Format.csv))))
    assert [row["model"] for row in table] == [f"'{s}" if s == "=1+1" else s for s in HOSTILE]
    assert [row["model"] for row in json.loads(render(records, Format.json))] == HOSTILE


def test_labels_stay_inside_the_folder_and_apart(tmp_path):
    names = [*HOSTILE, "a b", "a-b", "A-B", "..", "x" * 200]
    for name in names:
        write_cell(tmp_path / "out", cell(name, dataset=name), b"weights")
    assert {path.name for path in tmp_path.iterdir()} == {"out"}
    assert sorted(r.model for r in read_folders([tmp_path / "out"])) == sorted(names)


@given(st.text(), st.text())
def test_different_labels_get_different_file_names(first, second):
    assert (slug(first).lower() == slug(second).lower()) == (first == second)


def test_unknown_fields_are_ignored_and_a_newer_format_is_explained(tmp_path):
    file, data = tmp_path / "r.json", cell().model_dump()
    file.write_text(json.dumps(data | {"from_the_future": 1}))
    assert read_record(file) == cell()
    file.write_text(json.dumps(data | {"schema_version": 3}))
    with pytest.raises(InputError, match=r"r\.json: written in format 3.*Upgrade"):
        read_record(file)


def test_the_manual_names_every_stored_field():
    text = MANUAL.read_text(encoding="utf-8")
    fields = [name for cls in (Record, BoundRecord, Example, Packed) for name in cls.model_fields]
    assert [name for name in fields if f"`{name}`" not in text] == []


def test_the_manuals_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(small_suite(name="quick", models=["mno"], bounds=[]), None)
    names = {}
    exec(re.search("```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1], names)
    assert names["v"].shape == (1, 1, 2, 1)


@given(st.floats(-12, 0))
def test_a_certificate_is_never_rounded_down(log10):
    assert 1 - 1e-9 <= float(upper_limit(log10)) / 10**log10 <= 1.0101


@given(st.floats(3, 1e4) | st.floats(-300, -99))
def test_a_bound_shown_as_a_power_of_ten_is_never_rounded_down(log10):
    assert -1e-9 <= float(upper_limit(log10).removeprefix("10^")) - log10 <= 0.1
