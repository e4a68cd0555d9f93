"""Watching a fit: lines, curves, hooks and TensorBoard; and stopping one from outside."""

import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

import mnobench
from mnobench.results.store import read_folders
from mnobench_models.mean import Mean
from processes import start, wait_until, write_suite
from support import run, small_suite

FOLLOWER = """
from mnobench import hookimpl

@hookimpl
def mnobench_progress(progress):
    if progress.validation is not None:
        print("heard", progress.name, progress.trial, progress.step, progress.steps)
    if progress.trial and progress.step == 20:
        raise KeyError("on purpose")
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_a_plugin_follows_every_fit_and_its_fault_costs_no_result(cli, tmp_path, workers, caplog):
    Path("follow.py").write_text(FOLLOWER)
    keys = {"models": ["mno"], "bounds": [], "training": {"steps": 20, "checks": 2}, "trials": 3}
    suite = write_suite(tmp_path, small_suite(**keys))
    status, output, _ = cli("run", suite, "--plugin", "follow.py", "--workers", workers)
    heard = [f"heard green.mno.0 {trial} {step} 20" for trial in (0, 1) for step in (10, 20)]
    assert (status, re.findall("heard.*", output)) == (0, heard)
    assert "follow.py no longer follows the fits: KeyError" in caplog.text
    assert not list(tmp_path.glob("results/*/curves/*"))


def test_a_file_that_a_plugin_leaves_open_is_written_at_exit(tmp_path):
    plugin = "log = open('log', 'w')\nlog.write('kept')\n" + FOLLOWER
    (tmp_path / "follow.py").write_text(plugin)
    process = start("list", "--plugin", "follow.py", cwd=tmp_path)
    _, errors = process.communicate(timeout=120)
    assert (process.returncode, errors, (tmp_path / "log").read_text()) == (0, "", "kept")


@dataclass(frozen=True, kw_only=True)
class OwnLoop(Mean):
    last: float = 1.0

    def fit(self, model, training):
        for step in range(1, 10_001):
            checked = 2 / step if step % 2500 == 0 else None
            training.report(step, train=torch.tensor(1 / step), validation=checked, steps=10_000)
        training.report(10_000, train=torch.tensor(1.0) / self.last)
        super().fit(model, training)


def test_a_plugins_own_loop_has_a_curve_of_bounded_size(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("mnobench.execution.progress._FIRST_LINE", 0)
    models = [OwnLoop, {"name": "lost", "architecture": OwnLoop(last=0)}]
    record, lost = run(small_suite(models=models, bounds=[]), tmp_path)
    assert record.steps == 10_000
    assert 2000 < len(record.history) <= 4096
    checks = [point["validation"] for point in record.history if "validation" in point]
    assert checks == pytest.approx([2 / step for step in (2500, 5000, 7500, 10_000)])
    assert "diverged by step 10000" in lost.reason
    line = "own-loop / seed 0: step 2,500 of 10,000, loss 0.0004, validation 0.0008, 0:00:0"
    assert line in capsys.readouterr().err


def test_a_second_loop_that_counts_from_one_again_continues_the_curve(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Twice(Mean):
        def fit(self, model, training):
            for step in (1, 2, 3, 1, 2):
                training.report(step, train=1 / step, validation=1 / step)
            super().fit(model, training)

    (record,) = run(small_suite(models=[Twice], bounds=[]), tmp_path)
    assert [point["step"] for point in record.history] == [1, 2, 3, 4, 5]
    assert record.steps == 5


def test_tensorboard_reads_the_curve(tmp_path, monkeypatch):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    monkeypatch.setenv("MNOBENCH_TENSORBOARD", str(tmp_path / "board"))
    (record,) = run(small_suite(models=[{"name": "../m", "architecture": "mno"}]), tmp_path)
    (folder,) = (tmp_path / "board").iterdir()
    events = reader.EventAccumulator(str(folder)).Reload().Scalars("loss/validation")
    assert [event.step for event in events] == [point["step"] for point in record.history]
    expected = [point["validation"] for point in record.history]
    assert [event.value for event in events] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("number", "status", "environment"),
    [
        (signal.SIGTERM, -signal.SIGTERM, {}),
        pytest.param(signal.SIGINT, 130, {}, marks=pytest.mark.slow),
        (signal.SIGKILL, -signal.SIGKILL, {"MNOBENCH_CHECKPOINT_SECONDS": "0"}),
    ],
)
def test_a_run_that_is_stopped_has_a_report_and_carries_on(
    cli, tmp_path, cache_folder, capsys, number, status, environment
):
    model = {"name": "mno", "settings": {"width": 8, "P": 2, "H": 2}}
    training = {"steps": 600, "checks": 30, "batch": 8}
    suite = small_suite(models=[model], bounds=[], training=training)
    process = start(
        *("run", write_suite(tmp_path, suite), "--out", "out", "--workers", 1),
        env=os.environ | environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    curve = tmp_path / "out/curves/green.mno.0.jsonl"
    wait_until(lambda: curve.exists() and curve.read_text().count("\n") > 2)
    process.send_signal(number)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in errors) == (status, False)

    with curve.open("a") as file:
        file.write('{"step": 9')
    table = " ".join(cli("report", "out")[1].split())
    reached = re.search(r"unfinished: seed 0 is running or was stopped, at step (\d+), with", table)
    assert "Validation loss" in cli("report", "out", "--format=html")[1]

    (resumed,) = run(suite, tmp_path / "out")
    step = re.search(r"resumed at step (\d+)", capsys.readouterr().err)
    assert int(reached[1]) - 1 <= int(step[1]) < 600
    assert resumed.metrics == run(suite, tmp_path / "whole", cache=False)[0].metrics
    assert len(read_folders([Path("out")])) == len(mnobench.load("out")) == 1
    assert "unfinished" not in cli("report", "out")[1]
    assert not list(cache_folder.glob("checkpoints/*.bin"))
