"""Lets architectures that need fixed sensors and nodes run on a mesh for each function."""

from dataclasses import replace

import torch
from torch import Tensor

from mnobench.api import Architecture, Inputs, Model, Problem, Samples, Space, from_scattered
from mnobench.api.symmetries import SCALAR
from mnobench.data.mapping import temporary_tensor
from mnobench.errors import NotApplicable
from mnobench.fitting.adapter import Adapter
from mnobench.fitting.losses import Restate
from mnobench.fitting.trainer import Trainer

_MOST_SENSORS, _MOST_NODES = 1024, 4096


class Gridded(Adapter):
    """Runs the inner model on regular grids over the bounding box of all meshes.

    The input u is interpolated to the grid. An extra channel holds each sensor's distance to the
    mesh, which tells the model the shape of the domain. The targets stay at each function's own
    points.
    """

    no_structure = "the input is interpolated from its mesh, which no structure describes"
    sensors: Tensor
    targets_moved: Tensor

    def __init__(self, problem: Problem, inner: Model) -> None:
        super().__init__(problem, inner)
        points = self.plain(problem).u.points if problem.u.most else torch.zeros(0)
        assert points is not None
        self.register_buffer("sensors", points.float(), persistent=False)
        self.register_buffer("targets_moved", torch.tensor(False))

    @classmethod
    def is_needed(cls, architecture: Architecture, problem: Problem) -> bool:
        return bool(problem.u.most or problem.v.most) and not architecture.own_sensors

    @classmethod
    def plain(cls, problem: Problem) -> Problem:
        u, v = problem.u, problem.v
        if u.most:
            u = u.cover(min(_MOST_SENSORS, max(u.most, 2 ** len(u.axes))))
            if symmetries := problem.symmetries:
                kinds = (*symmetries.kinds("u", u.channels), SCALAR)
                problem = replace(problem, symmetries=symmetries.with_u(kinds))
            u = replace(u, channels=u.channels + 1, sup=None, ranges=())
        return replace(problem, u=u, v=v.cover(min(_MOST_NODES, 3 * v.most)) if v.most else v)

    @property
    def interpolates(self) -> bool:
        return bool(self.problem.u.most) and self.inner.reads_u

    def notes(self) -> list[str]:
        grid = self.plain(self.problem).u.grid or ()
        note = f"its input is interpolated from each mesh to {' x '.join(map(str, grid))} sensors"
        moved = "it is fitted to targets that are interpolated from each mesh to a grid"
        return [note] * self.interpolates + [moved] * bool(self.targets_moved)

    def _on_grid(self, inputs: Inputs) -> Inputs:
        if inputs.sensors is None or inputs.sensor_mask is None:
            return inputs
        u, nodes, mask = (t.flatten(0, 1) for t in (inputs.u, inputs.sensors, inputs.sensor_mask))
        if self.interpolates:
            u = torch.cat(from_scattered(u, nodes, mask, self.sensors.to(u.device)), dim=2)
        else:
            u = u.new_zeros(len(u), len(self.sensors), u.shape[2] + 1)
        return replace(inputs, u=u.unflatten(0, inputs.u.shape[:2]), sensors=None, sensor_mask=None)

    def recast(self, samples: Samples) -> Samples:
        if not self.problem.u.most:
            return samples
        shape = (*samples.ids.shape, len(self.sensors), self.problem.u.channels + 1)
        u, step = temporary_tensor(shape, samples.y.device), max(1, 256 // shape[1])
        for start in range(0, len(samples), step):
            u[start : start + step] = self._on_grid(samples.inputs[start : start + step]).u
        return replace(samples, inputs=replace(samples.inputs, u=u, sensors=None, sensor_mask=None))

    def restater(self, outer: Trainer) -> Restate:
        splits = [(s.inputs, *s.ids.flatten().sort()) for s in (outer.samples, outer.validation)]

        def on_meshes(prediction: Tensor, batch: Samples) -> tuple[Tensor, Samples]:
            for inputs, ids, order in splits:
                wanted = batch.ids.to(ids.device).contiguous()
                found = torch.searchsorted(ids, wanted).clamp(max=len(ids) - 1)
                if torch.equal(ids[found], wanted):
                    own = {
                        name: getattr(inputs, name).flatten(0, 1)[order[found]].to(batch.y.device)
                        for name in ("u", "sensors", "sensor_mask")
                    }
                    batch = replace(batch, inputs=replace(batch.inputs, **own))
                    return outer.restate(prediction, batch)
            raise NotApplicable("the loss needs the card's samples; the model has its own")

        return on_meshes if self.problem.u.most else outer.restate

    def forward(self, inputs: Inputs) -> Tensor:
        return self.inner(self._on_grid(inputs))

    def own_interval(self, inputs: Inputs) -> tuple[Tensor, Tensor, float] | None:
        return self.inner.own_interval(self._on_grid(inputs))


class GriddedTargets(Gridded):
    """Interpolates the targets to a grid too, for an architecture with `shared_points`."""

    @classmethod
    def is_needed(cls, architecture: Architecture, problem: Problem) -> bool:
        return architecture.shared_points and bool(problem.v.most)

    def trainer(self, outer: Trainer) -> Trainer:
        plain = super().trainer(outer)
        v = replace(plain.problem.v, areas=False)
        samples, validation = (_at_nodes(s, v) for s in (plain.samples, plain.validation))
        self.targets_moved.fill_(True)
        problem = replace(plain.problem, v=v)
        return replace(plain, problem=problem, samples=samples, validation=validation)


def _at_nodes(samples: Samples, v: Space) -> Samples:
    assert v.points is not None and samples.weights is not None
    nodes = v.points.float().to(samples.y.device)
    y = temporary_tensor((*samples.ids.shape, v.size, v.channels), samples.y.device)
    for row, own in enumerate(zip(samples.y, samples.inputs.x, samples.weights, strict=True)):
        y[row] = from_scattered(own[0], own[1], own[2], nodes)[0]
    return replace(samples, inputs=replace(samples.inputs, x=nodes[None, None]), y=y, weights=None)
