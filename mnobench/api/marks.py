"""Digests by which a sample is recognised again, in another file or by a saved model.

Model files store them, so these functions must never change.
"""

import hashlib
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

MarkKind = Literal["samples", "rows", "operators", "inputs", "copies", "frames", "groups"]
"""What a digest stands for: a sample's id, a row of a file, alpha, u, the values of u and y in any
order, one stored frame, or a group of a file."""

Marks = dict[MarkKind, NDArray[np.int64]]
"""For each kind, [2, n]: the numbers of rows or samples, and a digest for each. Numbers repeat."""

_ODD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 2**15  # values that are mixed at once, so that they stay in the processor's cache


def mark(values: Any, *, ordered: bool = True) -> NDArray[np.int64]:
    """A digest of each row of [n, ...], as float32.

    Unless it is `ordered`, neither the places nor the signs of the values matter.
    """
    rows = np.asarray(values, np.float32)
    rows = rows.reshape(len(rows), rows[:1].size)
    size, sums = rows.shape[1], np.zeros(len(rows), np.uint64)
    places = np.arange(1, size + 1, dtype=np.uint64) << np.uint64(32)
    step = max(1, _BLOCK // max(1, size))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        block = block + np.float32(0) if ordered else np.abs(block)  # either way, -0.0 is 0.0
        words = block.view(np.uint32).astype(np.uint64)
        sums[start : start + step] = _mixed(words | places if ordered else words).sum(1)
    return sums.view(np.int64)


def joined(*parts: NDArray[np.int64] | int | str) -> NDArray[np.int64]:
    """One digest for several whole numbers or texts. Arrays are broadcast."""
    total = np.zeros(1, np.uint64)
    for part in parts:
        if isinstance(part, str):
            part = int.from_bytes(hashlib.sha256(part.encode()).digest()[:8], signed=True)
        total = _mixed(total + _ODD + np.asarray(part, np.int64).view(np.uint64))
    return total.view(np.int64)


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scrambles each word in place."""
    for shift in (32, 29):
        words *= _ODD
        words ^= words >> np.uint64(shift)
    return words
