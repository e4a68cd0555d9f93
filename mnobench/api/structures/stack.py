"""One network from the sensors of (alpha, u) to the output nodes: the setting of [MDNP]."""

from dataclasses import dataclass

from torch import Tensor

from mnobench.api.data import Inputs
from mnobench.api.features import Features
from mnobench.api.interpolation import Interpolator
from mnobench.api.networks import Layers
from mnobench.api.structures.base import Structure


@dataclass(frozen=True, kw_only=True, eq=False)
class Window:
    """The output map g(z) = matrix z exp(-|z|^2 / radius^2), which has a finite Sobolev norm."""

    matrix: Tensor
    """Trained, [m, d_L]."""
    radius: float
    """Fixed in advance."""

    def __call__(self, z: Tensor) -> Tensor:
        return (z * (-z.square().sum(-1, keepdim=True) / self.radius**2).exp()) @ self.matrix.T


@dataclass(frozen=True, kw_only=True, eq=False)
class LayerStack(Structure):
    """window(layers(features.alpha_u)), read as the m = S * C values on the output nodes.

    They are interpolated to the query points and then pass through `features.output`.
    """

    features: Features
    layers: Layers
    window: Window | None = None

    def evaluate(self, inputs: Inputs) -> Tensor:
        space = self.features.problem.v
        z = self.layers(self.features.alpha_u(inputs))
        nodal = (z if self.window is None else self.window(z)).unflatten(-1, (space.size, -1))
        return self.features.output(Interpolator(space).to(z.device)(nodal, inputs.x))
