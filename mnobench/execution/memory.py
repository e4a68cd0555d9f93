"""Estimates the memory and the disk that a cell needs, before anything large is allocated."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from mnobench.api import Problem
from mnobench.api.family import SplitName
from mnobench.api.memory import available_memory
from mnobench.data import mapping
from mnobench.data.dataset import SPLITS
from mnobench.data.drawing import values_per_function
from mnobench.errors import left_to_the_cell
from mnobench.execution.building import builder, count_parameters
from mnobench.execution.job import Job
from mnobench.fitting.assembly import Assembly
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest
from mnobench.isolation import isolated
from mnobench.results.text import byte_size
from mnobench.scoring.answers import KEPT_VALUES
from mnobench.suite.dataset_spec import DatasetSpec

_PROCESS = 400 * 10**6  # Python, torch and one block of data
_PER_HELD = 2  # a split is there twice while its blocks are joined
_PER_BLOCK = 12  # a block is drawn and scored in float64, with some copies
_PER_FUNCTION = {"train": 48, "validation": 16, "holdout": 48, "test": 128, "ood": 64}
"""Bytes for each function that stay in memory even for mapped data: ids, order, errors."""
_PER_PARAMETER = 36  # weights, gradients, four optimizer buffers, and the best and saved copies
_HELD: tuple[SplitName, ...] = ("train", "validation", "holdout")


@dataclass(frozen=True)
class Footprint:
    essential: int
    """Bytes for the data and the parameters."""
    working: int
    """Further bytes that the architecture asks for. Without them, the cell is skipped."""
    optional: int
    """Bytes that it takes only while memory is ample: kept predictions, and an adapter's copies."""
    disk: int
    """Bytes that large splits take in the cache."""
    remedy: str
    """Advice on how to reduce the largest part of `essential`."""

    @property
    def total(self) -> int:
        return self.essential + self.working + self.optional


def footprints(jobs: Sequence[Job], *, in_process: bool, timeout: float | None) -> list[Footprint]:
    """The estimate for each job. Jobs with the same model, shapes and batch share one build."""
    sizes, found = {}, []
    room = available_memory() // _PER_PARAMETER
    with builder(in_process=in_process, timeout=timeout) as call:
        datasets = {id(job.cell.dataset): job.cell.dataset for job in jobs}
        known = {key: (_data_size(d), _shape_digest(d.problem)) for key, d in datasets.items()}
        for job in jobs:
            entrant, (data, shape) = job.cell.model, known[id(job.cell.dataset)]
            recipes = [candidate.recipe for candidate in entrant.candidates]
            load = data.functions, max(r.batch for r in recipes), max(r.unroll for r in recipes)
            # A search may start from other settings than those of the entry.
            first = entrant.candidates[0].architecture
            settings = entrant.part.key if first is entrant.part.component else entrant.id
            key = shape, settings, job.needs.usage(entrant.part).key, entrant.parameters, load
            if key not in sizes:
                sizes[key] = call(_model_size, job, room, *load) or (0, 0, False)
            found.append(_footprint(data, *sizes[key]))
    return found


def _shape_digest(problem: Problem) -> str:
    keys, points = problem.encode()
    return digest(keys, {name: len(nodes) for name, nodes in points.items()})


def _footprint(data: "_DataSize", parameters: int, working: int, recasts: bool) -> Footprint:
    needs = data.needs | {"Choose a smaller model": _PER_PARAMETER * parameters}
    remedy = max(needs, key=needs.__getitem__)
    optional = data.answers + recasts * data.copies
    return Footprint(_PROCESS + sum(needs.values()), working, optional, data.disk, remedy)


class _DataSize(NamedTuple):
    functions: int
    """The number of training functions."""
    needs: dict[str, int]
    """Bytes of memory, by the advice that would reduce them."""
    disk: int
    answers: int
    copies: int


def _data_size(dataset: DatasetSpec) -> _DataSize:
    sizes = {split: _size(dataset, split) for split in SPLITS}
    large = {name: size.bytes for name, size in sizes.items() if size.bytes > mapping.HELD_BYTES}
    held = _PER_HELD * sum(sizes[name].bytes for name in _HELD if name not in large)
    listed = sum(_PER_FUNCTION[name] * size.functions for name, size in sizes.items())
    needs = {
        "Lower n_alpha, n_holdout or n_test": held + listed,
        "One operator's functions are held together: lower n_u, n_u_test or n_x": _PER_BLOCK
        * max(size.bytes // (size.rows or 1) for size in sizes.values()),
    }
    copies = {name: dataset.generated + (name in _HELD) for name in large}
    if "train" in large and dataset.card.noise_proxy:
        copies["train"] += 1
    disk = sum(copies[name] * size for name, size in large.items())
    answers = min(4 * KEPT_VALUES, sizes["test"].bytes + sizes["holdout"].bytes)
    recast = 2 * min(sizes["train"].bytes, int(mapping.SPARE * available_memory()))
    return _DataSize(sizes["train"].functions, needs, disk, answers, recast)


def refuse_too_large(jobs: Sequence[Job], needs: Sequence[Footprint], cache: Cache) -> None:
    free = available_memory()
    room = _free_disk(cache) if any(need.disk for need in needs) else 0
    for job, need in zip(jobs, needs, strict=True):
        if need.essential > free:
            raise job.cell.dataset.place.error(
                f"{job.cell} needs at least {byte_size(need.essential)} of memory, and "
                f"{byte_size(free)} is available. {need.remedy}."
            )
        if need.disk > room:
            raise job.cell.dataset.place.error(
                f"{job.cell} needs at least {byte_size(need.disk)} of disk in {cache.root}, and "
                f"{byte_size(room)} is available. Lower its sizes, or set MNOBENCH_CACHE."
            )


def _free_disk(cache: Cache) -> int:
    """The free disk space, plus that of cached samples, since the run may reuse those."""
    folder = next(path for path in (cache.root, *cache.root.parents) if path.exists())
    held = (stat.st_size for stage in ("draws", "splits") for _, stat in cache.files(stage))
    return shutil.disk_usage(folder).free + sum(held)


def _model_size(
    job: Job, room: int, functions: int, batch: int, unroll: int
) -> tuple[int, int, bool]:
    """The number of parameters, the working bytes, and whether the samples are recast."""
    entrant, working, recasts = job.cell.model, 0, False
    assembly = Assembly(entrant.candidates[0].architecture, job.cell.dataset.problem)
    with suppress(Exception, SystemExit):  # the cell will report what is wrong
        working = assembly.working_bytes(functions, batch, unroll)
        recasts = assembly.recasts
    return entrant.parameters or count_parameters(assembly, room), working, recasts


class _Size(NamedTuple):
    rows: int
    functions: int
    bytes: int


def _size(dataset: DatasetSpec, split: SplitName) -> _Size:
    request = dataset.requests[split]
    n_u = request.n_u
    if n_u is None and request.n_alpha:
        with left_to_the_cell(), dataset.place.blamed(), isolated():
            n_u = dataset.family.component.draw(replace(request, n_alpha=1)).y.shape[1]
    functions = request.n_alpha * (n_u or 0)
    alpha = dataset.problem.alpha.size * dataset.problem.alpha.channels  # once for each operator
    values = functions * (values_per_function(dataset.problem, request) - alpha)
    return _Size(request.n_alpha, functions, 4 * (values + request.n_alpha * alpha) + 8 * functions)
