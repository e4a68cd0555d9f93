"""Runs one cell through its cached stages. This is all that a worker does."""

import math
import os
import traceback
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from mnobench.api.data import counts
from mnobench.data.dataset import Dataset
from mnobench.errors import InputError, NotApplicable, NumericalError, describe
from mnobench.execution.job import Job
from mnobench.execution.recording import new_record
from mnobench.fitting.out_of_fold import OutOfFold, as_estimate
from mnobench.fitting.saved import restore_weights
from mnobench.fitting.search import Search
from mnobench.fitting.session import MAX_POINTS
from mnobench.fitting.sizing import sized
from mnobench.fitting.trained import Trained
from mnobench.hooks import Progress
from mnobench.identity.cache import Cache, using
from mnobench.identity.component import Part
from mnobench.identity.digests import digest, plain
from mnobench.identity.watch import Watch
from mnobench.isolation import isolated
from mnobench.results.store import record_path
from mnobench.results.text import printable
from mnobench.scoring.assessment import assess, require_new_test
from mnobench.scoring.consistency import check_restored
from mnobench.scoring.fitted import Fitted
from mnobench.storage.models import read_header, weights_digest, with_folds
from mnobench.storage.record_parts import Swept
from mnobench.storage.records import Record
from mnobench.suite.sweeps import Point
from mnobench.transfer.inheritance import Inheritance

_LONGEST_TRACEBACK = 20_000  # characters

Event = Progress | str | None
"""A report from a running cell: its progress, a line for the log, or None when it starts."""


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
        "model_sweep": _swept(cell.point),
        "dataset_sweep": _swept(cell.dataset.point),
    }


def _swept(point: Point | None) -> Swept | None:
    if point is None:
        return None
    return Swept(name=point.name, values=point.values, control=point.first)


def bare_record(job: Job, **fields: Any) -> Record:
    """A record with the cell's names, settings and provenance, and the given `fields`."""
    entrant = job.cell.model
    settings = {
        "architecture": plain(entrant.candidates[0].architecture),
        "training": plain(entrant.candidates[0].recipe),
        "trials": len(entrant.candidates),
        "revisions": entrant.revisions,
    }
    return new_record(
        job.cell,
        job.needs,
        machine={"device": job.device, "threads": job.threads},
        architecture=entrant.part.name,
        model_id=entrant.id,
        parameter_budget=entrant.parameters,
        settings=settings | fields.pop("settings", {}),
        **labels(job),
        **fields,
    )


def run_cell(job: Job, cache: Cache, tell: Callable[[Event], None]) -> Outcome:
    """Fit and score a cell. Bad input raises; any other error gives a failed or skipped record."""
    curve: deque[Progress] = deque(maxlen=MAX_POINTS)

    def follow(event: Event) -> None:
        if isinstance(event, Progress):
            if curve and curve[-1].trial != event.trial:
                curve.clear()
            curve.append(event)
        tell(event)

    try:
        with isolated(job.cell.seed), using(cache), job.cell.model.part.noting_reads():
            torch.set_num_threads(job.threads)  # sums depend on it, so results would too
            if job.deterministic:
                os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS needs it
                torch.use_deterministic_algorithms(True)
            return _run(job, cache, follow)
    except NotApplicable as reason:
        return Outcome(bare_record(job, status="skipped", reason=str(reason)))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        if job.debug:
            raise
        return failure(job, error, curve)


def curve_point(now: Progress) -> dict[str, float]:
    figures = {name: getattr(now, name) for name in ("step", "train", "validation", "seconds")}
    return {name: v for name, v in figures.items() if v is not None and math.isfinite(v)}


def failure(job: Job, error: BaseException, curve: Iterable[Progress] = ()) -> Outcome:
    record = bare_record(
        job,
        status="failed",
        reason=describe(error),
        traceback="".join(traceback.format_exception(error))[-_LONGEST_TRACEBACK:],
        history=[point for point in map(curve_point, curve) if "train" in point],
    )
    return Outcome(record)


def _search(job: Job, shared: Cache, tell: Callable[[Event], None]) -> Search:
    cell = job.cell
    watch = Watch(job.needs, cell.parts, shared)
    cache, parent = watch.checked_cache(), _parent(job, shared)
    names = cell.dataset.label, cell.model.label, cell.seed

    def progress(**figures: Any) -> None:
        name = record_path(Path(), *names).stem
        tell(Progress(dataset=names[0], model=names[1], seed=cell.seed, name=name, **figures))

    entrant = parent.settle(cell.model) if parent else cell.model
    dataset = Dataset(cell.dataset, cell.seed, cache, watch, job.device).vetted()
    if dataset.folds and parent:
        raise NotApplicable("`folds` tests every sample, and its parent may have seen some of them")
    return Search(
        entrant=entrant,
        dataset=dataset.learning(None, validates=entrant.validates) if dataset.folds else dataset,
        cache=cache,
        # `job.fit_key` is made from the suite's settings, before the parent's are filled in.
        key=lambda own: job.fit_key if own.id == entrant.id else job.key_of_fit(own),
        label=printable(str(cell)),
        tell=progress,
        note=tell,
        parent=parent,
    )


