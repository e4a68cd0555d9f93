"""[WS] Definition 2.2."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api import Count, Factor, Inputs, Problem
from mnobench_models.products import ProductArchitecture, ProductModel


@dataclass(frozen=True, kw_only=True)
class MNO(ProductArchitecture):
    """sum_p sum_k l_p(alpha) b_pk(u) tau_pk(x), clipped to the output bound (Definition 2.10).

    Each of l, b and tau is one network with many outputs.
    """

    P: Count = 16
    """Outputs of the network on alpha."""
    H: Count = 8
    """Terms for each of them."""

    def build(self, problem: Problem) -> "MNOModel":
        return MNOModel(problem, self)


class MNOModel(ProductModel):
    def __init__(self, problem: Problem, settings: MNO) -> None:
        super().__init__(problem, settings, settings.P * settings.H)
        self.P, self.H = settings.P, settings.H
        self.operator = settings.network(self.features.alpha_size, self.P)
        self.branch = settings.network(self.features.u_size, self.terms, skip=settings.skip)

    def coefficients(self, inputs: Inputs) -> Tensor:
        operator = self.operator(self.features.alpha(inputs))  # [A, P]
        branch = self.branch(self.features.u(inputs)).unflatten(-1, (self.P, self.H))
        return (operator[:, None, :, None] * branch).flatten(-2)

    def factors(self) -> Iterable[Factor]:
        repeated = torch.arange(self.P).repeat_interleave(self.H)
        yield Factor(reads="alpha", layers=self.operator.layers(), outputs=repeated)
        yield Factor(reads="u", layers=self.branch.layers())
