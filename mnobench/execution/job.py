"""A cell with everything that its result depends on, and the cache keys made from that."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mnobench.api import BoundEstimator
from mnobench.identity.code import harness_digest
from mnobench.identity.component import Part
from mnobench.identity.dependencies import Dependencies
from mnobench.identity.digests import digest
from mnobench.suite.cell import Cell
from mnobench.suite.models import Entrant
from mnobench.tasks.base import tasks_digest


@dataclass(frozen=True, kw_only=True)
class Job:
    """A cell as it is sent to a worker."""

    cell: Cell
    needs: Dependencies = field(default_factory=Dependencies)
    device: str = "cpu"
    threads: int = 1
    deterministic: bool = False
    """Whether torch may use only algorithms that repeat their results exactly."""
    first_seed: int = 0
    """The suite's first seed. Only its cells store example plots, to keep records small."""
    parent: "Job | None" = None
    """With `start_from`, the job of the parent cell."""
    debug: bool = False

    @property
    def lineage(self) -> list["Job"]:
        return [self, *(self.parent.lineage if self.parent else ())]

    @property
    def plugins(self) -> frozenset[str]:
        """The code digest of each component from outside mnobench that this job runs."""
        return frozenset(part.code for part in self.parts if part.foreign)

    @property
    def parts(self) -> list[Part[Any]]:
        """Every component that this job runs, including its parents'."""
        return [part for job in self.lineage for part in job.cell.parts]

    @cached_property
    def dataset_id(self) -> str:
        return self.cell.dataset.id(self.needs.files)

    def key_of_fit(self, entrant: Entrant) -> str:
        cell, harness = self.cell, harness_digest("mnobench.execution.stages")
        data: tuple[object, ...] = (self.needs.key(cell.dataset.family), self.dataset_id, cell.seed)
        data += (cell.dataset.card.symmetries,) if cell.dataset.card.symmetries else ()
        model: tuple[str, ...] = (entrant.part.code, self.needs.usage(entrant.part).key, entrant.id)
        model += tuple(map(self.needs.key, entrant.members))
        model += (self.parent.fit_key,) if self.parent else ()
        machine = self.device, self.threads, self.deterministic
        return digest(harness, tasks_digest(cell.dataset.problem), data, model, machine)

    @cached_property
    def fit_key(self) -> str:
        return self.key_of_fit(self.cell.model)

    @cached_property
    def score_key(self) -> str:
        metrics = {part.label: self.needs.key(part) for part in self.cell.metrics}
        card = self.cell.dataset.card
        return digest(self.fit_key, metrics, card.test_grids, card.test_noise)

    @property
    def keeps_examples(self) -> bool:
        return self.cell.seed == self.first_seed

    def bound_key(self, bound: Part[BoundEstimator]) -> str:
        return digest(self.fit_key, bound.label, self.needs.key(bound), self._asked_of_bounds)

    @property
    def _asked_of_bounds(self) -> object:
        return self.cell.delta, self.cell.dataset.card.groups

    @cached_property
    def key(self) -> str:
        """The cache key of the cell's whole record."""
        bounds = [bound.label + self.needs.key(bound) for bound in self.cell.bounds]
        asked = bounds and (bounds, self._asked_of_bounds)
        return digest(self.score_key, self.keeps_examples, asked, self.cell.model.notes)
