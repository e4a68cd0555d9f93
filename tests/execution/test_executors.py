"""Serial, pooled, sharded and Dask runs are one and the same. Dask listens on 127.0.0.1 only."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest

from mnobench import InputError
from mnobench.execution import cluster, remote
from mnobench.results.store import read_folders
from processes import environment_with_trouble, start, wait_until, write_suite
from support import SMALL, run, small_suite

SUITE = small_suite(
    datasets=[{"name": "green", **SMALL}, {"name": "heat-burgers", **SMALL, "noise": 0.01}],
    models=["mean", "mno"],
    seeds=[0, 1],
    bounds=["holdout", "covering"],
)


def results(records):
    return [(r.dataset, r.model, r.seed, r.status, r.metrics, r.bounds) for r in records]


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """The address of a cluster whose one worker has two threads and a cache of its own."""
    pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("cluster")
    environment = os.environ | {
        "MNOBENCH_CACHE": str(folder / "cache"),
        "DASK_TEMPORARY_DIRECTORY": str(folder),
    }
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", str(folder / "scheduler.json")]
    worker = ["worker", "--no-nanny", "--nthreads", "2"]
    with ExitStack() as stack, (folder / "log").open("w") as log:
        for command in (["scheduler", "--port", "0"], worker):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *command, *local],
                env=environment,
                cwd=folder,
                stderr=log,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
        wait_until(lambda: "Registered to" in (folder / "log").read_text())
        yield json.loads((folder / "scheduler.json").read_text())["address"]


def test_every_executor_gives_the_same_results(tmp_path, scheduler, cache_folder):
    serial = results(run(SUITE, tmp_path / "serial", cache=False))
    assert [status for *_, status, _, _ in serial] == ["ok"] * 8
    assert results(run(SUITE, tmp_path / "pool", cache=False, workers=2)) == serial

    shards = [tmp_path / f"shard{i}" for i in (1, 2, 3)]
    parts = [run(SUITE, out, cache=False, shard=f"{i + 1}/3") for i, out in enumerate(shards)]
    assert sorted(map(len, parts)) == [2, 3, 3]
    assert results(read_folders(shards)) == serial

    assert results(run(SUITE, tmp_path / "dask", workers=None, scheduler=scheduler)) == serial
    assert not (cache_folder / "draws").exists()  # the worker drew them, on its own disk
    assert all(record.model_path for record in read_folders([tmp_path / "dask"]))


def test_a_dask_worker_without_a_plugin_is_an_error_before_any_cell(tmp_path, scheduler):
    suite = write_suite(tmp_path, small_suite(models=["mean", "trouble"], bounds=[]))
    command = ("run", suite, "--scheduler", scheduler, "--out", tmp_path / "out")
    process = start(*command, env=environment_with_trouble(tmp_path))
    _, errors = process.communicate(timeout=180)
    assert process.returncode == 2
    assert "lacks the package trouble 1.0" in errors
    assert not list(tmp_path.glob("out/records/*"))


def test_ctrl_c_stops_a_cell_on_dask_after_a_checkpoint(tmp_path, scheduler):
    suite = small_suite(models=["mno"], bounds=[], training={"steps": 10**7})
    curve = tmp_path / "out/curves/green.mno.0.jsonl"
    for resumes in (False, True):  # it could not, if the first were still at work
        curve.unlink(missing_ok=True)
        process = start(
            *(
                "run",
                write_suite(tmp_path, suite),
                "--scheduler",
                scheduler,
                "--out",
                curve.parents[1],
            ),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        wait_until(curve.exists)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
        assert (process.returncode, "resumed at step" in errors) == (130, resumes)


def test_a_worker_goes_on_answering_while_it_is_checked(monkeypatch):
    answered = threading.Event()
    monkeypatch.setattr(remote.Worker, "call", lambda *_: answered.wait(60) or pytest.fail("mute"))
    needs = remote.Needs(versions={}, modules={}, files={}, device="cpu", threads=9)

    async def beat():
        answered.set()

    async def both():
        await asyncio.gather(remote.check(needs), beat())

    asyncio.run(both())


def test_a_scheduler_without_mnobench_is_an_error(tmp_path, scheduler, monkeypatch):
    distributed = pytest.importorskip("distributed")
    ask = distributed.Client.run_on_scheduler
    monkeypatch.setattr(distributed.Client, "run_on_scheduler", lambda c, f, _: ask(c, f, "absent"))
    with pytest.raises(InputError, match="the Dask scheduler lacks mnobench"):
        run(SUITE, tmp_path, workers=None, scheduler=scheduler)


def test_a_run_says_that_it_waits_for_workers(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(
        n_workers=0, processes=False, protocol="tcp://", **local
    ) as empty:
        said = []
        monkeypatch.setattr(cluster, "_PATIENCE", 0.1)
        monkeypatch.setattr(cluster, "say", lambda line: (said.append(line), empty.scale(1)))
        suite, address = small_suite(bounds=[]), empty.scheduler_address
        assert run(suite, tmp_path, workers=None, scheduler=address)[0].status == "ok"
    assert said == [f"waiting for workers to join the scheduler at {address}"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"versions": {"torch": "0.1"}}, "has torch 2.*but this run uses 0.1"),
        ({"modules": {"mnobench_models.mno": "0"}}, "has other code in mnobench_models.mno"),
        ({"files": {"/nowhere/train.npz": "0"}}, "lacks the data file /nowhere/train.npz"),
        ({"files": {__file__: "0"}}, "has other contents in the data file"),
    ],
)
def test_a_worker_says_what_it_lacks(change, message):
    needs = remote.Needs(versions={}, modules={}, files={}, device="cpu", threads=1)
    remote._check(needs)
    with pytest.raises(InputError, match=message):
        remote._check(replace(needs, **change))


def test_a_shard_may_be_empty(cli, tmp_path):
    suite = write_suite(tmp_path, small_suite(bounds=[]))
    for i in (1, 2):
        assert cli("run", suite, "--shard", f"{i}/2", "--out", i, "--workers", 0)[0] == 0
    status, output, _ = cli("report", 1, 2, "--format", "json")
    assert (status, len(json.loads(output))) == (0, 1)


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2", "a/b"])
def test_a_wrong_shard_is_refused(cli, shard):
    status, _, errors = cli("run", "--shard", shard)
    assert status == 2
    assert f'expected I/N with I from 1 to N, got "{shard}"' in errors
