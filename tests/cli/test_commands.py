import json
import math
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
import torch

import mnobench
from made_up import bound, cell, folder_of
from mnobench.registry import KINDS, Registry
from processes import write_suite
from support import small_suite

LIGHT = """
import sys
from mnobench.cli import main
try:
    main(sys.argv[1:])
finally:
    print(sorted({"torch", "pandas", "numpy", "scipy"} & set(sys.modules)))
"""


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_import_nothing_heavy(command):
    output = subprocess.check_output([sys.executable, "-c", LIGHT, command], text=True)
    assert "run" in output or "green" in output
    assert output.splitlines()[-1] == "[]"


def test_list_names_the_package_of_everything(cli):
    rows = json.loads(cli("list", "--json")[1])
    assert {"kind": "family", "name": "green", "package": "mnobench"}.items() <= next(
        row for row in rows if (row["kind"], row["name"]) == ("family", "green")
    ).items()
    assert all(row["summary"] for row in rows)
    assert max(map(len, cli("list")[1].splitlines())) <= 100
    assert "green" not in cli("list", "Architectures")[1]
    assert cli("list", "cards") == cli("list", "datasets")
    assert 'Did you mean "families"?' in cli("list", "familes")[2]


def test_show_gives_settings_with_defaults_and_meanings(cli):
    output = cli("show", "training")[1]
    assert "steps: 2000\n        The budget," in output
    assert "One of: adam, adamw, soap." in " ".join(output.split())
    status, _, errors = cli("show", "deponet")
    assert status == 2
    assert 'Did you mean "deeponet"?' in errors
    assert 'Did you mean "training"?' in cli("show", "trainig")[2]
    assert "    grid: {t: {}, x: {}, y: {}, z: {}}\n" in cli("show", "file")[1]


def test_everything_installed_can_be_shown(cli):
    registry = Registry.installed()
    for kind in KINDS:
        for entry in registry.entries(kind):
            assert f"{entry.name} ({kind}, from mnobench)" in cli("show", entry.name)[1]


def test_run_prints_the_leaderboard_and_report_repeats_it(cli, tmp_path):
    suite = write_suite(tmp_path, small_suite(models=["mean", "mno"]), "my study.yaml")
    status, table, log = cli("run", suite, "--workers", 0, "--seeds", 2, "--bound", "holdout")
    assert status == 0
    assert table.startswith("green: 16 operators x 4 functions x 64 points, split by operator, 2")
    *progress, page = log.splitlines()
    assert [line[:5] for line in progress] == ["[1/4]", "[2/4]", "[3/4]", "[4/4]"]
    (folder,) = (tmp_path / "results").iterdir()
    assert tmp_path / page.removeprefix("report: ") == folder / "report.html"
    assert cli("report", folder) == (0, table, "")
    assert cli("report", folder, "--format", "CSV", "--output", "cells.csv")[:2] == (0, "")
    assert len((tmp_path / "cells.csv").read_text().splitlines()) == 5


def test_a_diverged_cell_is_recorded_and_the_others_finish(cli, tmp_path):
    wild = {"name": "mno", "training": {"lr": 1e9}}
    suite = write_suite(tmp_path, small_suite(models=[wild, "mean"], bounds=[]))
    status, table, _ = cli("run", suite, "--workers", 0, "--out", "out")
    assert status == 1
    assert "mno: failed: training diverged" in table
    records = json.loads(cli("report", "out", "--format", "json")[1])
    assert [record["status"] for record in records] == ["failed", "ok"]


def test_a_terminal_gets_a_progress_bar(tmp_path):
    suite = write_suite(tmp_path, small_suite(bounds=[]))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "mnobench", "run", suite, "--workers", "0"]
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(command, stderr=theirs, cwd=tmp_path, env=environment, check=True)
    screen = os.read(ours, 2**16).decode()
    assert "━" in screen and "[1/1]" not in screen


def test_report_explains_a_folder_without_results(cli, tmp_path):
    status, _, errors = cli("report", "nowhere")
    assert status == 2
    assert errors.startswith("error: nowhere: no such folder")
    (tmp_path / "results").mkdir()
    folder_of([cell()], tmp_path / "results/quick")
    for near in ("results", "quick", "results/quick/records", "results/quick/report.html"):
        assert cli("report", near)[2].endswith("such as results/quick.\n")


