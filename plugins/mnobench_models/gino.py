"""The geometry-informed neural operator (Li et al., 2023), from the neuraloperator package."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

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
        store_plainly(self)

    def forward(self, inputs: Inputs) -> Tensor:
        batch, (unit, values, mask) = inputs.u.shape[:2], self.cloud(inputs)
        vector = self.vector(inputs).expand(-1, values.shape[1], -1)
        values = torch.cat([values, torch.ones_like(mask), vector], dim=2)  # the 1 marks the mesh
        x = ((inputs.x - self.box[0]) / self.box[1]).expand(*batch, -1, -1).flatten(0, 1)
        if inputs.shared and inputs.sensors is None:
            raw = self.network(unit[:1], self.grid, x[:1], values)
        else:
            rows = zip(unit, values, mask[..., 0] > 0, x, strict=True)
            raw = torch.cat(
                [
                    self.network(u[real][None], self.grid, q[None], v[real][None])
                    for u, v, real, q in rows
                ]
            )
        return self.features.output(raw.unflatten(0, batch))
