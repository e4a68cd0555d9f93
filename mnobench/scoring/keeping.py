"""Keeps the small results of many large blocks, without holding on to the blocks' memory."""

import torch
from torch import Tensor


def keep(pieces: list[Tensor], new: Tensor, dim: int = 0) -> None:
    """Adds `new` to pieces that will be joined along `dim`, and joins those of similar length.

    Each tensor that is kept splits the free memory that a block has left, so that the next block
    may not fit into it. With few pieces, memory does not grow with the number of blocks.
    """
    pieces.append(new)
    while len(pieces) > 1 and 2 * pieces[-1].shape[dim] > pieces[-2].shape[dim]:
        pieces[-2:] = [torch.cat(pieces[-2:], dim)]
