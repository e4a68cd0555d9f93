"""Random sketches S with E[S^T S] = I, after El Ahmad, Laforgue and d'Alche-Buc."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor

SketchName = Literal["rademacher", "gaussian", "nystrom"]

ENTRIES_PER_ROW = 20  # on average, at the default p


def density(p: float | None, rows: int) -> float:
    return min(1.0, ENTRIES_PER_ROW / rows) if p is None else p


def draw(
    name: SketchName, size: int, rows: int, p: float | None, seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The non-empty columns [n] of a sketch, and its entries: indices [2, E] and values [E].

    A p-sparsified sketch has entries Bernoulli(p) times a sign or a standard normal, over
    sqrt(size p). Nystrom's picks `size` distinct training rows.
    """
    rng = np.random.default_rng(seed)
    if name == "nystrom":
        row, column = np.arange(size), np.sort(rng.choice(rows, size, replace=False))
        values = np.full(size, math.sqrt(rows / size))
    else:
        p = density(p, rows)
        count = max(1, rng.binomial(size * rows, p))
        row, column = np.divmod(np.sort(rng.choice(size * rows, count, replace=False)), rows)
        values = rng.standard_normal(count)
        values = (np.sign(values) if name == "rademacher" else values) / math.sqrt(size * p)
    columns, kept = np.unique(column, return_inverse=True)
    return torch.from_numpy(columns), torch.tensor(np.stack([row, kept])), torch.from_numpy(values)


def most_columns(name: SketchName, size: int, entries_per_row: float = ENTRIES_PER_ROW) -> int:
    """A count of non-empty columns that a sketch exceeds about once in a thousand draws."""
    entries = size * entries_per_row
    return size if name == "nystrom" else math.ceil(entries + 3 * math.sqrt(entries))
