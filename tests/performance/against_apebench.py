"""`resnet` against APEBench's default Burgers ResNet, on APEBench's own data and score.

APEBench pins an exponax older than that of the extra `peers`. So install `apebench==0.1.1` in an
environment of its own, and set APEBENCH_PYTHON to its interpreter.
"""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import mnobench
from mnobench.results.store import read_folders
from timing import apart

MODEL = {"name": "resnet", "settings": {"width": 12, "dilations": [1, 2]}}
RECIPE = {"lr": 2e-2, "batch": 8, "checks": 1}
STEPS = (25, 35, 50, 70, 100, 140, 200, 280, 400, 560, 800, 1120)


def theirs(file):
    script = Path(__file__).with_name("apebench_run.py")
    core = {max(os.sched_getaffinity(0))}  # XLA starts a thread for each core that it may use
    command = [os.environ["APEBENCH_PYTHON"], script, file]
    subprocess.run(command, check=True, preexec_fn=lambda: os.sched_setaffinity(0, core))
    with np.load(file) as stored:
        return float(stored["seconds"]), float(stored["score"])


def ours(file, steps):
    """Medians over three seeds. Five of APEBench's 50 training trajectories are for validation."""
    y = {"key": "train", "test_key": "test", "axes": "sample t channel x"}
    settings = {"path": file, "y": y, "grid": {"x": {"periodic": True}}, "holdout": 0}
    suite = {
        "datasets": [{"family": "file", "settings": settings, "rollout": {"horizon": 100}}],
        "models": [MODEL],
        "training": RECIPE | {"steps": steps},
        "bounds": [],
    }
    out = file.parent / str(steps)
    frame = mnobench.run(suite, out=out, seeds=3, workers=0, cache=False, device="cpu")
    seconds = [record.fit_cpu_seconds for record in read_folders([out])]
    return statistics.median(seconds), frame.rollout.median()


def rows():
    if "APEBENCH_PYTHON" not in os.environ:
        yield "Burgers rollouts against APEBench", "not run", "APEBENCH_PYTHON is not set"
        return
    with tempfile.TemporaryDirectory() as folder:
        seconds, target = theirs(file := Path(folder, "burgers.npz"))
        for steps in STEPS:
            own, score = apart(ours, file, steps)
            if score <= target:
                break
    yield (
        "Time to the score of APEBench's default Burgers ResNet",
        f"{seconds / own:.0f} times sooner" if score <= target else "not reached",
        f"{target:.4f} in {seconds:.0f} s; {score:.4f} in {own:.2f} s ({steps} steps)",
    )
