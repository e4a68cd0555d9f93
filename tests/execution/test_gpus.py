"""How workers are spread over GPUs, and what becomes of one after a fault there."""

import os
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

import mnobench
from mnobench.execution import executors, remote
from mnobench.execution.gpus import least_busy
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.run import _count_workers
from mnobench.execution.worker import Worker
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan
from mnobench_models.mean import Mean
from support import run, small_suite


def jobs(folder, device, **keys):
    plan = make_plan(small_suite(**{"seeds": list(range(16))} | keys), Registry.installed())
    return make_jobs(plan, Options(device=device), Cache(folder))


@pytest.fixture
def three_gpus(monkeypatch):
    card = SimpleNamespace(total_memory=80 * 10**9)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr("mnobench.execution.run.available_cores", lambda: 64)
    monkeypatch.setattr("mnobench.execution.run.available_memory", lambda: 10**11)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2, 5,GPU-a")
    return card


@pytest.mark.parametrize(
    ("gigabytes", "training", "workers"),
    [(80, {}, 12), (3, {}, 6), (1, {}, 3), (80, {"seconds": 5}, 3)],
)
def test_a_gpu_takes_several_workers_if_it_has_room(
    tmp_path, three_gpus, gigabytes, training, workers
):
    three_gpus.total_memory = gigabytes * 10**9
    waiting = jobs(tmp_path, "cuda", training=training)
    assert _count_workers(waiting, Options(), None, Cache(tmp_path)) == workers


@pytest.mark.usefixtures("three_gpus")
def test_workers_take_the_gpus_in_turn(tmp_path, monkeypatch):
    def seen(worker, *_):
        return worker._environment["CUDA_VISIBLE_DEVICES"]

    monkeypatch.setattr(executors, "in_worker", seen)
    waiting = jobs(tmp_path, "cuda")
    outcomes = executors.in_pool(waiting, None, lambda *_: None, workers=3, timeout=None)
    assert {gpu for _, gpu in outcomes} == {"2", "5", "GPU-a"}


def test_processes_that_know_nothing_of_each_other_spread_over_the_gpus(tmp_path):
    def claim():
        with least_busy(["0", "1"], tmp_path) as gpu:
            return gpu

    with closing(Worker()) as other, ExitStack() as claims:
        assert other.call(claim) == claims.enter_context(least_busy(["0", "1"], tmp_path)) == "0"
        assert other.call(claim) == claims.enter_context(least_busy(["0", "1"], tmp_path)) == "1"
        assert claims.enter_context(least_busy(["0", "1"], tmp_path)) == "0"
        assert other.call(claim) == "1"
    assert claim() == "0"


def test_the_children_of_dask_workers_get_the_least_busy_gpu(monkeypatch):
    monkeypatch.setattr(remote, "_gpus", lambda: ["3", "4"])
    needs = remote.Needs(versions={}, modules={}, files={}, device="cuda", threads=1, run="gpus")
    with remote._child(needs) as first, remote._child(needs) as second:
        seen = [child._environment["CUDA_VISIBLE_DEVICES"] for child in (first, second)]
    assert seen == ["3", "4"]


@pytest.mark.parametrize(("device", "replaced"), [("cuda", True), ("cpu", False)])
def test_a_worker_is_replaced_after_a_failure_on_a_gpu(tmp_path, monkeypatch, device, replaced):
    def fault(*_):
        raise RuntimeError("CUDA error: device-side assert triggered")

    monkeypatch.setattr(executors, "run_cell", fault)
    job = replace(jobs(tmp_path, "cpu", seeds=[0])[0], device=device)
    with closing(Worker()) as worker:
        before = worker.call(os.getpid)
        outcome = executors.in_worker(worker, job, Cache(tmp_path), lambda *_: None, None)
        assert "device-side assert" in outcome.record.reason
        assert (worker.call(os.getpid) != before) == replaced


def test_determinism_can_be_asked_for_by_an_option_or_through_torch(tmp_path, monkeypatch):
    seen, fit = [], Mean.fit

    def watched(*args):
        seen.append(torch.are_deterministic_algorithms_enabled())
        fit(*args)

    monkeypatch.setattr(Mean, "fit", watched)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    for asked in (False, True):
        run(small_suite(bounds=[]), tmp_path, deterministic=asked)
    assert not torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        mnobench.run(small_suite(bounds=[]), out=tmp_path, cache=False)
    finally:
        torch.use_deterministic_algorithms(False)
    assert seen == [False, True, True]
