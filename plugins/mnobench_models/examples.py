"""Architectures that learn a new operator from example pairs, without changing a weight."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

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


class _ExampleModel(Model):
    """Predicts coefficients times a learnt basis of x. Subclasses compute the coefficients."""

    nodes: Tensor

    def __init__(self, problem: Problem, width: int, terms: int) -> None:
        super().__init__()
        if not problem.context:
            raise NotApplicable("needs examples of each operator: give the card `context: 5`")
        self.features, self._channels = Features(problem, frequencies=None), problem.v.channels
        self.trunk = MLP([self.features.x_size, width, width, terms * self._channels], "relu")
        nodes = torch.zeros(1, 0) if problem.v.points is None else problem.v.points.float()
        self.register_buffer("nodes", nodes[None, None], persistent=False)

    def basis(self, inputs: Inputs) -> Tensor:
        """The basis at the query points: [A, U, Q * C, terms], or [1, 1, ...] if shared."""
        return self.trunk(self.features.x(inputs)).unflatten(3, (self._channels, -1)).flatten(2, 3)

    def examples(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The examples' standardised inputs [A, K, u_size] and targets [A, K, Q * C]."""
        assert inputs.example_u is not None and inputs.example_y is not None
        u = self.features.u(replace(inputs, u=inputs.example_u))
        return u, self.features.target(inputs.example_y).flatten(2)

    def answer(self, terms: Tensor, inputs: Inputs) -> Tensor:
        basis = self.basis(inputs)
        raw = terms @ basis[0, 0].T if inputs.shared else (basis @ terms[..., None])[..., 0]
        return self.features.output(raw.unflatten(2, (-1, self._channels)))


@dataclass(frozen=True, kw_only=True)
class ExampleRegression(Architecture):
    """Ridge regression on the examples: y = B_0(u) + sum_p z_p B_p(u), with z fitted to them.

    The operators B_p and the ridge are the prior. They are learnt from the training operators,
    through the regression, as in ALPaCA (Harrison et al., 2018).
    """

    from_scratch = True
    operator_from: ClassVar = "examples"
    search: ClassVar = {**Architecture.search, "training.lr": (1e-3, 3e-3, 1e-2), "depth": (0, 2)}

    width: Count = 64
    """The width of the hidden layers."""
    depth: Whole = 2
    """Hidden layers of the network on u. With none, every B_p is affine."""
    P: Count = 47
    """The number of coefficients z_p that are fitted to the examples."""
    terms: Count = 32
    """The number of basis functions of x in each B_p(u)."""

    def build(self, problem: Problem) -> "RegressionModel":
        return RegressionModel(problem, self)


class RegressionModel(_ExampleModel):
    def __init__(self, problem: Problem, settings: ExampleRegression) -> None:
        super().__init__(problem, settings.width, settings.terms)
        self._shape = (settings.P + 1, settings.terms)
        widths = [self.features.u_size, *[settings.width] * settings.depth, math.prod(self._shape)]
        self.branch = MLP(widths, skip=True)
        self.log_ridge = nn.Parameter(torch.full((settings.P,), -6.0))

    def forward(self, inputs: Inputs) -> Tensor:
        u, y = self.examples(inputs)
        terms = self.branch(torch.cat([u, self.features.u(inputs)], 1)).unflatten(2, self._shape)
        shown, asked = terms.split([u.shape[1], inputs.u.shape[1]], dim=1)
        basis = self.basis(replace(inputs, x=self.nodes))[0, 0]
        mean, directions = shown[:, :, 0], shown[:, :, 1:]
        normal = (directions @ (basis.T @ basis / len(basis)) @ directions.mT).sum(1)
        residuals = (y - mean @ basis.T) @ basis / len(basis)
        right = (directions @ residuals[..., None]).sum(1)
        # A smaller ridge would be lost to rounding in float32.
        least = 1e-6 * normal.diagonal(dim1=1, dim2=2).amax(1, keepdim=True).detach()
        z = torch.linalg.solve_ex(normal + (self.log_ridge.exp() + least).diag_embed(), right)[0]
        return self.answer(asked[:, :, 0] + (z.mT[:, None] @ asked[:, :, 1:])[:, :, 0], inputs)


@dataclass(frozen=True, kw_only=True)
class InContext(Architecture):
    """A transformer whose prompt is the examples, in the manner of ICON (Yang et al., 2023).

    Here a token is a whole function rather than one of its points. The examples attend to each
    other, and each new input attends only to the examples.
    """

    from_scratch = True
    operator_from: ClassVar = "examples"
    search: ClassVar = {**Architecture.search, "training.lr": (1e-3, 3e-3, 1e-2)}

    width: Count = 64
    """The size of a token. It must be a multiple of `heads`."""
    depth: Count = 2
    """Attention layers."""
    heads: Count = 4
    """The number of heads in each attention layer."""

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"width: expected a multiple of {self.heads} heads, got {self.width}")

    def valid_sizes(self) -> range:
        return range(self.heads, 4097, self.heads)

    def build(self, problem: Problem) -> "InContextModel":
        return InContextModel(problem, self)


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self._heads, self.perceptron = heads, MLP([width] * 3)
        self.query, self.memory = nn.Linear(width, width), nn.Linear(width, 2 * width, bias=False)
        self.out, self.norm = nn.Linear(width, width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor, examples: Tensor) -> Tensor:
        parts = (self.query(self.norm(tokens)), *self.memory(examples).chunk(2, dim=2))
        query, key, value = (part.unflatten(2, (self._heads, -1)).transpose(1, 2) for part in parts)
        read = (query @ key.mT / math.sqrt(key.shape[3])).softmax(3) @ value
        tokens = tokens + self.out(read.transpose(1, 2).flatten(2))
        return tokens + self.perceptron(tokens)


class InContextModel(_ExampleModel):
    def __init__(self, problem: Problem, settings: InContext) -> None:
        width = settings.width
        super().__init__(problem, width, 2 * width)
        size = self.features.u_size
        self.pairs = MLP([size + problem.v.size * problem.v.channels, width, width])
        self.questions = nn.Linear(size, width)
        self.branch = MLP([size, width, width, 2 * width], skip=True)
        self.layers = nn.ModuleList(_Layer(width, settings.heads) for _ in range(settings.depth))
        self.head = nn.Linear(width, 2 * width)

    def forward(self, inputs: Inputs) -> Tensor:
        u, examples = self.features.u(inputs), self.pairs(torch.cat(self.examples(inputs), dim=2))
        tokens, count = torch.cat([examples, 0.1 * self.questions(u)], dim=1), examples.shape[1]
        for layer in self.layers:
            tokens = layer(tokens, tokens[:, :count])
        return self.answer(self.head(tokens[:, count:]) * self.branch(u), inputs)
