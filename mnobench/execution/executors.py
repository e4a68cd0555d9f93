"""Where cells run. Each executor turns jobs into outcomes, in any order."""

import os
import queue
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from mnobench.errors import InputError
from mnobench.execution.gpus import visible_gpus
from mnobench.execution.job import Job
from mnobench.execution.stages import Event, Outcome, failure, run_cell
from mnobench.execution.worker import Worker, close_all, keep_freed_memory
from mnobench.identity.cache import Cache

Outcomes = Generator[tuple[Job, Outcome], None, None]
Tell = Callable[[Job, Event], None]


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_process(jobs: Sequence[Job], cache: Cache, tell: Tell) -> Outcomes:
    keep_freed_memory()
    for job in jobs:
        tell(job, None)
        yield job, run_cell(job, cache, partial(tell, job))


def in_worker(worker: Worker, job: Job, cache: Cache, tell: Tell, timeout: float | None) -> Outcome:
    """Run a cell in a worker process. If the process is lost, only this cell fails."""
    worker.dedicate(job.plugins)
    try:
        outcome = worker.call(run_cell, job, cache, timeout=timeout, listen=partial(tell, job))
    except InputError:
        raise
    except Exception as error:
        outcome = failure(job, error)
    if outcome.record.failed and job.device == "cuda":
        worker.restart()
    return outcome


def in_pool(
    jobs: Sequence[Job], cache: Cache, tell: Tell, *, workers: int, timeout: float | None
) -> Outcomes:
    devices = visible_gpus() if jobs and jobs[0].device == "cuda" else []
    pool = [
        Worker(job.threads, devices[i % len(devices)] if devices else None)
        for i, job in enumerate(jobs[:workers])
    ]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in pool:
        idle.put(worker)

    def run(job: Job) -> tuple[Job, Outcome]:
        worker = idle.get()
        try:
            tell(job, None)
            return job, in_worker(worker, job, cache, tell, timeout)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([threads.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        close_all(pool)
        threads.shutdown()
