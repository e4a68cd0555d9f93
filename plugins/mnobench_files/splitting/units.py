"""Which samples form one row of a split, and so count as one draw."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import pdtrc

from mnobench_files.layouts.labels import digests, numbered
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices

Unit = Literal["operator", "function"]
Kind = Literal[Unit, "group"]

FEW = 20
"""Fewer operators than this look hand-picked."""
MAX_PARAMETERS = 16
"""A longer alpha is taken for a function."""
_NEAR = 16  # steps of float32
_ATOMS = 0.1  # the share of alpha's values that may repeat, for the repeats to pass as chance
_DOUBT = (
    "needs to know which samples were drawn together, but values of alpha repeat unevenly. Give "
    "the arrays an `operator` axis, or give `group` a key that numbers the draws"
)


@dataclass(frozen=True, kw_only=True)
class Units:
    kind: Kind
    draws: Indices
    """For each sample, the number of the draw that it belongs to."""
    mixed: bool = False
    """Whether a draw holds several operators. Each sample is then a row of its own."""
    doubt: str | None = None
    """Why the draws cannot be told apart, or None if they can."""

    @property
    def count(self) -> int:
        return _count(self.draws)


def find_units(pool: Pool, unit: Unit, *, independent: bool) -> Units:
    """Groups samples into draws, for a split by `unit`.

    With `independent`, draws that the file lists separately stay separate even if their alpha is
    equal.
    """
    operators, groups = numbered(pool.operators), pool.groups
    if groups is not None:
        if _count(numbered(digests(groups, operators))) > _count(groups):
            return Units(kind="group", draws=groups, mixed=True)
        if unit == "function" or (independent and _count(groups) > _count(operators)):
            return Units(kind="group", draws=groups)
    elif unit == "function":
        return Units(kind="function", draws=np.arange(len(pool)))
    else:
        stated = _as_stated(pool, operators)
        if independent or _agree_by_rounding(pool, operators, stated.count - _count(operators)):
            return stated
    return Units(kind="operator", draws=operators)


def lists_operators(pool: Pool) -> bool:
    """Whether the files set out their operators along an axis."""
    members = pool.members
    return any(member.operators > 1 for member in members) and not any(
        p.alpha_varies for p in members
    )


def _as_stated(pool: Pool, operators: Indices) -> Units:
    """The draws as the files list them.

    Equal values of alpha may be one operator with many samples, or separate draws that agree.
    """
    steps = [
        np.arange(len(member)) % (1 if member.alpha_varies else member.width) == 0
        for member in pool.members
    ]
    draws = np.concatenate(steps).cumsum() - 1
    if lists_operators(pool) or _count(draws) == _count(operators):
        return Units(kind="operator", draws=draws)
    if np.ptp(np.bincount(operators)) == 0:  # chance would not give each value as many samples
        return Units(kind="operator", draws=operators)
    starts = np.flatnonzero(np.diff(operators, prepend=-1))
    if any(member.alpha_varies for member in pool.members):
        draws = np.arange(len(pool)) // np.gcd.reduce([*starts, len(pool)])
    repeats = np.bincount(operators[np.unique(draws, return_index=True)[1]])
    levels = len(repeats) < FEW and len(starts) > 2 * len(repeats)  # a few values, in no order
    if levels or (repeats > 1).mean() <= _ATOMS:
        return Units(kind="operator", draws=draws)
    return Units(kind="operator", draws=operators, doubt=_DOUBT)


def _agree_by_rounding(pool: Pool, operators: Indices, repeats: int) -> bool:
    """Whether float32 explains why so many draws repeat a value of alpha.

    Among 100,000 random numbers, hundreds are equal in float32. Then many more are nearly equal.
    """
    if not repeats or pool.values("alpha") not in range(1, MAX_PARAMETERS + 1):
        return False
    alpha = pool.read("alpha", np.unique(operators, return_index=True)[1]).flatten(1).numpy()
    gaps = np.abs(np.diff(alpha[np.lexsort(alpha.T[::-1])], axis=0))
    near = (gaps <= _NEAR * 2.0**-23 * np.abs(alpha).max(0)).all(1).sum()
    expected = near / _NEAR  # at most, since no value has a coarser rounding than the largest
    return repeats <= _ATOMS * len(alpha) and bool(pdtrc(repeats - 1, expected) > 0.01)


def _count(labels: Indices) -> int:
    return int(labels.max()) + 1
