"""Laying out the inputs of a problem as channels on one grid."""

import itertools
import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from mnobench.api import Interpolator, Space


def ticks(space: Space) -> dict[str, Tensor]:
    """The nodes along each named axis of a space with a grid."""
    assert space.points is not None
    columns = zip(space.axes, space.points.T, strict=True)
    return {axis.name: column.unique() for axis, column in columns}


def common_axes(first: Space, second: Space) -> set[str]:
    """The axes with one name and overlapping extents, unlike earlier and later frames in time."""
    return {
        a.name
        for a, b in itertools.product(first.axes, second.axes)
        if a.name == b.name and max(a.extent[0], b.extent[0]) < min(a.extent[1], b.extent[1])
    }


class OnGrid(nn.Module):
    """Takes the values on the sensors of a space to channels on a grid.

    They are interpolated along the `common` axes, and constant along the grid's other ones. Any
    other axis of the space becomes channels, as does all of a plain vector.
    """

    points: Tensor

    def __init__(self, space: Space, grid: Mapping[str, Tensor], common: set[str]) -> None:
        super().__init__()
        self._grid = [len(nodes) for nodes in grid.values()]
        names = [axis.name for axis in space.axes]
        others = [name for name in names if name not in common]
        self.interpolate = None
        self.channels = space.size * space.channels
        if len(others) == len(names) or space.points is None or (others and space.grid is None):
            return

        # Listing the points in the grid's order, other axes last, leaves only a reshape to do.
        nodes = {name: grid[name] for name in grid if name in common}
        nodes |= {name: ticks(space)[name] for name in others}
        mesh = torch.meshgrid(*(values.float() for values in nodes.values()), indexing="ij")
        columns = dict(zip(nodes, mesh, strict=True))
        points = torch.stack([columns[name].flatten() for name in names], dim=-1)
        self.register_buffer("points", points[None, None], persistent=False)
        self.interpolate = Interpolator(space)
        self._shape = [len(grid[name]) if name in common else 1 for name in grid]
        self.channels = space.channels * math.prod(len(nodes[name]) for name in others)

    def forward(self, values: Tensor) -> Tensor:
        """[A, U, S * C] to [A, U, channels, *grid]."""
        batch, shape = values.shape[:2], [1] * len(self._grid)
        if self.interpolate is not None:
            nodal = values.unflatten(-1, (self.interpolate.space.size, -1))
            values, shape = self.interpolate(nodal, self.points), self._shape
        return values.reshape(*batch, *shape, -1).movedim(-1, 2).expand(*batch, -1, *self._grid)
