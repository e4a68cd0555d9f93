"""Runs one cell through its cached stages. This is all that a worker does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from mnobench.api.data import counts
from mnobench.data.dataset import Dataset
from mnobench.errors import InputError, NotApplicable, describe
from mnobench.execution.job import Job
from mnobench.execution.recording import new_record
from mnobench.fitting.candidates import sized
from mnobench.fitting.saved import restore_weights
from mnobench.fitting.search import Search
from mnobench.fitting.trained import Trained
from mnobench.formats.models import read_header
from mnobench.formats.records import Record
from mnobench.hooks import Progress
from mnobench.identity.cache import Cache
from mnobench.identity.component import Part
from mnobench.identity.digests import digest, plain
from mnobench.identity.watch import Watch
from mnobench.isolation import isolated
from mnobench.results.store import record_path
from mnobench.results.text import printable
from mnobench.scoring.assessment import assess
from mnobench.scoring.witness import check_restored

Event = Progress | str | None
"""What a running cell tells: its figures, a line for the log, or just that it has started."""


@dataclass(frozen=True)
class Outcome:
    record: Record
    weights: bytes | None = None
    cacheable: bool = True


def labels(job: Job) -> dict[str, Any]:
    """The fields of a record that name its cell. No cache key depends on them."""
    cell = job.cell
    return {
        "suite": cell.suite,
        "position": cell.position,
        "dataset": cell.dataset.label,
        "model": cell.model.label,
        "seed": cell.seed,
        "rank_by": cell.rank_by,
    }


def bare_record(job: Job, **fields: Any) -> Record:
    entrant = job.cell.model
    settings = {
        "architecture": plain(entrant.candidates[0].architecture),
        "training": plain(entrant.candidates[0].recipe),
        "trials": len(entrant.candidates),
    }
    return new_record(
        job.cell,
        job.needs,
        machine={"device": job.device, "threads": job.threads},
        architecture=entrant.part.name,
        model_id=entrant.id,
        settings=settings | fields.pop("settings", {}),
        **labels(job),
        **fields,
    )


def run_cell(job: Job, cache: Cache, tell: Callable[[Event], None] = lambda _: None) -> Outcome:
    """Only bad input raises. Any other trouble becomes the cell's status."""
    try:
        with isolated(job.cell.seed), job.cell.model.part.noting_reads():
            torch.set_num_threads(job.threads)  # sums depend on it, so results would too
            return _run(job, cache, tell)
    except NotApplicable as reason:
        return Outcome(bare_record(job, status="skipped", reason=str(reason)))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        return failure(job, error)


def failure(job: Job, error: BaseException) -> Outcome:
    return Outcome(bare_record(job, status="failed", reason=describe(error)))


def _run(job: Job, shared: Cache, tell: Callable[[Event], None]) -> Outcome:
    cell, entrant = job.cell, job.cell.model
    watch = Watch(job.needs, cell.parts, shared)
    cache = watch.guarded_cache()
    dataset = Dataset(cell.dataset, cell.seed, cache, watch, job.device).vetted()

    def progress(**figures: Any) -> None:
        names = cell.dataset.label, entrant.label, cell.seed
        name = record_path(Path(), *names).stem
        tell(Progress(dataset=names[0], model=names[1], seed=cell.seed, name=name, **figures))

    def fetch(stage: str, bound: Part[Any] | None, compute: Callable[[], bytes]) -> bytes:
        if bound:
            return cache.fetch(stage, job.bound_key(bound), compute)
        if stage == "examples":
            return cache.fetch(stage, job.fit_key, compute)
        return cache.fetch("scores", digest(job.score_key, stage), compute)

    # The model is scored as restored from its file, so that the file reproduces the row.
    search = Search(
        entrant=entrant,
        dataset=dataset,
        cache=cache,
        key=job.key_of_fit,
        label=printable(str(cell)),
        tell=progress,
        note=tell,
    )
    header = read_header(weights := search.weights())
    info = header["fit"]
    candidate = sized(entrant, info["candidate"], dataset.problem)
    restored = partial(restore_weights, candidate.architecture, dataset.problem, weights)
    trained = Trained(restored, entrant, candidate, dataset)
    check_restored(trained.model.to(job.device), dataset.validation, info["testimony"])

    scores = assess(trained, dataset, cell, examples=job.keeps_examples, fetch=fetch)
    doubts = watch.doubts()
    scores["warnings"] += doubts
    record = bare_record(
        job,
        changed=watch.changed,
        **_sizes(dataset),
        **scores,
        parameters=trained.model.count_parameters(),
        steps=info["steps"] or None,
        fit_seconds=info["seconds"],
        fit_cpu_seconds=info["cpu_seconds"],
        history=[
            {k: v if k == "step" else float(f"{v:.7g}") for k, v in point.items()}
            for point in info["history"]
        ],
        settings={"architecture": header["settings"], "training": plain(candidate.recipe)},
    )
    return Outcome(record, weights, cacheable=not doubts)


def _sizes(dataset: Dataset) -> dict[str, int]:
    n_alpha, n_u, n_x, _ = dataset.train.y.shape
    if dataset.train.weights is not None:
        n_x = round(counts(dataset.train.weights[:4096]).double().mean().item())
    if dataset.problem.unit != "operator":
        rows = dataset.train.inputs.alpha.flatten(1).numpy()
        operators = len({hash((row + 0.0).tobytes()) for row in rows})  # -0.0 + 0.0 is 0.0
        n_alpha, n_u = operators, round(n_alpha * n_u / operators)
    return {"n_alpha": n_alpha, "n_u": n_u, "n_x": n_x}
