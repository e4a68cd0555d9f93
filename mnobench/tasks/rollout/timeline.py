"""Values over time and space, seen as a row of frames."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from mnobench.api.space import Axis, Problem, Space


def time_axis(space: Space) -> int | None:
    """The position of `t` among the axes."""
    return next((d for d, axis in enumerate(space.axes) if axis.name == "t"), None)


def split_frames(space: Space, points: Tensor) -> tuple[Tensor, Tensor, Space] | None:
    """The rising times [T] of points [Q, D], the points of each [T, S], and the space of a frame.

    None if the frames do not all have the same nodes.
    """
    if (t := time_axis(space)) is None:
        return points.new_zeros(1), torch.arange(len(points))[None], space
    times, counts = points[:, t].unique(return_counts=True)
    if (counts != counts[0]).any():
        return None
    order = points[:, t].argsort(stable=True).view(len(times), -1)
    others = [d for d in range(len(space.axes)) if d != t]
    nodes = points[:, others][order]
    if not (nodes == nodes[:1]).all():
        return None
    frame = replace(space, axes=tuple(space.axes[d] for d in others))
    return times, order, frame.at(nodes[0].double())


@dataclass(frozen=True, kw_only=True, eq=False)
class Timeline:
    """Frames at the times start + dt, start + 2 dt and so on, listed one after the other."""

    frame: Space
    start: float
    dt: float

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """The timeline of a rollout's targets."""
        v = problem.v
        frame = replace(v, axes=v.axes[1:])
        if v.points is None:
            assert problem.rollout and problem.rollout.horizon
            frame = replace(frame, most=v.most // problem.rollout.horizon)
        else:
            frame = frame.at(v.points[v.points[:, 0] == v.points[0, 0], 1:])
        start, steps = v.axes[0].extent[0], v.size // frame.size
        return cls(frame=frame, start=start, dt=v.axes[0].length / steps)

    @property
    def nodes(self) -> Tensor:
        """[S, D], with no coordinates for a frame that is a plain vector."""
        return torch.zeros(1, 0).double() if self.frame.points is None else self.frame.points

    def _times(self, steps: int) -> Tensor:
        return self.start + self.dt * torch.arange(1, steps + 1, dtype=torch.float64)

    def points(self, steps: int) -> Tensor:
        """[steps * S, 1 + D]"""
        column = self._times(steps).repeat_interleave(self.frame.size)[:, None]
        return torch.cat([column, self.nodes.double().tile(steps, 1)], dim=1)

    def at(self, nodes: Tensor, steps: int) -> Tensor:
        """The points [A, U, steps, S, 1 + D] on meshes with the nodes [A, U, 1, S, D]."""
        nodes = nodes.expand(-1, -1, steps, -1, -1)
        times = self._times(steps).to(nodes)[:, None, None].expand(*nodes.shape[:4], 1)
        return torch.cat([times, nodes], dim=4)

    def space(self, steps: int) -> Space:
        frame, t = self.frame, Axis(name="t", extent=(self.start, self.start + steps * self.dt))
        if frame.most:
            return replace(frame, axes=(t, *frame.axes), most=steps * frame.most)
        grid = (steps, *(frame.grid or ())) if frame.grid or not frame.axes else None
        return replace(frame, axes=(t, *frame.axes), points=self.points(steps), grid=grid)
