"""Distributions of random functions, for the inputs and coefficients of a family."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api.settings import Count, NonNegative, Positive, Settings
from mnobench.api.space import Axis
from mnobench.api.streams import Streams


@dataclass(frozen=True, kw_only=True, eq=False)
class Series:
    """A batch of functions sum_k coefficients_k cos(frequencies_k . x - phases_k)."""

    coefficients: Tensor
    """[*batch, K]"""
    frequencies: Tensor
    """[K, D]"""
    phases: Tensor
    """[K]"""

    def __call__(self, x: Tensor) -> Tensor:
        """Values [*batch, Q, 1] at points [..., Q, D] that broadcast against the batch."""
        basis = torch.cos(x @ self.frequencies.T - self.phases)
        return torch.einsum("...qk,...k->...q", basis, self.coefficients)[..., None]


@dataclass(frozen=True, kw_only=True)
class FourierSeries(Settings):
    """Bounded random functions: mode k has coefficients uniform within amplitude * k^-decay.

    On a periodic axis mode k = 1, 2, ... is a cosine and a sine with k periods. On any other it
    is a cosine with k - 1 half periods, so the first mode is constant.
    """

    modes: Count = 16
    decay: NonNegative = 1.5
    amplitude: Positive = 1.0

    def amplitudes(self) -> Tensor:
        return self.amplitude * torch.arange(1, self.modes + 1, dtype=torch.float64) ** -self.decay

    def sup(self, axis: Axis) -> float:
        """A bound on every sample: |a cos + b sin| is at most sqrt(2) max(|a|, |b|)."""
        return self.amplitudes().sum().item() * (math.sqrt(2) if axis.periodic else 1)

    def sample(self, rng: Streams, axis: Axis) -> Series:
        k = torch.arange(self.modes, dtype=torch.float64)
        amplitudes, frequencies, phases = self.amplitudes(), math.pi * k, torch.zeros_like(k)
        if axis.periodic:
            amplitudes, frequencies = amplitudes.repeat(2), (2 * math.pi * (k + 1)).repeat(2)
            phases = torch.cat([phases, phases + math.pi / 2])
        frequencies = frequencies / axis.length
        return Series(
            coefficients=rng.uniform(len(amplitudes), low=-1) * amplitudes.to(rng.device),
            frequencies=frequencies[:, None].to(rng.device),
            phases=(phases + frequencies * axis.extent[0]).to(rng.device),
        )
