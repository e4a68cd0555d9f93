"""Each fault, with real processes."""

import os
import resource
import signal
from types import SimpleNamespace

import psutil
import pytest

import mnobench
from mnobench.results.store import read_folders
from processes import environment_with_trouble, is_gone, start, wait_until, write_suite
from support import run, small_suite
from trouble import Trouble


def trouble(does, **settings):
    return {"name": does, "architecture": "trouble", "settings": {"does": does, **settings}}


def test_a_cell_that_raises_crashes_or_hangs_fails_alone(tmp_path):
    models = [trouble("raise"), trouble("crash"), trouble("nothing"), trouble("hang"), "mean"]
    suite = small_suite(models=models, timeout=5, bounds=[])
    earlier = set(psutil.Process().children())  # other tests keep a worker for their checks
    records = run(suite, tmp_path, classes={"trouble": Trouble}, workers=2)
    reasons = {record.model: record.reason for record in records}
    assert reasons.pop("raise").startswith("KeyError: 'on purpose' (in fit, trouble.py")
    assert reasons == {
        "crash": "its process exited with status 7",
        "hang": "stopped at the time limit of 5 s",
        "nothing": None,
        "mean": None,
    }
    new = set(psutil.Process().children()) - earlier
    assert not [p for p in new if "execution.worker" in " ".join(p.cmdline())]


@pytest.fixture
def stuck(tmp_path):
    """A run whose first cell is done, whose second is under way and whose third is waiting."""
    gate, out = tmp_path / "gate", tmp_path / "out"
    gate.touch()
    suite = small_suite(
        models=["mean", trouble("wait", gate=str(gate)), trouble("last")], bounds=[]
    )
    command = ("run", write_suite(tmp_path, suite), "--out", out, "--workers", 1)
    process = start(
        *command,
        env=environment_with_trouble(tmp_path),
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        worker = int(wait_until(gate.read_text))
        wait_until(lambda: list(out.glob("records/*.json")))
        yield SimpleNamespace(process=process, worker=worker, gate=gate, out=out, suite=suite)
    finally:
        process.kill()
        gate.unlink(missing_ok=True)


def assert_resumes(stuck, capsys):
    wait_until(lambda: is_gone(stuck.worker))
    first, *_ = read_folders([stuck.out])
    assert (first.model, first.status) == ("mean", "ok")
    stuck.gate.unlink()
    records = run(stuck.suite, stuck.out, classes={"trouble": Trouble})
    assert [record.status for record in read_folders([stuck.out])] == ["ok"] * 3
    assert records[0] == first
    assert "green / mean / seed 0: rel_l2" in capsys.readouterr().err.split("(cached)")[0]


def test_ctrl_c_stops_at_once_and_a_second_run_resumes(stuck, capsys):
    os.killpg(stuck.process.pid, signal.SIGINT)
    _, errors = stuck.process.communicate(timeout=60)
    assert stuck.process.returncode == 130
    assert "Traceback" not in errors
    assert_resumes(stuck, capsys)


def test_killing_the_run_leaves_no_worker_behind(stuck, capsys):
    stuck.process.kill()
    assert_resumes(stuck, capsys)


def test_killing_a_worker_fails_only_its_cell(stuck, capsys):
    os.kill(stuck.worker, signal.SIGKILL)
    output, _ = stuck.process.communicate(timeout=180)
    assert stuck.process.returncode == 1
    assert "wait: failed: its process was ended by signal 9" in output
    assert "a plugin may print" not in output
    assert [record.status for record in read_folders([stuck.out])] == ["ok", "failed", "ok"]
    assert_resumes(stuck, capsys)


def test_a_full_disk_keeps_finished_cells_whole(tmp_path):
    def room_for_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    suite, out = small_suite(models=["mean", "mno"], bounds=[]), tmp_path / "out"
    command = ("run", write_suite(tmp_path, suite), "--out", out, "--workers", 1)
    process = start(*command, preexec_fn=room_for_small_files)
    _, errors = process.communicate(timeout=180)
    assert process.returncode == 1
    assert "cannot write to the cache" in errors
    assert f"error: cannot write results to {out}" in errors
    assert "Traceback" not in errors
    assert [record.model for record in read_folders([out])] == ["mean"]
    assert not list(out.rglob("*.tmp"))
    assert [record.status for record in run(suite, out)] == ["ok", "ok"]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-1] + bytes([b[-1] ^ 1])]
)
def test_damaged_cache_entries_are_computed_again(tmp_path, cache_folder, damage):
    suite = small_suite(bounds=["holdout"])
    (before,) = run(suite, tmp_path)
    entries = list(cache_folder.rglob("*.bin"))
    assert {entry.parent.name for entry in entries} >= {
        "draws",
        "fits",
        "scores",
        "bounds",
        "cells",
    }
    for entry in entries:
        entry.write_bytes(damage(entry.read_bytes()))
    (after,) = run(suite, tmp_path)
    assert (after.metrics, after.bounds) == (before.metrics, before.bounds)


def test_two_runs_can_share_a_cache_and_an_output_folder(tmp_path):
    suite = small_suite(models=["mean", "mno"], seeds=[0, 1], bounds=["holdout"])
    command = ("run", write_suite(tmp_path, suite), "--out", tmp_path / "out", "--workers", 0)
    processes = [start(*command), start(*command)]
    tables = [process.communicate(timeout=180)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert tables[0] == tables[1]  # fit times too: each model was fitted once
    shared = mnobench.load(tmp_path / "out")
    alone = run(suite, tmp_path / "alone", cache=False)
    assert list(shared.rel_l2) == [record.metrics["rel_l2"] for record in alone]
    assert all(mnobench.load_model(path).problem.v.size == 64 for path in shared.model_path)
