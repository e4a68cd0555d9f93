"""The result of splitting a card's files."""

from dataclasses import dataclass, field

from mnobench.api import Split
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.sets import Relations
from mnobench_files.splitting.draws import Kind


@dataclass(kw_only=True)
class Splits:
    """The samples of each split, and what a certificate on them would cover."""

    unit: Kind
    relations: Relations
    by_operator: bool
    """Whether the test is meant to have new operators."""
    rows: dict[Split, tuple[Pool, Indices]] = field(default_factory=dict)
    """The numbers [A, U] of the samples of each split."""
    dependence: str | None = None
    """Why there is no certificate, or None if the rows are independent draws."""
    undeclared: bool = False
    """Whether the only reason is that the card does not say how the samples were drawn."""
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
    failed: int = 0
    """How many samples were left out, because they lack values."""
    ood_tested: int = 0
    """How many rows of `ood` are tested. The rest are held out."""

    def offset(self, pool: Pool) -> int:
        """The number that the first sample of a pool has in `relations`."""
        pools = self.relations.pools
        return sum(map(len, pools[: pools.index(pool)]))
