"""What runs on a Dask worker. It is light, because the scheduler imports it too.

A Dask worker hands each cell to a child process of its own, as the local pool does, so that
threads, time limits and crashes behave the same in both.
"""

import pickle
import socket
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from mnobench.errors import InputError
from mnobench.execution.worker import Worker

_idle: dict[int, list[Worker]] = defaultdict(list)


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a worker must have for its results to be those of the machine that planned them."""

    versions: Mapping[str, str]
    modules: Mapping[str, str]
    """The digest of each module's source."""
    files: Mapping[str, str]
    device: str
    threads: int


@contextmanager
def _child(threads: int) -> Iterator[Worker]:
    try:
        worker = _idle[threads].pop()
    except IndexError:
        worker = Worker(threads)
    try:
        yield worker
    finally:
        _idle[threads].append(worker)


def check(needs: Needs) -> None:
    """Raise `InputError` unless this machine has all that is needed."""
    with _child(needs.threads) as worker:
        worker.call(_check, needs)


def run(needs: Needs, job: bytes, use_cache: bool, timeout: float | None) -> bytes:
    """A pickled outcome. Workers that join late are checked here."""
    with _child(needs.threads) as worker:
        worker.call(_check, needs)
        return worker.call(_run, job, use_cache, timeout=timeout)


def release() -> None:
    """Stop the children that have nothing to do."""
    for workers in list(_idle.values()):
        while workers:
            workers.pop().close()


def _check(needs: Needs) -> None:
    if lack := next(_lacks(needs), None):
        raise InputError(f"the Dask worker on {socket.gethostname()} {lack}")


def _lacks(needs: Needs) -> Iterator[str]:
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


def _run(job: bytes, use_cache: bool) -> Any:
    from mnobench.execution.stages import run_cell
    from mnobench.identity.cache import Cache, default_root

    with tempfile.TemporaryDirectory() as scratch:
        cache = Cache(default_root() if use_cache else Path(scratch))
        return pickle.dumps(run_cell(pickle.loads(job), cache))
