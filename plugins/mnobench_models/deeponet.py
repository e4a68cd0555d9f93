"""DeepONet (Lu et al., 2021), which knows one operator only: alpha joins u, or is left out."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from torch import Tensor

from mnobench.api import Count, Factor, Inputs, Problem, Separable
from mnobench_models.last_layer import LastLayer
from mnobench_models.products import ProductArchitecture, ProductModel


@dataclass(frozen=True, kw_only=True)
class DeepONet(ProductArchitecture):
    """sum_k b_k(alpha, u) tau_k(x), with one branch network on the sensors of alpha and u."""

    from_scratch = True
    reads: ClassVar[Literal["alpha_u", "u"]] = "alpha_u"
    search: ClassVar = {**ProductArchitecture.search, "depth": (2, 5, 7)}

    rank: Count | None = None
    """The number of terms. By default 2 * `width`."""

    def build(self, problem: Problem) -> "DeepONetModel":
        return DeepONetModel(problem, self)


@dataclass(frozen=True, kw_only=True)
class BlindDeepONet(DeepONet):
    """sum_k b_k(u) tau_k(x). It ignores alpha, and so shows what conditioning on it buys."""

    from_scratch = True
    reads: ClassVar = "u"
    operator_from: ClassVar = "neither"


class DeepONetModel(ProductModel):
    def __init__(self, problem: Problem, settings: DeepONet) -> None:
        super().__init__(problem, settings, settings.rank or 2 * settings.width)
        self.reads = settings.reads
        sensors = self.features.u_size + (0 if self.reads == "u" else self.features.alpha_size)
        self.branch = settings.branch(sensors, self.terms)

    def coefficients(self, inputs: Inputs) -> Tensor:
        return self.branch(getattr(self.features, self.reads)(inputs))

    def last_layer(self, inputs: Inputs) -> LastLayer:
        z = getattr(self.features, self.reads)(inputs)
        return LastLayer.of(self.branch, z, z.new_ones(1))

    def structure(self) -> Separable:
        return self.times_trunk(Factor(reads=self.reads, layers=self.branch.layers()))
