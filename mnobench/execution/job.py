"""A cell with all that its result depends on, and the cache keys that follow from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mnobench.api import BoundEstimator, Draw
from mnobench.identity.digests import digest, modules_digest
from mnobench.identity.reach import LIBRARIES, Reach
from mnobench.suite.parts import Part
from mnobench.suite.plan import Cell


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def _harness(module: str) -> str:
    return digest(library_versions(), modules_digest(module))


@dataclass(frozen=True, kw_only=True)
class Job:
    """What a worker is sent."""

    cell: Cell
    files: tuple[tuple[str, str], ...] = ()
    """The name and digest of each data file."""
    paths: tuple[Path, ...] = ()
    """Where those are."""
    reaches: Mapping[tuple[str, str], Reach] = field(default_factory=dict)
    """By the kind and label of each component."""
    device: str = "cpu"
    threads: int = 1
    first_seed: int = 0
    """Only cells with the suite's first seed keep examples, so that records stay small."""

    @cached_property
    def dataset_id(self) -> str:
        """Names the data by their description, so that it is the same on every machine."""
        dataset = self.cell.dataset
        requests = [dataset.request(s, 0) for s in ("train", "validation", "holdout", "test")]
        card = dataset.card
        noise = (card.noise, card.outliers, card.outlier_size) if card.outliers else card.noise
        described = (card.family, card.settings, card.revision, noise, requests, self.files)
        return digest(*described, *sorted(dataset.corrections))

    def reach(self, part: Part[Any]) -> Reach:
        return self.reaches.get((part.kind, part.label), Reach())

    def _key(self, part: Part[Any]) -> str:
        return digest(part.key, self.reach(part).key)

    def draw_key(self, request: Draw) -> str:
        family = self._key(self.cell.dataset.family)
        return digest(_harness("mnobench.data.dataset"), family, self.files, request)

    @cached_property
    def fit_key(self) -> str:
        cell = self.cell
        data = (self._key(cell.dataset.family), self.dataset_id, cell.seed)
        model = (cell.model.part.code, self.reach(cell.model.part).key, cell.model.id)
        return digest(_harness("mnobench.execution.stages"), data, model, self.device, self.threads)

    @cached_property
    def score_key(self) -> str:
        return digest(self.fit_key, {part.label: self._key(part) for part in self.cell.metrics})

    @cached_property
    def examples_key(self) -> str | None:
        return digest(self.fit_key, "examples") if self.cell.seed == self.first_seed else None

    def bound_key(self, bound: Part[BoundEstimator]) -> str:
        return digest(self.fit_key, bound.label, self._key(bound), self.cell.delta)

    @cached_property
    def key(self) -> str:
        bounds = [self.bound_key(bound) for bound in self.cell.bounds]
        return digest(self.score_key, self.examples_key, bounds)
