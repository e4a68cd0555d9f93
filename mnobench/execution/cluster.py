"""Runs cells on Dask distributed. Workers draw their own data and keep their own caches."""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import cloudpickle

from mnobench.errors import InputError, MnobenchError
from mnobench.execution import remote
from mnobench.execution.executors import Outcomes
from mnobench.execution.job import Job
from mnobench.execution.stages import failure
from mnobench.identity.code import library_versions, modules_digest


def on_cluster(
    jobs: Sequence[Job], *, address: str, use_cache: bool, timeout: float | None
) -> Outcomes:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "mnobench[dask]"') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None

    with client:
        needs, futures = _needs(jobs), {}
        try:
            _check_workers(client, needs)
            for job in jobs:
                payload = cloudpickle.dumps(job)
                future = client.submit(remote.run, needs, payload, use_cache, timeout, pure=False)
                futures[future] = job
            for future in as_completed(futures, loop=client.loop):
                job = futures.pop(future)
                if future.cancelled():
                    raise MnobenchError(f"lost the scheduler at {address}. Run again to resume.")
                try:
                    outcome = pickle.loads(future.result())
                except InputError:
                    raise
                except Exception as error:
                    outcome = failure(job, error)
                yield job, outcome
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.cancel(list(futures))
                    client.run(remote.release, on_error="ignore")


def _check_workers(client: Any, needs: remote.Needs) -> None:
    # This comes first and uses only the standard library: such a worker cannot load our check.
    for worker, found in client.run(version, "mnobench", on_error="return").items():
        if found != needs.versions["mnobench"]:
            has = f"has mnobench {found}" if isinstance(found, str) else "lacks mnobench"
            raise InputError(
                f"the Dask worker {worker} {has}, but this run uses {needs.versions['mnobench']}."
            )
    client.run(remote.check, needs)


def _needs(jobs: Sequence[Job]) -> remote.Needs:
    parts = [part for job in jobs for part in job.cell.parts]
    files = {
        str(path): sha256
        for job in {job.dataset_id: job for job in jobs}.values()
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
    )
