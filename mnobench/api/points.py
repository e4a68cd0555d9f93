"""Choosing the query points of a request. Shared points are never random."""

import torch
from torch import Tensor

from mnobench.api.family import Draw
from mnobench.api.space import Space
from mnobench.api.streams import Streams
from mnobench.errors import InputError


def choose_points(space: Space, request: Draw, functions: Streams) -> Tensor:
    """Points [A, U, Q, D] or [1, 1, Q, D], anywhere in the domain of `space`."""
    count = request.n_x or space.size
    if not space.axes:
        return torch.zeros(1, 1, 1, 0, dtype=torch.float64)
    if request.points == "iid":
        low, high = torch.tensor([axis.extent for axis in space.axes], dtype=torch.float64).T
        return low + (high - low) * functions.fork("x").uniform(count, len(space.axes)).cpu()
    if space.points is None:
        raise InputError("this family has no fixed nodes: give its output space `points`")
    if count != space.size and len(space.axes) == 1:
        return space.axes[0].nodes(count)[None, None, :, None]
    return space.points[choose_nodes(space.size, request, functions)].double()


def choose_nodes(available: int, request: Draw, functions: Streams) -> Tensor:
    """Indices [A, U, Q] or [1, 1, Q] into the nodes at which targets are available."""
    count = request.n_x or available
    if request.points == "iid":
        return functions.fork("x").integers(count, below=available).cpu()
    if count > available:
        raise InputError(f"n_x is {count}, but the targets have only {available} points")
    return spread_nodes(available, count)[None, None]


def spread_nodes(available: int, count: int) -> Tensor:
    """Rising indices. The golden-ratio sequence spreads any number evenly, in any dimension."""
    order = (torch.arange(available, dtype=torch.float64) * (5**0.5 - 1) / 2).frac().argsort()
    return order[:count].sort().values


def take_nodes(x: Tensor, y: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
    """Points and targets at the indices from `choose_nodes`."""
    nodes = nodes[..., None].to(y.device)
    return x.take_along_dim(nodes, dim=2), y.take_along_dim(nodes, dim=2)
