"""DeepONet (Lu et al., 2021), which makes no difference between alpha and u."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import Tensor

from mnobench.api import Count, Factor, Inputs, Problem
from mnobench_models.products import ProductArchitecture, ProductModel


@dataclass(frozen=True, kw_only=True)
class DeepONet(ProductArchitecture):
    """sum_k b_k(alpha, u) tau_k(x), with one branch network on the sensors of alpha and u."""

    rank: Count = 128
    """The number of terms."""

    def build(self, problem: Problem) -> "DeepONetModel":
        return DeepONetModel(problem, self)


class DeepONetModel(ProductModel):
    def __init__(self, problem: Problem, settings: DeepONet) -> None:
        super().__init__(problem, settings, settings.rank)
        sensors = self.features.alpha_size + self.features.u_size
        self.branch = settings.network(sensors, self.terms, skip=settings.skip)

    def coefficients(self, inputs: Inputs) -> Tensor:
        return self.branch(self.features.alpha_u(inputs))

    def factors(self) -> Iterable[Factor]:
        yield Factor(reads="alpha_u", layers=self.branch.layers())
