"""[WS] Definition 2.10."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from mnobench.api import Count, Factor, Inputs, Problem, Separable
from mnobench_models.last_layer import LastLayer
from mnobench_models.products import OperatorArchitecture, OperatorModel


@dataclass(frozen=True, kw_only=True)
class FullySeparable(OperatorArchitecture):
    """sum_pkn theta_pkn l_p(alpha) b_k(u) tau_n(x), clipped to the output bound.

    Each output channel has its own tensor theta, and all share the three networks.
    """

    from_scratch = True
    trains_theta: ClassVar = True

    P: Count | None = None
    """Outputs of the network on alpha. By default `width` / 4."""
    H: Count | None = None
    """Outputs of the branch. By default `width` / 2."""
    N: Count | None = None
    """Outputs of the trunk. By default `width` / 2."""

    def build(self, problem: Problem) -> "SeparableModel":
        return SeparableModel(problem, self)


class SeparableModel(OperatorModel):
    def __init__(self, problem: Problem, settings: FullySeparable) -> None:
        half, quarter = math.ceil(settings.width / 2), math.ceil(settings.width / 4)
        P, H, N = settings.P or quarter, settings.H or half, settings.N or half
        super().__init__(problem, settings, N, shared=True)
        self.operator = settings.operator(self.features.alpha_size, P)
        self.branch = settings.branch(self.features.u_size, H)
        # theta[c, p, k, n] is kept at [c N + n, p H + k]: the optimizer preconditions matrices.
        self.theta = nn.Linear(P * H, self.channels * N, bias=False).weight

    def coefficients(self, inputs: Inputs) -> Tensor:
        return self.last_layer(inputs).coefficients.unflatten(-1, (self.channels, -1))

    def last_layer(self, inputs: Inputs) -> LastLayer:
        operator = self.operator(self.features.alpha(inputs))[:, None, :, None]
        pairs = (operator * self.branch(self.features.u(inputs))[:, :, None, :]).flatten(-2)
        return LastLayer(pairs @ self.theta.T, pairs, pairs.new_ones(1), [self.theta])

    def structure(self) -> Separable:
        sizes = (net.head.out_features for net in (self.trunk, self.operator, self.branch))
        n, p, k = torch.cartesian_prod(*map(torch.arange, sizes)).T
        return Separable(
            features=self.features,
            factors=(
                Factor(reads="alpha", layers=self.operator.layers(), outputs=p),
                Factor(reads="u", layers=self.branch.layers(), outputs=k),
                Factor(reads="x", layers=self.trunk.layers(), outputs=n),
            ),
            theta=self.theta.view(self.channels, -1),
            bias=self.bias,
        )
