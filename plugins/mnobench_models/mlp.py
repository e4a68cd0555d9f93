"""A plain perceptron. Norm bounds apply to it, and [MDNP] uses it as the baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from mnobench.api import (
    MLP,
    Activation,
    ActivationName,
    Architecture,
    Count,
    Features,
    Inputs,
    Interpolator,
    LayerStack,
    Model,
    Problem,
    Whole,
    Window,
)


class NodalModel(Model):
    """A network from (alpha, u) to the output nodes, interpolated to the query points.

    With a `radius`, the network ends at the last hidden width, and a `Window` maps that to the
    nodes.
    """

    def __init__(
        self,
        problem: Problem,
        hidden: Sequence[int],
        activation: Activation,
        *,
        radius: float | None = None,
    ) -> None:
        super().__init__()
        self.features, self.interpolate = Features(problem), Interpolator(problem.v)
        widths = [self.features.alpha_size + self.features.u_size, *hidden]
        outputs = problem.v.size * problem.v.channels
        self.radius = radius
        self.network = MLP([*widths, outputs] if radius is None else widths, activation)
        self.matrix = None if radius is None else nn.Linear(widths[-1], outputs, bias=False).weight

    def window(self) -> Window | None:
        if self.matrix is None or self.radius is None:
            return None
        return Window(matrix=self.matrix, radius=self.radius)

    def forward(self, inputs: Inputs) -> Tensor:
        z, window = self.network(self.features.alpha_u(inputs)), self.window()
        nodal = z if window is None else window(z)
        nodal = nodal.unflatten(-1, (-1, self.features.problem.v.channels))
        return self.features.output(self.interpolate(nodal, inputs.x))

    def structures(self) -> Iterable[LayerStack]:
        yield LayerStack(features=self.features, layers=self.network.layers(), window=self.window())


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
