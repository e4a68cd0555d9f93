"""A U-Net (Ronneberger et al., 2015)."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from mnobench.api import Architecture, Count, Model, Problem
from mnobench_models.convolutions import Block, ConvolutionArchitecture, ConvolutionModel, shifted
from mnobench_models.grids import field_bytes


@dataclass(frozen=True, kw_only=True)
class UNet(ConvolutionArchitecture):
    """The blocks of `resnet` on ever coarser grids and back, with a skip connection at each level.

    Each level halves every axis, and adds `width` / 2 channels. The grid may have any size.
    """

    revision = 2
    from_scratch = True

    width: Count = 12
    """Channels on the finest grid."""
    levels: Annotated[Count, Field(le=16)] | None = None
    """How often the grid is halved. By default down to about four nodes, but only twice for a
    rollout in 1D."""

    def build(self, problem: Problem) -> "UNetModel":
        return UNetModel(problem, self)

    def restore(self, problem: Problem, state: Mapping[str, Tensor]) -> Model:
        levels = sum(name.startswith("widen.") and name.endswith(".weight") for name in state)
        return Architecture.restore(replace(self, levels=self.levels or levels), problem, state)

    def activation_bytes(self, problem: Problem) -> int:
        return field_bytes(problem, self.width * 48)


class UNetModel(ConvolutionModel):
    def __init__(self, problem: Problem, settings: UNet) -> None:
        super().__init__(problem, settings)
        local = problem.step and len(self.sizes) == 1
        levels = settings.levels or (2 if local else max(1, max(self.sizes).bit_length() - 3))
        widths = [settings.width + level * -(-settings.width // 2) for level in range(levels + 1)]

        def blocks(some: list[int]) -> nn.ModuleList:
            return nn.ModuleList(Block(width, self.periodic, 1, self.code_size) for width in some)

        self.down, self.up = blocks(widths), blocks(widths[:-1])
        pairs = list(itertools.pairwise(widths))
        self.widen = nn.ModuleList(nn.Linear(*pair) for pair in pairs)
        self.narrow = nn.ModuleList(nn.Linear(*pair[::-1]) for pair in pairs)

    def body(self, fields: Tensor, code: Tensor | None) -> Tensor:
        skips = [fields := self.down[0](fields, code)]
        for widen, block in zip(self.widen, self.down[1:], strict=True):
            for dim, wraps in enumerate(self.periodic, start=1):
                fields = _coarser(fields, dim, wraps)
            skips.append(fields := block(widen(fields), code))
        for narrow, block, skip in reversed(list(zip(self.narrow, self.up, skips, strict=False))):
            fields = narrow(fields)
            for dim, wraps in enumerate(self.periodic, start=1):
                fields = _finer(fields, dim, wraps).narrow(dim, 0, skip.shape[dim])
            fields = block(skip + fields, code)
        return fields


def _coarser(fields: Tensor, dim: int, wraps: bool) -> Tensor:
    """The mean of each pair of nodes."""
    every_other = (*[slice(None)] * dim, slice(None, None, 2))
    return (fields[every_other] + shifted(fields, dim, wraps)[every_other]) / 2


def _finer(fields: Tensor, dim: int, wraps: bool) -> Tensor:
    """Linear interpolation to twice the nodes."""
    before, after = shifted(fields.flip(dim), dim, wraps).flip(dim), shifted(fields, dim, wraps)
    halves = [fields.lerp(before, 0.25), fields.lerp(after, 0.25)]
    return torch.stack(halves, dim + 1).flatten(dim, dim + 1)
