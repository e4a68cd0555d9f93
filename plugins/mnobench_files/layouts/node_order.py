"""Tells whether an input without coordinates may be taken as a vector in the order of its nodes."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from mnobench_files.layouts.mapping import Layout
from mnobench_files.layouts.shard import Shard

_FILES, _SAMPLES = 256, 8  # that are compared with the first


def has_one_order(shards: list[Shard]) -> bool:
    """Whether node i of y is the same part of the domain in every sample, as on a deformed mesh.

    It is true as well if u does not lie on those nodes, or has coordinates of its own.
    """
    size = shards[0].size("y")
    if not all(map(_on_nodes_of_y, shards)) or any(m.size("y") != size for m in shards):
        return True
    shards = shards[:: -(-len(shards) // _FILES)] + shards[-1:]
    first = shards[0].points("y", np.zeros(1, np.int64))[0]
    for shard in shards:
        rows = np.unique(np.linspace(0, len(shard) - 1, _SAMPLES).astype(np.int64))
        for row, nodes in zip(rows, shard.points("y", rows), strict=False):
            if not _correspond(first, nodes) and _lies_on(shard, row, nodes, first):
                return False
    return True


def with_u_at_nodes(layout: Layout) -> Layout:
    """The layout with u at the points of y, unless it has its own."""
    points = layout.y[0].points
    u = (
        replace(f, points=f.points or points) if "point" in f.axes.split() else f for f in layout.u
    )
    return replace(layout, u=tuple(u))


def _lies_on(shard: Shard, row: int, nodes: Tensor, first: Tensor) -> bool:
    """Whether a sample's u is given at these nodes, and not at as many sensors elsewhere.

    It is so in the file of one mesh, on reordered nodes, and where near nodes have near values.
    """
    if len(shard) == 1 or torch.equal(first.sort(0).values, nodes.sort(0).values):
        return True
    u = shard.read("u", np.array([row]))[0].double()
    return len(u) >= 32 and bool((u - u[_nearest(nodes)]).norm() < 0.7 * (u - u.mean(0)).norm())


def _on_nodes_of_y(shard: Shard) -> bool:
    listed = all("point" in view.axes for view in shard.views["y"])
    plain = shard.meshes["y"] is not None and shard.size("y") == shard.stacks["y"].counts[-1]
    return listed and plain and not shard.located("u") and shard.size("u") == shard.size("y")


def _correspond(first: Tensor, second: Tensor) -> bool:
    if torch.equal(first, second):
        return True
    if torch.equal(first.sort(0).values, second.sort(0).values):
        return False
    # A deformation keeps near nodes near.
    kept, least = ((second - second[_nearest(n)]).norm(dim=1).mean() for n in (first, second))
    anywhere = 2**0.5 * (second - second.mean(0)).norm(dim=1).mean()
    return bool(kept <= min(3 * least, (least + anywhere) / 2))


def _nearest(nodes: Tensor) -> Tensor:
    return torch.from_numpy(KDTree(nodes.numpy()).query(nodes.numpy(), [2])[1][:, 0] % len(nodes))
