"""The mean and spread of each channel, in bounded memory."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

_BLOCK_VALUES = 2**22


def spread_and_mean(
    values: Tensor, warp: Callable[[Tensor], Tensor] = lambda rows: rows
) -> tuple[Tensor, Tensor]:
    """The spread [C] and the mean [C], in float64, of values [..., C] after `warp`."""
    counts, found = [], []
    for block in values.split(max(1, _BLOCK_VALUES // math.prod(values.shape[1:]))):
        rows = warp(block.flatten(0, -2)).double()
        counts.append(len(rows))
        found.append(torch.std_mean(rows, dim=0, correction=0))
    if len(found) == 1:
        return found[0]
    spreads, means = (torch.stack(column) for column in zip(*found, strict=True))
    shares = means.new_tensor(counts)[:, None] / sum(counts)
    mean = (shares * means).sum(0)
    return (shares * (spreads.square() + (means - mean).square())).sum(0).sqrt(), mean
