"""Builds untrained models before a run starts, to count parameters and to try out parents."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.overrides import TorchFunctionMode

from mnobench.errors import InputError
from mnobench.execution.job import Job
from mnobench.execution.worker import Worker, WorkerLost
from mnobench.fitting.assembly import Assembly
from mnobench.isolation import isolated
from mnobench.suite.validation import Place

MAX_TENSORS = 20_000  # of weights in one model
_BUILD_SECONDS = 60  # a slower `build` is left for its cell to run


@contextmanager
def builder(*, in_process: bool, timeout: float | None) -> Iterator[Callable[..., Any]]:
    """Gives a way to call `function(job, *args)` in which a plugin cannot crash or hang the run.

    A plugin's architecture is built in a worker, unless its cells run `in_process` anyway. If the
    worker is lost, the result is None, and the cell later reports why.
    """
    limit = min(timeout or _BUILD_SECONDS, _BUILD_SECONDS)

    def call(function: Callable[..., Any], job: Job, *args: Any) -> Any:
        if in_process or not job.cell.model.part.foreign:
            return _call_guarded(function, job, *args)
        with suppress(WorkerLost):
            return worker.call(_call_guarded, function, job, *args, timeout=limit)

    with closing(Worker()) as worker, isolated():
        yield call


def _call_guarded(function: Callable[..., Any], job: Job, *args: Any) -> Any:
    with job.cell.model.part.guarded(), Place(str(job.cell)).blamed():
        return function(job, *args)


class _Counter(TorchFunctionMode):
    """Counts parameters, and makes tensors on the meta device once they exceed `room`."""

    def __init__(self, room: int) -> None:
        self.room, self.count, self.tensors = room, 0, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn):
            blank = func(*args, **(kwargs or {}) | {"device": "meta"})
            if self.count + blank.numel() > self.room:
                return blank
        return func(*args, **kwargs or {})

    def add(self, _module: torch.nn.Module, _name: str, parameter: torch.Tensor) -> None:
        self.count += parameter.numel() * (2 if parameter.is_complex() else 1)
        self.tensors += 1
        if self.tensors > MAX_TENSORS:
            raise SystemExit  # which a `build` is unlikely to catch


def count_parameters(assembly: Assembly, room: int) -> int:
    """Build the model, allocating at most `room` parameters. Its cell reports any other trouble."""
    counter = _Counter(room)
    hook = register_module_parameter_registration_hook(counter.add)
    with hook, counter, suppress(Exception, SystemExit):
        assembly.build()
    if counter.tensors > MAX_TENSORS:
        raise InputError(f"the model has more than the limit of {MAX_TENSORS:,} tensors of weights")
    return counter.count
