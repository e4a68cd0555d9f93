"""[WS] Example 2.7, after PROSE (Liu, Zhang and Schaeffer, 2024)."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from mnobench.api import (
    MLP,
    Architecture,
    Count,
    Features,
    Inputs,
    Model,
    NotApplicable,
    Problem,
    Whole,
)
from mnobench_models.attention import CrossAttention, SelfAttention
from mnobench_models.symbols import SymbolEncoder


@dataclass(frozen=True, kw_only=True)
class Prose(Architecture):
    """decoder(CrossAttention(x, SelfAttention([encoder(alpha), encoder(u)]))).

    Both attentions have several heads, and each is added to its input. Memory is linear in the
    number of query points.
    """

    from_scratch = True
    search: ClassVar = {**Architecture.search, "decoder_depth": (1, 2, 3)}

    width: Count = 32
    """The size of a token. It is rounded up to a multiple of `heads`."""
    heads: Count = 4
    """The number of heads in each attention layer."""
    tokens: Count = 3
    """The number of tokens that the encoder of u produces. The paper's example has one."""
    depth: Count = 1
    """Self-attention layers."""
    encoder_depth: Whole = 1
    """Hidden layers of the perceptrons on alpha, u and x."""
    decoder_depth: Whole = 1
    """Hidden layers of the decoder."""
    reads: Literal["auto", "symbols", "numbers", "both"] = "auto"
    """How the model reads alpha. `auto` uses symbols if the family has them, or else numbers."""
    frequencies: Whole | None = None
    """The number of Fourier harmonics of each axis among the features of x. By default, as many as
    the output nodes resolve well."""

    def build(self, problem: Problem) -> "ProseModel":
        reads = self.reads
        if reads == "auto":
            reads = "symbols" if problem.vocabulary else "numbers"
        if reads != "numbers" and not problem.vocabulary:
            raise NotApplicable(f"`reads: {reads}` needs operators with a symbolic description")
        return ProseModel(problem, self, numbers=reads != "symbols", symbols=reads != "numbers")


class ProseModel(Model):
    def __init__(self, problem: Problem, settings: Prose, *, numbers: bool, symbols: bool) -> None:
        super().__init__()
        self.features = features = Features(problem, frequencies=settings.frequencies)
        heads = settings.heads
        self.width = width = heads * math.ceil(settings.width / heads)
        hidden = [2 * width] * settings.encoder_depth
        self.numbers = MLP([features.alpha_size, *hidden, width]) if numbers else None
        self.symbols = SymbolEncoder(problem.vocabulary or (), width, heads) if symbols else None
        self.function = MLP([features.u_size, *hidden, settings.tokens * width], skip=True)
        self.point = MLP([features.x_size, *hidden, width])
        self.fusion = nn.Sequential(*(SelfAttention(width, heads) for _ in range(settings.depth)))
        self.cross = CrossAttention(width, heads)
        self.decoder = MLP([width, *[width] * settings.decoder_depth, problem.v.channels])

    def forward(self, inputs: Inputs) -> Tensor:
        batch = inputs.u.shape[:2]
        operator = [] if self.symbols is None else [self.symbols(inputs.text)]
        if self.numbers is not None:
            operator.append(self.numbers(self.features.alpha(inputs))[:, None])
        function = self.function(self.features.u(inputs)).unflatten(-1, (-1, self.width))
        tokens = torch.cat([*(t[:, None].expand(*batch, -1, -1) for t in operator), function], 2)
        fused = self.fusion(tokens.flatten(0, 1))
        queries = self.point(self.features.x(inputs)).flatten(0, 1)
        queries = queries[0] if inputs.shared else queries
        raw = self.decoder(self.cross(queries, fused) + queries)
        return self.features.output(raw.unflatten(0, batch))
