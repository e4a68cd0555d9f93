"""The factorised Fourier neural operator (Tran et al., 2023)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from mnobench.api import MLP, Architecture, Count, Fraction, Inputs, Problem
from mnobench_models.grids import NODE_BATCH, GridModel, along, field_bytes


@dataclass(frozen=True, kw_only=True)
class FFNO(Architecture):
    """Layers z + MLP(K z), where K is a sum of one Fourier layer along each axis of the grid.

    Its weights grow with the sum of the axes' modes, and not with their product. It gets u, alpha
    and the position as channels, as `fno` does.
    """

    from_scratch = True
    search: ClassVar = {**Architecture.search, "modes": (6, 12, 24)}
    batch_sensors: ClassVar = NODE_BATCH

    width: Count = 16
    """Channels of each layer."""
    depth: Count = 4
    """Layers."""
    modes: Count = 16
    """The highest wavenumber on each axis, as far as the grid resolves it."""
    expansion: Count = 2
    """How many times wider the hidden layer of each perceptron is."""
    padding: Fraction = 0.1
    """Zero padding at the end of each non-periodic axis, as a share of its nodes."""

    def build(self, problem: Problem) -> "FFNOModel":
        return FFNOModel(problem, self)

    def activation_bytes(self, problem: Problem) -> int:
        return field_bytes(problem, self.width * (4 + 2 * self.expansion) * (self.depth + 1))


class AxisFourier(nn.Module):
    """Multiplies each low wavenumber along one axis by a complex matrix over the channels.

    For so few modes, a product with the waves is faster than an FFT.
    """

    waves: Tensor
    synthesis: Tensor

    def __init__(self, dim: int, size: int, count: int, width: int) -> None:
        super().__init__()
        self._dim, k = dim, torch.arange(count, dtype=torch.float64)[:, None, None]
        phases = torch.tensor([[0], [math.pi / 2]], dtype=torch.float64)
        waves = (2 * math.pi / size * k * torch.arange(size) + phases).cos()
        doubled = 1 + (2 * k % size != 0)  # the other modes have a mirror image
        self.register_buffer("waves", waves.flatten(0, 1).float(), persistent=False)
        synthesis = (waves * doubled / size).flatten(0, 1).T.contiguous().float()
        self.register_buffer("synthesis", synthesis, persistent=False)
        self.weight = nn.Parameter(torch.randn(width, count, 2, width) / (2 * math.sqrt(width)))
        """[output, wavenumber, real and imaginary part, input]"""

    def forward(self, fields: Tensor) -> Tensor:
        dim, (real, imaginary) = self._dim, self.weight.permute(2, 1, 3, 0)
        product = torch.cat([torch.cat([real, imaginary], 2), torch.cat([-imaginary, real], 2)], 1)
        modes = (
            along(self.waves, fields, dim).unflatten(dim, (-1, 2)).movedim((dim, dim + 1), (0, -2))
        )
        mixed = modes.reshape(modes.shape[0], -1, product.shape[1]) @ product
        mixed = mixed.view(modes.shape).movedim((0, -2), (dim, dim + 1))
        return along(self.synthesis, mixed.flatten(dim, dim + 1), dim)


class _Layer(nn.Module):
    def __init__(self, sizes: Sequence[int], counts: Sequence[int], settings: FFNO) -> None:
        super().__init__()
        width, axes = settings.width, enumerate(zip(sizes, counts, strict=True), start=1)
        self.axes = nn.ModuleList(AxisFourier(dim, *own, width) for dim, own in axes)
        self.perceptron = MLP([width, settings.expansion * width, width], "relu")

    def forward(self, fields: Tensor) -> Tensor:
        first, *others = (axis(fields) for axis in self.axes)
        return fields + self.perceptron(sum(others, first))


class FFNOModel(GridModel):
    def __init__(self, problem: Problem, settings: FFNO, counts: Sequence[int] = ()) -> None:
        super().__init__(problem)
        pairs = list(zip(self.axes, self.sizes, strict=True))
        extra = [0 if axis.periodic else round(settings.padding * size) for axis, size in pairs]
        sizes = [size + more for size, more in zip(self.sizes, extra, strict=True)]
        self._padding = [0, 0, *(end for more in reversed(extra) for end in (0, more))]
        self._settings, self._resolved = settings, [size // 2 + 1 for size in sizes]
        self._counts = counts or [min(settings.modes + 1, most) for most in self._resolved]
        alpha = self.alpha.channels if self.alpha else 0
        self.first = nn.Linear(self.u.channels + len(self.position) + alpha, settings.width)
        layers = (_Layer(sizes, self._counts, settings) for _ in range(settings.depth))
        self.layers = nn.Sequential(*layers)
        self.last = nn.Linear(settings.width, self.out_channels)

    def at_resolution(self, problem: Problem) -> "FFNOModel | None":
        other = FFNOModel(problem, self._settings, self._counts)
        resolved = all(n <= most for n, most in zip(self._counts, other._resolved, strict=True))
        return self.carried_to(other) if resolved else None

    def forward(self, inputs: Inputs) -> Tensor:
        fields = self.first(self.stacked(inputs, alpha=True).movedim(1, -1))
        fields = self.layers(functional.pad(fields, self._padding))
        fields = fields[(slice(None), *map(slice, self.sizes))]
        return self.answer(self.last(fields).movedim(-1, 1), inputs)
