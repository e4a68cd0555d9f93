"""[WS] Definition 2.2, and its special case MIONet (Jin, Meng and Lu, 2022)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api import Count, Factor, Inputs, Problem, Separable
from mnobench_models.last_layer import LastLayer
from mnobench_models.products import OperatorArchitecture, OperatorModel


@dataclass(frozen=True, kw_only=True)
class MNO(OperatorArchitecture):
    """sum_p sum_k l_p(alpha) b_pk(u) tau_pk(x), clipped to the output bound (Definition 2.10).

    Each of l, b and tau is one network with many outputs.
    """

    from_scratch = True

    P: Count | None = None
    """Outputs of the network on alpha. By default, enough for 2 * `width` terms in all."""
    H: Count = 4
    """Terms for each of them."""

    def build(self, problem: Problem) -> "MNOModel":
        return MNOModel(problem, self, self.P or math.ceil(2 * self.width / self.H), self.H)


@dataclass(frozen=True, kw_only=True)
class MIONet(OperatorArchitecture):
    """sum_k l_k(alpha) b_k(u) tau_k(x): an MNO with one term for each output of l."""

    from_scratch = True

    rank: Count | None = None
    """The number of terms. By default 2 * `width`."""

    def build(self, problem: Problem) -> "MNOModel":
        return MNOModel(problem, self, self.rank or 2 * self.width, 1)


class MNOModel(OperatorModel):
    def __init__(self, problem: Problem, settings: OperatorArchitecture, P: int, H: int) -> None:
        super().__init__(problem, settings, P * H)
        self.P, self.H = P, H
        self.operator = settings.operator(self.features.alpha_size, P)
        self.branch = settings.branch(self.features.u_size, self.terms)

    def _gates(self, inputs: Inputs) -> Tensor:
        """[A, 1, P * H]"""
        return self.operator(self.features.alpha(inputs)).repeat_interleave(self.H, -1)[:, None]

    def coefficients(self, inputs: Inputs) -> Tensor:
        return self._gates(inputs) * self.branch(self.features.u(inputs))

    def last_layer(self, inputs: Inputs) -> LastLayer:
        return LastLayer.of(self.branch, self.features.u(inputs), self._gates(inputs))

    def structure(self) -> Separable:
        repeated = torch.arange(self.P).repeat_interleave(self.H)
        return self.times_trunk(
            Factor(reads="alpha", layers=self.operator.layers(), outputs=repeated),
            Factor(reads="u", layers=self.branch.layers()),
        )
