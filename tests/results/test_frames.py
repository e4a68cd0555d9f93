import csv
import io
import re
from pathlib import Path

import pandas as pd
import pytest

import mnobench
from made_up import bound, cell, folder_of, study
from mnobench.results.report import Format, render
from support import run, small_suite

MANUAL = Path(__file__).parents[2] / "docs" / "records.md"
EARLIER = """dataset model seed status reason family architecture unit n_alpha n_u n_x noise
parameters fit_seconds rel_l2 mse ood_rel_l2 certified certified_tightness paper_bound
paper_log10_tightness paper_vacuous contradicted dataset_id model_id steps brought stale"""


def loaded(records, tmp_path, **options):
    return mnobench.load(folder_of(records, tmp_path / "out"), **options)


def test_new_columns_come_after_all_earlier_ones_and_never_take_their_names(tmp_path):
    settings = {"architecture": {"width": 8, "strict": {"sizes": [1, 2]}}, "training": {"lr": 0.1}}
    records = [
        cell("a", settings=settings, validation=0.3, warnings=["=late", "blew up"]),
        cell("b", metrics={"rel_l2": 1, "validation": 7}),
    ]
    frame, earlier = loaded(records, tmp_path), EARLIER.split()
    assert list(frame)[:32] == [*earlier, "metrics", "bounds", "model_path", "validation"]
    assert list(frame)[-3:] == ["settings.width", "settings.strict.sizes", "training.lr"]
    assert (frame.validation[1], frame.record_validation[0]) == (7, 0.3)
    assert list(frame.warnings) == [["=late", "blew up"], []]
    first, second = csv.DictReader(io.StringIO(render(records, Format.csv)))
    assert list(first) == [n for n in frame if n not in ("metrics", "bounds", "model_path")]
    assert (first["settings.strict.sizes"], first["warnings"]) == ("[1, 2]", '["=late", "blew up"]')
    assert (second["training.lr"], second["warnings"]) == ("", "")


def test_tasks_and_studies_have_columns(tmp_path):
    cells = loaded(study(), tmp_path).query("seed == 0").set_index("model")
    wild, steady, large = (cells.loc[m] for m in ("wild", "steady", "net[parameters=32000]"))
    assert (wild.correlation_time, wild.blown_up, wild.first_blow_up) == (0.5, 3, 4)
    assert steady.blown_up == 0 and steady[["correlation_time", "first_blow_up"]].isna().all()
    assert large["rel_l2@256"] == pytest.approx(4 * large.rel_l2) and large["interpolated@256"]
    assert large["rel_l2@5-shot"] == pytest.approx(large.rel_l2 / 5)
    assert (large.model_sweep, large["model_sweep.parameters"]) == ("net", 32000)
    assert large.repaid_after == pytest.approx((64 * 0.01 + 2) / (0.01 - 0.0032))
    assert set(cells.loc["tuned", "parent.functions"]) == {4096}


def test_curves_trials_and_bounds_are_tidy(tmp_path):
    broken = bound("broken", -5, terms={"slack": 0.5})
    stages = [{"step": step, "train": 1.0} for step in (5, 10, 15)]
    records = [*study()[:1], cell("old", history=stages, bounds=[broken, bound("huge", 400)])]
    curves = loaded(records, tmp_path, table="curves").set_index("model")
    assert list(curves.loc["old"].step) == [5, 10, 15]
    assert list(curves.loc["net[parameters=2000]"].validation) == [2 / 10, 2 / 20, 2 / 30]
    trials = mnobench.load(tmp_path / "out", table="trials")
    assert trials[["trial", "training.lr", "status", "chosen"]].values.tolist() == [
        [0, 0.01, "ok", True],
        [1, 1.0, "diverged", False],
    ]
    bounds = mnobench.load(tmp_path / "out", table="bounds").set_index("bound")
    assert bounds.value["holdout"] == pytest.approx(0.1) and bounds["terms.slack"]["broken"] == 0.5
    assert bounds.verdict["broken"] == "contradicted" and pd.isna(bounds.value["broken"])
    assert bounds.log10_value["huge"] == 400


def test_an_empty_table_has_its_columns_and_an_unknown_one_is_refused(tmp_path):
    trials = loaded([cell()], tmp_path, table="trials")
    assert trials.query("chosen == True and model == 'm'").empty
    with pytest.raises(mnobench.InputError, match="expected cells, curves, trials, bounds"):
        mnobench.load(tmp_path / "out", table="curve")


def test_the_manuals_recipes_answer_their_questions(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.chdir(tmp_path)
    rates = {"mno": [1e-9, 0.01], "deeponet": [0.003, 1e-9]}  # the tiny one learns nothing
    models = [{"name": name, "search": {"training.lr": lrs}} for name, lrs in rates.items()]
    records = run(small_suite(name="study", models=models, trials=2, bounds=[]), None)
    recipes = MANUAL.read_text(encoding="utf-8").partition("### Two recipes")[2]
    won, plot = re.findall("```python\n(.*?)```", recipes, re.DOTALL)[:2]
    assert eval(won).to_dict() == {("green", "mno", 0): 0.01, ("green", "deeponet", 0): 0.003}
    lines = {line.get_label(): list(line.get_ydata()) for line in eval(plot).get_lines()}
    assert lines == {
        f"(green, {record.model})": [check["validation"] for check in record.history]
        for record in records
    }
