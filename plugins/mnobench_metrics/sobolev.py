"""The relative error of a field and its gradient together."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api import Metric, Space, error_ratio
from mnobench.api.grids import slopes
from mnobench_metrics.frames import frames


@dataclass(frozen=True, kw_only=True)
class H1(Metric):
    """sqrt(S(e) / S(y)), averaged over channels, times and functions. It needs a grid.

    S(v) is the sum over the nodes of v^2 and of its squared central differences along each spatial
    axis, in the coordinates of the problem. At the ends of an evenly spaced axis that is not
    periodic, it uses a one-sided difference of four points, as neuraloperator does. A zero target
    counts as in `rel_l2`.
    """

    periodic: bool | None = None
    """Whether differences wrap around. By default, on periodic axes; neuraloperator wraps all."""

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        def energy(values: Tensor) -> Tensor:
            parts = (values, *slopes(values, space, periodic=self.periodic))
            return frames(torch.stack(parts).square().sum(0), space).sum(-1)

        return error_ratio(energy(prediction - y), energy(y)).sqrt().mean(-1)
