"""The error of a field together with that of its gradient."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api import Axis, Metric, Space
from mnobench_metrics.frames import even_step, frame_axes, frames, ratio


@dataclass(frozen=True, kw_only=True)
class H1(Metric):
    """sqrt(S(e) / S(y)), averaged over channels, times and functions. It needs a grid.

    S(v) is the sum over the nodes of v^2 and of its squared central differences along each
    spatial axis, in the coordinates of the problem. The ends of an even axis that is not periodic
    use four one-sided points, as neuraloperator does. A zero target counts as in `rel_l2`.
    """

    periodic: bool | None = None
    """Whether differences wrap around. By default each axis says; neuraloperator wraps all."""

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        axes = frame_axes(space)

        def energy(values: Tensor) -> Tensor:
            field = frames(values, space).unflatten(-1, [len(nodes) for _, nodes in axes])
            total = field.square().flatten(3).sum(-1)
            for d, (axis, nodes) in enumerate(axes, start=3):
                if len(nodes) > 1:
                    slope = self._derivative(field.movedim(d, -1), axis, nodes)
                    total += slope.square().flatten(3).sum(-1)
            return total

        return ratio(energy(prediction - y), energy(y)).sqrt().mean(-1)

    def _derivative(self, field: Tensor, axis: Axis, nodes: Tensor) -> Tensor:
        step = even_step(nodes)
        if step is None or len(nodes) < 4:
            return torch.gradient(field, spacing=(nodes,), dim=-1)[0]
        slope = (field.roll(-1, -1) - field.roll(1, -1)) / (2 * step)
        closes = axis.periodic and math.isclose(step * len(nodes), axis.length, rel_tol=1e-4)
        if not (closes if self.periodic is None else self.periodic):
            weights = field.new_tensor([-11, 18, -9, 2]) / (6 * step)
            slope[..., 0] = field[..., :4] @ weights
            slope[..., -1] = -field[..., -4:] @ weights.flip(0)
        return slope
