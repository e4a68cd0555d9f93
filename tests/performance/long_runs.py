"""The cost of stopping, checkpoints and data that are larger than memory."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import h5py
import numpy as np
import yaml

import mnobench
from mnobench.api import Recipe
from mnobench.api.data import copied
from mnobench.fitting.candidates import fit_candidate
from mnobench.fitting.checkpoints import Checkpoints, Learner
from mnobench.fitting.session import Session
from mnobench.identity.cache import Cache
from mnobench.results.unfinished import unfinished
from mnobench.suite.models import Candidate
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_models.mno import MNO
from timing import apart, splits


def _start(folder, suite, *options, **keys):
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
    command = [sys.executable, "-m", "mnobench", "run", "suite.yaml", "--out", "out", *options]
    environment = os.environ | {"MNOBENCH_CACHE": str(folder / "cache")}
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, **keys)


def _finish(folder, suite, *options, **keys):
    """The wall seconds of a run, and its error."""
    start = time.perf_counter()
    assert _start(folder, suite, *options, **keys).wait() == 0
    return time.perf_counter() - start, mnobench.load(folder / "out").rel_l2[0]


def resuming():
    suite = {"datasets": "heat-burgers", "models": "mno", "training": {"steps": 8000}}
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        whole, error = _finish(Path(first), suite)
        process = _start(folder := Path(second), suite)
        while not any(
            r.history and r.history[-1]["step"] >= 5600 for r in unfinished(folder / "out")
        ):
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        process.wait()
        rest, resumed = _finish(folder, suite)
    yield (
        "The rest of an 8,000-step run after SIGTERM at 70 %",
        f"{rest / whole:.2f} of the whole; the errors differ by {abs(error - resumed):g}",
        f"{rest:.1f} s and {whole:.1f} s of wall time, start-up included",
    )


def _checkpoint_seconds(width):
    """Of gathering and writing one."""
    times, changes, save = [], Learner.state_dict, Checkpoints.save

    def gathering(self):
        times.append(-time.perf_counter())
        return changes(self)

    def saving(self, *args, **keys):
        save(self, *args, **keys)
        times[-1] += time.perf_counter()

    Learner.state_dict, Checkpoints.save = gathering, saving
    os.environ["MNOBENCH_CHECKPOINT_SECONDS"] = "0"
    family, candidate = (
        HeatBurgers(),
        Candidate(architecture=MNO(width=width), recipe=Recipe(steps=9)),
    )
    with tempfile.TemporaryDirectory() as folder:
        session = Session(checkpoints=Checkpoints(Cache(Path(folder)), "", ""))
        model, _ = fit_candidate(candidate, family.problem(), *splits(family)[:2], session=session)
    return model.count_parameters(), median(times)


def checkpoints():
    for parameters, seconds in (apart(_checkpoint_seconds, w) for w in (MNO().width, 1024)):
        yield (
            f"Checkpoints of a model with {parameters:,} parameters",
            f"{100 * seconds / 60:.2g} % of a fit",
            f"{1000 * seconds:.0f} ms of wall time each minute",
        )


def _write_large_file(path):
    """2.7 GB: 41,200 functions on 8,192 nodes, with a smoothing whose width is alpha."""
    rng, count, nodes = np.random.default_rng(0), 41_200, 8192
    waves = np.arange(1, 9)
    basis = np.sin(np.pi * np.outer(waves, np.linspace(0, 1, nodes))).astype("f4")
    with h5py.File(path, "w") as file:
        file["alpha"] = alpha = rng.uniform(0.01, 0.1, count).astype("f4")
        u, y = (file.create_dataset(key, (count, nodes), "f4") for key in "uy")
        for rows in (slice(first, first + 1000) for first in range(0, count, 1000)):
            weights = rng.normal(size=(len(alpha[rows]), 8)) / waves
            u[rows], y[rows] = (
                weights @ basis,
                weights * np.exp(-alpha[rows, None] * waves**2) @ basis,
            )
    axes = {"alpha": "sample", "u": "sample x", "y": "sample x"}
    keys = {key: {"key": key, "axes": names} for key, names in axes.items()}
    return {"family": "file", "settings": {"path": str(path), **keys}}


def _step_seconds(card, cache):
    os.environ["MNOBENCH_CACHE"] = str(cache)
    data = mnobench.dataset(card)
    train, validation = data.samples("train"), copied(data.samples("validation")[:16])
    candidate = Candidate(architecture=MNO(), recipe=Recipe(steps=150, checks=1))
    times = {"mapped": [], "held": []}
    held = copied(train)
    for _ in range(3):
        for kind, samples in (("mapped", data.samples("train")), ("held", held)):
            history = fit_candidate(candidate, data.problem, samples, validation)[1].history
            times[kind].append(history[-1]["seconds"] / 150)
    return median(times["mapped"]), median(times["held"])


def streaming():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)

    with tempfile.TemporaryDirectory() as name:
        card = _write_large_file((folder := Path(name)) / "large.h5")
        suite = {"datasets": [card], "models": "mno", "training": {"steps": 500}}
        seconds, error = _finish(folder, suite, "--workers", "0", preexec_fn=limit)
        mapped, held = apart(_step_seconds, card, folder / "cache")
    yield (
        "`mno` on an HDF5 file of 2.7 GB, with 1.5 GB of memory",
        f"An error of {error:.2g} after 500 steps",
        f"{seconds:.0f} s of wall time for the whole run",
    )
    yield (
        "A step on those data, mapped against held in memory",
        f"{mapped / held:.2f} times the cost",
        f"{1000 * mapped:.1f} ms and {1000 * held:.1f} ms of wall time",
    )
