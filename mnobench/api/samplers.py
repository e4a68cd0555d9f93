"""Distributions of random functions, for the inputs and coefficients of a family."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api.settings import Count, NonNegative, Positive, Settings
from mnobench.api.space import Axis, Range
from mnobench.api.streams import Streams
from mnobench.errors import InputError

MAX_TERMS = 2**16
_MAX_VALUES = 2**22  # in one block of a basis
_MARGIN = 6  # correlation lengths between a domain and its periodic image


@dataclass(frozen=True, kw_only=True, eq=False)
class Series:
    """A batch of functions sum_k coefficients_k cos(frequencies_k . x - phases_k)."""

    coefficients: Tensor
    """[*batch, K]"""
    frequencies: Tensor
    """[K, D]"""
    phases: Tensor
    """[K]"""

    def basis(self, x: Tensor) -> Tensor:
        """The cosines [..., Q, K] at points [..., Q, D]."""
        return (x @ self.frequencies.T).sub_(self.phases).cos_()

    def __call__(self, x: Tensor) -> Tensor:
        """Values [*batch, Q, 1] at points [..., Q, D] that broadcast against the batch."""
        step = max(1, _MAX_VALUES // max(1, math.prod(x.shape[:-2]) * len(self.phases)))
        parts = [
            torch.einsum("...qk,...k->...q", self.basis(points), self.coefficients)
            for points in x.split(step, dim=-2)
        ]
        return (parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1))[..., None]


def _half_lattice(reach: Sequence[int]) -> Tensor:
    """One of each pair k, -k of non-zero whole vectors with |k_d| <= reach_d, as [K, D]."""
    if (terms := math.prod(2 * r + 1 for r in reach)) > MAX_TERMS:
        raise InputError(f"a random function would have {terms:,} terms; at most {MAX_TERMS:,} fit")
    lattice = torch.cartesian_prod(*(torch.arange(-r, r + 1, dtype=torch.float64) for r in reach))
    return lattice.reshape(terms, -1)[terms // 2 + 1 :]


def _series(weights: Tensor, frequencies: Tensor, phases: Tensor, axes: Sequence[Axis]) -> Series:
    """The series whose phases are measured from the lower corner of the domain."""
    corner = frequencies.new_tensor([axis.extent[0] for axis in axes])
    return Series(
        coefficients=weights,
        frequencies=frequencies.to(weights.device),
        phases=(phases + frequencies @ corner).to(weights.device),
    )


def _cosines_and_sines(frequencies: Tensor) -> tuple[Tensor, Tensor]:
    phases = frequencies.new_tensor([0, math.pi / 2]).repeat_interleave(len(frequencies))
    return frequencies.repeat(2, 1), phases


@dataclass(frozen=True, kw_only=True)
class FourierSeries(Settings):
    """Bounded random functions: mode k has coefficients uniform within amplitude * |k|^-decay.

    On a periodic axis mode k = 1, 2, ... is a cosine and a sine with k periods. On any other it
    is a cosine with k - 1 half periods, so the first mode is constant. On several axes a mode is
    a cosine and a sine with k_d periods along a periodic axis and k_d half periods along another,
    for every non-zero whole vector k up to sign.
    """

    modes: Count = 16
    """The largest k along each axis."""
    decay: NonNegative = 1.5
    amplitude: Positive = 1.0

    def spectrum(self, *axes: Axis) -> tuple[Tensor, Tensor]:
        """The angular frequency [M, D] of each mode, and a bound [M] on its absolute value."""
        k = _half_lattice([self.modes] * len(axes))
        bounds = self.amplitude * k.norm(dim=1) ** -self.decay
        steps = k.new_tensor([(1 + axis.periodic) * math.pi / axis.length for axis in axes])
        if _cosines_only(axes):
            return (k - 1) * steps, bounds
        return k * steps, bounds * math.sqrt(2)  # |a cos + b sin| <= sqrt(2) max(|a|, |b|)

    def sup(self, *axes: Axis) -> float:
        """A bound on every sample."""
        return self.spectrum(*axes)[1].sum().item()

    def sample(self, rng: Streams, *axes: Axis) -> Series:
        frequencies, bounds = self.spectrum(*axes)
        phases = torch.zeros_like(bounds)
        if not _cosines_only(axes):
            frequencies, phases = _cosines_and_sines(frequencies)
            bounds = bounds.repeat(2) / math.sqrt(2)
        weights = rng.uniform(len(bounds), low=-1) * bounds.to(rng.device)
        return _series(weights, frequencies, phases, axes)


def _cosines_only(axes: Sequence[Axis]) -> bool:
    return len(axes) == 1 and not axes[0].periodic


@dataclass(frozen=True, kw_only=True)
class GaussianField(Settings):
    """Stationary Gaussian random functions of mean zero, which can be evaluated anywhere.

    The covariance is std^2 exp(-r^2 / (2 length^2)), or the Matern covariance of that length.
    A sample is a Fourier series with normal coefficients. On a periodic axis the covariance is
    wrapped; any other is part of a period that is six lengths longer. Samples have no bound.
    """

    length: Positive = 0.2
    """The correlation length, in the units of the axes."""
    std: Positive = 1.0
    smoothness: Positive | None = None
    """The Matern order, such as 1.5. None gives the squared exponential."""
    cutoff: Positive = 6.0
    """Angular frequencies up to cutoff / length are kept. A Matern field needs 50 or so."""

    def sample(self, rng: Streams, *axes: Axis) -> Series:
        periods = [axis.length + (not axis.periodic) * _MARGIN * self.length for axis in axes]
        steps = 2 * math.pi / torch.tensor(periods, dtype=torch.float64)
        reach = [int(self.cutoff / self.length / step) for step in steps.tolist()]
        frequencies = _half_lattice(reach) * steps
        frequencies = frequencies[frequencies.norm(dim=1) * self.length <= self.cutoff]
        frequencies, phases = _cosines_and_sines(frequencies)
        frequencies = torch.cat([torch.zeros_like(steps)[None], frequencies])
        phases = torch.cat([phases.new_zeros(1), phases])

        squares = (frequencies * self.length).square().sum(1)
        if self.smoothness is None:
            density = torch.exp(-squares / 2)
        else:
            density = (1 + squares / (2 * self.smoothness)) ** -(self.smoothness + len(axes) / 2)
        variances = 2 * density / density.sum()  # a wave has mean square 1/2
        variances[0] /= 2
        weights = rng.normal(len(phases)) * (self.std * variances.sqrt()).to(rng.device)
        return _series(weights, frequencies, phases, axes)

    def sample_within(
        self, rng: Streams, bounds: Range, *axes: Axis, ood: bool = False
    ) -> Callable[[Tensor], Tensor]:
        """Bounded functions: the value at each point is drawn as a parameter of that range is.

        They are a sample passed through its own distribution function, and so are as smooth.
        """
        field = self.sample(rng, *axes)
        return lambda x: bounds.quantile(torch.special.ndtr(field(x) / self.std), ood=ood)
