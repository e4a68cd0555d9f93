"""The attention layers of `prose`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mnobench.api import MLP


class SelfAttention(nn.Module):
    """Multi-head self-attention and then a perceptron, each added to its input."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.combine = nn.Linear(width, width)
        self.perceptron = MLP([width, 2 * width, width])

    def forward(self, tokens: Tensor, present: Tensor | None = None) -> Tensor:
        """Updates tokens [B, T, d]. Tokens where `present` [B, T] is false are not attended to."""
        query, key, value = (
            self.project(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        mask = None if present is None else present[:, None, None]
        mixed = functional.scaled_dot_product_attention(query, key, value, attn_mask=mask)
        tokens = tokens + self.combine(mixed.transpose(1, 2).flatten(2))
        return tokens + self.perceptron(tokens)


class CrossAttention(nn.Module):
    """Multi-head attention from many queries to a few tokens.

    The query and output projections are folded into the tokens' keys and values, so that each query
    costs two small matrix products. Queries do not interact, and memory is linear in their number.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.combine = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.value = nn.Linear(width, width)

    def forward(self, queries: Tensor, tokens: Tensor, present: Tensor | None = None) -> Tensor:
        """Queries [Q, d] or [B, Q, d] and tokens [B, T, d] give [B, Q, d]."""
        width = tokens.shape[-1]
        split = (self.heads, width // self.heads)

        def fold(projected: Tensor, weight: Tensor) -> Tensor:
            parts = projected.unflatten(-1, split), weight.unflatten(0, split)
            return torch.einsum("bthe,hed->bhtd", *parts).flatten(1, 2)

        keys = fold(self.key(tokens), self.query.weight * split[1] ** -0.5)
        values = fold(self.value(tokens), self.combine.weight.T)
        scores = (keys @ queries.mT).unflatten(1, (self.heads, -1))  # [B, heads, T, Q]
        if present is not None:
            scores = scores.masked_fill(~present[:, None, :, None], -torch.inf)
        return scores.softmax(2).flatten(1, 2).mT @ values
