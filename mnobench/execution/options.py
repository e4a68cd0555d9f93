"""The options of a run, and the jobs that they make of a plan."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import torch

from mnobench.errors import InputError
from mnobench.execution.job import Job
from mnobench.identity.cache import Cache
from mnobench.identity.dependencies import Dependencies, Survey
from mnobench.suite.cell import Cell
from mnobench.suite.overrides import Overrides
from mnobench.suite.plan import Plan


@dataclass(frozen=True, kw_only=True)
class Options:
    """Only `overrides`, `device`, `threads` and `deterministic` can change a cell's result."""

    out: Path | None = None
    overrides: Overrides = field(default_factory=Overrides)
    workers: int | None = None
    threads: int = 1
    device: str = "auto"
    deterministic: bool = False
    cache: bool = True
    scheduler: str | None = None
    shard: str = "1/1"
    cells: Collection[tuple[str, str, int]] | None = None
    """If given, only the cells with these labels and seeds run, and none is marked as left over."""
    debug: bool = False

    def __post_init__(self) -> None:
        if self.device not in ("auto", "cpu", "cuda"):
            raise InputError(f'device: expected auto, cpu or cuda, got "{self.device}"')
        if (self.workers or 0) < 0:
            raise InputError(f"workers: expected 0 or more, got {self.workers}")
        if self.scheduler and self.workers is not None:
            raise InputError("workers and scheduler exclude each other: Dask has its own workers")
        if self.debug and (self.scheduler or self.workers):
            raise InputError("debug runs in this process, so it takes no workers or scheduler")
        if self.debug:
            object.__setattr__(self, "workers", 0)
        self.share()

    def share(self) -> slice:
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", self.shard)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f'shard: expected I/N with I from 1 to N, got "{self.shard}"')
        return slice(int(match[1]) - 1, None, int(match[2]))

    def resolved_device(self) -> str:
        if self.device == "auto":
            return "cuda" if torch.cuda.is_available() and not self.scheduler else "cpu"
        if self.device == "cuda" and not self.scheduler and not torch.cuda.is_available():
            raise InputError(f"device: torch {torch.__version__} finds no CUDA device here")
        return self.device


def make_jobs(plan: Plan, options: Options, cache: Cache) -> list[Job]:
    """This shard's jobs, ordered by model.

    In that order, consecutive jobs need different data, so no worker waits while another draws.
    Dealing the jobs out in turn also gives every shard its share of the slow models.
    """
    models = {label: i for i, label in enumerate(dict.fromkeys(c.model.label for c in plan.cells))}
    cells = sorted(plan.cells, key=lambda c: (models[c.model.label], c.seed))[options.share()]
    if options.cells is not None:
        cells = [c for c in cells if (c.dataset.label, c.model.label, c.seed) in options.cells]
    device = options.resolved_device()
    survey = Survey(cache, elsewhere=bool(options.scheduler))

    found: dict[tuple[int, ...], Dependencies] = {}  # cells share these objects across seeds

    def job(cell: Cell) -> Job:
        family, candidates = cell.dataset.family, cell.model.candidates
        if (key := tuple(map(id, (family, candidates, cell.bounds, cell.metrics)))) not in found:
            found[key] = survey.find(family, cell.parts, [c.architecture for c in candidates])
        return Job(
            cell=cell,
            needs=found[key],
            device=device,
            threads=options.threads,
            deterministic=options.deterministic or torch.are_deterministic_algorithms_enabled(),
            first_seed=plan.cells[0].seed,
            parent=job(cell.parent) if isinstance(cell.parent, Cell) else None,
            debug=options.debug,
        )

    return [job(cell) for cell in cells]
