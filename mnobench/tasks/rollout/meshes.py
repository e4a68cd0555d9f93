"""A family's trajectories as frames, where each has a mesh of its own."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from mnobench.api import Problem, Samples, Space
from mnobench.api.data import counts
from mnobench.errors import InputError
from mnobench.tasks.rollout.framing import Framing
from mnobench.tasks.rollout.timeline import Timeline, time_axis


@dataclass(frozen=True)
class MeshFrames:
    times: Tensor
    framing: Framing
    nodes: Tensor
    """[A, U, 1, S, D]"""
    samples: Samples

    @classmethod
    def of(cls, samples: Samples, size: int | None = None) -> Self:
        """Each frame gets `size` points, or as many as the largest mesh has."""
        assert samples.weights is not None
        times = samples.inputs.x[0, 0, :, 0].unique()
        nodes = counts(samples.weights) // len(times)
        framing = Framing(size or int(nodes.max()), nodes, len(times))
        x = framing.split(samples.inputs.x)
        regular = torch.equal(nodes * len(times), counts(samples.weights))
        timed = torch.allclose(x[..., 0], times[:, None].expand_as(x[..., 0]), rtol=1e-6, atol=0)
        if not (regular and timed and (x[..., 1:] == x[:, :, :1, :, 1:]).all()):
            raise InputError(
                "rollout: all trajectories need the same times, and each must list the same nodes "
                "for one time after the other"
            )
        return cls(times, framing, x[:, :, :1, :, 1:], samples)

    def inputs(self, u: Space) -> Tensor:
        """u as [A, U, T, S, C]."""
        given = self.samples.inputs
        if given.sensors is not None and given.sensor_mask is not None:
            timed = time_axis(u) == 0
            frames = len(given.sensors[0, 0, :, 0].unique()) if timed else 1
            assert self.framing.nodes is not None
            if (counts(given.sensor_mask) == frames * self.framing.nodes).all():
                sensors = self.framing.split(given.sensors, frames)[..., int(timed) :]
                if (sensors == self.nodes).all():
                    return self.framing.split(given.u, frames)
        raise InputError("rollout: where each trajectory has its own mesh, u must lie on its nodes")

    def cut(self, u: Tensor, y: Tensor, timeline: Timeline) -> Samples:
        """The samples that are given the frames u, and have the frames y as their targets."""
        assert self.samples.weights is not None
        join, real = self.framing.join, self.framing.real
        history, steps = u.shape[2], y.shape[2]
        earlier = replace(timeline, start=timeline.start - history * timeline.dt)
        sensors = earlier.at(self.nodes, history) if history > 1 else self.nodes
        own: Any = {"sensors": join(sensors), "sensor_mask": real(history)}
        inputs = replace(
            self.samples.inputs, u=join(u), x=join(timeline.at(self.nodes, steps)), **own
        )
        areas = self.framing.split(self.samples.weights, 1).expand(-1, -1, steps, -1, -1)
        return replace(self.samples, inputs=inputs, y=join(y), weights=join(areas) * real(steps))


def frame_of(source: Problem, fewest: int) -> Space:
    """The space of one frame. No split's trajectories have fewer frames than `fewest`."""
    return replace(source.v, axes=source.v.axes[1:], most=source.v.most // fewest)
