"""The parts of the convolutional networks. Fields are [batch, *sizes, channels]."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from mnobench.api import MLP, Architecture, Count, Inputs, NotApplicable, Problem, in_float32
from mnobench_models.grids import NODE_BATCH, GridModel

_CODE = 16  # the size of the embedding of an alpha that is not a field
_MAX_GATE = 2.0


class Convolution(nn.Module):
    """A convolution with circular padding on periodic axes, and zero padding on the others."""

    def __init__(
        self, channels: tuple[int, int], periodic: Sequence[bool], size: int, dilation: int = 1
    ) -> None:
        super().__init__()
        self._periodic, self._size, self._dilation = tuple(periodic), size, dilation
        self.linear = nn.Linear(channels[0] * size ** len(periodic), channels[1])

    def forward(self, fields: Tensor) -> Tensor:
        reach, dimensions = self._size // 2 * self._dilation, len(self._periodic)
        if not reach:
            return self.linear(fields)
        for dim in (dim for dim, wraps in enumerate(self._periodic, start=1) if wraps):
            fields = _wrapped(fields, dim, reach)
        weight = self.linear.weight.unflatten(1, (*[self._size] * dimensions, -1))
        padding = [0 if wraps else reach for wraps in self._periodic]
        if dimensions == 1:  # torch keeps channels last only in 2D and 3D, so add an axis
            fields, weight, padding = fields[:, None], weight[:, None], [0, *padding]
        convolve = functional.conv3d if dimensions == 3 else functional.conv2d
        fields, weight = fields.movedim(-1, 1), weight.movedim(-1, 1)
        result = convolve(fields, weight, self.linear.bias, 1, padding, self._dilation)
        return result.movedim(1, -1).squeeze(1) if dimensions == 1 else result.movedim(1, -1)


def _wrapped(fields: Tensor, dim: int, reach: int) -> Tensor:
    size = fields.shape[dim]
    whole, rest = divmod(reach, size)
    ends = fields.narrow(dim, size - rest, rest), fields.narrow(dim, 0, rest)
    return torch.cat([ends[0], *[fields] * (2 * whole + 1), ends[1]], dim)


def shifted(fields: Tensor, dim: int, wraps: bool) -> Tensor:
    """The value at each node's successor. The last node of a non-periodic axis keeps its own."""
    size = fields.shape[dim]
    return torch.cat(
        [fields.narrow(dim, 1, size - 1), fields.narrow(dim, 0 if wraps else -1, 1)], dim
    )


class Block(nn.Module):
    """A gated residual block: it adds silu(conv(z)) * conv(z), with mixed channels, to z.

    The product can represent the quadratic terms that most equations have. An embedding of alpha
    scales and shifts both factors. The gate has an upper limit, since each block would otherwise
    square a large input, and a rollout could blow up within a few steps.
    """

    max_gate: Tensor

    def __init__(self, width: int, periodic: Sequence[bool], dilation: int, code: int) -> None:
        super().__init__()
        self.factors = Convolution((width, 2 * width), periodic, 3, dilation)
        self.mix = nn.Linear(width, width)
        self.modulation = nn.Linear(code, 4 * width, bias=False) if code else None
        self.register_buffer("max_gate", torch.tensor(_MAX_GATE))
        self.limit = _MAX_GATE
        """`max_gate` as a number, with which the gradient takes one operation instead of three."""
        self.register_load_state_dict_pre_hook(_load_limit)

    def forward(self, fields: Tensor, code: Tensor | None) -> Tensor:
        factors = self.factors(fields)
        if self.modulation is not None:
            scale, shift = self.modulation(code).chunk(2, dim=-1)
            factors = shift.addcmul(factors, 1 + scale)
        gate, value = factors.chunk(2, dim=-1)
        gate = functional.silu(functional.hardtanh(gate, -math.inf, self.limit))
        return fields + self.mix(gate * value)


