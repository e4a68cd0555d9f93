"""The geometry-informed neural operator (Li et al., 2023), from the neuraloperator package."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mnobench.api import Architecture, Count, Inputs, NotApplicable, Positive, Problem
from mnobench_models.clouds import CloudModel
from mnobench_models.wrapping import from_neuraloperator, store_plainly


@dataclass(frozen=True, kw_only=True)
class GINO(Architecture):
    """A kernel integral from the mesh to a grid, Fourier layers there, and another back.

    The package takes one mesh at a time, and compares every node with the whole grid. So it suits
    small batches and meshes of some thousand nodes.
    """

    own_sensors: ClassVar = True
    search: ClassVar = {**Architecture.search, "training.lr": (1e-3, 3e-3, 1e-2)}

    width: Count = 12
    """Channels of the Fourier layers."""
    depth: Count = 2
    """Fourier layers."""
    nodes: Count = 12
    """Along each axis of the grid. An even number."""
    modes: Count = 4
    """The highest wavenumber on each axis."""
    radius: Positive = 1.2
    """Of both integrals, in steps of the grid."""

    def __post_init__(self) -> None:
        if self.nodes % 2 or not 2 * self.modes <= self.nodes <= 256:
            raise ValueError("nodes: expected an even number from twice `modes` to 256")

    def valid_sizes(self) -> range:
        return range(2, 4097)

    def build(self, problem: Problem) -> "GINOModel":
        return GINOModel(problem, self)


class GINOModel(CloudModel):
    grid: Tensor

    def __init__(self, problem: Problem, settings: GINO) -> None:
        super().__init__(problem, 0)
        names = [[axis.name for axis in space.axes] for space in (problem.u, problem.v)]
        if names[0] != names[1] or not 0 < (dimensions := len(names[0])) <= 3:
            raise NotApplicable("needs u and the output on one domain of one to three axes")
        ticks = [torch.linspace(0, 1, settings.nodes)] * dimensions
        grid = torch.stack(torch.meshgrid(*ticks, indexing="ij"), dim=-1)
        self.register_buffer("grid", grid[None], persistent=False)
        channels, radius = (
            self.value_size + 1 + self.vector_size,
            settings.radius / (settings.nodes - 1),
        )
        self.network = from_neuraloperator("GINO")(
            in_channels=channels,
            fno_in_channels=channels,
            out_channels=problem.v.channels,
            gno_coord_dim=dimensions,
            in_gno_radius=radius,
            out_gno_radius=radius,
            gno_embed_channels=4,
            in_gno_channel_mlp_hidden_layers=[2 * settings.width],
            out_gno_channel_mlp_hidden_layers=[2 * settings.width] * 2,
            gno_use_open3d=False,
            gno_use_torch_scatter=False,
            fno_n_modes=(2 * settings.modes,) * dimensions,
            fno_hidden_channels=settings.width,
            fno_n_layers=settings.depth,
        )
        for block in (self.network.gno_in, self.network.gno_out):
            block.integral_transform = _Integral(block.integral_transform)
        store_plainly(self)

    def forward(self, inputs: Inputs) -> Tensor:
        batch, (unit, values, mask) = inputs.u.shape[:2], self.cloud(inputs)
        vector = self.vector(inputs).expand(-1, values.shape[1], -1)
        values = torch.cat([values, torch.ones_like(mask), vector], dim=2)  # the 1 marks the mesh
        x = ((inputs.x - self.box[0]) / self.box[1]).expand(*batch, -1, -1).flatten(0, 1)
        # Neighbours in the batch that have one mesh, as an operator's functions may, go together.
        meshes = torch.cat([unit.flatten(1), mask.flatten(1), x.flatten(1)], dim=1)
        changes = (meshes[1:] != meshes[:-1]).any(1).nonzero()[:, 0] + 1
        starts, sizes, parts = [0, *changes.tolist()], mask.sum((1, 2)).int().tolist(), []
        for start, stop in zip(starts, [*starts[1:], len(unit)], strict=True):
            real = slice(sizes[start])
            given = unit[start, None, real], self.grid, x[start, None], values[start:stop, real]
            parts.append(self.network(*given))
        raw = torch.cat(parts)
        return self.features.output(raw.unflatten(0, batch))


class _Integral(nn.Module):
    """The package's linear kernel integral. Without torch_scatter, its own sums point by point."""

    def __init__(self, theirs: Any) -> None:
        super().__init__()
        self.channel_mlp, self._mean = theirs.channel_mlp, theirs.reduction == "mean"

    def forward(self, y: Tensor, neighbors: dict[str, Tensor], x: Tensor, f_y: Tensor) -> Tensor:
        sources, counts = neighbors["neighbors_index"], neighbors["neighbors_row_splits"].diff()
        targets = torch.arange(len(x), device=x.device).repeat_interleave(counts)
        terms = self.channel_mlp(torch.cat([y[sources], x[targets]], dim=1)) * f_y[:, sources]
        sums = terms.new_zeros(len(f_y), len(x), terms.shape[2]).index_add(1, targets, terms)
        return sums / counts.clamp(min=1)[:, None] if self._mean else sums
