"""LinearNO (Hu et al., 2026): Transolver with plain linear attention."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mnobench_models.transolver import Attention, Transolver, slice_logits


@dataclass(frozen=True, kw_only=True)
class LinearNO(Transolver):
    """`transolver` whose attention is softmax(Q) (softmax(K)^T V), with no attention among slices.

    The softmax of Q runs over the slices, and that of K over the sensors. So a point may write to
    other slices than it reads from.
    """

    revision = 1
    from_scratch = True

    def attention(self) -> "LinearAttention":
        return LinearAttention(self.width, self.heads, self.slices)


class LinearAttention(Attention):
    def __init__(self, width: int, heads: int, slices: int) -> None:
        super().__init__()
        self._heads, size = heads, width // heads
        self.place, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.query, self.key = (nn.Linear(size, slices, bias=False) for _ in range(2))
        self.value = nn.Linear(size, size, bias=False)
        self.query_heat, self.key_heat = (
            nn.Parameter(torch.full((heads,), math.log(0.5))) for _ in range(2)
        )
        """The logarithms of each head's two temperatures."""

    def shares(self, points: Tensor) -> Tensor:
        return slice_logits(points, self.place, self.query, self.query_heat).softmax(2)

    def tokens(self, points: Tensor, shares: Tensor, mask: Tensor) -> Tensor:
        logits = slice_logits(points, self.place, self.key, self.key_heat)
        keys = (logits + mask.log().mT[:, None]).softmax(3)
        # Each slice's weights sum to 1, so the linear maps can follow the mean.
        means = (keys.flatten(1, 2) @ points).unflatten(1, (self._heads, -1))
        weight, bias = (t.unflatten(0, (self._heads, -1)) for t in self.place.parameters())
        return self.projected(self.value(means @ weight.mT + bias[:, None]))
