"""The code that runs on a Dask worker. It has few imports, since the scheduler loads it too.

A Dask worker hands each cell to a child process of its own, as the local pool does, so that
threads, time limits and crashes behave the same in both.
"""

import asyncio
import pickle
import socket
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from mnobench.errors import InputError
from mnobench.execution.gpus import least_busy, visible_gpus
from mnobench.execution.worker import Worker, WorkerLost, close_all

_idle: dict[tuple[int, str | None], list[Worker]] = defaultdict(list)
_busy: dict[Worker, str] = {}
"""The run of each child process that is at work."""
_released: set[str] = set()
_lock = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a worker must have to give the same results as the machine that planned the run."""

    versions: Mapping[str, str]
    modules: Mapping[str, str]
    """The digest of each module's source."""
    files: Mapping[str, str]
    device: str
    threads: int
    run: str = ""
    """A unique name for the run, which is also the Dask topic of its progress events."""


@cache
def _gpus() -> list[str]:
    with closing(Worker()) as worker:  # so that this process need not import torch
        return worker.call(visible_gpus)


@contextmanager
def _child(needs: Needs, plugins: frozenset[str] = frozenset()) -> Iterator[Worker]:
    """A child process that has run nothing but this run's cells, and no other `plugins`."""
    from mnobench.identity.cache import default_root

    gpus = _gpus() if needs.device == "cuda" else []
    with least_busy(gpus, default_root() / "locks" / "gpus") if gpus[1:] else nullcontext() as gpu:
        with _lock:
            if needs.run in _released:
                raise WorkerLost("the run was stopped")
            idle = _idle[needs.threads, gpu]
            worker = idle.pop() if idle else Worker(needs.threads, gpu)
            _busy[worker] = needs.run
        try:
            # A child that a killed run left behind may hold code that has been edited since.
            worker.dedicate(plugins | {needs.run})
            yield worker
        finally:
            with _lock:
                if _busy.pop(worker, None) is not None:
                    idle.append(worker)


async def check(needs: Needs) -> None:
    """Raise `InputError` unless this machine has all that is needed.

    The check runs in a thread, because hashing large files can take minutes, and the Dask worker
    must keep answering its scheduler.
    """

    def ask() -> None:
        with _child(needs) as worker:
            worker.call(_check, needs)

    await asyncio.to_thread(ask)


def run(
    needs: Needs,
    index: int,
    job: bytes,
    plugins: frozenset[str],
    use_cache: bool,
    timeout: float | None,
) -> bytes:
    """Run a pickled job, and return its pickled outcome. A worker that joined late is checked."""
    from distributed import get_worker

    def listen(event: object) -> None:
        get_worker().log_event(needs.run, (index, event))

    with _child(needs, plugins) as worker:
        worker.call(_check, needs)
        listen(None)
        failed = True
        try:
            outcome, failed = worker.call(_run, job, use_cache, timeout=timeout, listen=listen)
        finally:
            if failed and needs.device == "cuda":
                worker.restart()
        return outcome


async def release(run: str) -> None:
    """Stop a run's child processes, which first write a checkpoint, and all idle ones."""
    with _lock:
        _released.add(run)
        ending = [worker for worker, owner in _busy.items() if owner == run]
        for worker in ending:
            del _busy[worker]
        for idle in _idle.values():
            ending += idle
            idle.clear()
    await asyncio.to_thread(close_all, ending)


def _check(needs: Needs) -> None:
    if mismatch := next(_mismatches(needs), None):
        raise InputError(f"the Dask worker on {socket.gethostname()} {mismatch}")


def _mismatches(needs: Needs) -> Iterator[str]:
    for package, wanted in needs.versions.items():
        try:
            if (found := version(package)) != wanted:
                yield f"has {package} {found}, but this run uses {wanted}. Install the same there."
        except PackageNotFoundError:
            yield f"lacks the package {package} {wanted}. Install it there."

    import torch

    from mnobench.identity.cache import Cache, default_root
    from mnobench.identity.code import modules_digest
    from mnobench.identity.contents import file_digest

    for module, digest in needs.modules.items():
        try:
            import_module(module)
        except Exception as error:
            yield f"cannot import {module}: {error}"
        if modules_digest(module) != digest:
            yield f"has other code in {module} than this machine. Install the same there."
    for file, digest in needs.files.items():
        if not Path(file).is_file():
            yield f"lacks the data file {file}. Copy or mount it at that path."
        elif file_digest(Path(file), Cache(default_root())) != digest:
            yield f"has other contents in the data file {file}."
    if needs.device == "cuda" and not torch.cuda.is_available():
        yield "has no CUDA device."


def _run(job: bytes, use_cache: bool, tell: Callable[[Any], None]) -> tuple[bytes, bool]:
    """The pickled outcome, and whether anything in it has failed."""
    from mnobench.execution.stages import run_cell
    from mnobench.identity.cache import open_cache

    def send(event: Any) -> None:  # Dask carries plain data
        tell(event if isinstance(event, str) else vars(event))

    with open_cache(use_cache) as store:
        outcome = run_cell(pickle.loads(job), store, send)
    return pickle.dumps(outcome), bool(outcome.record.failed)
