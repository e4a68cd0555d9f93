"""Estimates the memory of a cell before anything large is allocated."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import psutil
import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from mnobench.api import Architecture, Problem, Split
from mnobench.results.text import byte_size
from mnobench.runner.job import Job
from mnobench.runner.source import values_per_function
from mnobench.suite.datasets import Dataset

_PROCESS = 400 * 10**6  # Python, torch and one block of data
_PER_VALUE = 8  # float32, twice while blocks are joined
_PER_PARAMETER = 36  # weights, gradients, four optimizer buffers, and the best and saved copies


@dataclass(frozen=True)
class Footprint:
    essential: int
    """Bytes for the data and the parameters."""
    working: int
    """Bytes that the architecture asks for besides. It declines for itself if they are short."""

    @property
    def total(self) -> int:
        return self.essential + self.working


def available() -> int:
    return psutil.virtual_memory().available


def footprints(jobs: Sequence[Job]) -> list[Footprint]:
    known: dict[tuple[str, str], Footprint] = {}
    keys = [(job.dataset_id, job.cell.model.id) for job in jobs]
    for key, job in zip(keys, jobs, strict=True):
        if key not in known:
            known[key] = _footprint(job)
    return [known[key] for key in keys]


def refuse_too_large(jobs: Sequence[Job], needs: Sequence[Footprint]) -> None:
    free = available()
    for job, need in zip(jobs, needs, strict=True):
        if need.essential > free:
            raise job.cell.dataset.place.error(
                f"{job.cell} needs at least {byte_size(need.essential)} of memory, and "
                f"{byte_size(free)} is available. Lower n_alpha, n_u, n_x or the model's size."
            )


def _footprint(job: Job) -> Footprint:
    dataset, entrant = job.cell.dataset, job.cell.model
    sizes = {split: _size(dataset, split) for split in ("train", "validation", "holdout")}
    architecture, functions = entrant.candidates[0].architecture, sizes["train"][0]
    parameters = entrant.parameters or _count_parameters(architecture, dataset.problem)
    working = 0
    with suppress(Exception):  # the cell will report what is wrong
        working = architecture.working_bytes(dataset.problem, functions)
    data = _PER_VALUE * sum(values for _, values in sizes.values())
    return Footprint(_PROCESS + data + _PER_PARAMETER * parameters, working)


def _size(dataset: Dataset, split: Split) -> tuple[int, int]:
    """The functions of a split, and the numbers in them."""
    request = dataset.request(split, 0)
    n_u = request.n_u
    if n_u is None and request.n_alpha:
        with dataset.place.blamed():
            n_u = dataset.family.component.draw(replace(request, n_alpha=1)).y.shape[1]
    functions = request.n_alpha * (n_u or 0)
    return functions, functions * values_per_function(dataset.problem, request)


def _count_parameters(architecture: Architecture, problem: Problem) -> int:
    """Builds the model, but stops before it fills a parameter that there is no room for."""
    count, limit = 0, available() // _PER_PARAMETER

    def add(_module: torch.nn.Module, _name: str, parameter: torch.Tensor) -> None:
        nonlocal count
        count += parameter.numel() * (2 if parameter.is_complex() else 1)
        if count > limit:
            raise MemoryError

    try:
        with register_module_parameter_registration_hook(add), torch.random.fork_rng(devices=[]):
            architecture.build(problem)
    except Exception as error:  # any other trouble is the cell's to report
        if "can't allocate memory" in str(error):
            return limit + 1
    return count
