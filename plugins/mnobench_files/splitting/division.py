"""The split settings of a card, and the splits that result."""

from dataclasses import dataclass, field

import numpy as np

from mnobench.api import Split
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.kinship import Kinship
from mnobench_files.splitting.units import Kind, Unit


@dataclass(frozen=True, kw_only=True)
class SplitSettings:
    """The split settings of a card. None leaves the choice to the data."""

    unit: Unit | None = None
    validation: float | None = None
    holdout: float | None = None
    test: float | None = None
    independent: bool | None = None
    table: bool = False


@dataclass(kw_only=True)
class Division:
    """The samples of each split, and what a certificate on them would cover."""

    unit: Kind
    kinship: Kinship
    by_operator: bool
    """Whether the test is meant to have new operators."""
    rows: dict[Split, tuple[Pool, Indices]] = field(default_factory=dict)
    """The numbers [A, U] of the samples of each split."""
    dependence: str | None = None
    """Why there is no certificate, or None if the rows are independent draws."""
    iid_training: bool = True
    scope: str = ""
    """What a certificate covers."""
    shift: str | None = None
    """Why a certificate would not cover the test files, or None if it would."""
    caveats: list[str] = field(default_factory=list)
    ordered_functions: bool = True
    """Whether an operator's functions are in file order, so that a subset must be random."""
    ordered_test: bool = False
    """Whether the test rows are in file order, so that a subset must be random."""
    ood_tested: int = 0
    """How many rows of `ood` are tested. The rest are held out."""

    def numbers(self, pool: Pool, samples: Indices) -> Indices:
        """The numbers that some samples of a pool have in `kinship`."""
        pools = list(self.kinship.pools)
        return samples + int(np.sum([len(other) for other in pools[: pools.index(pool)]]))
