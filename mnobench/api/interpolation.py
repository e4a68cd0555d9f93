"""Evaluating functions that are known only on nodes."""

import itertools
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from mnobench.api.neighbours import nearest_nodes
from mnobench.api.space import Space
from mnobench.errors import NotApplicable

_AT_ONCE = 2**16  # points whose planes are fitted together


class Interpolator(nn.Module):
    """Takes values on the nodes of a space to other points.

    On a grid it is multilinear, wraps periodic axes and is constant beyond the last node of the
    others. On scattered nodes it takes the nearest. Either way a result is an average of nodal
    values, so it keeps their bounds.

    Nodes may coincide, as on a crack. Only their order tells them apart, so each keeps its own
    value when all nodes are asked for in order. Any other query there gets that of the first.
    """

    nodes: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        if space.axes and space.points is None:
            raise NotApplicable("needs outputs on fixed nodes, but each function has its own")
        self.space = space
        nodes = torch.zeros(1, 0) if space.points is None else space.points.float()
        self.register_buffer("nodes", nodes, persistent=False)

    @cached_property
    def _firsts(self) -> Tensor:
        """The index of the first node at each place."""
        places = np.unique(self.nodes.numpy(force=True) + 0.0, axis=0, return_index=True)
        return torch.from_numpy(places[1]).sort().values

    @property
    def coincident(self) -> bool:
        """Whether two nodes lie at one place."""
        return (
            len(self.nodes) > 1 and self.space.grid is None and len(self._firsts) < len(self.nodes)
        )

    def forward(self, values: Tensor, x: Tensor) -> Tensor:
        """Values [A, U, S, C] at the points [A, U, Q, D] or [1, 1, Q, D], as [A, U, Q, C]."""
        if not self.space.axes:
            return values.expand(-1, -1, x.shape[2], -1)
        # The shortcuts read tensors, which would stall an accelerator.
        shortcuts = x.is_cpu and not x.requires_grad
        if shortcuts and x.shape[:2] == (1, 1) and torch.equal(x[0, 0].float(), self.nodes.float()):
            return values
        stencil = [(index, weight.to(values.dtype)) for index, weight in self._stencil(x)]
        if shortcuts:
            stencil = [(index, weight) for index, weight in stencil if weight.any()]
        first, *rest = (_take(values, index) * weight[..., None] for index, weight in stencil)
        return sum(rest, first)

    def nearest(self, x: Tensor) -> Tensor:
        """The index [..., Q] of the node nearest to each point."""
        indices, weights = map(torch.stack, zip(*self._stencil(x), strict=True))
        return indices.take_along_dim(weights.argmax(0, keepdim=True), dim=0)[0]

    def _stencil(self, x: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Pairs of node indices and weights, each shaped like x without its last axis."""
        x = x if x.dtype == torch.float64 else x.float()
        nodes, grid = self.nodes.to(x.dtype), self.space.grid
        if grid is None:
            firsts = self._firsts.to(x.device, non_blocking=True)
            index = firsts[nearest_nodes(nodes[firsts], x.flatten(0, -2), 1)].view(x.shape[:-1])
            if x.shape[-2] == len(nodes):
                own = (x.float() == nodes.float()).all(-1)
                index = torch.arange(len(nodes), device=x.device).where(own, index)
            return [(index, x.new_ones(x.shape[:-1]))]

        neighbours, stride = [], len(nodes)
        for d, (axis, count) in enumerate(zip(self.space.axes, grid, strict=True)):
            stride //= count
            ticks, at = nodes[: count * stride : stride, d], x[..., d]
            if axis.periodic:
                at = at - axis.length * ((at - ticks[0]) / axis.length).floor()
                ticks = torch.cat([ticks, ticks[:1] + axis.length])
            below = (torch.bucketize(at.contiguous(), ticks.contiguous(), right=True) - 1).clamp(0)
            above = (below + 1).clamp(max=len(ticks) - 1)
            gap = ticks[above] - ticks[below]
            share = ((at - ticks[below]) / gap.where(gap > 0, torch.inf)).clamp(0, 1)
            neighbours.append(
                [(below % count * stride, 1 - share), (above % count * stride, share)]
            )
        corners = (zip(*corner, strict=True) for corner in itertools.product(*neighbours))
        return [(torch.stack(i).sum(0), torch.stack(w).prod(0)) for i, w in corners]


def needs_all_nodes(model: nn.Module) -> bool:
    """Whether a model has values on coincident nodes, which it confuses if asked for only some."""
    return any(isinstance(part, Interpolator) and part.coincident for part in model.modules())


def _take(values: Tensor, index: Tensor) -> Tensor:
    if index.shape[:2] == (1, 1):
        return values.index_select(2, index[0, 0])
    return values.take_along_dim(index[..., None], dim=2)


def from_scattered(values: Tensor, nodes: Tensor, mask: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Values [N, S, C] on nodes [N, S, D] of each function's own, at the shared points [Q, D].

    Each result lies on a plane through the nearest nodes, weighted by distance, and within their
    values. Only nodes where `mask` [N, S, 1] is above 0 count. Returns [N, Q, C], and the
    distance [N, Q, 1] to the nearest node.
    """
    rows = max(1, _AT_ONCE // len(x))
    pieces = zip(values.split(rows), nodes.split(rows), mask.split(rows), strict=True)
    both = torch.cat([_on_planes(*some, x) for some in pieces])
    return both[..., :-1], both[..., -1:]


def _around(nodes: Tensor, mask: Tensor, x: Tensor, count: int) -> Tensor:
    """[Q, count]: the nearest nodes that the mask allows, and -1 where there are no more."""
    allowed = (mask[:, 0] > 0).nonzero()[:, 0]
    found = allowed[nearest_nodes(nodes[allowed], x, min(count, len(allowed)))]
    return nn.functional.pad(found, (0, count - found.shape[1]), value=-1)


def _on_planes(values: Tensor, nodes: Tensor, mask: Tensor, x: Tensor) -> Tensor:
    count = 2 * nodes.shape[2] + 3
    index = torch.stack([_around(*own, x, count) for own in zip(nodes, mask, strict=True)])
    rows = torch.arange(len(nodes), device=nodes.device)[:, None, None]
    real, index = index >= 0, index.where(index >= 0, index[..., :1])
    around, offsets = values[rows, index], nodes[rows, index] - x[:, None]
    near = torch.linalg.vector_norm(offsets, dim=3)
    # The weights fall to zero at the furthest node, so it does not matter which of equals that is.
    enough = real.all(2, keepdim=True)
    reach = near.amax(2, keepdim=True).clamp(min=1e-18) * torch.where(enough, 1.0, 2.0)
    ratio = (near / reach).clamp(max=1)
    weights = ((1 - ratio + 1e-6) / (ratio.square() + 1e-6)).square() * real
    weights = (weights / weights.sum(2, keepdim=True))[..., None]
    offsets = offsets / reach[..., None]
    centre, mean = ((weights * t).sum(2, keepdim=True) for t in (offsets, around))
    spread = (weights * (offsets - centre)).mT
    ridge = 1e-4 * torch.eye(nodes.shape[2], device=nodes.device)
    slope = torch.linalg.solve_ex(spread @ (offsets - centre) + ridge, spread @ (around - mean))[0]
    low, high = around.amin(2), around.amax(2)
    return torch.cat([(mean - centre @ slope)[:, :, 0].clamp(low, high), near[..., :1]], dim=2)
