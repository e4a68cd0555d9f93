"""What the branch-and-trunk architectures share."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mnobench.api import (
    MLP,
    ActivationName,
    Architecture,
    Count,
    Factor,
    Features,
    Inputs,
    Model,
    Problem,
    Separable,
    Whole,
)


@dataclass(frozen=True, kw_only=True)
class ProductArchitecture(Architecture):
    """The settings of a sum of products of networks."""

    width: Count = 64
    """Of the hidden layers."""
    depth: Whole = 2
    """Hidden layers of the networks on alpha and u."""
    trunk_width: Count | None = None
    """By default the same as `width`."""
    trunk_depth: Whole = 2
    """Hidden layers of the network on x."""
    activation: ActivationName = "gelu"
    skip: bool = True
    """Add a linear map to the network on u."""
    frequencies: Whole = 8
    """Harmonics of each axis among the features of x."""

    def network(self, inputs: int, outputs: int, *, skip: bool = False) -> MLP:
        return MLP([inputs, *[self.width] * self.depth, outputs], self.activation, skip=skip)


class ProductModel(Model):
    """sum_t coefficient_t(alpha, u) trunk_ct(x) + bias_c.

    The trunk runs once for each shared point, and never for each triple (alpha, u, x).
    """

    def __init__(self, problem: Problem, settings: ProductArchitecture, terms: int) -> None:
        super().__init__()
        self.features = Features(problem, frequencies=settings.frequencies)
        self.channels, self.terms = problem.v.channels, terms
        hidden = [settings.trunk_width or settings.width] * settings.trunk_depth
        self.trunk = MLP(
            [self.features.x_size, *hidden, self.channels * terms], settings.activation
        )
        self.bias = nn.Parameter(torch.zeros(self.channels))

    def coefficients(self, inputs: Inputs) -> Tensor:
        """[A, U, T]"""
        raise NotImplementedError

    def factors(self) -> Iterable[Factor]:
        """The networks whose product is `coefficients`."""
        raise NotImplementedError

    def forward(self, inputs: Inputs) -> Tensor:
        coefficients = self.coefficients(inputs)
        hidden = self.trunk.hidden(self.features.x(inputs))
        head = self.trunk.head
        if inputs.shared and hidden.shape[2] <= head.in_features:
            basis = head(hidden[0, 0]).view(-1, self.terms)  # [Q * C, T]
            raw = (coefficients @ basis.T).unflatten(-1, (-1, self.channels)) + self.bias
            return self.features.output(raw)

        # With many points it is cheaper to fold the trunk's last layer into the coefficients.
        weight = head.weight.view(self.channels, self.terms, -1).transpose(0, 1).flatten(1)
        folded = (coefficients @ weight).unflatten(-1, (self.channels, -1))  # [A, U, C, W]
        offset = coefficients @ head.bias.view(self.channels, self.terms).T + self.bias
        raw = folded @ (hidden[0, 0].T if inputs.shared else hidden.mT)
        return self.features.output(raw.mT + offset[:, :, None])

    def structures(self) -> Iterable[Separable]:
        outputs = torch.arange(self.channels * self.terms).view(self.channels, self.terms)
        trunk = Factor(reads="x", layers=self.trunk.layers(), outputs=outputs)
        yield Separable(features=self.features, factors=(*self.factors(), trunk), bias=self.bias)
