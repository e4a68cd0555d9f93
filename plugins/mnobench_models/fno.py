"""The Fourier neural operator (Li et al., 2021), from the neuraloperator package."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mnobench.api import Architecture, Count, Fraction, Inputs, Problem
from mnobench_models.grids import NODE_BATCH, GridModel, field_bytes
from mnobench_models.wrapping import from_neuraloperator, store_plainly

# A factor on the package's initial spectral weights. At their full size, modes that the data barely
# constrain keep their random values, which costs accuracy on new inputs.
_SPECTRAL_SCALE = 0.1


@dataclass(frozen=True, kw_only=True)
class FNO(Architecture):
    """Fourier layers on the grid of the outputs, with u, alpha and the position as channels.

    The layers act along the axes that u and the output have in common. The output's other axes,
    such as time, become output channels. Query points off the grid are interpolated.
    """

    from_scratch = True
    search: ClassVar = {**Architecture.search, "modes": (6, 12, 24)}
    batch_sensors: ClassVar = NODE_BATCH

    width: Count = 12
    """Channels of the Fourier layers."""
    depth: Count = 3
    """Fourier layers."""
    modes: Count = 12
    """The highest wavenumber on each axis, as far as the grid resolves it."""
    padding: Fraction = 0.0
    """Zero padding on both sides of each non-periodic axis, as a share of its length."""
    channel_mlp: bool = True
    """Follow each Fourier layer with a perceptron on the channels."""

    def build(self, problem: Problem) -> "FNOModel":
        return FNOModel(problem, self)

    def activation_bytes(self, problem: Problem) -> int:
        return field_bytes(problem, self.width * (8 * self.depth + 8))


class FNOModel(GridModel):
    def __init__(self, problem: Problem, settings: FNO, modes: Sequence[int] = ()) -> None:
        super().__init__(problem)
        axes, sizes = self.axes, self.sizes
        self._settings = settings
        self._modes = modes or [min(2 * settings.modes + 1, size) for size in sizes]
        # neuraloperator 2.0 undoes its fftshift with a second fftshift. On every axis but the last,
        # that displaces the spectrum if the length is odd. So `forward` makes such an axis even by
        # repeating its final node.
        self._odd = [dim for dim, size in enumerate(sizes[:-1], start=2) if size % 2]
        # The projection's hidden layer limits the rank of the outputs, so it grows with them.
        self.network = _network(
            n_modes=tuple(self._modes),
            in_channels=self.u.channels
            + len(self.position)
            + (self.alpha.channels if self.alpha else 0),
            out_channels=self.out_channels,
            hidden_channels=settings.width,
            n_layers=settings.depth,
            lifting_channel_ratio=0,
            projection_channel_ratio=min(4, math.ceil(self.out_channels / settings.width)),
            positional_embedding=None,
            use_channel_mlp=settings.channel_mlp,
            channel_mlp_expansion=1.0,
            domain_padding=[0 if axis.periodic else settings.padding for axis in axes],
        )
        store_plainly(self)

    def at_resolution(self, problem: Problem) -> "FNOModel | None":
        """The same weights on another grid. That works because they belong to wavenumbers."""
        return self.carried_to(FNOModel(problem, self._settings, self._modes))

    def forward(self, inputs: Inputs) -> Tensor:
        fields = self.stacked(inputs, alpha=True)
        for dim in self._odd:
            fields = torch.cat([fields, fields.narrow(dim, -1, 1)], dim)
        return self.answer(self.network(fields)[(..., *map(slice, self.sizes))], inputs)


def _network(**settings: Any) -> nn.Module:
    network = from_neuraloperator("FNO", **settings)
    for weight in network.parameters():
        if weight.is_complex():
            weight.detach().mul_(_SPECTRAL_SCALE)
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Conv1d) and module.kernel_size == (1,):
            network.set_submodule(name, _Pointwise(module))
    return network


class _Pointwise(nn.Module):
    """A convolution of size one as a single matrix product, which is faster for few channels."""

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        self.weight, self.bias = convolution.weight, convolution.bias
        self.out_channels = convolution.out_channels

    def forward(self, fields: Tensor) -> Tensor:
        weight, columns = self.weight[..., 0], fields.transpose(0, 1).flatten(1)
        out = weight @ columns if self.bias is None else self.bias[:, None].addmm(weight, columns)
        return out.unflatten(1, (fields.shape[0], -1)).transpose(0, 1)
