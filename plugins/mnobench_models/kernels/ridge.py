"""Exact kernel ridge regression, by factorising the Gram matrix."""

from collections.abc import Callable

import torch
from torch import Tensor

from mnobench.api import Kernel


def interpolate(gram: Tensor, targets: Tensor, ridge: float) -> Tensor | None:
    """(gram + ridge I)^-1 targets, or None if rounding leaves that indefinite. Overwrites gram."""
    gram.diagonal().add_(ridge)
    factor = gram.T  # the same matrix, laid out so that LAPACK can work in place
    failed = torch.empty((), dtype=torch.int32, device=gram.device)
    torch.linalg.cholesky_ex(factor, out=(factor, failed))
    if failed:
        return None
    half = torch.linalg.solve_triangular(factor, targets, upper=False)
    return torch.linalg.solve_triangular(factor.T, half, upper=True, out=half)


def exact_solver(
    kernel: Kernel, z: Tensor, targets: Tensor, mixing: Tensor | None
) -> Callable[[float], Tensor | None]:
    """A function from a ridge to the exact weights. It gives None if the factorisation fails."""
    gram = z.new_empty(len(z), len(z))
    if mixing is None:
        return lambda ridge: interpolate(kernel(z, z, out=gram), targets, ridge)
    # K W (mixing mixing^T) + ridge W = targets mixing^T is diagonal in the eigenvectors of K.
    values, vectors = torch.linalg.eigh(kernel(z, z, out=gram))
    rotated = vectors.T @ (targets @ mixing.T)
    curvature = values.relu()[:, None] * mixing.square().sum(1)
    return lambda ridge: vectors @ (rotated / (curvature + ridge))
