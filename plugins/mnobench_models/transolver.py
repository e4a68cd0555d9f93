"""Transolver (Wu et al., 2024): attention between a few learnt slices of the domain."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from mnobench.api import MLP, Architecture, Count, Inputs, Interpolator, Problem, Whole
from mnobench_models.clouds import CloudModel
from mnobench_models.grids import NODE_BATCH


@dataclass(frozen=True, kw_only=True)
class Transolver(Architecture):
    """Physics attention on each function's own sensors, at a cost linear in their number.

    Query points pass through the last blocks alongside the sensors. They read from the slices but
    do not contribute to them, so a prediction does not depend on the other query points. Where the
    outputs have the same fixed nodes as u, it predicts at the sensors, and interpolates elsewhere.
    """

    revision = 2
    from_scratch = True
    batch_sensors: ClassVar = NODE_BATCH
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

    def attention(self) -> "Attention":
        return PhysicsAttention(self.width, self.heads, self.slices)

    def build(self, problem: Problem) -> "TransolverModel":
        return TransolverModel(problem, self, at_sensors=_same_nodes(problem))

    def restore(self, problem: Problem, state: Mapping[str, Tensor]) -> "TransolverModel":
        at_sensors = not any(name.startswith("queries.") for name in state)
        model = TransolverModel(problem, self, at_sensors=at_sensors)
        model.load_state_dict(state)
        return model

    def valid_sizes(self) -> range:
        return range(self.heads, 4097, self.heads)

    def activation_bytes(self, problem: Problem) -> int:
        each = 14 * self.width + 3 * self.heads * self.slices
        asked = min(problem.v.size, max(512, 2 * problem.u.size))  # as in a default batch
        points = problem.u.size * self.depth + asked * self.query_depth
        return 4 * points * each


def _same_nodes(problem: Problem) -> bool:
    u, v = problem.u.points, problem.v.points
    return u is not None and v is not None and u.equal(v)


class Attention(nn.Module):
    """Gathers the sensors into a few tokens, of which each point reads a mixture."""

    out: nn.Linear

    def shares(self, points: Tensor) -> Tensor:
        """The slice weights [B, heads, slices, N] of points [B, N, width]. They sum to 1 over the
        slices."""
        raise NotImplementedError

    def tokens(self, points: Tensor, shares: Tensor, mask: Tensor) -> Tensor:
        """The slices' tokens [B, heads * slices, width], after the projection `out`."""
        raise NotImplementedError

    def projected(self, tokens: Tensor) -> Tensor:
        """Applies `out` to each head's tokens [B, heads, slices, size], and not to every point."""
        return (tokens @ self.out.weight.T.unflatten(0, (tokens.shape[1], -1))).flatten(1, 2)

    def read(self, shares: Tensor, tokens: Tensor) -> Tensor:
        return shares.flatten(1, 2).mT @ tokens + self.out.bias


def slice_logits(points: Tensor, place: nn.Linear, assign: nn.Linear, log_heat: Tensor) -> Tensor:
    """[B, heads, slices, N]: `assign` on each head's part of `place`, over its temperature."""
    # Folding both linear maps and the temperature into one matrix saves a pass over N.
    heads, sharp = len(log_heat), (-log_heat).exp()[:, None, None]
    weight = assign.weight @ place.weight.unflatten(0, (heads, -1))
    bias = assign(place.bias.view(heads, -1))[..., None]
    logits = (weight * sharp).flatten(0, 1) @ points.mT + (bias * sharp).flatten(0, 1)
    return logits.unflatten(1, (heads, -1))


class PhysicsAttention(Attention):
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
        return slice_logits(points, self.place, self.assign, self.log_temperature).softmax(2)

    def tokens(self, points: Tensor, shares: Tensor, mask: Tensor) -> Tensor:
        shares = shares * mask.mT[:, None]
        values = self.value(points).unflatten(2, (self._heads, -1)).transpose(1, 2)
        means = (shares @ values) / (shares.sum(3, keepdim=True) + 1e-5)
        query, key, value = self.mixing(means).chunk(3, dim=3)
        return self.projected((query @ key.mT / math.sqrt(key.shape[3])).softmax(3) @ value)


class _Block(nn.Module):
    def __init__(self, settings: Transolver) -> None:
        super().__init__()
        width = settings.width
        self.before, self.between = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = settings.attention()
        self.perceptron = MLP([width] * 3)

    def update(self, points: Tensor, shares: Tensor, tokens: Tensor) -> Tensor:
        points = points + self.attention.read(shares, tokens)
        return points + self.perceptron(self.between(points))


class TransolverModel(CloudModel):
    def __init__(self, problem: Problem, settings: Transolver, *, at_sensors: bool) -> None:
        super().__init__(problem, settings.frequencies)
        width, self._settings = settings.width, settings
        self.sensors = MLP([self.place_size + self.value_size, width, width])
        self.queries = None if at_sensors else MLP([self.features.x_size, width, width])
        self.interpolate = Interpolator(problem.v) if at_sensors else None
        self.operator = (
            nn.Linear(self.vector_size, (2 - at_sensors) * width, bias=False)
            if self.vector_size
            else None
        )
        self.blocks = nn.ModuleList(_Block(settings) for _ in range(settings.depth))
        self.head = nn.Linear(width, problem.v.channels)

    def at_resolution(self, problem: Problem) -> "TransolverModel | None":
        if (at_sensors := self.queries is None) and not _same_nodes(problem):
            return None
        other = TransolverModel(problem, self._settings, at_sensors=at_sensors)
        if (other.vector_size, other.value_size) != (self.vector_size, self.value_size):
            return None
        other.load_state_dict(self.state_dict())
        return other.eval()

    def forward(self, inputs: Inputs) -> Tensor:
        batch, (unit, values, mask) = inputs.u.shape[:2], self.cloud(inputs)
        sensors = self._embedded(self.sensors, torch.cat([self.places(unit), values], 2), inputs, 0)
        queries = None
        if self.queries is not None:
            queries = self._embedded(self.queries, self.features.x(inputs), inputs, 1)
        for left, block in zip(range(len(self.blocks), 0, -1), self.blocks, strict=True):
            assert isinstance(block, _Block)
            shares = block.attention.shares(normed := block.before(sensors))
            tokens = block.attention.tokens(normed, shares, mask)
            if left > 1 or queries is None:
                sensors = block.update(sensors, shares, tokens)
            if left <= self._settings.query_depth and queries is not None:
                own = block.attention.shares(block.before(queries))
                queries = block.update(queries, own, tokens)
        raw = self.head(sensors if queries is None else queries).unflatten(0, batch)
        return self.features.output(self.interpolate(raw, inputs.x) if self.interpolate else raw)

    def _embedded(self, network: MLP, points: Tensor, inputs: Inputs, part: int) -> Tensor:
        """[A * U, N, width]. Each kind of point has its own `part` of the map of alpha."""
        hidden = network.inner[0](points)
        if hidden.ndim == 4:
            hidden = hidden.expand(*inputs.u.shape[:2], -1, -1).flatten(0, 1)
        if self.operator is not None:
            hidden = hidden + self.operator(self.vector(inputs)).split(hidden.shape[2], 2)[part]
        return network.head(network.activation(hidden))
