"""The base class of models that read each input function as a point cloud."""

import math

import torch
from torch import Tensor

from mnobench.api import Features, Inputs, Model, Problem


class CloudModel(Model):
    """Presents u as a point cloud, whether its sensors are shared or differ between functions.

    If alpha is a field on the sensors of u, it adds channels to each sensor. Any other alpha is
    given as a flat vector. A u without axes counts as one sensor.
    """

    fixed: Tensor
    box: Tensor

    def __init__(self, problem: Problem, frequencies: int) -> None:
        super().__init__()
        u, alpha = problem.u, problem.alpha
        self.features, self._frequencies = Features(problem, frequencies=frequencies), frequencies
        points = torch.zeros(1, 0) if u.points is None else u.points.float()
        box = torch.tensor([(axis.extent[0], axis.length or 1) for axis in u.axes]).view(-1, 2)
        self.register_buffer("fixed", points[None, None], persistent=False)
        self.register_buffer("box", box.T.float(), persistent=False)
        self._field = (
            alpha.points is not None and u.points is not None and alpha.points.equal(u.points)
        )
        self.value_size = u.channels + alpha.channels * self._field
        self.place_size = len(u.axes) * (1 + 2 * frequencies)
        self.vector_size = 0 if self._field else alpha.size * alpha.channels

    def cloud(self, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor]:
        """The sensors in the unit box, their scaled values and their mask, as [A * U, S, ...]."""
        batch, size = inputs.u.shape[:2], inputs.u.shape[2]
        values = self.features.u(inputs).unflatten(2, (size, -1))
        if self._field:
            alpha = self.features.alpha(inputs).view(batch[0], 1, size, -1)
            values = torch.cat([values, alpha.expand(*batch, -1, -1)], dim=3)
        sensors = self.fixed if inputs.sensors is None else inputs.sensors
        mask = inputs.sensor_mask
        mask = values.new_ones(1, 1, size, 1) if mask is None else mask
        parts = ((sensors - self.box[0]) / self.box[1], values, mask)
        unit, values, mask = (t.expand(*batch, -1, -1).flatten(0, 1) for t in parts)
        return unit, values, mask

    def places(self, unit: Tensor) -> Tensor:
        """The coordinates and Fourier features [..., place_size] of points in the unit box."""
        centred = 2 * unit - 1
        harmonics = torch.arange(1, self._frequencies + 1, device=unit.device) * (math.pi / 2)
        angles = (centred[..., None] * harmonics).flatten(-2)
        return torch.cat([centred, angles.cos(), angles.sin()], dim=-1)

    def vector(self, inputs: Inputs) -> Tensor:
        """Alpha as [A * U, 1, vector_size]. It is empty if alpha is a field on the sensors."""
        alpha = self.features.alpha(inputs)[:, None, None, : self.vector_size]
        return alpha.expand(*inputs.u.shape[:2], 1, -1).flatten(0, 1)
