"""The limits of jobs, containers and file systems, and sizes that are beyond them."""

import errno
import fcntl
import re
from dataclasses import dataclass

import psutil
import pytest
import torch

from mnobench.api import Architecture, Named
from mnobench.api.memory import available_memory, cgroup_room
from mnobench.execution.building import count_parameters
from mnobench.execution.memory import footprints
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.run import _count_workers
from mnobench.fitting.assembly import Assembly
from mnobench.identity.cache import Cache
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan
from mnobench_families.green import Green
from mnobench_models.ensemble import Ensemble
from mnobench_models.mean import Mean
from processes import write_suite
from support import SMALL, run, small_suite

V2 = {
    "proc/self/cgroup": "0::/slurm/job_1/step_0\n",
    "sys/fs/cgroup/slurm/job_1/step_0/memory.max": "max\n",
    "sys/fs/cgroup/slurm/job_1/memory.max": "1000\n",
    "sys/fs/cgroup/slurm/job_1/memory.current": "900\n",
    "sys/fs/cgroup/slurm/job_1/memory.stat": "anon 600\nactive_file 100\ninactive_file 200\n",
}
V1_IN_A_CONTAINER = {  # its own group is mounted as the root
    "proc/self/cgroup": "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "900\n",
    "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 300\n",
}


@pytest.mark.parametrize(("files", "room"), [(V2, [400]), (V1_IN_A_CONTAINER, [400]), ({}, [])])
def test_a_control_group_has_room_for_its_limit_less_what_cannot_be_dropped(tmp_path, files, room):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_room(tmp_path)) == room


def test_a_slurm_jobs_memory_limits_the_workers_and_the_cells(cli, tmp_path, monkeypatch):
    used = psutil.Process().memory_info()
    megabytes = (used.rss - used.shared) // 2**20 + 600
    monkeypatch.setenv("SLURM_MEM_PER_CPU", str(megabytes // 2))
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert 500 < available_memory() / 2**20 < 700
    assert _count_workers(jobs(tmp_path), Options(), None, Cache(tmp_path)) == 1
    status, _, errors = cli("run", "--model=mno", "--set=models.mno.settings.width=4000")
    assert (status, "Choose a smaller model" in errors) == (2, True)


def jobs(folder, device="cpu"):
    plan = make_plan(small_suite(seeds=[0, 1, 2, 3]), Registry.installed())
    return make_jobs(plan, Options(device=device), Cache(folder))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("n_u_test=100000000", r"at least \d+(\.\d)? [GT]B of memory.* lower n_u, n_u_test"),
        ("n_test=100000000", r"at least \d+(\.\d)? GB of (memory|disk)"),
        ("models.mno.settings.depth=1000000", "more than the limit of 20,000 tensors"),
    ],
)
def test_huge_sizes_are_refused(cli, tmp_path, monkeypatch, change, message):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "16000")
    suite = write_suite(tmp_path, small_suite(models=[{"name": "mno", "settings": {"width": 2}}]))
    status, _, errors = cli("run", suite, "--set", change)
    assert status == 2
    assert re.search(message, errors), errors


def test_the_estimate_of_a_huge_model_is_its_true_size(cli):
    def terabytes(width):
        errors = cli("run", "--model=mno", f"--set=models.mno.settings.width={width}")[2]
        return float(re.search(r"at least ([\d.]+) TB of memory", errors)[1])

    assert terabytes(1_000_000) == pytest.approx(4 * terabytes(500_000), rel=0.02)


ROLLOUT = {"name": "ape-advection", "rollout": {"horizon": 3, "training_horizon": 3}}


@dataclass(frozen=True, kw_only=True)
class Hungry(Mean):
    def activation_bytes(self, problem):
        return 10**6


@pytest.mark.parametrize(
    ("card", "training", "functions"),
    [
        ({"name": "green"}, {"batch": 8}, 8),
        ({"name": "green"}, {"batch": 1000}, 64),  # all that there are
        (ROLLOUT, {"batch": 8, "unroll": 2}, 16),
        (ROLLOUT, {"batch": 8, "unroll": 1000}, 24),  # a trajectory has three steps
    ],
)
def test_the_estimate_follows_the_recipe(tmp_path, card, training, functions):
    model = {"architecture": Hungry, "training": training}
    suite = small_suite(datasets=[card | SMALL], models=[model])
    waiting = make_jobs(make_plan(suite, Registry.installed()), Options(), Cache(tmp_path))
    assert footprints(waiting, in_process=True, timeout=None)[0].working == functions * 10**6


@pytest.mark.parametrize(
    "model", ["resnet", Hungry, Ensemble(member=Named(Architecture, "resnet"))]
)
def test_a_batch_that_cannot_fit_is_skipped_and_a_smaller_one_runs(tmp_path, monkeypatch, model):
    monkeypatch.setattr("mnobench.fitting.search.available_memory", lambda _: 2 * 10**6)
    entry = {"architecture": model, "training": {"batch": [64, 4], "steps": 1}}
    large, small = run(small_suite(models=[entry], bounds=[]), tmp_path)
    assert (large.status, small.status) == ("skipped", "ok")
    assert re.search(r"needs [\d.]+ MB .* 2(\.0)? MB is free; lower `training.batch`", large.reason)


@pytest.mark.parametrize("name", ["mno", "mlp", "unet", "transolver"])
def test_a_model_is_counted_in_full_without_room_for_it(name):
    cell = make_plan({"datasets": "darcy", "models": name}, Registry.installed()).cells[0]
    assembly = Assembly(cell.model.part.component, cell.dataset.problem)
    count = assembly.build().count_parameters()
    assert count_parameters(assembly, count // 2) == count_parameters(assembly, 10**9) == count


def test_a_tensor_that_cannot_be_allocated_is_still_counted():
    @dataclass(frozen=True, kw_only=True)
    class Vast(Mean):
        def build(self, problem):
            model = super().build(problem)
            model.layer = torch.nn.Linear(10**8, 10**8)
            return model

    problem = Green().problem()
    own = sum(p.numel() for p in Mean().build(problem).parameters())
    assert count_parameters(Assembly(Vast(), problem), 10**6) == own + 10**16 + 10**8


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_will_do(tmp_path, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    (tmp_path / ".lock").write_text("12345\nanother-machine\n")  # a killed job's marker
    assert run(small_suite(bounds=["holdout"]), tmp_path)[0].certificate
    assert (tmp_path / "report.html").exists()


def test_the_gpus_generator_is_put_back_too(monkeypatch):
    states = ["the caller's"]
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", states.append)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda: states[-1])
    monkeypatch.setattr(torch.cuda, "set_rng_state", states.append)
    with isolated(7):
        assert states[-1] == 7
    assert states[-1] == "the caller's"
