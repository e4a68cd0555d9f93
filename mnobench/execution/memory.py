"""Estimates the memory of a cell before anything large is allocated."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, replace

import psutil
import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from mnobench.api import Architecture, Problem
from mnobench.api.family import SplitName
from mnobench.data.drawing import values_per_function
from mnobench.errors import InputError
from mnobench.execution.job import Job
from mnobench.execution.worker import Worker, WorkerLost
from mnobench.isolation import isolated
from mnobench.results.text import byte_size
from mnobench.suite.datasets import DatasetSpec

_PROCESS = 400 * 10**6  # Python, torch and one block of data
_PER_VALUE = 8  # float32, twice while blocks are joined
_PER_PARAMETER = 36  # weights, gradients, four optimizer buffers, and the best and saved copies
_PATIENCE = 60  # seconds for `build`; a slower one gets no estimate
_HELD: tuple[SplitName, ...] = ("train", "validation", "holdout")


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


def footprints(jobs: Sequence[Job], *, in_process: bool, timeout: float | None) -> list[Footprint]:
    """Others' architectures are built in a worker, unless their cells run `in_process` anyway."""
    known: dict[tuple[str, str], Footprint] = {}
    keys = [(job.dataset_id, job.cell.model.id) for job in jobs]
    with closing(Worker()) as worker:
        for key, job in zip(keys, jobs, strict=True):
            if key in known:
                continue
            sizes = {split: _size(job.cell.dataset, split) for split in _HELD}
            functions, parameters, working = sizes["train"][0], 0, 0
            if in_process or not job.cell.model.part.foreign:
                parameters, working = _model_size(job, functions)
            else:
                with suppress(WorkerLost):  # the cell will report what is wrong
                    limit = min(timeout or _PATIENCE, _PATIENCE)
                    parameters, working = worker.call(_model_size, job, functions, timeout=limit)
            data = _PER_VALUE * sum(values for _, values in sizes.values())
            known[key] = Footprint(_PROCESS + data + _PER_PARAMETER * parameters, working)
    return [known[key] for key in keys]


def refuse_too_large(jobs: Sequence[Job], needs: Sequence[Footprint]) -> None:
    free = available()
    for job, need in zip(jobs, needs, strict=True):
        if need.essential > free:
            raise job.cell.dataset.place.error(
                f"{job.cell} needs at least {byte_size(need.essential)} of memory, and "
                f"{byte_size(free)} is available. Lower n_alpha, n_u, n_x or the model's size."
            )


def _model_size(job: Job, functions: int) -> tuple[int, int]:
    """Its parameters, and the bytes that it asks for besides."""
    entrant, problem = job.cell.model, deepcopy(job.cell.dataset.problem)
    architecture, working = entrant.candidates[0].architecture, 0
    with isolated(), entrant.part.noting_reads():
        with suppress(Exception, SystemExit):  # the cell will report what is wrong
            working = architecture.working_bytes(problem, functions)
        return entrant.parameters or _count_parameters(architecture, problem), working


@contextmanager
def left_to_the_cell() -> Iterator[None]:
    """Only bad input stops a run. Any other trouble comes again in a cell, and fails that."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit):
        pass


def _size(dataset: DatasetSpec, split: SplitName) -> tuple[int, int]:
    """The functions of a split, and the numbers in them."""
    request = dataset.request(split, 0)
    n_u = request.n_u
    if n_u is None and request.n_alpha:
        with left_to_the_cell(), dataset.place.blamed(), isolated():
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
        with register_module_parameter_registration_hook(add):
            architecture.build(problem)
    except (Exception, SystemExit) as error:  # any other trouble is the cell's to report
        if "can't allocate memory" in str(error):
            return limit + 1
    return count