def _parent(job: Job, shared: Cache) -> Inheritance | None:
    """The weights to start from. A parent cell is fitted here if it is not in the cache yet."""
    if isinstance(saved := job.cell.parent, Inheritance):
        return replace(saved)  # the cell's own copy stays undecoded
    if job.parent is None:
        return None
    cell = job.parent.cell
    try:
        with isolated(cell.seed):
            return Inheritance(cell.name, _search(job.parent, shared, lambda _: None).weights())
    except (NotApplicable, NumericalError) as error:
        raise type(error)(f"its parent {cell.name}: {error}") from error


def _check_parent(job: Job, parent: Inheritance, dataset: Dataset) -> None:
    """Stops before the fit if the test could not show the error on new samples."""
    if not (job.cell.trained_on or dataset.recognises(parent.seen)):
        raise InputError(
            f"{job.cell}: start_from: {parent.name} does not list the rows of the files that it "
            "was trained on, since an earlier mnobench saved it. Fit it again or, if it has seen "
            "no sample of this card, give this model `trained_on: nothing`"
        )
    require_new_test(dataset.new_to(parent.seen))


def _trained(search: Search, weights: bytes) -> tuple[Trained, dict[str, Any]]:
    """A search's model on the device, and the header of its file."""
    entrant, dataset, header = search.entrant, search.dataset, read_header(weights)
    candidate = sized(entrant, header["fit"]["candidate"], dataset.problem)
    restored = partial(restore_weights, candidate.architecture, dataset.problem, weights)
    trained = Trained(restored, entrant, candidate, dataset, search.parent)
    check_restored(
        trained.model.to(dataset.device), dataset.validation, header["fit"]["predictions"]
    )
    return trained, header


def _run(job: Job, shared: Cache, tell: Callable[[Event], None]) -> Outcome:
    search = _search(job, shared, tell)
    entrant, dataset, cache = search.entrant, search.dataset, search.cache

    if search.parent:
        _check_parent(job, search.parent, dataset)
    # The model is scored as restored from its file, so that the file reproduces the row.
    trained, header = _trained(search, weights := search.weights())
    info = header["fit"]
    fitted: Fitted = trained
    if dataset.folds:
        folds = [search.of_fold(fold) for fold in range(dataset.folds.count)]
        files = [fold.weights() for fold in folds]
        fitted = OutOfFold(
            trained, [_trained(*pair)[0] for pair in zip(folds, files, strict=True)], dataset
        )
        weights = with_folds(weights, files)
    fit = weights_digest(weights)

    def fetch(stage: str, bound: Part[Any] | None, compute: Callable[[], bytes]) -> bytes:
        asked = job.fit_key if stage == "examples" else job.score_key
        key = digest(job.bound_key(bound) if bound else asked, stage, fit)
        return cache.fetch(stage if bound or stage == "examples" else "scores", key, compute)

    scores = assess(
        fitted, dataset, job.cell, examples=job.keeps_examples, debug=job.debug, fetch=fetch
    )
    scores = as_estimate(scores, dataset) if dataset.folds else scores
    uncached = dataset.watch.reasons_not_to_cache()
    scores["warnings"] += [*entrant.notes, *info["notes"], *uncached]
    scores["costs"]["peak_bytes"] = info["peak_bytes"]
    record = bare_record(
        job,
        changed=dataset.watch.changed,
        **_sizes(dataset.learning(None, validates=False) if dataset.folds else dataset),
        **scores,
        parameters=trained.model.count_parameters(),
        steps=info["steps"] or None,
        fit_seconds=info["seconds"],
        fit_cpu_seconds=info["cpu_seconds"],
        validation=info.get("validation") if entrant.validates or not dataset.folds else None,
        trials=info.get("trials", []),
        parent=info["parent"],
        history=[
            {k: v if k == "step" else float(f"{v:.7g}") for k, v in point.items()}
            for point in info["history"]
        ],
        settings={"architecture": header["settings"], "training": plain(trained.candidate.recipe)},
    )
    return Outcome(record, weights, cacheable=not uncached)


def _sizes(dataset: Dataset) -> dict[str, int]:
    n_alpha, n_u, n_x, _ = dataset.train.y.shape
    if dataset.train.weights is not None:
        n_x = round(counts(dataset.train.weights[:4096]).double().mean().item())
    if dataset.problem.unit != "operator":
        rows = dataset.train.inputs.alpha.flatten(1).numpy()
        operators = len({hash((row + 0.0).tobytes()) for row in rows})  # -0.0 + 0.0 is 0.0
        n_alpha, n_u = operators, round(n_alpha * n_u / operators)
    return {"n_alpha": n_alpha, "n_u": n_u, "n_x": n_x}
