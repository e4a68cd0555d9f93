"""Kernel machines on the sensors of (alpha, u): [MDNP] sections 4.3 and 5."""

from dataclasses import dataclass

from torch import Tensor

from mnobench.api.data import Inputs
from mnobench.api.features import Features
from mnobench.api.interpolation import Interpolator
from mnobench.api.kernels import KernelLayer, Sketch
from mnobench.api.networks import Layers
from mnobench.api.structures.base import Structure
from mnobench.api.structures.kernel_fit import ConvexLoss


@dataclass(frozen=True, kw_only=True, eq=False)
class KernelExpansion(Structure):
    """last(inner(features.alpha_u)) in float64, read as the m = S * C values on the output nodes.

    They are interpolated to the query points and then pass through `features.output`.

    The centres and weights of `last` may depend on all training operators. Its kernel and M may
    depend on the first `inner_operators` of them, and on the others only through `cost`.
    """

    features: Features
    inner: tuple[KernelLayer | Layers, ...] = ()
    last: KernelLayer
    inner_operators: int = 0
    """How many leading training operators shaped the inner layers."""

    def rows(self, inputs: Inputs) -> Tensor:
        """[A, U, d]: what the first layer receives."""
        return self.features.alpha_u(inputs.to(self.last.weights.dtype))

    def embed(self, inputs: Inputs) -> Tensor:
        """[A, U, d]: what the last layer receives."""
        z = self.rows(inputs)
        for layer in self.inner:
            z = layer(z)
        return z

    def at(self, values: Tensor, x: Tensor) -> Tensor:
        """Outputs [A, U, m] of the last layer at the points x, still standardised."""
        space = self.features.problem.v
        return Interpolator(space).to(values.device)(values.unflatten(-1, (space.size, -1)), x)

    def evaluate(self, inputs: Inputs) -> Tensor:
        values = self.at(self.last(self.embed(inputs)), inputs.x)
        return self.features.output(values).to(inputs.u.dtype)


@dataclass(frozen=True, kw_only=True, eq=False)
class SketchedExpansion(KernelExpansion):
    """An expansion whose weights are S^T Gamma, fitted as in [MDNP] section 4.3.

    It aims at the least sum of `loss` over rows and outputs plus ridge |f|^2 / 2. The rows are the
    functions of the operators after the first `inner_operators`, in order.
    """

    sketch: Sketch
    """Its columns match the centres of `last`."""
    loss: ConvexLoss
    ridge: float
