"""Works out which samples are one random draw, and whether the draws are independent."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mnobench import InputError
from mnobench.api import Family
from mnobench.api.marks import joined
from mnobench_files.layouts.labels import count, first_of_each, isolated, numbered, sizes
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.neighbours import MODES
from mnobench_files.relations.search import RelationSearch
from mnobench_files.relations.sets import GROUP, Relation, Relations
from mnobench_files.splitting.stated import Rows, StatedSplit

Unit = Literal["operator", "function"]
Kind = Literal[Unit, "group"]

FEW = 20
"""With fewer draws than this, equal values of alpha are never taken for chance."""
SAME_ALPHA = "have the same alpha"


@dataclass(frozen=True, kw_only=True)
class SplitSettings:
    """The split settings of a card. None leaves the choice to the data."""

    unit: Unit | None = None
    validation: float | None = None
    holdout: float | None = None
    test: float | None = None
    independent: bool | None = None
    rows: Rows | None = None
    table: bool = False


class Draws:
    """The samples of `path`, and of any test and `ood` files, grouped into random draws.

    `unit` is what the split keeps together, and `kind` what a draw is called. `labels` has the
    number of each sample's draw, and the slice `own` picks the samples of `path`.
    """

    def __init__(
        self,
        pool: Pool,
        test: Pool | None,
        ood: Pool | None,
        settings: SplitSettings,
        family: Family | None = None,
    ) -> None:
        self.pool, self.test, self.ood, self.settings = pool, test, ood, settings
        pools = list(filter(None, (pool, test, ood)))
        self.own, self.operators = slice(len(pool)), count(pool.operators)
        self.stated = StatedSplit(settings.rows, pool, test) if settings.rows else None
        self.unit, self.relations = self._choose_unit(), Relations(pools, family)
        operators = np.concatenate([each.operators for each in pools])
        listed = numbered(np.concatenate([_listed(p, self.unit, i) for i, p in enumerate(pools)]))
        self._mixed = count(joined(listed, operators)[self.own]) > count(listed[self.own])
        if self._mixed and settings.unit == "operator":
            raise InputError(
                f"split: the groups of {pool.name} hold several operators each, so a split by "
                "operator would cut them apart. Leave out `split` or `group`"
            )
        self.fixed = self.operators > 1 and self.unit == "function" and not self._mixed
        """Whether the samples come from a few fixed operators, which all splits share."""
        declared = bool(settings.independent) or self._mixed
        self.recurring = _recurring(pool.operators, listed[self.own], declared=declared)
        self.relations.sets = listed
        if self.unit == "operator":
            same = isolated(operators, np.isin(operators, self.recurring))
            self.relations.add(Relation(same, SAME_ALPHA))
        stated, self.search = self.relations.sets, RelationSearch(self.relations)
        self.search.run(confirm=self.stated is not None)
        self.unbalanced = _is_unbalanced(self.relations.sets[self.own], stated[self.own])
        self.as_listed = self.unbalanced or bool(self.stated and settings.independent is False)
        """Whether the draws are those that the card lists, whatever relations were found."""
        # A row has one alpha, and meshes of one size.
        nodes = [p.nodes(np.arange(len(p))) for p in pools] if pool.spaces["y"].most else [[0]]
        units = stated if self.as_listed else self.relations.sets
        self.labels = numbered(joined(units, operators, np.concatenate(nodes)))
        self.kind = self._kind()
        self.dependence = self._known_dependence()

    def _choose_unit(self) -> Unit:
        settings, pool, test = self.settings, self.pool, self.test
        if self.stated:
            operators = np.concatenate([each.operators for each in filter(None, (pool, test))])
            tested, trained = (operators[self.stated.names == s] for s in ("test", "train"))
            possible = not np.isin(tested, trained).all()
            reason = "every operator of the test is also in the training rows"
        elif test is None:
            possible, reason = self.operators > 1, "there is only one"
        else:
            possible = not np.isin(test.operators, pool.operators).all()
            reason = f"every operator of {test.name} is also in the training files"
        if self.operators == 1 and _lists_operators(pool):  # their alpha is hidden
            possible |= bool(settings.independent) or pool.shards[0].operators >= FEW
        if possible and pool.spaces["y"].most:
            possible = (
                count(joined(pool.operators, pool.nodes(np.arange(len(pool))))) == self.operators
            )
            reason = "the meshes of one operator differ in size, so each function stands alone"
        if settings.unit == "operator" and not possible:
            raise InputError(f"split: the test needs operators of its own, but {reason}")
        return settings.unit or ("operator" if possible else "function")

    def _kind(self) -> Kind:
        grouped = self.pool.groups is not None
        if self.unit == "operator":
            return "group" if grouped and (self._mixed or len(self.recurring)) else "operator"
        return "group" if grouped or count(self.labels[self.own]) < len(self.pool) else "function"

    def _known_dependence(self) -> str | None:
        """Why the sets are not independent draws from one distribution, whatever the card says."""
        counts = np.bincount(self.relations.sets[self.own])
        if self.settings.independent is False:
            return f"the card says that the {self.kind}s are not independent"
        if self.relations.series is not None:
            return "needs independent samples, but these are one series in time"
        if self.fixed:
            return (
                f"needs samples from one distribution, but these come from {self.operators:,} "
                "fixed operators. One operator's samples alone can be certified"
            )
        if self.stated and self.relations.crossed:
            return (
                f"needs unrelated draws, but samples that {self.relations.crossed[0].reason} run "
                "across them. Without `rows`, the split keeps those apart"
            )
        if self.unbalanced:
            return (
                "needs draws of equal weight, but some sets of related samples are far larger than "
                "others. Leave out the repeats, or run the large sets as a file of their own"
            )
        if self.pool.groups is None and counts.max() > max(5 * counts.mean(), counts.sum() / 20):
            return (
                f"needs draws of equal weight, but {counts.max():,} of the {counts.sum():,} "
                f"samples belong together, and most others stand alone. {GROUP}"
            )
        return None


def _listed(pool: Pool, unit: Unit, number: int) -> Indices:
    """For each sample of a pool, a label of its group or of its operator as listed."""
    if pool.groups is not None:
        return pool.groups
    draws = np.arange(len(pool))
    if unit == "operator" and any(shard.alpha_varies for shard in pool.shards):
        starts = np.flatnonzero(np.diff(numbered(pool.operators), prepend=-1))
        draws //= np.gcd.reduce([*starts, len(pool)])
    elif unit == "operator":
        draws = np.concatenate([np.arange(len(m)) % m.width == 0 for m in pool.shards]).cumsum()
    return joined(draws, number)


def _lists_operators(pool: Pool) -> bool:
    """Whether the files set out operators along an axis, with several functions for each."""
    shards = pool.shards
    varies = any(shard.alpha_varies for shard in shards)
    return any(shard.operators > 1 and shard.width > 1 for shard in shards) and not varies


def _recurring(operators: Indices, draws: Indices, *, declared: bool) -> Indices:
    """The values of alpha that separate draws share by chance, as a term that is often 0.

    New draws have these values too. Any other value is one operator, however often it is listed.
    """
    if count(operators) == 1:
        return operators[:1]
    listed = operators[first_of_each(joined(operators, draws))]
    repeated = np.unique(listed[sizes(listed) > 1])
    in_blocks = np.count_nonzero(np.diff(listed)) < 2 * count(listed)
    # A design gives each of its values equally often, or one after the other.
    levels = (
        declared and not in_blocks and (np.ptp(sizes(listed)) > 0 or len(listed) > count(draws))
    )
    by_chance = (sizes(listed) == 1).sum() >= FEW or (levels and count(draws) >= FEW)
    return repeated if by_chance and len(repeated) <= MODES else repeated[:0]


def _is_unbalanced(sets: Indices, stated: Indices) -> bool:
    """Whether giving all sets one weight would move over a quarter of the stated draws' weight."""
    counts = np.bincount(sets[first_of_each(stated)])
    counts = counts[counts > 0]
    return bool(np.abs(counts / counts.sum() - 1 / len(counts)).sum() / 2 > 0.25)
