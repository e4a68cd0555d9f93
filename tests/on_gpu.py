"""`make test-gpu`: compares every architecture and task on a GPU with the CPU, and times two runs.

`python tests/on_gpu.py cpu` tries this script itself, on a machine without a GPU.
"""

import math
import os
import sys
import tempfile
import time
from pathlib import Path

import mnobench
from on_device import BRIEF, TASK_SIZES, TASKS, every_component
from support import WITHOUT_EXAMPLES, narrow, run

DARCY = {
    "datasets": [{"name": "fno-darcy", "n_validation": 25, "n_holdout": 50}],
    "models": ["multigrid"],
    "training": {"steps": 500, "loss": "h1"},
    "bounds": ["holdout"],
}


def suites():
    yield every_component()
    reduced = BRIEF | {"precision": "bfloat16"}
    cards = [TASK_SIZES | {"name": name} for name in ("green", "darcy")]
    yield {
        "datasets": cards,
        "models": [*map(narrow, WITHOUT_EXAMPLES)],
        "training": reduced,
        "bounds": [],
    }
    for card, models in TASKS:
        yield {"datasets": [TASK_SIZES | card], "models": models, "training": BRIEF}


def faults(suite, device, folder):
    """Lines for the cells that fail on the device, or whose results differ from the CPU's."""
    sides = (
        run(suite, folder / name, device=own, workers=0)
        for name, own in (("device", device), ("cpu", "cpu"))
    )
    for there, here in zip(*sides, strict=True):
        statuses = [[r.status, *(bound.status for bound in r.bounds)] for r in (there, here)]
        if there.failed or statuses[0] != statuses[1]:
            reasons = [there.reason, *(b.reason for b in there.bounds if b.status == "failed")]
            yield f"{there.dataset} / {there.model}: {statuses[0]}, not {statuses[1]}: {reasons}"
            continue
        for name, value in here.metrics.items():
            if not math.isclose(there.metrics[name], value, rel_tol=0.05):
                yield f"{there.dataset} / {there.model}: {name} {there.metrics[name]}, not {value}"


def timings(device, folder):
    for own in dict.fromkeys((device, "cpu")):
        start = time.perf_counter()
        cells = mnobench.run("quick", out=folder / own, device=own, cache=False)
        failed = (cells.status == "failed").sum()
        yield f"quick on {own}: {time.perf_counter() - start:.0f} s, {failed} cells failed"
    for precision in ("float32", "bfloat16"):
        suite = DARCY | {"training": DARCY["training"] | {"precision": precision}}
        (record,) = run(suite, folder / precision, device=device)
        found = (
            record.reason or f"{record.fit_seconds:.1f} s, rel_l2 {record.metrics['rel_l2']:.4f}"
        )
        yield f"500 steps of multigrid on fno-darcy, in {precision} on {device}: {found}"


if __name__ == "__main__":
    device, found = sys.argv[1] if sys.argv[1:] else "cuda", []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MNOBENCH_CACHE"] = str(Path(folder, "cache"))
        try:
            for index, suite in enumerate(suites()):
                found += faults(suite, device, Path(folder, str(index)))
        except mnobench.InputError as error:
            sys.exit(f"error: {error}")
        print(*found or ["Every cell agrees with the CPU."], sep="\n", flush=True)
        for line in timings(device, Path(folder)):
            print(line, flush=True)
    sys.exit(bool(found))
