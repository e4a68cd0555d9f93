"""Runs a suite: plans it, reuses what is cached, and stores each cell as it finishes."""

import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import torch

from mnobench.errors import InputError
from mnobench.registry import Registry
from mnobench.results.records import Record
from mnobench.results.store import slug, write_cell
from mnobench.runner.cache import Cache, default_root
from mnobench.runner.executors import Outcomes, available_cores, in_pool, in_process
from mnobench.runner.job import Job, file_digest
from mnobench.runner.progress import Reporter
from mnobench.runner.source import Source
from mnobench.runner.stages import Outcome, labels
from mnobench.suite.overrides import Overrides
from mnobench.suite.plan import Plan, SuiteSource, make_plan


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to run a suite. Only the device and the threads can change a result."""

    out: Path | None = None
    overrides: Overrides = field(default_factory=Overrides)
    workers: int | None = None
    threads: int = 1
    device: str = "auto"
    cache: bool = True


def run_suite(
    source: SuiteSource, options: Options, registry: Registry | None = None
) -> list[Record]:
    plan = make_plan(source, registry or Registry.installed(), options.overrides)
    out = options.out or Path("results", slug(plan.name))
    records = []
    with ExitStack() as stack:
        scratch = None if options.cache else stack.enter_context(tempfile.TemporaryDirectory())
        cache = Cache(Path(scratch) if scratch else default_root())
        jobs = make_jobs(plan, options, cache)
        waiting = [job for job in jobs if _cached(job, cache) is None]
        _read_all_files(waiting, cache)
        _prepare(out)

        reporter = stack.enter_context(Reporter(len(jobs)))
        pending = {job.cell.position for job in waiting}
        for job in jobs:
            if job.cell.position not in pending:
                if outcome := _cached(job, cache):
                    records.append(write_cell(out, outcome.record, outcome.weights))
                    reporter.finished(job, outcome.record, cached=True)
                else:  # the cache was cleared just now
                    waiting.append(job)
        for job, outcome in stack.enter_context(
            closing(_execute(waiting, plan, options, cache, reporter))
        ):
            _remember(job, outcome, cache)
            records.append(write_cell(out, outcome.record, outcome.weights))
            reporter.finished(job, outcome.record)
    return sorted(records, key=lambda record: record.position)


def make_jobs(plan: Plan, options: Options, cache: Cache) -> list[Job]:
    device = _device(options.device)
    families = {id(cell.dataset.family): cell.dataset.family.component for cell in plan.cells}
    files = {
        key: tuple((path.name, file_digest(path, cache)) for path in family.files())
        for key, family in families.items()
    }
    return [
        Job(cell=cell, files=files[id(cell.dataset.family)], device=device, threads=options.threads)
        for cell in plan.cells
    ]


def _device(name: str) -> str:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f'device: expected auto, cpu or cuda, got "{name}"')
    if name == "cpu" or not torch.cuda.is_available():
        if name == "cuda":
            raise InputError(f"device: torch {torch.__version__} finds no CUDA device here")
        return "cpu"
    return "cuda"


def _prepare(out: Path) -> None:
    try:
        (out / "records").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot hold results: {error.strerror}") from None


def _read_all_files(jobs: list[Job], cache: Cache) -> None:
    """Find faults in users' data now, and not after other cells have replaced their results."""
    for job in {j.dataset_id: j for j in jobs if not j.cell.dataset.generated}.values():
        source = Source(job, cache)
        for split in ("train", "validation", "holdout", "test", "ood"):
            for _ in source.blocks(source.request(split)):
                pass


def _execute(
    jobs: list[Job], plan: Plan, options: Options, cache: Cache, reporter: Reporter
) -> Outcomes:
    # Neighbours in this order need different data, so no worker waits while another draws.
    models = {label: i for i, label in enumerate(dict.fromkeys(j.cell.model.label for j in jobs))}
    jobs = sorted(jobs, key=lambda job: (models[job.cell.model.label], job.cell.seed))
    workers = options.workers
    if workers is None:
        workers = max(1, available_cores() // options.threads)
    if workers < 0:
        raise InputError(f"workers: expected 0 or more, got {workers}")
    if workers == 0:
        return in_process(jobs, cache, reporter.started)
    return in_pool(jobs, cache, reporter.started, workers=workers, timeout=plan.timeout)


def _cached(job: Job, cache: Cache) -> Outcome | None:
    stored = cache.get("cells", job.key)
    weights = cache.get("fits", job.fit_key) if stored else None
    if stored is None or weights is None:
        return None
    return Outcome(Record.model_validate_json(stored).model_copy(update=labels(job)), weights)


def _remember(job: Job, outcome: Outcome, cache: Cache) -> None:
    """Failures and skips are tried again next time: memory or an extra may be there by then."""
    if outcome.weights is not None and not outcome.record.failed:
        cache.fetch("fits", job.fit_key, lambda: outcome.weights or b"")
        cache.put("cells", job.key, outcome.record.model_dump_json().encode())
