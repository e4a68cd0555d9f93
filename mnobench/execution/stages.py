"""Runs one cell through its cached stages. This is all that a worker does."""

import json
import platform
import traceback
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

from mnobench.api import BoundEstimator, Model
from mnobench.data.dataset import Source
from mnobench.errors import InputError, MnobenchError, NotApplicable
from mnobench.execution.job import Job, library_versions
from mnobench.fitting.saved import decode_model, encode_model, restore
from mnobench.fitting.search import fit_entrant, sized
from mnobench.formats.records import BoundRecord, Record
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest, plain
from mnobench.identity.watch import Watch, WatchedCache
from mnobench.isolation import isolated
from mnobench.scoring.bounds import Bounder
from mnobench.scoring.examples import find_examples
from mnobench.scoring.metrics import score_cell
from mnobench.scoring.witness import check_restored
from mnobench.suite.parts import Part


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


def card_keys(job: Job) -> dict[str, Any]:
    """The card as a record holds it. Some keys, such as `published`, are in no cache key."""
    keys = plain(job.cell.dataset.card)
    return {key: value for key, value in keys.items() if key not in ("name", "card", "summary")}


def _sources(job: Job, changed: Collection[Path]) -> dict[str, str]:
    """Digests of code and, for others' components, of the libraries and files that they use."""
    cell = job.cell
    found = {"family": cell.dataset.family.code, "architecture": cell.model.part.code}
    for part in (part for part in cell.parts if part.foreign):
        name = part.kind if part.kind in found else f"{part.kind} {part.label}"
        reach = job.reach(part)
        found[name] = part.code
        if uses := [sha256 for path, sha256 in reach.named.items() if path not in changed]:
            found[f"{name} files"] = digest(uses)
        if reach.code:
            found[f"{name} libraries"] = reach.code
    return found


def new_record(job: Job, changed: Collection[Path] = (), **fields: Any) -> Record:
    cell, card = job.cell, job.cell.dataset.card
    candidate = cell.model.candidates[0]
    described = {
        "family": card.family,
        "architecture": cell.model.part.name,
        "dataset_id": job.dataset_id,
        "model_id": cell.model.id,
        "data_corrections": list(cell.dataset.corrections.values()),
        "unit": cell.dataset.problem.unit,
        "noise": card.noise,
        "settings": {
            "dataset": card_keys(job),
            "architecture": plain(candidate.architecture),
            "training": plain(candidate.recipe),
            "trials": len(cell.model.candidates),
            "bounds": {part.label: part.settings for part in cell.bounds},
            "metrics": {p.label: {"metric": p.name, "settings": p.settings} for p in cell.metrics},
        }
        | fields.pop("settings", {}),
        "provenance": {
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {part.package: part.version for part in cell.parts} | library_versions(),
            "python": platform.python_version(),
            "platform": f"{platform.system()} {platform.machine()}",
            "device": job.device,
            "threads": job.threads,
            "files": [{"name": name, "sha256": sha256} for name, sha256 in job.files],
            "sources": _sources(job, changed),
        },
    }
    return Record(**labels(job), **described, **fields)


def run_cell(job: Job, cache: Cache) -> Outcome:
    """Only bad input raises. Any other trouble becomes the cell's status."""
    try:
        with isolated(job.cell.seed), job.cell.model.part.noting_reads():
            torch.set_num_threads(job.threads)  # sums depend on it, so results would too
            return _run(job, cache)
    except NotApplicable as reason:
        return Outcome(new_record(job, status="skipped", reason=str(reason)))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        return failure(job, error)


def failure(job: Job, error: BaseException) -> Outcome:
    return Outcome(new_record(job, status="failed", reason=describe(error)))


def describe(error: BaseException) -> str:
    if isinstance(error, MnobenchError):
        return str(error)
    # Code that was sent to a worker has lost its file name, but its module has not.
    places = [
        (Path(frame.f_globals.get("__file__") or frame.f_code.co_filename), frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    file, code, line = next((p for p in reversed(places) if "torch" not in p[0].parts), places[-1])
    return f"{type(error).__name__}: {error} (in {code.co_name}, {file.name} line {line})"


def _run(job: Job, shared: Cache) -> Outcome:
    watch = Watch(job, shared)
    cache = WatchedCache(shared.root, watch.doubts)
    source, entrant = Source(job, cache, watch), job.cell.model
    source.vet()
    problem = source.problem

    def fit() -> bytes:
        model, info = fit_entrant(entrant, source)
        architecture = sized(entrant, info.candidate, problem).architecture
        return encode_model(
            model, entrant.part.name, architecture, problem, plain(info), entrant.part.code
        )

    # The model is scored as restored from its file, so that the file reproduces the row.
    weights = cache.fetch("fits", job.fit_key, fit)
    header, _, state = decode_model(weights)
    info = header["fit"]
    candidate = sized(entrant, info["candidate"], problem)
    model = restore(candidate.architecture, problem, state)
    check_restored(model.to(job.device), source.validation, info["testimony"])

    def score() -> bytes:
        with isolated(job.cell.seed):
            return json.dumps(score_cell(model, source)).encode()

    scores = json.loads(cache.fetch("scores", job.score_key, score))
    examples = _examples(job, cache, model, source)
    bounder, bounds = Bounder(model.cpu(), candidate, source), []
    for part in job.cell.bounds:
        own = bounder
        if part.foreign:  # whatever it does to its model, the others have theirs
            fresh = restore(candidate.architecture, problem, decode_model(weights)[2])
            own = Bounder(fresh, candidate, source)
        bounds += _bound(job, cache, own, part)
    doubts = watch.doubts()
    scores["warnings"] += doubts
    record = new_record(
        job,
        watch.changed,
        **_sizes(source),
        **scores,
        parameters=model.count_parameters(),
        fit_seconds=info["seconds"],
        fit_cpu_seconds=info["cpu_seconds"],
        history=[{k: float(f"{v:.7g}") for k, v in point.items()} for point in info["history"]],
        examples=examples,
        bounds=bounds,
        settings={"architecture": header["settings"], "training": plain(candidate.recipe)},
    )
    return Outcome(record, weights, cacheable=not doubts)


def _examples(job: Job, cache: Cache, model: Model, source: Source) -> list[dict[str, Any]]:
    def compute() -> bytes:
        return json.dumps([found.model_dump() for found in find_examples(model, source)]).encode()

    key = job.examples_key
    return list(json.loads(cache.fetch("examples", key, compute))) if key else []


def _bound(
    job: Job, cache: Cache, bounder: Bounder, part: Part[BoundEstimator]
) -> list[BoundRecord]:
    def compute() -> bytes:
        with bounder.left_alone() if part.foreign else nullcontext():
            return json.dumps([record.model_dump() for record in bounder.records(part)]).encode()

    try:
        stored = json.loads(cache.fetch("bounds", job.bound_key(part), compute))
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        return [BoundRecord(name=part.label, status="failed", reason=describe(error))]
    return [BoundRecord(**fields) for fields in stored]


def _sizes(source: Source) -> dict[str, int]:
    n_alpha, n_u, n_x, _ = source.train.y.shape
    if source.problem.unit != "operator":
        alpha = source.train.inputs.alpha.flatten(1)
        operators = len(alpha.unique(dim=0)) if alpha.numel() else 1
        n_alpha, n_u = operators, round(n_alpha * n_u / operators)
    return {"n_alpha": n_alpha, "n_u": n_u, "n_x": n_x}
