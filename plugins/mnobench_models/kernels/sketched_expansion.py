"""The model that `sketched-kernel` fits."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor, nn

from mnobench.api import (
    MLP,
    ConvexLoss,
    Inputs,
    KernelLayer,
    Layers,
    Problem,
    Samples,
    Sketch,
    SketchedExpansion,
)
from mnobench_models.kernels.machine import KernelMachine


class SketchedMachine(KernelMachine):
    """A kernel machine with one head, or one for each quantile level.

    The head nearest to the median gives the prediction.
    """

    columns: Tensor
    indices: Tensor
    entries: Tensor
    coefficients: Tensor

    def __init__(
        self, problem: Problem, loss: ConvexLoss, hidden: list[int], *, standardise: bool
    ) -> None:
        """`hidden` are the widths of the network below the kernel, if there is one."""
        super().__init__(problem, tuple(hidden[-1:]), standardise=standardise)
        self.loss = loss
        self.median = min(range(len(loss.levels)), key=lambda i: abs(loss.levels[i] - 0.5))
        inputs = self.features.alpha_size + self.features.u_size
        self.network = MLP([inputs, *hidden], skip=True) if hidden else None
        self.planned = 0
        self.register_buffer("columns", torch.zeros(1, dtype=torch.long))
        self.register_buffer("indices", torch.zeros(2, 1, dtype=torch.long))
        self.register_buffer("entries", self.lengths.new_zeros(1))
        self.register_buffer("coefficients", self.weights.expand(len(loss.levels), -1, -1).clone())

    def sketch(self, size: int | None = None) -> Sketch:
        shape = (size or self.coefficients.shape[1], len(self.columns))
        matrix = torch.sparse_coo_tensor(
            self.indices, self.entries, shape, is_coalesced=True, check_invariants=True
        )
        return Sketch(matrix=matrix, columns=self.columns)

    def set_heads(self, coefficients: Tensor) -> None:
        """Sets the coefficients Gamma [L, s, r] of the L heads."""
        self.coefficients = coefficients
        self.weights = self.sketch().spread(coefficients[self.median])

    def inner_layers(self) -> tuple[Layers, ...]:
        if self.network is None:
            return ()
        layers = self.network.layers()
        return (
            replace(
                layers,
                weights=tuple(weight.double() for weight in layers.weights),
                biases=tuple(bias.double() for bias in layers.biases),
                skip=None if layers.skip is None else layers.skip.double(),
            ),
        )

    def structures(self) -> tuple[SketchedExpansion]:
        loss = replace(self.loss, levels=(self.loss.levels[self.median],))
        fields = vars(self.expansion())
        return (SketchedExpansion(**fields, sketch=self.sketch(), loss=loss, ridge=self.ridge),)

    def count_parameters(self) -> int:
        """Counts Gamma in place of `weights`, which only caches S^T Gamma.

        Before fitting, it returns the most that the sketch is likely to need.
        """
        if not self.ridge:
            return self.planned + sum(map(Tensor.numel, self.parameters()))
        return super().count_parameters() - self.weights.numel() + self.coefficients.numel()

    def heads(self, inputs: Inputs) -> Tensor:
        """Standardised outputs [L, A, U, Q, C] of all heads, unclipped since targets have noise."""
        expansion, count = self.expansion(), len(self.coefficients)
        weights = self.sketch().spread(self.coefficients.transpose(0, 1).flatten(1))
        layer = KernelLayer(kernel=self.kernel, centres=self.centres, weights=weights)
        values = layer(expansion.embed(inputs)).unflatten(-1, (count, -1)).unbind(-2)
        return torch.stack([expansion.at(expansion.last.mix(head), inputs.x) for head in values])

    def own_interval(self, inputs: Inputs) -> tuple[Tensor, Tensor, float] | None:
        levels = self.loss.levels
        if self.loss.name != "pinball" or len(levels) < 2:
            return None
        heads = self.heads(inputs)
        zero = heads.new_zeros(heads.shape[-1])
        shift, gain = self.features.target(zero), self.features.target(zero + 1)
        quantiles = (heads - shift) / (gain - shift)
        return quantiles.amin(0), quantiles.amax(0), round(levels[-1] - levels[0], 12)

    def extra_metrics(self, samples: Samples) -> Mapping[str, Tensor]:
        if self.loss.name != "pinball":
            return {}
        residuals = self.heads(samples.inputs) - self.features.target(samples.y.double())
        losses = self.loss(residuals.flatten(1, 3)).view_as(residuals).mean(0)
        zero = losses.new_zeros(losses.shape[-1])
        scale = 1 / (self.features.target(zero + 1) - self.features.target(zero))
        values = {"pinball": losses * scale, "crossing": (residuals.diff(dim=0) < 0).any(0)}
        for level, above in zip(self.loss.levels, residuals, strict=True):
            values[f"coverage_{level:g}"] = above >= 0
        return {name: value.double().mean((2, 3)) for name, value in values.items()}


class Pretraining(nn.Module):
    """A machine's network with a temporary linear head, used to train the features."""

    def __init__(self, machine: SketchedMachine, network: MLP) -> None:
        super().__init__()
        self.features, self.interpolate = machine.features, machine.interpolate
        self.network = network
        self.head = nn.Linear(machine.sizes[0], machine.outputs, device=machine.lengths.device)

    def forward(self, inputs: Inputs) -> Tensor:
        values = self.head(self.network(self.features.alpha_u(inputs)))
        nodal = values.unflatten(-1, (len(self.interpolate.nodes), -1))
        return self.features.output(self.interpolate(nodal, inputs.x))
