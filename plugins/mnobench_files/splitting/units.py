"""Which samples the files list as one draw, and which values of alpha stand for one operator."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mnobench.api.marks import joined
from mnobench_files.layouts.labels import count, first_of_each, numbered, sizes
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.neighbours import MODES

Unit = Literal["operator", "function"]
Kind = Literal[Unit, "group"]

FEW = 20
"""With fewer draws than this, equal values of alpha are never taken for chance."""


def listed_draws(pools: Sequence[Pool], unit: Unit) -> Indices:
    """For each sample of the pools, a label of its group or of its operator as listed."""
    return numbered(np.concatenate([_listed(pool, unit, i) for i, pool in enumerate(pools)]))


def _listed(pool: Pool, unit: Unit, number: int) -> Indices:
    if pool.groups is not None:
        return pool.groups
    draws = np.arange(len(pool))
    if unit == "operator" and any(shard.alpha_varies for shard in pool.shards):
        starts = np.flatnonzero(np.diff(numbered(pool.operators), prepend=-1))
        draws //= np.gcd.reduce([*starts, len(pool)])
    elif unit == "operator":
        draws = np.concatenate([np.arange(len(m)) % m.width == 0 for m in pool.shards]).cumsum()
    return joined(draws, number)


def lists_operators(pool: Pool) -> bool:
    """Whether the files set out operators along an axis, with several functions for each."""
    shards = pool.shards
    varies = any(shard.alpha_varies for shard in shards)
    return any(shard.operators > 1 and shard.width > 1 for shard in shards) and not varies


def recurring(operators: Indices, draws: Indices, *, declared: bool) -> NDArray[np.int64]:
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
