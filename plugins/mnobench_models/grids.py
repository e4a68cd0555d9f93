"""Laying out the inputs of a problem as channels on one grid."""

import itertools
import math
from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from mnobench.api import (
    Features,
    Inputs,
    Interpolator,
    Model,
    NotApplicable,
    Problem,
    Space,
)

NODE_BATCH = 2**11
"""The `batch_sensors` of a network that works on every node."""


def ticks(space: Space) -> dict[str, Tensor]:
    """The nodes along each named axis of a space with a grid."""
    assert space.points is not None
    columns = zip(space.axes, space.points.T, strict=True)
    return {axis.name: column.unique() for axis, column in columns}


def common_axes(first: Space, second: Space) -> set[str]:
    """The names of the axes that both spaces have, with extents that overlap.

    Time is not a common axis if one space holds earlier frames and the other later ones.
    """
    return {
        a.name
        for a, b in itertools.product(first.axes, second.axes)
        if a.name == b.name and max(a.extent[0], b.extent[0]) < min(a.extent[1], b.extent[1])
    }


class OnGrid(nn.Module):
    """Converts the values on the sensors of a space to channels on a grid.

    The values are interpolated along the `common` axes, and repeated along the grid's other axes.
    Any other axis of the space becomes channels, and so do the entries of a plain vector.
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


class GridModel(Model):
    """A network on the grid of the outputs, along the axes that u and the output have in common.

    The output's other axes, such as time, are channels of the network. Query points off the grid
    are interpolated.
    """

    position: Tensor
    """Coordinates [channels, *sizes]: a cosine and a sine for each periodic axis, and a value in
    [-1, 1] for any other."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        v, common = problem.v, common_axes(problem.u, problem.v)
        if v.grid is None or not v.axes:
            raise NotApplicable("needs outputs on a grid")
        self._along = [d for d, axis in enumerate(v.axes) if axis.name in common]
        if not self._along:
            raise NotApplicable("needs u and the output to be functions on a common axis")
        self._across = [d for d in range(len(v.axes)) if d not in self._along]
        self._outputs = [*(v.grid[d] for d in self._across), v.channels]
        self.out_channels = math.prod(self._outputs)
        self.axes, self.sizes = [v.axes[d] for d in self._along], [v.grid[d] for d in self._along]
        grid = {axis.name: ticks(v)[axis.name] for axis in self.axes}

        self.features, self.interpolate = Features(problem), Interpolator(v)
        self.u = OnGrid(problem.u, grid, common)
        alpha = OnGrid(problem.alpha, grid, common & common_axes(problem.alpha, v))
        self.alpha = alpha if alpha.channels else None
        position = []
        meshes = torch.meshgrid(*grid.values(), indexing="ij")
        for axis, nodes in zip(self.axes, meshes, strict=True):
            unit = 2 * (nodes.float() - axis.extent[0]) / (axis.length or 1) - 1
            position += (
                [(math.pi * unit).cos(), (math.pi * unit).sin()] if axis.periodic else [unit]
            )
        self.register_buffer("position", torch.stack(position), persistent=False)

    def carried_to(self, other: Self) -> Self | None:
        """`other`, a model on another grid, with these weights. None if their shapes differ."""
        state = self.state_dict()
        if any(state[name].shape != tensor.shape for name, tensor in other.state_dict().items()):
            return None  # the grid changed along an axis whose nodes are channels
        other.load_state_dict(state)
        return other.eval()

    def stacked(self, inputs: Inputs, *, alpha: bool) -> Tensor:
        """The channels of u, the position and optionally alpha, as [A * U, channels, *sizes]."""
        parts = [self.u(self.features.u(inputs)), self.position]
        if alpha and self.alpha is not None:
            parts.append(self.alpha(self.features.alpha(inputs)[:, None]))
        shape = (*inputs.u.shape[:2], -1, *self.sizes)
        return torch.cat([part.expand(shape) for part in parts], 2).flatten(0, 1)

    def answer(self, fields: Tensor, inputs: Inputs, base: Tensor | None = None) -> Tensor:
        """The prediction, from the network's [A * U, out_channels, *sizes] plus `base` [Q, C]."""
        fields = fields.unflatten(1, self._outputs)
        # From [B, *across, C, *along] to the order of the nodes, with the channel last.
        order = [*self._across, len(self._across) + len(self._along), *self._along]
        nodal = fields.movedim(list(range(1, fields.ndim)), [1 + d for d in order])
        nodal = nodal.reshape(*inputs.u.shape[:2], -1, self._outputs[-1])
        return self.features.output(
            self.interpolate(nodal if base is None else nodal + base, inputs.x)
        )


def along(matrix: Tensor, fields: Tensor, dim: int) -> Tensor:
    """Applies a matrix to one axis of fields, without moving any axis."""
    before, size, after = fields.shape[:dim], fields.shape[dim], fields.shape[dim + 1 :]
    return (matrix @ fields.reshape(-1, size, math.prod(after))).view(*before, len(matrix), *after)


def shared_sizes(problem: Problem) -> list[int]:
    """The `sizes` of a `GridModel`, or none if the problem has no grid for one."""
    common, v = common_axes(problem.u, problem.v), problem.v
    return [n for axis, n in zip(v.axes, v.grid or (), strict=False) if axis.name in common]


def field_bytes(problem: Problem, channels: int) -> int:
    """The bytes that activations with this many channels take for one function."""
    v = problem.v
    return 4 * (math.prod(shared_sizes(problem)) * channels + 3 * v.size * v.channels)
