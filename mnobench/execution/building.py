"""Builds untrained models before a run starts, to count parameters and to try out parents."""

import math
import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from mnobench.errors import InputError
from mnobench.execution.job import Job
from mnobench.execution.worker import Worker, WorkerLost
from mnobench.fitting.assembly import Assembly
from mnobench.isolation import isolated
from mnobench.suite.validation import Place

T = TypeVar("T")

MAX_TENSORS = 20_000  # of weights in one model
_PATIENCE = 60  # seconds; a slower `build` is left for its cell to run


class Builder:
    """Calls functions that build a job's model, so that a plugin cannot crash or hang the run.

    A plugin's architecture is built in a worker, unless its cells run `in_process` anyway.
    """

    def __init__(self, *, in_process: bool, timeout: float | None) -> None:
        self._worker = None if in_process else Worker()
        self._timeout = min(timeout or _PATIENCE, _PATIENCE)

    def call(self, function: Callable[..., T], job: Job, *args: Any) -> T | None:
        """`function(job, *args)`, or None if its worker was lost. The cell then reports why."""
        if self._worker is None or not job.cell.model.part.foreign:
            return _guarded(function, job, *args)
        with suppress(WorkerLost):
            return self._worker.call(_guarded, function, job, *args, timeout=self._timeout)
        return None

    def close(self) -> None:
        if self._worker:
            self._worker.close()


def _guarded(function: Callable[..., T], job: Job, *args: Any) -> T:
    part = job.cell.model.part
    isolation = isolated() if part.foreign else nullcontext()
    with isolation, part.noting_reads(), Place(str(job.cell)).blamed():
        return function(job, *args)


class _Enough(BaseException):
    pass


def count_parameters(assembly: Assembly, room: int) -> int:
    """Build the model. If it has more than `room` parameters, count them on the meta device."""
    count = _built(assembly, room)
    if count > room:
        with torch.device("meta"):
            count = max(count, _built(assembly, math.inf))
    return count


def _built(assembly: Assembly, limit: float) -> int:
    """Count the parameters while building, and stop before initialising any beyond `limit`."""
    count = tensors = 0

    def add(_module: torch.nn.Module, _name: str, parameter: torch.Tensor) -> None:
        nonlocal count, tensors
        count += parameter.numel() * (2 if parameter.is_complex() else 1)
        tensors += 1
        if count > limit or tensors > MAX_TENSORS:
            raise _Enough

    try:
        with register_module_parameter_registration_hook(add):
            assembly.build()
    except (Exception, SystemExit, _Enough) as error:  # any other trouble is the cell's to report
        if wanted := re.search(r"can't allocate memory.*? (\d+) bytes", str(error)):
            return count + int(wanted[1]) // 4
    if tensors > MAX_TENSORS:
        raise InputError(f"the model has more than the limit of {MAX_TENSORS:,} tensors of weights")
    return count
