"""PCA-Net (Bhattacharya et al., 2021)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api import (
    MLP,
    Architecture,
    Count,
    Features,
    Inputs,
    Interpolator,
    Model,
    Problem,
    Samples,
    Training,
    from_scattered,
)

_FUNCTIONS = 1024  # the most training functions that the output's components are computed from


@dataclass(frozen=True, kw_only=True)
class PCANet(Architecture):
    """A perceptron from alpha and the principal components of u to those of the output.

    Both sets of components are fitted to data, so they count among its parameters.
    """

    from_scratch = True

    width: Count = 128
    """The width of the hidden layers."""
    depth: Count = 3
    """Hidden layers."""
    components: Count = 32
    """The number of principal components of u."""
    output_components: Count = 64
    """The number of principal components of the output."""

    def build(self, problem: Problem) -> "PCANetModel":
        return PCANetModel(problem, self)

    def fit(self, model: "PCANetModel", training: Training) -> None:
        if not model.basis.any():  # a model that starts from another keeps its components
            self._find_components(model, training)
        training.minimize(model)

    def _find_components(self, model: "PCANetModel", training: Training) -> None:
        samples = training.samples[:_FUNCTIONS]
        each = max(1, _FUNCTIONS // len(samples))
        fields = torch.cat(
            [model.on_nodes(part.to(training.device), each) for part in samples.chunks(64)]
        )
        model.centre.copy_(centre := fields.mean(0))
        _, sizes, directions = torch.linalg.svd((fields - centre).double(), full_matrices=False)
        count = min(len(model.basis), len(sizes))
        # Scale each component by the root of its singular value. Whitening would hide which
        # components matter most, and with their true sizes training would stall.
        scales = (sizes * sizes[0]).sqrt() / len(fields) ** 0.5
        model.basis[:count] = (scales[:, None] * directions)[:count]


class PCANetModel(Model):
    basis: Tensor
    centre: Tensor

    def __init__(self, problem: Problem, settings: PCANet) -> None:
        super().__init__()
        self.features = Features(problem, components=settings.components)
        self.interpolate, self._channels = Interpolator(problem.v), problem.v.channels
        size = problem.v.size * problem.v.channels
        count = min(settings.output_components, size)
        given = self.features.alpha_size + self.features.u_size
        self.network = MLP([given, *[settings.width] * settings.depth, count], skip=True)
        self.register_buffer("basis", torch.zeros(count, size))
        self.register_buffer("centre", torch.zeros(size))

    def on_nodes(self, samples: Samples, functions: int) -> Tensor:
        """The standardised targets of each operator's first functions, on all nodes, as rows."""
        y, nodes = self.features.target(samples.y[:, :functions]), self.interpolate.nodes
        x = samples.inputs.x[:, :functions]
        if x.shape[:2] != (1, 1) or x.shape[2] != len(nodes):
            x = x.expand(*y.shape[:2], -1, -1).flatten(0, 1)
            marks = torch.ones_like(y[..., :1]) if samples.weights is None else samples.weights
            y, _ = from_scattered(y.flatten(0, 1), x, marks[:, :functions].flatten(0, 1), nodes)
        return y.reshape(-1, len(self.centre))

    def forward(self, inputs: Inputs) -> Tensor:
        nodal = self.network(self.features.alpha_u(inputs)) @ self.basis + self.centre
        nodal = nodal.unflatten(-1, (-1, self._channels))
        return self.features.output(self.interpolate(nodal, inputs.x))

    def count_parameters(self) -> int:
        stored = (self.basis, self.centre, self.features.basis)
        return super().count_parameters() + sum(t.numel() for t in stored if t is not None)
