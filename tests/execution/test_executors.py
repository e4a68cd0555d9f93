"""Serial, pooled, sharded and Dask runs are one and the same. Dask listens on 127.0.0.1 only."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

import mnobench
from mnobench import InputError
from mnobench.execution import cluster, remote
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.worker import Worker
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.results.store import read_folders
from mnobench.suite.plan import make_plan
from processes import environment_with_trouble, start, wait_until, write_suite
from support import run, small_suite

TINY = {"n_alpha": 4, "n_u": 2, "n_validation": 4, "n_holdout": 8, "n_test": 2, "noise": 0.01}
ROLLOUT = {
    "family": "dynamics",
    "settings": {"nodes": 16, "diffusion": [0.01, 0.03]},
    "rollout": {"horizon": 3},
    "context": 2,
    "choose": "disagreement",
    "n_pool": 8,
}
MESH = {"family": "shape-poisson", "settings": {"nodes": 13}, "test_grids": [15], "context": 0}
MNO = {"architecture": "mno", "settings": {"width": 4, "P": 2, "H": 2}}
SUITE = {  # every task is in some cell
    "datasets": [
        {"name": "plain", "card": "green", **TINY, "noise": 0},
        {"name": "rollout", **ROLLOUT, **TINY},
        {"name": "mesh", **MESH, **TINY, "n_holdout": 24, "choose": "spread", "n_pool": 8},
    ],
    "models": [
        {"name": "parent", **MNO, "datasets": ["plain", "rollout"]},
        {"name": "child", **MNO, "datasets": ["rollout"], "start_from": "rollout/parent"},
        {
            "name": "sized",
            "architecture": "deeponet",
            "parameters": 2000,
            "datasets": ["mesh"],
            "bounds": [{"name": "band", "settings": {"coverage": 0.5}}],
        },
    ],
    "seeds": [3],
    "training": {"steps": 4, "checks": 1, "quantise": True},
    "bounds": ["holdout", "covering"],
}
NO_NEEDS = remote.Needs(versions={}, modules={}, files={}, device="cpu", threads=1)
SLOWED = """
import os, time
from dataclasses import dataclass
from mnobench_models.mno import MNO

@dataclass(frozen=True, kw_only=True)
class Slowed(MNO):
    from_scratch = True

    def fit(self, model, training):
        brake = lambda: os.path.exists(BRAKE) and time.sleep(0.5)
        training.minimize(model, after_step=brake, state=model)
"""


def results(records):
    figures = {"dataset", "model", "seed", "status", "metrics", "bounds", "dataset_id", "model_id"}
    return [r.model_dump(include=figures | {"rollout", "resolutions", "shots"}) for r in records]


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
    records = run(SUITE, tmp_path / "serial", cache=False)
    assert [(record.status, record.failed) for record in records] == [("ok", False)] * 4
    assert records[2].rollout and records[2].shots and records[2].parent
    assert records[3].resolutions and records[3].bands
    serial = results(records)

    quick = SUITE | {"models": SUITE["models"][:2]}  # meshes are slow to solve
    assert results(run(quick, tmp_path / "pool", cache=False, workers=2)) == serial[:3]
    shards = [tmp_path / f"shard{i}" for i in (1, 2)]
    parts = [run(quick, out, cache=False, shard=f"{i + 1}/2") for i, out in enumerate(shards)]
    assert sorted(map(len, parts)) == [1, 2]
    assert results(read_folders(shards)) == serial[:3]

    assert results(run(SUITE, tmp_path / "dask", workers=None, scheduler=scheduler)) == serial
    assert mnobench.load_model(read_folders([tmp_path / "dask"])[3].model_path).bands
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


def test_a_quantised_fit_of_local_code_resumes_on_dask_after_ctrl_c(tmp_path, scheduler, capsys):
    (brake := tmp_path / "brake").touch()
    (tmp_path / "slowed.py").write_text(f"{SLOWED}\nBRAKE = {str(brake)!r}")
    suite = small_suite(
        plugins=["slowed.py"],
        models=[{"name": "slowed", "settings": MNO["settings"]}],
        bounds=["compression"],
        training={"steps": 60, "batch": 16, "checks": 30, "quantise": True},
    )
    file, out = write_suite(tmp_path, suite), tmp_path / "out"
    process = start(
        *("run", file, "--scheduler", scheduler, "--out", out),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: list(out.glob("curves/*")) or process.poll())
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130, errors

    brake.unlink()
    resumed = results(run(file, out, workers=None, scheduler=scheduler))
    assert "resumed at step" in capsys.readouterr().err
    assert resumed == results(run(file, tmp_path / "serial", cache=False))
    assert resumed[0]["bounds"][0]["status"] == "ok"


def test_a_dask_child_is_replaced_after_another_plugin_or_another_run():
    def process_for(run, *plugins):
        with remote._child(replace(NO_NEEDS, run=run, threads=7), frozenset(plugins)) as child:
            return child.call(os.getpid)

    try:
        assert process_for("one") == process_for("one", "a") == process_for("one", "a")
        assert process_for("one", "a") != process_for("one") != process_for("two")
    finally:
        asyncio.run(remote.release("two"))


def test_a_listener_that_raises_leaves_no_replies_for_the_next_call():
    with closing(Worker()) as worker:
        with pytest.raises(ZeroDivisionError):
            worker.call(lambda tell: [tell(0), "first"][1], listen=lambda n: 1 / n)
        assert worker.call(lambda: "second") == "second"


def test_a_worker_that_has_just_left_does_not_stop_the_run():
    version, gone = "1.0", {"tcp://127.0.0.1:1": OSError("the connection was closed")}
    needs = replace(NO_NEEDS, versions={"mnobench": version})
    answers = iter([gone, gone, gone, gone | {"other": InputError("has no CUDA device")}])
    client = SimpleNamespace(
        run_on_scheduler=lambda *_: version, run=lambda *_, **__: next(answers)
    )
    cluster._check_cluster(client, needs)
    with pytest.raises(InputError, match="has no CUDA device"):
        cluster._check_cluster(client, needs)


def test_workers_must_have_the_code_of_a_mixtures_members(tmp_path):
    cards = [{"name": name, "card": "green"} for name in "ab"]
    suite = small_suite(datasets=[{"family": "mixture", "settings": {"cards": cards}}], bounds=[])
    jobs = make_jobs(make_plan(suite, Registry.installed()), Options(), Cache(tmp_path))
    assert "mnobench_families.green" in cluster._needs(jobs).modules


def test_a_worker_goes_on_answering_while_it_is_checked(monkeypatch):
    answered = threading.Event()
    monkeypatch.setattr(remote.Worker, "call", lambda *_: answered.wait(60) or pytest.fail("mute"))
    needs = replace(NO_NEEDS, threads=9)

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
        monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.1)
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
    remote._check(NO_NEEDS)
    with pytest.raises(InputError, match=message):
        remote._check(replace(NO_NEEDS, **change))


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
