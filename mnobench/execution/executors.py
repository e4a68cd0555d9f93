"""Where cells run. Each executor turns jobs into outcomes, in any order."""

import os
import queue
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from mnobench.errors import InputError
from mnobench.execution.job import Job
from mnobench.execution.stages import Outcome, failure, run_cell
from mnobench.execution.worker import Worker
from mnobench.identity.cache import Cache

Outcomes = Generator[tuple[Job, Outcome], None, None]


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_process(jobs: Sequence[Job], cache: Cache, started: Callable[[Job], None]) -> Outcomes:
    for job in jobs:
        started(job)
        yield job, run_cell(job, cache)


def in_worker(worker: Worker, job: Job, cache: Cache, timeout: float | None) -> Outcome:
    """The outcome of a cell in another process. If that is lost, only this cell fails."""
    worker.dedicate(frozenset(part.code for part in job.cell.parts if part.foreign))
    try:
        return worker.call(run_cell, job, cache, timeout=timeout)
    except InputError:
        raise
    except Exception as error:
        return failure(job, error)


def in_pool(
    jobs: Sequence[Job],
    cache: Cache,
    started: Callable[[Job], None],
    *,
    workers: int,
    timeout: float | None,
) -> Outcomes:
    pool = [Worker(job.threads) for job in jobs[:workers]]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in pool:
        idle.put(worker)

    def run(job: Job) -> tuple[Job, Outcome]:
        worker = idle.get()
        try:
            started(job)
            return job, in_worker(worker, job, cache, timeout)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([threads.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in pool:
            worker.close()
        threads.shutdown()
