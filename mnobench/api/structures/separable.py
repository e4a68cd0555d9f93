"""Sums of products of networks: the class of [WS] Definition 2.10 and its special cases."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from mnobench.api.data import Inputs
from mnobench.api.features import Features
from mnobench.api.networks import Layers
from mnobench.api.structures.base import Structure

Reads = Literal["alpha", "u", "alpha_u", "x"]

_MAX_VALUES = 2**22  # in one block of terms


@dataclass(frozen=True, kw_only=True, eq=False)
class Factor:
    """One network of a product, with the features that it reads."""

    reads: Reads
    layers: Layers
    outputs: Tensor | None = None
    """Which output each term takes: [T], or [C, T] to differ by channel. By default, all in
    order. It must not depend on the data."""

    def select(self, values: Tensor, terms: Tensor | slice = slice(None)) -> Tensor:
        """Network outputs [..., width] as [..., C or 1, T], for all terms or some."""
        if self.outputs is None:
            return values[..., None, terms]
        return values[..., torch.atleast_2d(self.outputs).to(values.device)[:, terms]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Separable(Structure):
    """features.output(bias_c + sum_t theta_ct prod_f factor_f[c, t]) for each channel c."""

    features: Features
    factors: tuple[Factor, ...]
    theta: Tensor | None = None
    """Trained coefficients [C, T]; all ones if None."""
    bias: Tensor | None = None
    """Trained offsets [C]."""

    @property
    def terms(self) -> int:
        """T, the number of products in each channel."""
        counts = [
            f.layers.widths[-1] if f.outputs is None else f.outputs.shape[-1] for f in self.factors
        ]
        return max(counts if self.theta is None else [*counts, self.theta.shape[-1]])

    def tensors(self) -> list[Tensor]:
        """Everything that training may have changed."""
        layers = [tensor for factor in self.factors for tensor in factor.layers.tensors()]
        return layers + [tensor for tensor in (self.theta, self.bias) if tensor is not None]

    def evaluate(self, inputs: Inputs) -> Tensor:
        values = [f.layers(getattr(self.features, f.reads)(inputs)) for f in self.factors]
        channels = self.features.problem.v.channels
        size = channels * max(inputs.u.shape[:2].numel(), inputs.x.shape[:3].numel())
        terms = torch.arange(self.terms, device=inputs.u.device)
        raw = inputs.u.new_zeros(channels) if self.bias is None else self.bias
        for block in terms.split(max(1, _MAX_VALUES // size)):
            ones = inputs.u.new_ones(channels, len(block))
            theta = ones if self.theta is None else self.theta[:, block]
            by_function = theta.expand(*inputs.u.shape[:2], -1, -1)
            by_point = ones.expand(*inputs.x.shape[:3], -1, -1)
            for factor, outputs in zip(self.factors, values, strict=True):
                value = factor.select(outputs, block)
                if factor.reads == "x":
                    by_point = by_point * value
                else:
                    by_function = by_function * (value[:, None] if value.ndim == 3 else value)
            raw = raw + torch.einsum("auct,auqct->auqc", by_function, by_point)
        return self.features.output(raw)
