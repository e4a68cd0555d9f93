"""The geometry-informed neural operator (Li et al., 2023), from the neuraloperator package."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mnobench.api import Architecture, Count, Inputs, NotApplicable, Positive, Problem
from mnobench_models.clouds import CloudModel
from mnobench_models.grids import NODE_BATCH
from mnobench_models.wrapping import from_neuraloperator, store_plainly

_FREQUENCIES = 4  # in the package's embedding of each coordinate


@dataclass(frozen=True, kw_only=True)
class GINO(Architecture):
    """A kernel integral from the mesh to a grid, Fourier layers on the grid, and an integral back.

    The package handles one mesh at a time, and measures the distance from every node to every grid
    point. So it suits small batches, and meshes of a few thousand nodes.
    """

    from_scratch = True
    batch_sensors: ClassVar = NODE_BATCH
    own_sensors: ClassVar = True
    search: ClassVar = {**Architecture.search, "training.lr": (1e-3, 3e-3, 1e-2)}

    width: Count = 12
    """Channels of the Fourier layers."""
    depth: Count = 2
    """Fourier layers."""
    nodes: Count = 12
    """Nodes along each axis of the latent grid. It must be even."""
    modes: Count = 4
    """The highest wavenumber on each axis."""
    radius: Positive = 1.2
    """The radius of both kernel integrals, in grid spacings."""

    def __post_init__(self) -> None:
        if self.width < 2:  # the package's channel perceptrons have half as many channels
            raise ValueError(f"width: expected at least 2, got {self.width}")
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
        radius = settings.radius / (settings.nodes - 1)
        for given, asked in zip(problem.u.axes, problem.v.axes, strict=True):
            # The grid covers the domain of u. A point out of its reach would get a constant.
            beyond = max(given.extent[0] - asked.extent[0], asked.extent[1] - given.extent[1])
            if beyond >= radius * (given.length or 1):
                raise NotApplicable(
                    f"needs u and the output on one domain, but along {asked.name} the output "
                    f"covers {list(asked.extent)} and u covers {list(given.extent)}"
                )
        ticks = [torch.linspace(0, 1, settings.nodes)] * dimensions
        grid = torch.stack(torch.meshgrid(*ticks, indexing="ij"), dim=-1)
        self.register_buffer("grid", grid[None], persistent=False)
        channels, hidden = self.value_size + 1 + self.vector_size, 2 * settings.width
        # The kernels' lists of layers include their inputs and outputs. Left to add those itself,
        # the package would mistake a hidden layer of the same size for them, and so drop it.
        pair = 2 * dimensions * 2 * _FREQUENCIES  # a sine and a cosine, for each of two points
        self.network = from_neuraloperator(
            "GINO",
            in_channels=channels,
            fno_in_channels=channels,
            out_channels=problem.v.channels,
            gno_coord_dim=dimensions,
            in_gno_radius=radius,
            out_gno_radius=radius,
            gno_embed_channels=_FREQUENCIES,
            in_gno_channel_mlp_hidden_layers=[pair, hidden, channels],
            out_gno_channel_mlp_hidden_layers=[pair, hidden, hidden, settings.width],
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
        # Consecutive functions with the same mesh, often an operator's, go through in one call.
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
    """The package's linear kernel integral, vectorised. Without torch_scatter the package loops."""

    def __init__(self, theirs: Any) -> None:
        super().__init__()
        self.channel_mlp, self._mean = theirs.channel_mlp, theirs.reduction == "mean"

    def forward(self, y: Tensor, neighbors: dict[str, Tensor], x: Tensor, f_y: Tensor) -> Tensor:
        sources, counts = neighbors["neighbors_index"], neighbors["neighbors_row_splits"].diff()
        targets = torch.arange(len(x), device=x.device).repeat_interleave(counts)
        terms = self.channel_mlp(torch.cat([y[sources], x[targets]], dim=1)) * f_y[:, sources]
        sums = terms.new_zeros(len(f_y), len(x), terms.shape[2]).index_add(1, targets, terms)
        return sums / counts.clamp(min=1)[:, None] if self._mean else sums
