"""Finds samples that are too near to each other to be independent draws, though none is a copy."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mnobench.api.marks import mark
from mnobench_files.layouts.labels import components, numbered
from mnobench_files.layouts.views import Indices

MODES = 5
"""Up to this many clusters count as the modes of one distribution, and not as repeated draws."""
LEAST_ROWS = 40
_PROBES, _MOST_NEIGHBOURS, _ROUNDS = 256, 2000, 4
_GAP = 3  # how much further the next neighbour must be, to end a cluster
_CLUSTERED = 0.1  # the share of rows in clusters that counts as a sign
_ON_PATHS = 0.5  # of independent rows, at most a quarter lie midway between their neighbours

Rows = NDArray[np.floating[Any]]


def clusters(rows: Rows, sets: Indices, pools: Indices) -> Indices:
    """A label for each row, equal within tight clusters. Equal rows have one label too.

    Rows with equal `sets` are known to belong together, so their nearness is no sign. Each of the
    `pools` is probed on its own, since a small test file may consist of near copies.
    """
    labels = numbered(mark(rows))
    for _ in range(_ROUNDS):  # clusters may differ in size, or consist of smaller ones
        chosen = np.unique(labels, return_index=True)[1]
        probes = (np.flatnonzero(pools[chosen] == pool) for pool in np.unique(pools[chosen]))
        radii = (_radius(rows[chosen].astype(float), sets[chosen], some) for some in probes)
        if not (radius := next(filter(None, radii), None)):
            break
        firsts = _aligned(rows[chosen])
        distances, nearest = KDTree(firsts).query(firsts, 9, distance_upper_bound=radius)
        found = np.isfinite(distances)
        labels = components(len(firsts), np.stack([found.nonzero()[0], nearest[found]]))[labels]
    return labels


def paths(rows: Rows, sets: Indices) -> Indices | None:
    """Labels that are equal along evenly sampled paths, as of a trajectory's snapshots.

    None unless most rows lie on such paths, between rows of other `sets` than their own.
    """
    same = numbered(mark(rows))
    chosen = np.unique(same, return_index=True)[1]
    if len(firsts := rows[chosen].astype(float)) < LEAST_ROWS:
        return None
    signs = []
    for some, distances in _probed(firsts, np.arange(len(firsts))):
        near = np.argpartition(distances, (1, 2))[:, 1:3]
        unrelated = (sets[chosen[near]] != sets[chosen[some], None]).any(1)
        signs.append(_midway(firsts[some], firsts[near]) & unrelated)
    if np.concatenate(signs).mean() < _ON_PATHS:
        return None
    firsts = _aligned(firsts)
    near = KDTree(firsts).query(firsts, (2, 3))[1]
    (inner,) = _midway(firsts, firsts[near]).nonzero()
    return components(len(firsts), np.stack([inner.repeat(2), near[inner].ravel()]))[same]


def _midway(rows: Rows, neighbours: Rows) -> NDArray[np.bool_]:
    """Whether each row has its two neighbours [n, 2, D] on opposite sides, and about as far."""
    first, second = (neighbours - rows[:, None]).swapaxes(0, 1)
    near, far = (np.linalg.norm(step, axis=1) for step in (first, second))
    return ((first * second).sum(1) < -0.5 * near * far) & (far < 1.5 * near)


def _aligned(rows: Rows) -> Rows:
    """The rows along their principal axes, which a k-d tree searches far more quickly."""
    rows = rows - np.median(rows, axis=0).astype(float)
    return rows @ np.linalg.eigh(rows.T @ rows)[1]


def _probed(rows: Rows, among: Indices) -> Iterator[tuple[Indices, Rows]]:
    """A few of some rows at a time, with their distances to all."""
    count = min(len(among), _PROBES, max(_PROBES // 4, 2**24 // len(rows)))
    probes = among[np.linspace(0, len(among) - 1, count).astype(np.int64)]
    for some in np.array_split(probes, min(count, 1 + count * len(rows) // 2**22)):
        yield some, cdist(rows[some], rows)


def _radius(rows: Rows, sets: Indices, probes: Indices) -> float | None:
    """A distance that joins clusters but keeps them apart, or None if few rows lie in any.

    A cluster ends in a gap that chance would not leave. For independent rows that spread in D
    dimensions, k ln(d[k + 1] / d[k]) is exponential with mean 1 / D, where d[k] is the distance to
    the k-th neighbour.
    """
    others = len(rows) - np.bincount(sets).max()
    if len(rows) < LEAST_ROWS or others < LEAST_ROWS / 2:
        return None
    most = min(len(rows) // MODES, others // 2, _MOST_NEIGHBOURS)
    nearest = (
        np.partition(np.where(sets[some, None] == sets, np.inf, found), most)[:, : most + 1]
        for some, found in _probed(rows, probes)
    )
    distances = np.sort(np.concatenate(list(nearest)))
    gaps = np.diff(np.log(distances.clip(min=1e-300)))
    scores = gaps * np.arange(1, most + 1)
    chance = np.median(scores) / math.log(2) * math.log(1000)
    ends = (gaps > math.log(_GAP)) & (scores > chance)
    if (clustered := ends.any(1)).sum() < max(3, _CLUSTERED * len(ends)):
        return None
    last = most - ends[clustered, ::-1].argmax(1)
    within, beyond = (distances[clustered, last - step] for step in (1, 0))
    half = float(np.median(beyond)) / 2
    return min(half, half / 50 + 3 * float(np.quantile(within, 0.9)))
