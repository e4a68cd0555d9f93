"""A network in the form of a multigrid solver. Fields are [batch, *sizes, channels]."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from mnobench.api import Count, Inputs, Problem, Samples, Whole, in_float32
from mnobench_models.convolutions import (
    Block,
    BlockModel,
    Convolution,
    ConvolutionArchitecture,
    shifted,
)
from mnobench_models.grids import field_bytes, shared_sizes
from mnobench_models.multipliers import PACE, Multipliers

_FINEST, _SOLVED, _COARSEST = 2048, 1024, 6  # the most nodes of two levels, and the last one's side
_MIXING = 0.1  # frames are nearly alike, so a mixture of them must change slowly
_FAINT = 1e-3  # a factor on the first weights of the last layer
_CLEAR = 10  # how many times its sampling noise a mean target must be, to be worth subtracting


@dataclass(frozen=True, kw_only=True)
class Multigrid(ConvolutionArchitecture):
    """V-cycles of the gated blocks of `resnet`, in 1D to 3D.

    Neighbouring nodes are first folded into channels. A weighted mean leads to each coarser
    level, and linear interpolation leads back. Each cycle adds the one before it at every
    level. The first level of at most 1,024 nodes has learnt features for each node, and a learnt
    multiplier for each low mode, which solves an equation with constant coefficients at once. The
    network predicts the difference from the mean target.
    """

    from_scratch = True

    width: Count = 24
    """Channels of each level. One of 1,024 nodes or more has two thirds as many, and one of over
    4,096 a third."""
    kernel: Count | None = 3
    """The kernel size of the first and last convolution."""
    cycles: Annotated[Count, Field(le=64)] = 2
    """V-cycles."""
    fold: Annotated[Count, Field(le=64)] | None = None
    """The nodes along each axis that become one. By default the least power of 2 that leaves at
    most 2,048 nodes, and at least 2 if each axis has 32 or more. Smooth fields allow more."""
    levels: Annotated[Count, Field(le=16)] | None = None
    """Grids in a cycle. By default, down to six nodes along the longest axis."""
    modes: Whole = 24
    """The waves along each axis that have multipliers."""
    channels: Count | None = None
    """Read only so many channels of u, each plus a learnt mixture of all. With a long `history`,
    the channels of one frame often learn much faster."""

    def grids(self, sizes: Sequence[int]) -> tuple[int, list[list[int]]]:
        """The fold, and the sizes of each level."""

        def coarser(some: Sequence[int], factor: int) -> list[int]:
            return [-(-size // factor) for size in some]

        folds = (2**power for power in itertools.count(min(sizes, default=0) >= 32))
        fold = self.fold or next(n for n in folds if math.prod(coarser(sizes, n)) <= _FINEST)
        grids = [coarser(sizes, fold)]
        while len(grids) < self.levels if self.levels else max(grids[-1], default=0) > _COARSEST:
            grids.append(coarser(grids[-1], 2))
        return fold, grids

    def build(self, problem: Problem) -> "MultigridModel":
        return MultigridModel(problem, self)

    def activation_bytes(self, problem: Problem) -> int:
        nodes = sum(map(math.prod, self.grids(shared_sizes(problem))[1]))
        return 4 * nodes * self.width * 20 * self.cycles + field_bytes(
            problem, 4 * problem.u.channels
        )


class _Cycle(nn.Module):
    def __init__(self, widths: Sequence[int], periodic: Sequence[bool], code: int) -> None:
        super().__init__()
        self.down, self.up = (
            nn.ModuleList(Block(width, periodic, 1, code) for width in some)
            for some in (widths, widths[:-1])
        )
        pairs = list(itertools.pairwise(widths))
        self.restrict = nn.ModuleList(nn.Linear(*pair) for pair in pairs)
        self.prolong = nn.ModuleList(nn.Linear(*pair[::-1]) for pair in pairs)
        self.solve: nn.Module = nn.Identity()


class MultigridModel(BlockModel):
    base: Tensor

    def __init__(self, problem: Problem, settings: Multigrid) -> None:
        super().__init__(problem, settings)
        self.position = self.position[:0]  # the features of each node take its place
        self._fold, self._grids = fold, grids = settings.grids(self.sizes)
        nodes, folded = [math.prod(grid) for grid in grids], fold ** len(self.axes)
        thirds = [3 - (n >= _SOLVED) - (n > 4 * _SOLVED) for n in nodes]
        widths = [-(-settings.width * third // 3) for third in thirds]
        kernel, periodic = settings.kernel or 3, self.periodic
        self._read, self.mixture = min(settings.channels or self.u.channels, self.u.channels), None
        if unread := self.u.channels - self._read:
            self.mixture = nn.Parameter(torch.zeros(self.u.channels, self._read))
        self.first = Convolution(
            ((self.in_channels - unread) * folded, widths[0]), periodic, kernel
        )
        self.last = Convolution((widths[0], self.out_channels * folded), periodic, kernel)
        for parameter in self.last.parameters():
            parameter.detach().mul_(_FAINT)
        cycles = [_Cycle(widths, periodic, self.code_size) for _ in range(settings.cycles)]
        self._solved = solved = min(sum(n > _SOLVED for n in nodes), len(nodes) - 1)
        for cycle in cycles if settings.modes else ():
            cycle.solve = Multipliers(widths[solved], grids[solved], periodic, settings.modes)
        self.cycles = nn.ModuleList(cycles)
        self._shape = [
            size if own else 1 for size, own in zip(grids[solved], self.placed, strict=True)
        ]
        self.nodal = nn.Parameter(torch.zeros(math.prod(self._shape) * widths[solved]))
        self.register_buffer("base", torch.zeros(problem.v.size, problem.v.channels))

    def calibrate_weights(self, samples: Samples) -> None:
        """Starts from the mean target, unless that is mostly noise, as on a periodic problem."""
        if not (
            all(self.placed) and samples.inputs.shared and samples.y.shape[2:] == self.base.shape
        ):
            return
        y = self.features.target(samples.y).mean(1)
        if len(y) > 1 and len(y) * y.mean(0).square().mean() > _CLEAR * y.var(0).mean():
            self.base.copy_(y.mean(0))

    def count_parameters(self) -> int:
        return super().count_parameters() + self.base.numel() * bool(self.base.any())

    def forward(self, inputs: Inputs) -> Tensor:
        fields, code = self.read(inputs)
        if self.mixture is not None:
            u, alpha = fields[..., : self.u.channels], fields[..., self.u.channels :]
            fields = torch.cat([u[..., : self._read] + u @ (self.mixture * _MIXING), alpha], -1)
        fields, levels = self.first(self._folded(fields)), len(self._grids)
        earlier: dict[int, Tensor] = {}
        for cycle in self.cycles:
            assert isinstance(cycle, _Cycle)
            states = {}
            for level in range(levels):
                if level:
                    fields = cycle.restrict[level - 1](self._coarser(fields))
                    fields = fields + earlier[level] if earlier else fields
                if level == self._solved and not earlier:
                    fields = fields.add(self.nodal.view(*self._shape, -1), alpha=PACE)
                fields = cycle.down[level](fields, code)
                states[level] = fields = cycle.solve(fields) if level == self._solved else fields
            for level in reversed(range(levels - 1)):
                fields = self._finer(cycle.prolong[level](fields), self._grids[level])
                states[level] = fields = cycle.up[level](states[level] + fields, code)
            earlier = states
        return self.answer(
            self._unfolded(in_float32(self.last, fields)).movedim(-1, 1), inputs, self.base
        )

    def _coarser(self, fields: Tensor) -> Tensor:
        """Every other node, as a mean of itself and its neighbours with weights 1/2 and 1/4."""
        for dim, wraps in enumerate(self.periodic, start=1):
            size = fields.shape[dim]
            ends = fields.narrow(dim, size - 1, 1), fields.narrow(dim, 0, 1)
            wide = torch.cat([ends[not wraps], fields, ends[wraps]], dim)
            left, own, right = (
                wide[(*[slice(None)] * dim, slice(i, i + size, 2))] for i in range(3)
            )
            fields = own.lerp(left.lerp(right, 0.5), 0.5)
        return fields

    def _finer(self, fields: Tensor, sizes: Sequence[int]) -> Tensor:
        """Linear interpolation to a grid whose even nodes are those of `fields`."""
        for dim, (size, wraps) in enumerate(zip(sizes, self.periodic, strict=True), start=1):
            between = fields.lerp(shifted(fields, dim, wraps), 0.5)
            fields = torch.stack([fields, between], dim + 1).flatten(dim, dim + 1)
            fields = fields.narrow(dim, 0, size)
        return fields

    def _folded(self, fields: Tensor) -> Tensor:
        """Each box of nodes as the channels of one. The last node fills a box that is short."""
        for dim, size in enumerate(self.sizes, start=1):
            if short := -size % self._fold:
                fields = torch.cat([fields, *[fields.narrow(dim, -1, 1)] * short], dim)
        count = len(self.sizes)
        boxes = fields.reshape(
            fields.shape[0], *(n for size in self._grids[0] for n in (size, self._fold)), -1
        )
        return boxes.permute(0, *range(1, 2 * count, 2), *range(2, 2 * count + 1, 2), -1).flatten(
            count + 1
        )

    def _unfolded(self, fields: Tensor) -> Tensor:
        count = len(self.sizes)
        boxes = fields.unflatten(-1, (*[self._fold] * count, -1))
        boxes = boxes.permute(
            0, *(d for dim in range(1, count + 1) for d in (dim, dim + count)), -1
        )
        fields = boxes.reshape(fields.shape[0], *(size * self._fold for size in self._grids[0]), -1)
        return fields[(slice(None), *map(slice, self.sizes))]
