"""A layer that scales each low mode of its fields, which are [batch, *sizes, channels]."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mnobench_models.grids import along

PACE = 3
"""Weights that belong to one node or mode count so many times, so that they learn faster."""


class Multipliers(nn.Module):
    """Adds to z a mixture of its channels in which each low mode has been scaled.

    The modes are cosines on an axis that ends. On a periodic one, a cosine and a sine share their
    factor, so that the layer commutes with shifts.
    """

    places: Tensor

    def __init__(
        self, width: int, sizes: Sequence[int], periodic: Sequence[bool], modes: int
    ) -> None:
        super().__init__()
        numbers = []
        for dim, (size, wraps) in enumerate(zip(sizes, periodic, strict=True), start=1):
            order = torch.arange(min(size, modes | wraps), dtype=torch.float64)[:, None]
            k, nodes = ((order + 1) // 2 if wraps else order), torch.arange(size) / size
            if wraps:
                waves = (2 * math.pi * k * nodes - math.pi / 2 * (order == 2 * k) * (k > 0)).cos()
            else:
                waves = (math.pi * k * (nodes + 0.5 / size)).cos()
            waves = (waves / waves.norm(dim=1, keepdim=True)).float()
            self.register_buffer(f"waves{dim}", waves, persistent=False)
            numbers.append(k[:, 0].long())
        counts = [int(k.max()) + 1 for k in numbers]
        places = torch.arange(math.prod(counts)).view(counts)[
            torch.meshgrid(numbers, indexing="ij")
        ]
        self.register_buffer("places", places, persistent=False)
        self.before, self.after = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.factors = nn.Parameter(torch.randn(math.prod(counts), width) / PACE)

    def forward(self, fields: Tensor) -> Tensor:
        waves = {dim: self.get_buffer(f"waves{dim}") for dim in range(1, fields.ndim - 1)}
        modes = self.before(fields)
        for dim, matrix in waves.items():
            modes = along(matrix, modes, dim)
        factors = self.factors.index_select(0, self.places.flatten()) * PACE
        modes = modes * factors.view(modes.shape[1:])
        for dim, matrix in reversed(waves.items()):
            modes = along(matrix.T, modes, dim)
        return fields + self.after(modes)
