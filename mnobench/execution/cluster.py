"""Runs cells on Dask distributed. Workers draw their own data and keep their own caches."""

import pickle
import queue
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import cloudpickle

from mnobench.errors import InputError, MnobenchError
from mnobench.execution import remote
from mnobench.execution.executors import Outcomes, Tell
from mnobench.execution.job import Job
from mnobench.execution.progress import say
from mnobench.execution.stages import failure
from mnobench.hooks import Progress
from mnobench.identity.code import library_versions, modules_digest

_POLL_SECONDS = 3  # without an outcome, after which the workers are counted


def on_cluster(
    jobs: Sequence[Job], tell: Tell, *, address: str, use_cache: bool, timeout: float | None
) -> Outcomes:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "mnobench[dask]"') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None

    needs = _needs(jobs)
    running = dict(enumerate(jobs))

    def listen(stamped: tuple[float, Any]) -> None:
        index, event = stamped[1]
        if job := running.get(index):  # its outcome may have come first
            tell(job, Progress(**event) if isinstance(event, dict) else event)

    with client:
        futures: dict[Any, int] = {}
        try:
            _check_cluster(client, needs)
            client.subscribe_topic(needs.run, listen)
            for index, job in enumerate(jobs):
                arguments = needs, index, cloudpickle.dumps(job), job.plugins, use_cache, timeout
                futures[client.submit(remote.run, *arguments, pure=False)] = index
            for future in _as_completed(client, list(futures), address):
                job = running.pop(futures.pop(future))
                try:
                    outcome = pickle.loads(future.result())
                except CancelledError:  # Dask cancels every future when it loses its scheduler
                    raise _lost(address) from None
                except InputError:
                    raise
                except Exception as error:
                    outcome = failure(job, error)
                yield job, outcome
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.cancel(list(futures))
                    client.run(remote.release, needs.run, on_error="ignore")


def _as_completed(client: Any, futures: list[Any], address: str) -> Iterator[Any]:
    """Yield futures as they finish, and print a line whenever the cluster has no workers."""
    done: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    left, had_workers = len(futures), True
    futures.clear()  # a future keeps its result on a worker
    while left:
        try:
            yield done.get(timeout=_POLL_SECONDS)
            left -= 1
        except queue.Empty:
            try:
                has_workers = bool(client.nthreads())
            except (OSError, RuntimeError):
                raise _lost(address) from None
            if had_workers and not has_workers:
                say(f"waiting for workers to join the scheduler at {address}")
            had_workers = has_workers


def _lost(address: str) -> MnobenchError:
    return MnobenchError(f"lost the scheduler at {address}. Run again to resume.")


def _check_cluster(client: Any, needs: remote.Needs) -> None:
    """Raise `InputError` if the scheduler or a worker lacks something that the run needs.

    A worker that cannot be reached is passed over: it has probably just left the cluster, and
    each cell checks its own worker anyway.
    """
    # Ask for the version first, with the standard library alone: our own check needs mnobench.
    try:
        ours = client.run_on_scheduler(version, "mnobench")
    except PackageNotFoundError:
        ours = None
    workers = client.run(version, "mnobench", on_error="return")
    found = {"scheduler": ours} | {f"worker {address}": has for address, has in workers.items()}
    for who, theirs in found.items():
        if theirs != needs.versions["mnobench"] and not isinstance(theirs, OSError):
            has = f"has mnobench {theirs}" if isinstance(theirs, str) else "lacks mnobench"
            raise InputError(
                f"the Dask {who} {has}, but this run uses {needs.versions['mnobench']}."
            )
    for fault in client.run(remote.check, needs, on_error="return").values():
        if isinstance(fault, Exception) and not isinstance(fault, OSError):
            raise fault


def _needs(jobs: Sequence[Job]) -> remote.Needs:
    """What a worker must have to run these jobs."""
    parts = [part for job in jobs for part in job.parts]
    jobs = [each for job in jobs for each in job.lineage]
    files = {
        str(path): sha256
        for job in {job.needs.paths: job for job in jobs}.values()
        for path, (_, sha256) in zip(job.needs.paths, job.needs.files, strict=True)
    }
    installed = [part for part in parts if part.version]  # other code travels with the job
    modules = {
        "mnobench.execution.stages",
        *(type(part.component).__module__ for part in installed),
    }
    return remote.Needs(
        versions=library_versions() | {part.package: part.version for part in installed},
        modules={module: modules_digest(module) for module in sorted(modules)},
        files=files,
        device=jobs[0].device,
        threads=jobs[0].threads,
        run=f"mnobench-{uuid.uuid4().hex}",
    )
