"""A plain perceptron. Norm bounds apply to it, and [MDNP] uses it as the baseline."""

from dataclasses import dataclass
from typing import ClassVar

from mnobench.api import Activation, ActivationName, Architecture, Count, Problem, Whole
from mnobench_models.nodal import NodalModel


@dataclass(frozen=True, kw_only=True)
class Perceptron(Architecture):
    """One ReLU network from the sensors of (alpha, u) to the values on the output nodes.

    It is the unconstrained counterpart of `koopman`. Other query points are interpolated.
    """

    from_scratch = True
    search: ClassVar = {**Architecture.search, "depth": (2, 3, 4)}

    width: Count = 128
    """The width of the hidden layers."""
    depth: Whole = 3
    """Hidden layers. With none, the model is affine."""
    activation: ActivationName = "relu"
    """The `frobenius` bound needs ReLU."""

    def build(self, problem: Problem) -> NodalModel:
        return NodalModel(problem, [self.width] * self.depth, Activation(self.activation))