def _load_limit(block: Block, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """A saved block that states no limit on its gate was trained without one."""
    if f"{prefix}mix.weight" in state:
        block.limit = float(state.setdefault(f"{prefix}max_gate", torch.tensor(math.inf)))


@dataclass(frozen=True, kw_only=True)
class ConvolutionArchitecture(Architecture):
    search: ClassVar = {**Architecture.search, "training.lr": (3e-3, 1e-2, 2e-2)}
    batch_sensors: ClassVar = NODE_BATCH

    width: Count
    kernel: Count | None = None
    """The kernel size of the first and last convolution; by default 9, 5 or 3 in 1D, 2D or 3D."""
    positions: bool | None = None
    """Give the network its coordinates along periodic axes. By default on, except in a
    rollout. There it is on if the problem declares symmetries, but no shift along such an axis."""

    def __post_init__(self) -> None:
        if self.kernel and (self.kernel % 2 == 0 or self.kernel > 255):
            raise ValueError(f"kernel: expected an odd number up to 255, got {self.kernel}")


class BlockModel(GridModel):
    """What networks of `Block`s share: which positions they may know, and how they get alpha.

    An alpha that is a field on the grid is among the input channels. Any other has an embedding.
    """

    def __init__(self, problem: Problem, settings: ConvolutionArchitecture) -> None:
        super().__init__(problem)
        if len(self.axes) > 3:
            raise NotApplicable("needs a grid of one to three axes")
        self.periodic = [axis.periodic for axis in self.axes]
        shifts = problem.symmetries.shifts if problem.symmetries else None
        usual = [
            problem.step is None or (shifts is not None and axis.name not in shifts)
            for axis in self.axes
        ]
        self.placed = [
            not wraps or (own if settings.positions is None else settings.positions)
            for wraps, own in zip(self.periodic, usual, strict=True)
        ]
        """For each axis, whether the network may know where a node is."""
        own = zip(self.placed, self.periodic, strict=True)
        self.position = self.position[
            torch.tensor([p for p, wraps in own for _ in range(1 + wraps)])
        ]
        self._field = self.alpha is not None and self.alpha.interpolate is not None
        self.code_size = _CODE if self.alpha is not None and not self._field else 0
        self.code = MLP([self.features.alpha_size, _CODE, _CODE]) if self.code_size else None

    @property
    def in_channels(self) -> int:
        alpha = self.alpha.channels if self.alpha is not None and self._field else 0
        return self.u.channels + len(self.position) + alpha

    def read(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """The input fields, and the embedding of alpha in a shape that broadcasts against them."""
        code = None
        if self.code is not None:
            code = self.code(self.features.alpha(inputs))[:, None].expand(*inputs.u.shape[:2], -1)
            code = code.reshape(-1, *[1] * len(self.axes), _CODE)
        return self.stacked(inputs, alpha=self._field).movedim(1, -1), code


class ConvolutionModel(BlockModel):
    """A wide convolution, then the subclass's `body`, then another wide convolution.

    The last convolution starts at zero. A linear map of the features' mean over the grid is added
    to it, which lets the model conserve an integral such as the mass.
    """

    def __init__(self, problem: Problem, settings: ConvolutionArchitecture) -> None:
        super().__init__(problem, settings)
        width, kernel = settings.width, settings.kernel or (9, 5, 3)[len(self.axes) - 1]
        self.first = Convolution((self.in_channels, width), self.periodic, kernel)
        many = self.out_channels > width  # a wide last kernel would hold most of the weights
        self.last = Convolution((width, self.out_channels), self.periodic, 3 if many else kernel)
        self.mean = nn.Linear(width, self.out_channels, bias=False)
        for parameter in (*self.last.parameters(), self.mean.weight):
            nn.init.zeros_(parameter)

    def body(self, fields: Tensor, code: Tensor | None) -> Tensor:
        raise NotImplementedError

    def forward(self, inputs: Inputs) -> Tensor:
        fields, code = self.read(inputs)
        fields = self.body(self.first(fields), code)
        mean = self.mean(fields.mean(tuple(range(1, fields.ndim - 1)), keepdim=True))
        return self.answer((in_float32(self.last, fields) + mean).movedim(-1, 1), inputs)
