"""The harness does no work twice, and none that a cell does not need. These tests count calls."""

import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
import torch

from mnobench.api import Axis, Inputs, Problem, Space
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.run import _count_workers
from mnobench.execution.worker import Worker
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.scoring.predict import predict
from mnobench.suite.plan import make_plan
from mnobench_files.relations.signatures import Signatures
from mnobench_models.mean import Mean, MeanModel
from mnobench_models.mno import MNO
from processes import write_suite
from support import SMALL, run, small_suite


@dataclass(frozen=True, kw_only=True)
class Foreign(Mean):
    pass


@pytest.mark.parametrize(
    ("keys", "timeout", "in_process"),
    [
        ({}, None, True),
        ({}, 60, False),
        ({"seeds": [0, 1]}, None, False),
        ({"models": [Foreign]}, None, False),
    ],
)
def test_only_a_lone_cell_of_our_own_needs_no_worker(tmp_path, keys, timeout, in_process):
    plan, cache = make_plan(small_suite(**keys), Registry.installed()), Cache(tmp_path)
    workers = _count_workers(make_jobs(plan, Options(), cache), Options(), timeout, cache)
    assert (workers == 0) == in_process


def test_a_run_with_the_default_bounds_does_not_import_the_compiler(tmp_path):
    code = "import mnobench, sys; mnobench.run(sys.argv[1]); print('torch._dynamo' in sys.modules)"
    command = [sys.executable, "-c", code, write_suite(tmp_path, small_suite(models=["mno"]))]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.split() == [b"False"]


def test_scores_examples_and_bounds_share_their_predictions(tmp_path, monkeypatch):
    asked, forward = Counter(), MeanModel.forward

    def counted(model, inputs):
        if len(inputs) > 4:  # the others are probes, and the two examples
            asked.update(inputs.alpha.flatten().tolist())
        return forward(model, inputs)

    monkeypatch.setattr(MeanModel, "forward", counted)
    card = {"name": "green", **SMALL, "n_test": 200, "n_holdout": 300}
    (record,) = run(small_suite(datasets=[card]), tmp_path)
    assert record.examples and record.bands
    assert sum(times == 1 for times in asked.values()) >= 500
    assert sum(times > 1 for times in asked.values()) <= SMALL["n_validation"]


def test_the_training_loss_of_large_data_is_taken_on_a_part(tmp_path, monkeypatch):
    card = {"name": "green", **SMALL, "n_alpha": 512}
    suite = small_suite(datasets=[card], bounds=["holdout"])
    whole = run(suite, tmp_path)[0].certificate.measured_train
    monkeypatch.setattr("mnobench.scoring.bounds._TRAIN_VALUES", 1)
    part = run(suite, tmp_path, cache=False)[0].certificate.measured_train
    assert part != whole and part == pytest.approx(whole, rel=0.05)


def test_large_functions_share_the_trunk():
    grid = Space.on_grid([Axis(), Axis(name="y")], [256, 256])
    model = MNO(width=4).build(Problem(alpha=Space(channels=0), u=grid, v=grid))
    calls, u = [], torch.randn(16, 1, grid.size, 1)
    inputs = Inputs(alpha=torch.zeros(16, 1, 0), u=u, x=grid.points.float()[None, None])
    model.trunk.inner[0].register_forward_hook(lambda *_: calls.append(1))
    found = predict(model, inputs)
    assert len(calls) == 1
    torch.testing.assert_close(found[3:4], predict(model, inputs[3:4]))


def test_a_file_is_searched_for_related_samples_once_until_it_changes(tmp_path, monkeypatch):
    searches, search = [], Signatures.of
    monkeypatch.setattr(Signatures, "of", lambda pools: searches.append(1) or search(pools))
    u, y = np.random.default_rng(0).random((2, 60, 1024), np.float32)

    def tested(**settings):
        arrays = {key: {"key": key, "axes": "sample x"} for key in "uy"}
        card = {"family": "file", "settings": {"path": tmp_path / "f.npz", **arrays, **settings}}
        (record,) = run(small_suite(datasets=[card], bounds=[]), tmp_path / "out")
        return record.test_sketch, record.n_test

    np.savez(tmp_path / "f.npz", u=u, y=y)
    assert tested() == tested() and len(searches) == 1
    tested(stride={"sample": 2})
    assert len(searches) == 2
    u[30:], y[30:] = u[:30], y[:30]  # each sample now has a copy, which must stay beside it
    np.savez(tmp_path / "f.npz", u=u, y=y)
    first = tested()
    assert len(searches) == 3
    monkeypatch.setenv("MNOBENCH_CACHE", str(tmp_path / "another"))
    assert tested() == first


def test_a_sigterm_that_arrives_in_a_finaliser_still_stops_the_run():
    code = """
import signal, time
from mnobench.execution.stopping import sigterm_as_interrupt

class Lock:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

with sigterm_as_interrupt():
    try:
        Lock()
        time.sleep(30)
    except KeyboardInterrupt:
        signal.raise_signal(signal.SIGTERM)  # a second one must not cut the clean-up short
        print("cleaned up", flush=True)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGTERM, "cleaned up\n", "")


def test_a_run_without_the_library_for_charts_only_lacks_its_page(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    for name in [name for name in sys.modules if name.startswith("mnobench.results.page")]:
        monkeypatch.delitem(sys.modules, name)
    assert run(small_suite(bounds=[]), tmp_path)[0].status == "ok"
    assert "report.html was not updated" in caplog.text


def _growth_over_steps_of_changing_size():
    process, weight = psutil.Process(), torch.eye(32, requires_grad=True)
    start, peaks = process.memory_info().rss, []
    for step in range(12):
        fields = torch.ones(30_000 + 10 * step, 32)
        for _ in range(30):
            fields = (fields @ weight).tanh()
        peaks.append(process.memory_info().rss - start)
        fields.sum().backward()
    return max(peaks) / (30 * fields.nbytes)


def test_a_worker_reuses_the_memory_of_earlier_steps_when_meshes_differ_in_size():
    with closing(Worker()) as worker:
        assert worker.call(_growth_over_steps_of_changing_size) < 5
