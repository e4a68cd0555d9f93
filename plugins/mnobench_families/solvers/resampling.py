"""Takes values at a family's sensors to the nodes of a solver."""

import math
from functools import lru_cache

import numpy as np
import torch
from scipy.interpolate import make_interp_spline
from torch import Tensor

from mnobench.api import Series


def fewer(count: int, coarsen: float, least: int = 1, *, even: bool = False) -> int:
    """About `count` / `coarsen`, but never more than `count`."""
    return min(count, max(least, (1 + even) * round(count / coarsen / (1 + even))))


def periodic_series(
    values: Tensor, period: float, *, modes: int, first: float = 0.0, mean: bool = True
) -> Series:
    """The lowest `modes` of the functions with values [..., S] at even nodes from `first` on."""
    modes = min(modes, (values.shape[-1] - 1) // 2)
    spectrum = torch.fft.rfft(values.double(), norm="forward")[..., : modes + 1]
    k = torch.arange(modes + 1, dtype=torch.float64, device=values.device) * (2 * math.pi / period)
    waves, start = 2 * spectrum[..., 1:], int(not mean)
    return Series(
        coefficients=torch.cat([spectrum.real[..., start:1], waves.real, -waves.imag], -1),
        frequencies=torch.cat([k[start:], k[1:]])[:, None],
        phases=torch.cat([k[start:] * first, k[1:] * first + math.pi / 2]),
    )


def on_periodic_grid(fields: Tensor, nodes: int, dimensions: int) -> Tensor:
    """Fields [..., *sizes] on so many even nodes along each axis, by their Fourier series."""
    for dim in range(-dimensions, 0):
        if (size := fields.shape[dim]) != nodes:
            spectrum = torch.fft.rfft(fields, dim=dim, norm="forward")
            shared = spectrum.narrow(dim, 0, (min(size, nodes) + 1) // 2)
            fields = torch.fft.irfft(shared, nodes, dim=dim, norm="forward")
    return fields


def spline(nodes: Tensor, x: Tensor, degree: int) -> Tensor:
    """[Q, S]: the matrix that takes values at rising `nodes` [S] to the points `x` [Q]."""
    return _spline(tuple(nodes.tolist()), tuple(x.tolist()), min(degree, len(nodes) - 1))


@lru_cache(maxsize=32)
def _spline(nodes: tuple[float, ...], x: tuple[float, ...], degree: int) -> Tensor:
    matrix = make_interp_spline(nodes, np.eye(len(nodes)), degree)(x)
    return torch.from_numpy(np.where(abs(matrix) > 1e-12, matrix, 0))  # subnormal numbers are slow


def along_both(matrix: Tensor, fields: Tensor) -> Tensor:
    """Applies a matrix [Q, S] along both axes of fields [..., S, S]."""
    matrix = matrix.to(fields)
    return matrix @ (fields @ matrix.T)


def nearest_series(basis: Tensor, values: Tensor) -> Tensor:
    """The least-squares coefficients [..., K] of a basis [S, K] for values [..., S]."""
    return values.double() @ torch.linalg.pinv(basis.double(), rtol=1e-7).T
