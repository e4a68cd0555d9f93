"""One model on one data set with one seed: the unit that is run, cached and recorded."""

import pickle
from dataclasses import dataclass
from typing import Any

from mnobench.identity.component import Part
from mnobench.suite.exam import Exam
from mnobench.suite.models import Entrant
from mnobench.suite.pickling import pack
from mnobench.suite.schema import TrainedOn
from mnobench.suite.sweeps import Point
from mnobench.transfer.inheritance import Inheritance


@dataclass(frozen=True, kw_only=True)
class Cell(Exam):
    """One model on one data set with one seed."""

    suite: str
    position: int
    model: Entrant
    point: Point | None = None
    """The model's point in a sweep, if it is part of one."""
    parent: "Cell | Inheritance | None" = None
    trained_on: TrainedOn | None = None
    """What the suite says that the parent has seen."""

    @property
    def parts(self) -> tuple[Part[Any], ...]:
        return (self.model.part, *super().parts, *self.model.members)

    @property
    def name(self) -> str:
        """What `start_from` calls it."""
        return f"{self.dataset.label}/{self.model.label}"

    def __str__(self) -> str:
        return f"{self.dataset.label} / {self.model.label} / seed {self.seed}"

    # However a cell is pickled, it takes along the code of components that have no package.
    def __getstate__(self) -> bytes:
        return pack(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
