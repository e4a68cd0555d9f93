"""The Gray-Scott system, whose spots and stripes depend on two rates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor

from mnobench.api import Count, Positive, Streams, Symmetries
from mnobench_families.evolving import Evolving, Nonlinear
from mnobench_families.numbers import Coefficient, Number
from mnobench_families.solvers.box import Box


@dataclass(frozen=True, kw_only=True)
class GrayScott(Evolving):
    """a_t = diffusion_a Lap a - a b^2 + feed (1 - a), and
    b_t = diffusion_b Lap b + a b^2 - (feed + kill) b.

    a starts as 1 less a smooth bump, and b as another bump, both near the middle of the box.
    """

    dimensions: Count = 2
    nodes: Count = 32
    length: Positive = 0.25
    dt: Positive = 10.0
    substeps: Count = 12
    tolerance: Positive = 1e-2
    precision: Literal["float32", "float64"] = "float32"
    feed: Number = Coefficient(low=0.03, high=0.045, ood=(0.025, 0.03))
    """The rate at which a is replenished."""
    kill: Number = Coefficient(low=0.057, high=0.063)
    """The rate at which b is removed, in addition to `feed`."""
    diffusion_a: Number = 2e-5
    diffusion_b: Number = 1e-5

    @property
    def channels(self) -> int:
        return 2

    def labels(self) -> tuple[str, ...]:
        return ("a", "b")

    def symmetries(self) -> Symmetries:
        """The equation also allows shifts, but they move the bumps away from the middle."""
        names, both = tuple(axis.name for axis in self.axes), ("scalar", "scalar")
        return Symmetries(
            flips=names, turns=tuple(pairwise(names)), channels={"u": both, "y": both}
        )

    def sample_u(self, rng: Streams) -> Tensor:
        shape = (1, 2, self.dimensions)
        centres = rng.uniform(*shape, low=0.4, high=0.6)
        variances = rng.uniform(*shape, low=0.005, high=0.01)
        ticks = torch.arange(self.nodes, dtype=torch.float64, device=rng.device) / self.nodes
        x = torch.cartesian_prod(*[ticks] * self.dimensions).reshape(-1, 1, self.dimensions)
        distances = (math.pi * (x - centres)).sin() / math.pi  # smooth across the period
        a, b = (-0.5 * (distances.square() / variances).sum(-1)).exp().unbind(-1)
        return torch.stack([1 - a, b], dim=-1)

    def equation(
        self, box: Box, values: Mapping[str, Tensor], dtype: torch.dtype
    ) -> tuple[Tensor, Nonlinear]:
        feed, kept = values["feed"], box.kept.to(dtype)
        rates = (
            values["diffusion_a"] * box.laplacian - feed,
            values["diffusion_b"] * box.laplacian - feed - values["kill"],
        )
        inflow = (feed * (box.reach == 0)).to(dtype)

        def nonlinear(state: Tensor) -> Tensor:
            a, b = box.fields(state * kept).split(1, dim=2)
            reaction = box.spectrum(a * b.square())
            return torch.cat([inflow - reaction, reaction], dim=2)

        return torch.cat(torch.broadcast_tensors(*rates), dim=2), nonlinear
