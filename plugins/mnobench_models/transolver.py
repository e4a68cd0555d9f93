"""Transolver (Wu et al., 2024): attention between a few learnt slices of the domain."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from mnobench.api import MLP, Architecture, Count, Inputs, Problem, Whole
from mnobench_models.clouds import CloudModel


@dataclass(frozen=True, kw_only=True)
class Transolver(Architecture):
    """Physics attention on each function's own sensors, at a cost linear in their number.

    Query points pass through the last blocks alongside the sensors. They read from the slices but
    do not contribute to them, so a prediction does not depend on the other query points.
    """

    from_scratch = True
    own_sensors: ClassVar = True
    search: ClassVar = {**Architecture.search, "training.lr": (1e-3, 3e-3, 1e-2)}

    width: Count = 32
    """The number of channels. It must be a multiple of `heads`."""
    depth: Count = 3
    """The number of attention blocks."""
    query_depth: Count = 2
    """The number of final blocks that the query points pass through."""
    heads: Count = 2
    """The number of heads in each block."""
    slices: Count = 16
    """The number of slices for each head."""
    frequencies: Whole = 3
    """The number of Fourier harmonics of each axis among the features of a point."""

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"width: expected a multiple of {self.heads} heads, got {self.width}")

    def build(self, problem: Problem) -> "TransolverModel":
        return TransolverModel(problem, self)

    def valid_sizes(self) -> range:
        return range(self.heads, 4097, self.heads)

    def activation_bytes(self, problem: Problem) -> int:
        each = 14 * self.width + 3 * self.heads * self.slices
        points = problem.u.size * self.depth + min(problem.v.size, 512) * self.query_depth
        return 4 * points * each


class PhysicsAttention(nn.Module):
    """Points are softly assigned to slices, and the slices' means attend to each other."""

    def __init__(self, width: int, heads: int, slices: int) -> None:
        super().__init__()
        self._heads, size = heads, width // heads
        self.place, self.value = nn.Linear(width, width), nn.Linear(width, width)
        self.assign = nn.Linear(size, slices)
        nn.init.orthogonal_(self.assign.weight)
        self.log_temperature = nn.Parameter(torch.full((heads,), math.log(0.5)))
        self.mixing = nn.Linear(size, 3 * size, bias=False)
        self.out = nn.Linear(width, width)

    def shares(self, points: Tensor) -> Tensor:
        """The slice weights [B, heads, slices, N] of points [B, N, width]. They sum to 1 over the
        slices."""
        # Folding both linear maps and the temperature into one matrix saves a pass over N.
        sharp = (-self.log_temperature).exp()[:, None, None]
        weight = self.assign.weight @ self.place.weight.unflatten(0, (self._heads, -1))
        bias = self.assign(self.place.bias.view(self._heads, -1))[..., None]
        logits = (weight * sharp).flatten(0, 1) @ points.mT + (bias * sharp).flatten(0, 1)
        return logits.unflatten(1, (self._heads, -1)).softmax(2)

    def tokens(self, points: Tensor, shares: Tensor, mask: Tensor) -> Tensor:
        """The slices' tokens [B, heads * slices, width], after attention and projection."""
        shares = shares * mask.mT[:, None]
        values = self.value(points).unflatten(2, (self._heads, -1)).transpose(1, 2)
        means = (shares @ values) / (shares.sum(3, keepdim=True) + 1e-5)
        query, key, value = self.mixing(means).chunk(3, dim=3)
        mixed = (query @ key.mT / math.sqrt(key.shape[3])).softmax(3) @ value
        return (mixed @ self.out.weight.T.unflatten(0, (self._heads, -1))).flatten(1, 2)

    def read(self, shares: Tensor, tokens: Tensor) -> Tensor:
        return shares.flatten(1, 2).mT @ tokens + self.out.bias


class _Block(nn.Module):
    def __init__(self, settings: Transolver) -> None:
        super().__init__()
        width = settings.width
        self.before, self.between = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = PhysicsAttention(width, settings.heads, settings.slices)
        self.perceptron = MLP([width] * 3)

    def update(self, points: Tensor, shares: Tensor, tokens: Tensor) -> Tensor:
        points = points + self.attention.read(shares, tokens)
        return points + self.perceptron(self.between(points))


class TransolverModel(CloudModel):
    def __init__(self, problem: Problem, settings: Transolver) -> None:
        super().__init__(problem, settings.frequencies)
        width, self._settings = settings.width, settings
        self.sensors = MLP([self.place_size + self.value_size, width, width])
        self.queries = MLP([self.features.x_size, width, width])
        self.operator = (
            nn.Linear(self.vector_size, 2 * width, bias=False) if self.vector_size else None
        )
        self.blocks = nn.ModuleList(_Block(settings) for _ in range(settings.depth))
        self.head = nn.Linear(width, problem.v.channels)

    def at_resolution(self, problem: Problem) -> "TransolverModel | None":
        other = TransolverModel(problem, self._settings)
        if (other.vector_size, other.value_size) != (self.vector_size, self.value_size):
            return None
        other.load_state_dict(self.state_dict())
        return other.eval()

    def forward(self, inputs: Inputs) -> Tensor:
        batch, (unit, values, mask) = inputs.u.shape[:2], self.cloud(inputs)
        sensors = self.sensors.inner[0](torch.cat([self.places(unit), values], dim=2))
        queries = (
            self.queries.inner[0](self.features.x(inputs)).expand(*batch, -1, -1).flatten(0, 1)
        )
        if self.operator is not None:
            first, second = self.operator(self.vector(inputs)).chunk(2, dim=2)
            sensors, queries = sensors + first, queries + second
        sensors = self.sensors.head(self.sensors.activation(sensors))
        queries = self.queries.head(self.queries.activation(queries))
        for left, block in zip(range(len(self.blocks), 0, -1), self.blocks, strict=True):
            assert isinstance(block, _Block)
            shares = block.attention.shares(normed := block.before(sensors))
            tokens = block.attention.tokens(normed, shares, mask)
            if left > 1:
                sensors = block.update(sensors, shares, tokens)
            if left <= self._settings.query_depth:
                own = block.attention.shares(block.before(queries))
                queries = block.update(queries, own, tokens)
        return self.features.output(self.head(queries).unflatten(0, batch))
