"""The share of a mesh that each of its nodes stands for."""

import math

import torch
from torch import Tensor


def _sizes(corners: Tensor) -> Tensor:
    """The length, area or volume [K] of simplices [K, corners, D]."""
    edges = corners[:, 1:] - corners[:, :1]
    return (edges @ edges.mT).det().clamp(min=0).sqrt() / math.factorial(edges.shape[1])


def node_areas(nodes: Tensor, cells: Tensor) -> Tensor:
    """[Q], from nodes [Q, D] and the corners [K, 2 to 4] of each cell, numbered from 0.

    Cells are segments, triangles, quadrilaterals or tetrahedra, and each corner gets an equal part.
    """
    corners = nodes.double()[cells]
    if cells.shape[1] < 4:
        sizes = _sizes(corners)
    else:
        flat = _sizes(corners[:, :3]) + _sizes(corners[:, [0, 2, 3]])
        volumes = _sizes(corners)
        # The quadrilaterals of a curved surface are not quite flat.
        sizes = volumes if volumes.sum() > 0.02 * (flat**1.5).sum() else flat
    shares = (sizes / cells.shape[1]).repeat_interleave(cells.shape[1])
    return torch.zeros(len(nodes), dtype=torch.float64).index_add_(0, cells.flatten(), shares)
