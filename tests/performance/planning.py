"""How the cost of planning grows with the number of cells."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

MODELS = ["mno", "deeponet", "mionet", "kernel", "mean"]
ONE = {"datasets": ["green"], "models": ["mno"]}
SHAPES = {
    "5,000 seeds": ONE | {"seeds": list(range(5000))},
    "1,000 sizes of a data set x 5 models": {
        "datasets": [{"name": "green", "n_alpha": list(range(10, 1010))}],
        "models": MODELS,
    },
    "250 widths of a model x 20 seeds": {
        "datasets": ["green"],
        "models": [{"name": "mno", "sweep": {"width": list(range(8, 258))}}],
        "seeds": list(range(20)),
    },
    "50 settings of a family x 20 widths x 5 learning rates": {
        "datasets": [{"name": "heat-burgers", "sweep": {"time": [i / 100 for i in range(1, 51)]}}],
        "models": [
            {
                "name": "mno",
                "sweep": {"width": list(range(8, 28)), "lr": [i / 1000 for i in range(1, 6)]},
            }
        ],
    },
    "1,000 entries of `datasets` x 5 models": {
        "datasets": [{"name": f"green-{i}", "card": "green", "seed": i} for i in range(1000)],
        "models": MODELS,
    },
}


def _seconds(suite):
    """The CPU time of `mnobench run --dry-run` on an empty cache, with start-up and imports."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "suite.yaml")).write_text(json.dumps(suite))
        command = [sys.executable, "-m", "mnobench", "run", file, "--dry-run"]
        environment = os.environ | {"MNOBENCH_CACHE": folder, "OMP_NUM_THREADS": "1"}
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, capture_output=True, env=environment)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def rows(repeats=3):
    def median(suite):
        return statistics.median(_seconds(suite) for _ in range(repeats))

    one = median(ONE)
    for shape, suite in SHAPES.items():
        many = median(suite)
        yield (
            f"`run --dry-run` of 5,000 cells against one: {shape}",
            f"{many / one:.2f} times",
            f"{many:.1f} s and {one:.1f} s, start-up included",
        )
