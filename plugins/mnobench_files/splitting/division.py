"""What a card asks of the splits, and what it gets."""

from dataclasses import dataclass, field

from mnobench.api import Split
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.splitting.units import (
    Kind,
    Unit,
)


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What a card asks for. None leaves the choice to the data."""

    unit: Unit | None = None
    validation: float | None = None
    holdout: float | None = None
    test: float | None = None
    independent: bool | None = None
    table: bool = False


@dataclass(kw_only=True)
class Division:
    unit: Kind
    rows: dict[Split, tuple[Pool, Indices]] = field(default_factory=dict)
    """The numbers [A, U] of the samples of each split."""
    dependence: str | None = None
    """Why rows are not independent draws."""
    iid_training: bool = True
    scope: str = ""
    shift: str | None = None
    caveats: list[str] = field(default_factory=list)
    corrections: set[str] = field(default_factory=set)
    ordered_functions: bool = True
    ordered_test: bool = False
    """Whether these are in the order of someone's files, so that the first are no fair choice."""
    ood_tested: int = 0
    """How many rows of `ood` are tested, where the others are held out."""
