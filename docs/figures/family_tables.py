"""Measures the solvers for docs/findings.md on one thread.

python docs/figures/family_tables.py accuracy|time|scaling [CARD ...]
"""

import sys
import time
from dataclasses import replace

import torch

from mnobench.api import Draw, Family
from mnobench.registry import Registry
from mnobench.suite.datasets import DatasetSpec
from mnobench.suite.plan import make_plan

SPLITS = ("train", "validation", "holdout", "test", "ood")
BLOCK = 2048  # functions for each request, about as in a run


def shipped(names: list[str]) -> list[DatasetSpec]:
    registry = Registry.installed()
    cards = (entry.name for entry in registry.entries("dataset"))
    names = names or sorted(name for name in cards if not name.endswith("-original"))
    plan = make_plan({"datasets": names, "models": ["mean"], "bounds": []}, registry)
    return [cell.dataset for cell in plan.cells]


def accuracy(dataset: DatasetSpec) -> list[str]:
    """The mean and the largest relative L2 distance from a finer solver in double precision."""
    family = dataset.family.component
    finer = {
        name: 2 * getattr(family, name)
        for name in ("resolution", "steps", "iterations")
        if hasattr(family, name)
    }
    if not finer:
        return []
    if "steps" in finer:  # steps are rounded up to the snapshots
        finer["steps"] = max(finer["steps"], 2 * getattr(family, "intervals", 0))
    reference, cells = replace(family, **finer, precision="float64"), []
    for split in ("test", "ood"):
        request = Draw(split=split, n_alpha=128, n_u=4)
        values, truth = (f.draw(request).y.flatten(2).double() for f in (family, reference))
        errors = (values - truth).norm(dim=2) / truth.norm(dim=2)
        cells += [f"{errors.mean():.1e}", f"{errors.max():.1e}"]
    return cells


def seconds(family: Family, request: Draw) -> float:
    start, step = time.process_time(), max(1, BLOCK // (request.n_u or 1))
    for first in range(0, request.n_alpha, step):
        family.draw(replace(request, start=first, n_alpha=min(step, request.n_alpha - first)))
    return time.process_time() - start


def timing(dataset: DatasetSpec) -> list[str]:
    """The size of each split, and the CPU seconds for all."""
    requests = [dataset.request(split, 0) for split in SPLITS]
    total = sum(seconds(dataset.family.component, request) for request in requests)
    return [*(f"{r.n_alpha} x {r.n_u}" for r in requests), f"{total:.1f}"]


def scaling(dataset: DatasetSpec) -> list[str]:
    """How much longer ten times as many training operators take, each in a single request."""
    family, request = dataset.family.component, dataset.request("train", 0)
    times = []
    for n_alpha in (1, request.n_alpha, 10 * request.n_alpha):
        start = time.process_time()
        family.draw(replace(request, n_alpha=n_alpha))
        times.append(time.process_time() - start)
    return [f"{times[1]:.2f}", f"{times[2] / times[1]:.1f}"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    measure = {"accuracy": accuracy, "time": timing, "scaling": scaling}[sys.argv[1]]
    for dataset in shipped(sys.argv[2:]):
        if cells := measure(dataset):
            print(f"| `{dataset.label}` | {' | '.join(cells)} |", flush=True)
