"""Finds the nodes nearest to some points."""

import torch
from torch import Tensor

_FEW = 2**14  # pairs of a node and a point; for more, a tree is quicker on a CPU
_AT_ONCE = 2**24  # distances


def nearest_nodes(nodes: Tensor, x: Tensor, count: int) -> Tensor:
    """The indices [Q, count] of the nodes [S, D] nearest to each point [Q, D], nearest first."""
    nodes, x = nodes.detach(), x.detach()
    if x.is_cpu and len(nodes) * len(x) > _FEW:
        from scipy.spatial import KDTree

        tree = KDTree(nodes.numpy(), leafsize=32, balanced_tree=False)
        return torch.from_numpy(tree.query(x.numpy(), range(1, count + 1))[1]).long()
    distances = (
        torch.cdist(run, nodes, compute_mode="donot_use_mm_for_euclid_dist")
        for run in x.split(max(1, _AT_ONCE // len(nodes)))
    )
    return torch.cat(
        [d.topk(count, largest=False)[1] if count > 1 else d.argmin(1, True) for d in distances]
    )
