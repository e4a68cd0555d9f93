"""Derivatives of values on a grid."""

import math

import torch
from torch import Tensor

from mnobench.api.space import Axis, Space
from mnobench.errors import NotApplicable


def slopes(values: Tensor, space: Space, *, periodic: bool | None = None) -> list[Tensor]:
    """Central differences of values [..., S, C] along each axis of space, each in that shape.

    Time is left out, unless only time varies. The ends of an even axis that does not wrap around
    use four one-sided points. `periodic` overrules what the axes say.
    """
    if space.grid is None or space.points is None:
        raise NotApplicable("needs outputs on a grid")
    grid, field = space.grid, values.unflatten(-2, space.grid)
    found = []
    for d, axis in enumerate(space.axes):
        if grid[d] > 1 and (axis.name != "t" or grid[d] == space.size):
            nodes = space.points[:: math.prod(grid[d + 1 :]), d][: grid[d]]
            along = d - len(grid) - 1
            slope = _derivative(field.movedim(along, -1), axis, nodes, periodic)
            found.append(slope.movedim(-1, along).reshape(values.shape))
    return found


def even_step(nodes: Tensor) -> float | None:
    """The spacing of two or more nodes, if it is even up to float32 rounding."""
    step = (nodes[-1] - nodes[0]).item() / (len(nodes) - 1)
    rounding = 1e-3 * step + 3e-7 * nodes.abs().max()
    return step if (nodes.diff() - step).abs().max() <= rounding else None


def _derivative(field: Tensor, axis: Axis, nodes: Tensor, periodic: bool | None) -> Tensor:
    if len(nodes) < 4 or (step := even_step(nodes)) is None:
        return torch.gradient(field, spacing=(nodes.to(field),), dim=-1)[0]
    slope = (field.roll(-1, -1) - field.roll(1, -1)) / (2 * step)
    closes = axis.periodic and math.isclose(step * len(nodes), axis.length, rel_tol=1e-4)
    if not (closes if periodic is None else periodic):
        weights = field.new_tensor([-11, 18, -9, 2]) / (6 * step)
        slope[..., 0] = field[..., :4] @ weights
        slope[..., -1] = -field[..., -4:] @ weights.flip(0)
    return slope
