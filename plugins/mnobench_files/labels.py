"""Telling equal rows from different ones."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnobench_files.views import Indices


def digests(*arrays: Any) -> Indices:
    """64 bits for each row of some arrays [n, ...]."""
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
    """The first rows of each label [labels, n], as many as the rarest has."""
    labels = numbered(labels)
    counts = np.bincount(labels)
    starts = counts.cumsum() - counts
    return labels.argsort(kind="stable")[starts[:, None] + np.arange(counts.min())]
