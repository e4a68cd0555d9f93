"""Finds the columns that name what several samples come from, such as a specimen or a run."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, fdtri

from mnobench import InputError
from mnobench.api.marks import joined, mark
from mnobench_files.layouts.labels import count
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.shard import Shard
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.neighbours import MODES, Rows

MANY = 20
"""An input with fewer values is a category. Unread text with so many always counts as a label."""
MOST_KEYS = 64
COLUMN = "column "
"""The start of the keys under which a table has the columns that its card does not read."""
_LEAST_LEVELS = 10  # a column with fewer values is a category, whose rows cluster by design
_REPEATED = 0.2  # the least share of rows that repeat an earlier label
_CHANCE = 1e-4
_ROUGH = 0.05  # the least share of a feature's variance that must lie in jumps between labels


def unread(
    pools: Sequence[Pool], wanted: Callable[[str], bool] = lambda _: True
) -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays with a value for each sample that the card does not read, by `wanted` name."""
    shards = [shard for pool in pools for shard in pool.shards]
    first = shards[0]
    keys = [
        key
        for key, array in first.container.arrays.items()
        if array.dtype.kind not in "cV" and "attrs/" not in key and len(array.shape) <= 2
        if key not in (*first.keys, first.layout.lines)
    ]
    for key in keys[:MOST_KEYS]:
        if not wanted(name := key.removeprefix(COLUMN)):
            continue
        found = [_labels(shard, key) for shard in shards]
        if any(labels is None for labels in found[: len(pools[0].shards)]):
            continue
        blank = "" if np.asarray(found[0]).dtype.kind in "SU" else np.nan
        parts = (
            np.full(len(m), blank) if f is None else f for f, m in zip(found, shards, strict=True)
        )
        yield name, np.concatenate(list(parts))


def _labels(shard: Shard, key: str) -> NDArray[Any] | None:
    with suppress(InputError):  # a fault in an array that the card does not read is no error
        return shard.labels(key) if shard.layout.part == "train" else None
    return None


def levels(values: NDArray[Any]) -> Indices:
    """Each value's place among the different ones. A missing value is like no other."""
    places = np.unique(values, return_inverse=True)[1]
    missing = values == "" if values.dtype.kind in "SU" else np.isnan(values.astype(float))
    return np.where(missing, places.max() + 1 + np.arange(len(values)), places)


def designs(inputs: Rows, some: Indices, features: Rows) -> list[Indices]:
    """Labels for the designs that inputs [n, K] repeat, judged on `some` rows with `features`.

    A design is a combination of categories, or of values that set their rows apart.
    """
    combinations = mark(inputs[:, [count(column) < MANY for column in inputs[some].T]])
    found = [combinations] if is_design(combinations[some]) else []
    for labels in map(levels, inputs.T):
        if not (repeats_often(labels[some], MANY) and sets_apart(labels[some], features)):
            continue
        # Each rounded column of a design joins a few designs by chance. Together they do not.
        for i, other in enumerate(found):
            if count(both := joined(other, labels)) <= 2 * max(count(other), count(labels)):
                found[i] = both
                break
        else:
            found.append(labels)
    return found


def is_design(labels: Indices) -> bool:
    """Whether there are many labels, and most are repeated equally often, as chance would not."""
    counts = np.unique(labels, return_counts=True)[1]
    usual = np.bincount(counts).argmax()
    return bool(len(counts) >= MANY and usual > 1 and (counts == usual).mean() > 0.7)


def is_category(column: Rows) -> bool:
    """Whether a column has few values, or is a design's factor with each value equally often."""
    values, counts = np.unique(column, return_counts=True)
    if len(values) < _LEAST_LEVELS:
        return True
    steps = np.diff(values)
    return bool(np.ptp(steps) < 0.01 * steps.mean() and counts.min() == counts.max() > 1)


def is_clock(key: str) -> bool:
    return bool(re.search(r"(?i)time|date|^t$", key))


def agree(labels: Indices, features: Rows, own: int) -> bool:
    """Whether later rows resemble those of the first `own` rows that have their label."""
    known, firsts = np.unique(labels[:own], return_index=True)
    shared, later = np.unique(labels[own:], return_index=True)
    both = np.isin(shared, known)
    if both.sum() < 2:
        return bool(both.any())
    pairs = features[firsts[np.searchsorted(known, shared[both])]], features[own + later[both]]
    # Each label's own partner is compared with that of the next label.
    matched, crossed = (np.abs(pairs[0] - np.roll(pairs[1], k, 0)) for k in (0, 1))
    wins, losses = ((a < b).sum(0) for a, b in ((matched, crossed), (crossed, matched)))
    level = 0.01 / max(1, features.shape[1])
    same = (matched == 0).all(0) & (wins == both.sum())
    return bool((same | (bdtr(losses, wins + losses, 0.5) < level)).any())


def repeats_often(labels: Indices, least: int = MODES + 1) -> bool:
    return least <= count(labels) <= (1 - _REPEATED) * len(labels)


def sets_apart(labels: Indices, features: Rows) -> bool:
    """Whether some feature [n, K] jumps from each label to the next, more than it varies within.

    A rounded measurement repeats too, but whatever depends on it changes smoothly.
    """
    _, same, counts = np.unique(labels, return_inverse=True, return_counts=True)
    kinds, freedom = len(counts), len(labels) - len(counts)
    noise = 1 / counts[:-2] + 4 / counts[1:-1] + 1 / counts[2:]
    # The median of a squared normal variable is 0.455 of its mean. A median ignores single steps.
    chance = fdtri(max(1, (kinds - 2) / 4), freedom, 1 - _CHANCE / max(1, features.shape[1]))
    for feature in features.T:
        ranks = np.unique(feature, return_inverse=True)[1].astype(float)
        means = np.bincount(same, ranks) / counts
        within, bends = (
            np.square(ranks - means[same]).sum() / freedom,
            np.diff(means, 2) ** 2 / 0.455,
        )
        if (
            np.median(bends / noise) > chance * within
            and np.median(bends) / 6 > _ROUGH * ranks.var()
        ):
            return True
    return False
