"""Reading the symbolic description of an operator."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mnobench.api import InputError
from mnobench_models.attention import CrossAttention, SelfAttention


class SymbolEncoder(nn.Module):
    """Encodes each symbolic description, of any length, as one vector.

    Symbols and their positions are embedded, pass through self-attention, and are pooled by
    attention from a learnt query.
    """

    def __init__(self, vocabulary: Sequence[str], width: int, heads: int) -> None:
        super().__init__()
        self._index = {symbol: index for index, symbol in enumerate(vocabulary, start=1)}
        self.embedding = nn.Parameter(torch.randn(len(vocabulary) + 1, width))
        self.attention = SelfAttention(width, heads)
        self.query = nn.Parameter(torch.randn(1, width))
        self.pool = CrossAttention(width, heads)

    def forward(self, text: Sequence[str] | None) -> Tensor:
        """One token for each operator, as [A, 1, d]."""
        symbols, present = self._tokenize(text)
        width, device = self.embedding.shape[1], self.embedding.device
        column = torch.arange(width, device=device)
        angles = torch.arange(symbols.shape[1], device=device)[:, None] * 0.01 ** (column / width)
        tokens = self.embedding[symbols] + torch.where(column % 2 == 0, angles.sin(), angles.cos())
        return self.pool(self.query, self.attention(tokens, present), present)

    def _tokenize(self, text: Sequence[str] | None) -> tuple[Tensor, Tensor]:
        """Symbol indices [A, T], and a mask that is false on padding.

        Every row starts with index 0, so that an empty description still has one token.
        """
        if text is None:
            raise InputError("text: this model reads a symbolic description of each operator")
        try:
            rows = [[0, *(self._index[symbol] for symbol in line.split())] for line in text]
        except KeyError as unknown:
            raise InputError(f"text: the symbol {unknown} is not in the vocabulary") from None
        length = max(map(len, rows))
        padded = [row + [-1] * (length - len(row)) for row in rows]
        symbols = torch.tensor(padded, device=self.embedding.device)
        return symbols.clamp(min=0), symbols >= 0
