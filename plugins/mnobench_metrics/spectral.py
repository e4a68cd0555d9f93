"""The error in bands of spatial wavenumbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import Count, Metric, Space
from mnobench_metrics.frames import frame_shape, frames


def energies(values: Tensor, space: Space) -> tuple[Tensor, Tensor]:
    """The energy [A, U, K] of each spatial mode, averaged over times and channels, and |k|^2."""
    sizes = frame_shape(space)
    fields = frames(values, space).unflatten(-1, sizes)
    modes = torch.fft.fftn(fields, dim=tuple(range(3, fields.ndim)), norm="forward")
    energy = (modes.real.square() + modes.imag.square()).mean(2).flatten(2)
    cycles = [torch.arange(n).minimum(n - torch.arange(n)) for n in sizes]
    return energy, torch.cartesian_prod(*cycles).reshape(-1, len(sizes)).square().sum(1)


@dataclass(frozen=True, kw_only=True)
class Fourier(Metric):
    """The root mean square of the error's low, middle and high spatial wavenumbers.

    A wavenumber is |k| in cycles across the grid, which must be evenly spaced. The squares of
    `fourier_low`, `fourier_mid` and `fourier_high` add up to the square of `fourier`, which equals
    `mse`. A band that contains no wavenumber of the grid scores 0.
    """

    smooth: ClassVar[bool] = True

    mid: Count = 4
    """The lowest wavenumber of the middle band. The defaults are PDEBench's."""
    high: Count = 12
    """The lowest wavenumber of the high band."""

    def __post_init__(self) -> None:
        if self.mid >= self.high:
            raise ValueError(f"expected mid below high, got {self.mid} and {self.high}")

    def per_function(self, prediction: Tensor, y: Tensor, space: Space) -> Tensor:
        energy, squares = energies(prediction - y, space)
        band = (squares >= self.mid**2).long() + (squares >= self.high**2)
        return energy.new_zeros(*y.shape[:2], 3).index_add_(2, band, energy)

    def reduce(self, values: Tensor) -> Mapping[str, float]:
        energy = values.mean((0, 1))
        bands = dict(zip(("low", "mid", "high"), energy.sqrt().tolist(), strict=True))
        return {"": energy.sum().sqrt().item(), **bands}
