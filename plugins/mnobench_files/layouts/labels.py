"""Arrays of integer labels, one for each row: hashing, numbering, merging and sampling them."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mnobench.api import Streams
from mnobench_files.layouts.views import Indices

_MOST_REPEATS = 3  # `by_label` returns at most this multiple of the rows


def digests(*arrays: Any) -> Indices:
    """A 64-bit hash of each row of some arrays [n, ...]."""
    hashers = [hashlib.sha256() for _ in range(len(arrays[0]))]
    for array in arrays:
        # Adding zero turns -0.0 into 0.0.
        rows = np.ascontiguousarray(np.asarray(array) + 0).reshape(len(hashers), -1)
        for hasher, row in zip(hashers, rows, strict=True):
            hasher.update(row.data)
    return np.frombuffer(bytearray().join(h.digest()[:8] for h in hashers), np.int64)


def numbered(labels: NDArray[Any]) -> Indices:
    """Labels as 0, 1, 2, ... in the order in which they first appear."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]


def first_of_each(labels: NDArray[Any]) -> Indices:
    """The first row of each label, in the order of the rows."""
    return np.sort(np.unique(labels, return_index=True)[1])


def by_label(labels: NDArray[Any]) -> Indices:
    """The rows [labels, n] of each label, with the labels in the order in which they first appear.

    n is a large count among the labels. A label with more rows keeps a random n. One with fewer
    has them all, and then random ones again, so that every label weighs the same.
    """
    labels = numbered(labels)
    counts = np.bincount(labels)
    width = int(np.quantile(counts, 0.9, method="lower"))
    if np.minimum(counts, width).sum() < 0.9 * len(labels):
        width = counts.max()
    width = min(width, int(_MOST_REPEATS * counts.mean()))
    order = np.lexsort((Streams.seeded("evening").uniform(len(labels)).numpy(), labels))
    rows = order[(counts.cumsum() - counts)[:, None] + np.arange(width) % counts[:, None]]
    return np.where(counts[:, None] < width, rows, np.sort(rows))


def repeats(rows: Indices) -> NDArray[np.bool_]:
    """[A, U]: which entries of a result of `by_label` come a second time."""
    first = np.zeros(rows.size, bool)
    first[first_of_each(rows)] = True
    return ~first.reshape(rows.shape)


def one_of_each(labels: NDArray[Any]) -> Indices:
    """A random row of each label, in the order in which the labels first appear."""
    order = Streams.seeded("one").uniform(len(labels)).argsort().numpy()
    return order[np.unique(numbered(labels)[order], return_index=True)[1]]


def shuffled(rows: Indices, *seed: int | str) -> Indices:
    """Each row of [A, U] in a random order, which does not depend on the other rows.

    Entries that come a second time stay at the end.
    """
    keys = Streams.seeded(*seed).spawn(rows[:, 0]).uniform(rows.shape[1]).numpy() + repeats(rows)
    return np.take_along_axis(rows, keys.argsort(1), axis=1)


def links(labels: NDArray[Any]) -> Indices:
    """Pairs [2, n] that link the first row of each label to its other rows."""
    _, first, same = np.unique(labels, return_index=True, return_inverse=True)
    pairs = np.stack([first[same], np.arange(len(labels))])
    return pairs[:, pairs[0] != pairs[1]]


def components(items: int, pairs: Indices) -> Indices:
    """A label for each of so many items, equal for those that pairs [2, n] connect."""
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(items, items))
    return numbered(connected_components(graph, directed=False)[1])


def merged(first: Indices, second: Indices) -> Indices:
    """Labels that are equal wherever those of `first` or of `second` are."""
    return components(len(first), np.hstack([links(first), links(second)]))


def isolated(labels: Indices, alone: NDArray[np.bool_]) -> Indices:
    """The labels, with a new one for each row that is to stand `alone`."""
    return numbered(np.where(alone, -1 - np.arange(len(labels)), numbered(labels)))


def sizes(labels: Indices) -> Indices:
    """For each row, how many rows have its label."""
    _, same, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return counts[same]


def count(labels: NDArray[Any]) -> int:
    """How many different labels there are."""
    return len(np.unique(labels))