@pytest.mark.parametrize(
    ("name", "form"),
    [("r.HTML", "html"), ("r.md", "markdown"), ("r.tex", "latex"), ("r.txt", "table")],
)
def test_the_ending_of_the_output_picks_the_format(cli, tmp_path, name, form):
    folder_of([cell()], tmp_path / "out")
    cli("report", "out", "--output", name)
    assert (tmp_path / name).read_text() == cli("report", "out", "--format", form)[1]
    cli("report", "out", "--output", name, "--format", "csv")
    assert (tmp_path / name).read_text().startswith("dataset,model,")


def test_a_label_survives_an_output_that_is_only_ascii(tmp_path):
    command = [sys.executable, "-m", "mnobench", "report", folder_of([cell("\xe9")], tmp_path)]
    environment, (ours, theirs) = os.environ | {"PYTHONIOENCODING": "ascii"}, pty.openpty()
    subprocess.run(command, stdout=theirs, env=environment, check=True)
    assert rb"\xe9" in os.read(ours, 2**16)
    assert "\xe9" in subprocess.check_output(command, env=environment).decode("utf-8")


@pytest.mark.parametrize("options", [(), ("--bounds",), ("--format", "html")])
def test_every_view_rounds_a_bound_up(cli, tmp_path, options):
    folder_of([cell(bounds=[bound(log10=math.log10(0.04081))])], tmp_path / "out")
    output = cli("report", "out", *options)[1]
    assert "0.0409" in output and "0.0408" not in output


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_a_missing_device_is_an_error(cli):
    status, _, errors = cli("run", "--device", "cuda")
    assert status == 2
    assert "finds no CUDA device" in errors


def test_the_darcy_files_of_neuraloperator_run(cli, tmp_path, shared):
    folder = shared / "data" / "neuraloperator"
    settings = {"path": f"{folder}/darcy_train_16.pt", "test_path": f"{folder}/darcy_test_16.pt"}
    datasets = [{"name": "darcy16", "family": "file", "settings": settings}]
    suite = {"datasets": datasets, "models": ["mean", "mno"], "training": {"steps": 150}}
    status, table, _ = cli("run", write_suite(tmp_path, suite), "--workers", 0, "--out", "out")
    mean, mno = json.loads(cli("report", "out", "--format", "json")[1])
    assert status == 0
    assert "split by function" in table
    assert mean["metrics"]["rel_l2"] == pytest.approx(0.487, abs=0.003)
    assert mno["metrics"]["rel_l2"] < 0.3


def test_the_card_of_an_exported_rollout_is_still_a_rollout(cli, tmp_path):
    np.save(tmp_path / "sol.npy", np.random.default_rng(0).normal(size=(30, 5, 8)).cumsum(1))
    settings = {"path": "sol.npy", "y": {"axes": "sample t x"}}
    card = {"family": "file", "settings": settings, "rollout": {"horizon": 3}}
    (tmp_path / "card.yaml").write_text(json.dumps(card))
    (tmp_path / "back.yaml").write_text(cli("data", "export", "card.yaml", "all.npz")[1])

    def still(inputs):
        return inputs.u.repeat(1, 1, 3, 1)

    first = mnobench.evaluate(still, "card.yaml", name="card", trained_on="nothing")
    second = mnobench.evaluate(still, "back.yaml", name="back")
    assert second.rollout[0] == pytest.approx(first.rollout[0])


def test_inspecting_a_suite_says_what_to_do_instead(cli, tmp_path):
    status, _, errors = cli("data", "inspect", write_suite(tmp_path, small_suite()))
    assert status == 2 and "add --plot" in errors


@pytest.mark.parametrize(("options", "resumes"), [((), True), (("--no-cache",), False)])
def test_ctrl_c_says_how_to_resume(cli, monkeypatch, options, resumes):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("mnobench.execution.run.run_suite", interrupted)
    status, _, errors = cli("run", *options)
    assert (status, "same command again" in errors) == (130, resumes)
