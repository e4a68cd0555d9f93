"""Runs a suite: plans it, reuses what is cached, and stores each cell as it finishes."""

from contextlib import closing
from pathlib import Path

from mnobench.api.memory import OVERESTIMATE, available_memory
from mnobench.data.dataset import SPLITS, Dataset
from mnobench.errors import left_to_the_cell
from mnobench.execution import memory
from mnobench.execution.cluster import on_cluster
from mnobench.execution.executors import Outcomes, Tell, available_cores, in_pool, in_process
from mnobench.execution.following import Followers
from mnobench.execution.gpus import room_on_gpus
from mnobench.execution.job import Job
from mnobench.execution.keeping import keep_suite, tag_of
from mnobench.execution.leftovers import mark_leftovers
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.outcomes import recall, remember
from mnobench.execution.output import leave_page, prepare_folder
from mnobench.execution.parents import check_parents
from mnobench.execution.progress import Reporter
from mnobench.execution.stages import Outcome
from mnobench.execution.stopping import sigterm_as_interrupt
from mnobench.fitting.checkpoints import interval
from mnobench.identity.cache import Cache, open_cache
from mnobench.identity.memo import remembering
from mnobench.identity.watch import Watch
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.results.store import slug, write_cell
from mnobench.storage.models import with_bands
from mnobench.storage.records import Record
from mnobench.suite.plan import Plan, SuiteInput, make_plan

_SMALL = 0.25  # of the free memory; a cell that needs less will not be killed for lack of it


def output_folder(plan: Plan, options: Options) -> Path:
    return options.out or Path("results", slug(plan.name))


@isolated()
def run_suite(
    source: SuiteInput, options: Options, registry: Registry | None = None
) -> list[Record]:
    records, registry = [], registry or Registry.installed()
    interval()  # a bad MNOBENCH_CHECKPOINT_SECONDS stops the run now, before any cell fails
    with sigterm_as_interrupt(), open_cache(options.cache) as cache:
        with remembering(cache):
            plan = make_plan(source, registry, options.overrides, download=True)
        out = output_folder(plan, options)
        jobs = make_jobs(plan, options, cache)
        waiting = [job for job in jobs if recall(job, cache) is None]
        workers = 0 if options.scheduler else _count_workers(waiting, options, plan.timeout, cache)
        check_parents(waiting, in_process=options.workers == 0, timeout=plan.timeout)
        _read_all_files(waiting, cache)
        prepare_folder(out)
        if options.cells is None:
            mark_leftovers(out, plan)
        if jobs:
            keep_suite(out, plan, map(tag_of, jobs))

        with Reporter(len(jobs)) as reporter:
            followers, waiting = Followers(plan, out, reporter), []
            for job in jobs:
                if outcome := recall(job, cache):
                    records.append(_store(out, job, outcome))
                    followers.finished(job, outcome.record, cached=True)
                else:
                    waiting.append(job)
            outcomes = _execute(waiting, plan, options, workers, cache, followers.tell)
            with closing(outcomes):
                for job, outcome in outcomes:
                    remember(job, outcome, cache)
                    records.append(_store(out, job, outcome))
                    followers.finished(job, outcome.record)
    if records:  # a shard may be empty
        leave_page(out)
    return sorted(records, key=lambda record: record.position)


def _store(out: Path, job: Job, outcome: Outcome) -> Record:
    """Write a cell's record and its model, with the bands that the cached weights lack."""
    record, weights = outcome.record, outcome.weights
    if weights is not None and record.bands:
        weights = with_bands(weights, record.bands, job.cell.dataset.problem.v.points)
    return write_cell(out, record, weights)


def _count_workers(jobs: list[Job], options: Options, timeout: float | None, cache: Cache) -> int:
    """The number of workers asked for, or as many as the cores and the memory allow.

    Raises `InputError` for a cell that is too large for this machine.
    """
    needs = memory.footprints(jobs, in_process=options.workers == 0, timeout=timeout)
    memory.refuse_too_large(jobs, needs, cache)
    if options.workers is not None:
        return options.workers
    free = available_memory()
    largest = max((need.total for need in needs if need.total <= OVERESTIMATE * free), default=1)
    most = available_cores() // options.threads
    if jobs and jobs[0].device == "cuda":
        # Fits that share a GPU slow each other down, which would eat into a budget in seconds.
        timed = any(c.recipe.seconds for job in jobs for c in job.cell.model.candidates)
        most = min(most, room_on_gpus(OVERESTIMATE * largest, alone=timed))
    elif len(jobs) == 1 and not (timeout or jobs[0].plugins) and needs[0].total < free * _SMALL:
        return 0  # there is no other cell to protect, and a worker would import torch again
    return max(1, min(most, free // largest))


def _read_all_files(jobs: list[Job], cache: Cache) -> None:
    """Find faults in users' data files before any cell replaces an earlier result."""
    for job in {j.dataset_id: j for j in jobs if not j.cell.dataset.generated}.values():
        watch = Watch(job.needs, job.cell.parts, cache)
        dataset = Dataset(job.cell.dataset, job.cell.seed, cache, watch, job.device)
        for split in SPLITS:
            with left_to_the_cell():
                for _ in dataset.split(split).clean().blocks():
                    pass


def _execute(
    jobs: list[Job], plan: Plan, options: Options, workers: int, cache: Cache, tell: Tell
) -> Outcomes:
    if jobs and options.scheduler:
        return on_cluster(
            jobs, tell, address=options.scheduler, use_cache=options.cache, timeout=plan.timeout
        )
    if workers == 0:
        return in_process(jobs, cache, tell)
    return in_pool(jobs, cache, tell, workers=workers, timeout=plan.timeout)
