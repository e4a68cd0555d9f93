"""A dilated residual network."""

from dataclasses import dataclass

from torch import Tensor, nn

from mnobench.api import Count, Problem
from mnobench_models.convolutions import Block, ConvolutionArchitecture, ConvolutionModel
from mnobench_models.grids import field_bytes


@dataclass(frozen=True, kw_only=True)
class ResNet(ConvolutionArchitecture):
    """Gated residual blocks of dilated convolutions on the grid of the outputs, in 1D to 3D.

    If alpha is a field on the grid, it is an extra input channel. Any other alpha scales and shifts
    the channels of each block.
    """

    revision = 2
    from_scratch = True

    width: Count = 16
    """Channels of each block."""
    dilations: tuple[Count, ...] | None = None
    """The dilation of each block. The default for a rollout is 1, 2, 4, 1. Otherwise the dilation
    doubles until the network sees the whole grid, and a block with dilation 1 follows."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dilations is not None and not 0 < max(self.dilations, default=0) <= 4096:
            raise ValueError("dilations: expected one or more numbers, each at most 4,096")

    def build(self, problem: Problem) -> "ResNetModel":
        return ResNetModel(problem, self)

    def activation_bytes(self, problem: Problem) -> int:
        return field_bytes(problem, self.width * 8 * (len(self.dilations or range(6)) + 1))


class ResNetModel(ConvolutionModel):
    def __init__(self, problem: Problem, settings: ResNet) -> None:
        super().__init__(problem, settings)
        pairs = zip(self.sizes, self.periodic, strict=True)
        farthest = 8 if problem.step else max(size // (1 + wraps) for size, wraps in pairs)
        doubling = [2**level for level in range(max(1, (farthest - 1).bit_length()))]
        self.blocks = nn.ModuleList(
            Block(settings.width, self.periodic, dilation, self.code_size)
            for dilation in settings.dilations or (*doubling, 1)
        )

    def body(self, fields: Tensor, code: Tensor | None) -> Tensor:
        for block in self.blocks:
            fields = block(fields, code)
        return fields
