"""Splits a function into frames, one for each time and channel, as other benchmarks do."""

import math

from torch import Tensor

from mnobench.api import Axis, NotApplicable, Space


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


def frame_axes(space: Space) -> list[tuple[Axis, Tensor]]:
    """The axes of a frame, each with its nodes."""
    if space.grid is None or space.points is None:
        raise NotApplicable("needs outputs on a grid")
    nodes = space.points.view(*space.grid, -1)
    return [
        (axis, nodes[..., d].movedim(d, 0).reshape(space.grid[d], -1)[:, 0])
        for d, axis in enumerate(space.axes)
        if d != _time(space)
    ]


def even_step(nodes: Tensor) -> float | None:
    """The spacing of two or more nodes, if it is even up to float32 rounding."""
    step = (nodes[-1] - nodes[0]).item() / (len(nodes) - 1)
    tolerance = 1e-3 * step + 3e-7 * nodes.abs().max()
    return step if (nodes.diff() - step).abs().max() <= tolerance else None
