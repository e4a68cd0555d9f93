"""What a run costs when its model costs nothing, against release d275718 on the same files.

Install that release in an environment of its own, and set RELEASE_PYTHON to its interpreter. Each
figure is the CPU time of a whole `mnobench run` with its workers, as the median of three
unless it takes over half a minute.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

import mnobench

IN_PYTHON = "import sys, mnobench; mnobench.run(sys.argv[1], device='cpu')"
SMALLEST = {
    "datasets": [{"name": "green", "n_alpha": 4, "n_validation": 4, "n_test": 4, "n_holdout": 4}],
    "models": ["mean"],
}


def darcy(folder):
    """The training samples of `fno-darcy`, which the release does not have as a card."""
    samples = mnobench.dataset("fno-darcy").samples("train")
    u, y = (values.reshape(-1, 85, 85).numpy() for values in (samples.inputs.u, samples.y))
    np.savez(folder / "darcy.npz", u=u, y=y)
    arrays = {key: {"key": key, "axes": "sample x y"} for key in "uy"}
    return {"settings": {"path": str(folder / "darcy.npz"), **arrays}}, "mean"


def trajectories(folder, shape=(1000, 20, 64, 64)):
    """Random fields that drift and diffuse."""
    count, frames, *sizes = shape
    rng, waves = (
        np.random.default_rng(0),
        np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in sizes), indexing="ij"),
    )
    squares = waves[0] ** 2 + waves[1] ** 2
    steps = np.exp(np.arange(frames)[:, None, None] * (0.05j * waves[0] - 1e-3 * squares))
    with h5py.File(folder / "flow.h5", "w") as file:
        w = file.create_dataset("w", (count, frames, *sizes), "f4")
        for row in range(len(w)):
            w[row] = np.fft.ifft2(np.fft.fft2(rng.normal(size=sizes)) / (4 + squares) * steps).real
    y = {"key": "w", "axes": "sample t x y"}
    return {"settings": {"path": str(folder / "flow.h5"), "y": y}, "rollout": {}}, "persistence"


def meshes(folder, nodes=30_000):
    """Random waves on random points of ellipses."""
    rng = np.random.default_rng(0)
    with h5py.File(folder / "meshes.h5", "w") as file:
        for row in range(200):
            radii, angles = rng.random((2, nodes - int(rng.integers(nodes // 100))))
            xy = (np.sqrt(radii) * [np.cos(7 * angles), np.sin(7 * angles)]).T
            xy *= rng.uniform(0.5, 1, 2)
            f = np.sin(xy @ rng.normal(0, 3, (2, 4)) + rng.uniform(0, 7, 4)).sum(1)
            for name, values in {"xy": xy, "f": f, "p": 2 + np.tanh(f) * (1 - radii)}.items():
                file[f"{row}/{name}"] = values.astype("f4")
    u, y = ({"key": f"*/{key}", "axes": "sample point", "points": "*/xy"} for key in "fp")
    return {"settings": {"path": str(folder / "meshes.h5"), "u": u, "y": y}}, "mean"


def suite_for(card, model, *, release=False):
    settings = card["settings"] | ({} if release else {"independent": True})
    return {"datasets": [card | {"family": "file", "settings": settings}], "models": [model]}


def command(python, suite, folder, *options, start=("-m", "mnobench", "run")):
    """CPU seconds, the most megabytes of any process, and the output. `folder` has the cache."""
    folder.mkdir(exist_ok=True)
    if isinstance(suite, dict):
        (folder / "suite.yaml").write_text(json.dumps(suite))
        suite = "suite.yaml"
    with (folder / "log").open("w+") as log:
        process = subprocess.Popen(
            [python, *start, suite, "--device", "cpu", *options],
            cwd=folder,
            env=os.environ | {"MNOBENCH_CACHE": str(folder / "cache")},
            stdout=log,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        output = log.read()
    if status:
        raise RuntimeError(output)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, output


def _medians(python, suite):
    """The seconds of a first run, and those of its repeat from the cache."""
    runs = []
    while len(runs) < (1 if runs and runs[0][0] > 30 else 3):
        with tempfile.TemporaryDirectory() as folder:
            runs.append([command(python, suite, Path(folder))[0] for _ in range(2)])
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def _compared(name, ours, theirs):
    now, then = _medians(sys.executable, ours), _medians(os.environ["RELEASE_PYTHON"], theirs)
    return (
        name,
        f"{now[0] / then[0]:.2f} of the release's time",
        f"{now[0]:.1f} s against {then[0]:.1f} s; cached {now[1]:.1f} s against {then[1]:.1f} s",
    )


def rows():
    if "RELEASE_PYTHON" not in os.environ:
        yield "The harness against the release", "not run", "RELEASE_PYTHON is not set"
        return
    yield _compared("The smallest run", SMALLEST, SMALLEST)
    for write in (darcy, trajectories, meshes):
        with tempfile.TemporaryDirectory() as folder:
            card, model = write(Path(folder))
            suites = (suite_for(card, model, release=release) for release in (False, True))
            yield _compared(f"`{model}` on {write.__name__}", *suites)
    yield _compared("`quick`", "quick", "quick")


def sizes():
    """Through both interfaces: the usual trajectories, ten times as many, and long large ones."""
    interfaces = {"the command": ("-m", "mnobench", "run"), "Python": ("-c", IN_PYTHON)}
    for shape in ((1000, 20, 64, 64), (10_000, 20, 64, 64), (40, 100, 128, 256)):
        with tempfile.TemporaryDirectory() as folder:
            suite = suite_for(*trajectories(Path(folder), shape=shape))
            for name, start in interfaces.items():
                seconds, peak, _ = command(sys.executable, suite, Path(folder, name), start=start)
                yield f"`persistence` on {shape} by {name}", f"{seconds:.1f} s", f"{peak:,.0f} MB"


def memory():
    models = {
        darcy: ("mean", "mno", "resnet", "multigrid"),
        trajectories: ("persistence", "multigrid"),
        meshes: ("mean", "mno", "transolver"),
    }
    for write, names in models.items():
        with tempfile.TemporaryDirectory() as folder:
            card, _ = write(Path(folder))
            for name in names:
                suite = suite_for(card, name) | {"training": {"steps": 10}}
                listing = command(sys.executable, suite, Path(folder), "--dry-run")[2]
                size, unit = re.search(r"no\s+([\d.]+) ([MG])B", listing).groups()
                estimate = float(size) * (1000 if unit == "G" else 1)
                seconds, peak, _ = command(sys.executable, suite, Path(folder), "--workers", "1")
                yield (
                    f"Estimate of memory for `{name}` on {write.__name__}",
                    f"{estimate / peak:.2f} of the peak",
                    f"{estimate:,.0f} MB against {peak:,.0f} MB, in {seconds:.0f} s",
                )
