"""Divides the points of a batch into frames.

On meshes, a function lists the real nodes of each frame in turn, and all padding comes last. As
frames, each has the padding of its own.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from mnobench.api import Inputs
from mnobench.api.data import counts
from mnobench.tasks.rollout.timeline import Timeline


@dataclass(frozen=True)
class Framing:
    size: int
    """The points of a frame, with padding."""
    nodes: Tensor | None = None
    """[A, U] on meshes: how many of them are real."""
    steps: int = -1
    """On meshes: the number of frames of the targets."""

    @classmethod
    def of(cls, timeline: Timeline, history: int, inputs: Inputs) -> Self:
        if inputs.sensor_mask is None:
            return cls(timeline.frame.size)
        steps = round((inputs.x[..., 0].max().item() - timeline.start) / timeline.dt)
        return cls(inputs.u.shape[2] // history, counts(inputs.sensor_mask) // history, steps)

    def split(self, values: Tensor, frames: int | None = None) -> Tensor:
        """[A, U, Q, C] as [A, U, frames, S, C]. By default, as many as the targets have."""
        if self.nodes is None:
            return values.unflatten(2, (-1, self.size))
        nodes, arange = self.nodes[..., None, None], self._arange
        index = arange(frames or self.steps)[:, None] * nodes + arange(self.size) % nodes
        values = values.expand(*self.nodes.shape, -1, -1)
        return values.take_along_dim(index.flatten(2)[..., None], 2).unflatten(2, (-1, self.size))

    def join(self, frames: Tensor, points: int | None = None) -> Tensor:
        """The inverse of `split`, with so many points in all."""
        if self.nodes is None:
            return frames.flatten(2, 3)
        nodes, count = self.nodes[..., None], frames.shape[2]
        places = self._arange(points or count * self.size) % (count * nodes)
        index = places // nodes * self.size + places % nodes
        return frames.flatten(2, 3).take_along_dim(index[..., None], 2)

    def real(self, frames: int) -> Tensor:
        """[A, U, frames * S, 1] on meshes: 1 for the real points of a result of `join`."""
        assert self.nodes is not None
        return (self._arange(frames * self.size) < frames * self.nodes[..., None]).float()[
            ..., None
        ]

    def as_step(self, inputs: Inputs, history: int) -> Inputs:
        """On meshes: u as whole frames, with the nodes of one as sensors and query points."""
        if inputs.sensors is None:
            return inputs
        sensors = self.split(inputs.sensors, 1)[:, :, 0, :, int(history > 1) :]
        u = self.split(inputs.u, history).flatten(2, 3)
        return replace(inputs, u=u, x=sensors, sensors=sensors, sensor_mask=self.real(1))

    def _arange(self, count: int) -> Tensor:
        return torch.arange(count, device=None if self.nodes is None else self.nodes.device)
