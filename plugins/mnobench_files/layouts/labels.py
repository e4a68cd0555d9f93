"""Hashing, numbering and random picks of rows that carry labels."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnobench.api import Streams
from mnobench_files.layouts.views import Indices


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


def by_label(labels: NDArray[Any]) -> Indices:
    """The rows [labels, n] of each label, in order. n is the count of the rarest label, and
    commoner labels keep a random n of their rows."""
    labels = numbered(labels)
    counts = np.bincount(labels)
    starts = counts.cumsum() - counts
    order = np.lexsort((Streams.seeded("evening").uniform(len(labels)).numpy(), labels))
    return np.sort(order[starts[:, None] + np.arange(counts.min())], axis=1)


def one_of_each(labels: NDArray[Any]) -> Indices:
    """A random row of each label, in the order in which the labels first appear."""
    order = Streams.seeded("one").uniform(len(labels)).argsort().numpy()
    return order[np.unique(numbered(labels)[order], return_index=True)[1]]


def shuffled(rows: Indices, *seed: int | str) -> Indices:
    """Each row of [A, U] in a random order, which does not depend on the other rows."""
    order = Streams.seeded(*seed).spawn(rows[:, 0]).uniform(rows.shape[1]).argsort(1)
    return np.take_along_axis(rows, order.numpy(), axis=1)


def links(labels: NDArray[Any]) -> Indices:
    """Pairs [2, n] that link the first row of each label to its other rows."""
    _, first, same = np.unique(labels, return_index=True, return_inverse=True)
    pairs = np.stack([first[same], np.arange(len(labels))])
    return pairs[:, pairs[0] != pairs[1]]
