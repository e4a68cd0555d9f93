"""Splits a function into frames, one for each time and channel, as other benchmarks do."""

import math

from torch import Tensor

from mnobench.api import NotApplicable, Space
from mnobench.api.grids import even_step


def _time(space: Space) -> int | None:
    """The position of the time axis, unless it is the only axis along which points differ."""
    names = [axis.name for axis in space.axes]
    if space.grid is None or "t" not in names:
        return None
    position = names.index("t")
    return position if math.prod(space.grid) > space.grid[position] else None


def frames(values: Tensor, space: Space) -> Tensor:
    """[A, U, Q, C] as [A, U, T * C, points]. Off a grid, all points form one frame."""
    if (time := _time(space)) is not None:
        values = values.unflatten(2, space.grid or ()).movedim(2 + time, -2)
        values = values.flatten(-2).flatten(2, -2)
    return values.transpose(2, 3)


def frame_shape(space: Space) -> list[int]:
    """The number of nodes along each axis of a frame. They must be evenly spaced."""
    if space.grid is None or space.points is None:
        raise NotApplicable("needs outputs on a grid")
    sizes = {d: size for d, size in enumerate(space.grid) if d != _time(space)}
    for d, size in sizes.items():
        nodes = space.points[:: math.prod(space.grid[d + 1 :]), d][:size]
        if size > 1 and even_step(nodes) is None:
            raise NotApplicable("needs outputs on an evenly spaced grid")
    return list(sizes.values())
