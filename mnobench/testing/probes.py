"""Small problems of every shape that a suite can hand to a model, and a model with no structure."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from mnobench.api import (
    Architecture,
    Axis,
    Count,
    Features,
    FourierSeries,
    GeneratedFamily,
    Inputs,
    Model,
    Problem,
    Range,
    Series,
    Space,
    Streams,
)

Shape = Literal["line", "plane", "scattered", "vector"]

PROBES: dict[Shape, str] = {
    "line": "a 1D problem",
    "plane": "a 2D problem with 2 channels, whose alpha is a function",
    "scattered": "a problem with no alpha, no known bounds and scattered training points",
    "vector": "a problem whose inputs and outputs are plain vectors",
}


@dataclass(frozen=True, kw_only=True)
class Probe(GeneratedFamily):
    """v_c(x) = tanh(sum of cosine moments of u) cos(c + mean(alpha) + 3 sum(x)), within +-1."""

    shape: Shape = "line"
    nodes: Count = 16
    """The number of nodes along the longest axis."""

    def problem(self) -> Problem:
        line, n = [Axis(periodic=True)], self.nodes
        vector = Space.vector(
            Range(name="a", low=-1, high=1, ood=(1, 1.5)), Range(name="b", low=0.5, high=2)
        )
        if self.shape == "line":
            space = Space.on_grid(line, [n], sup=1.0)
            words, groups = ("a", "+", "-", "b"), {"low": {"a": (-1, 0)}, "high": {"a": (0, 1)}}
            return Problem(alpha=vector, u=space, v=space, vocabulary=words, groups=groups)
        if self.shape == "plane":
            axes = [Axis(extent=(-1, 2)), Axis(name="y", periodic=True)]
            space = Space.on_grid(axes, [n // 2 - 2, n // 2], channels=2, sup=1.0)
            return Problem(alpha=Space.on_grid(line, [5], sup=1.0), u=space, v=space)
        if self.shape == "scattered":
            u, v = (Space.on_grid([Axis()], [size]) for size in (n - 3, n))
            return Problem(alpha=Space(channels=0), u=u, v=v)
        return Problem(alpha=vector, u=Space(channels=5, sup=1.0), v=Space(channels=3, sup=1.0))

    def sample_alpha(self, rng: Streams, *, ood: bool) -> Tensor:
        space = self.problem().alpha
        values = rng.uniform(space.size, space.channels)
        for channel, bounds in enumerate(space.ranges):
            values[..., channel] = bounds.quantile(values[..., channel], ood=ood)
        return values

    def sample_u(self, rng: Streams) -> Tensor:
        space = self.problem().u
        return rng.uniform(space.size, space.channels, low=-1)

    def solve(self, alpha: Tensor, u: Tensor, x: Tensor) -> Tensor:
        values = u.flatten(2)
        weights = torch.linspace(0, math.pi, values.shape[2], dtype=torch.float64).cos()
        gain = (0.5 + values @ weights / len(weights)).tanh()[..., None, None]
        shift = alpha.flatten(1).sum(1)[:, None, None, None] / max(1, alpha[0].numel())
        return gain * (torch.arange(self.problem().v.channels) + shift + 3 * x.sum(-1, True)).cos()

    def describe(self, alpha: Tensor) -> tuple[str, ...] | None:
        if self.shape != "line":
            return None
        # Of two lengths, so that padding which leaks between operators shows.
        return tuple("a + b" if a > 0 else "- a + b" for a in alpha[:, 0, 0].tolist())


@dataclass(frozen=True, kw_only=True)
class MeshProbe(GeneratedFamily):
    """v(x) = a u(x) on 9 to 13 points of a spiral, whose number and positions depend on a."""

    def problem(self) -> Problem:
        space = Space(axes=(Axis(extent=(-1, 1)), Axis(name="y", extent=(-1, 1))), most=13)
        return Problem(alpha=Space.vector(Range(name="a", low=0.5, high=1)), u=space, v=space)

    def sample_u(self, rng: Streams) -> Series:
        return FourierSeries(modes=1).sample(rng, *self.problem().u.axes)

    def mesh_of(self, alpha: Tensor) -> tuple[Tensor, Tensor]:
        turns = torch.linspace(0, a := alpha.item(), round(5 + 8 * a), dtype=torch.float64)
        nodes = torch.view_as_real(torch.polar(turns, 9 * turns))
        return nodes, torch.ones(len(nodes))

    def solve(self, alpha: Tensor, u: Series, x: Tensor) -> Tensor:
        return alpha * u(x[0, 0])


class _OpaqueModel(Model):
    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.features = Features(problem)
        self.head = nn.Linear(self.features.x_size, problem.v.channels)

    def forward(self, inputs: Inputs) -> Tensor:
        values = self.features.output(self.head(self.features.x(inputs)))
        return values.expand(*inputs.u.shape[:2], -1, -1)


@dataclass(frozen=True, kw_only=True)
class Opaque(Architecture):
    """A minimal architecture whose model offers no structure to bounds."""

    from_scratch = True

    def build(self, problem: Problem) -> Model:
        return _OpaqueModel(problem)
