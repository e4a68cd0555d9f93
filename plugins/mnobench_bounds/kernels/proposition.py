"""[MDNP] Proposition 1 on a sample."""

import math

import torch
from torch import Tensor

from mnobench.api import KernelLayer, objective_17, transfer_norm
from mnobench_bounds.formulas.inputs import Matrix, NonNegative, Positive
from mnobench_bounds.kernels.satisfiability import gaussian_points


def ball_complexity(norm: float, trace_K: float, trace_M: float, n: int) -> float:
    """norm sqrt(Tr K Tr M) / n bounds the Rademacher complexity of a ball with kernel k M."""
    return norm * math.sqrt(trace_K * trace_M) / n


def deep_complexity(
    first: Tensor, last: Tensor, tau: float, norm: float, trace_M: float
) -> dict[str, float]:
    """From the Gram matrices of the first and the last layer, and the last one's norm.

    Equation (16) as printed is too small by a factor sqrt(n), so it is not a bound.
    """
    n, pf = len(first), transfer_norm(last, first, tau).item()
    diagonal = first.diagonal() + tau
    return {
        "pf_norm": pf,
        "eq14": ball_complexity(pf * norm, diagonal.sum().item(), trace_M, n),
        "eq16_printed": ball_complexity(pf * norm, diagonal.max().item(), trace_M, n),
    }


def perron_frobenius(
    *,
    x: list[float] | Matrix,
    z: list[float] | Matrix,
    ell_1: Positive,
    ell_L: Positive,
    tau: Positive,
    coef: Matrix,
    M: Matrix,
    y: Matrix,
    lambda1: NonNegative = 0.0,
    lambda2: NonNegative = 0.0,
) -> dict[str, float]:
    """A deep vvRKHS with Gaussian kernels whose inner layers send the points x to z.

    The last layer predicts K_L coef M. With Q = K_1 + tau I,

        pf_norm^2       = the largest eigenvalue of K_L relative to Q
        last_norm^2     = Tr(coef^T K_L coef M)
        eq14            = pf_norm last_norm sqrt(Tr Q Tr M) / n
        frozen_features = last_norm sqrt(Tr K_L Tr M) / n, for inner layers fixed in advance
        objective       = mean |f(x) - y|^2 + lambda1 pf_norm + lambda2 last_norm.

    `eq16_printed` has one diagonal entry of Q in place of its trace, and is no bound.
    """
    weights, matrix, targets = (torch.tensor(rows, dtype=torch.float64) for rows in (coef, M, y))
    n, m = weights.shape
    if not len(x) == len(z) == n or targets.shape != (n, m) or matrix.shape != (m, m):
        raise ValueError("expected n points in x and z, coef and y as n x m, and M as m x m")
    values, vectors = torch.linalg.eigh(matrix)
    if not torch.allclose(matrix, matrix.T) or values[0] < -1e-9 * values[-1].abs():
        raise ValueError("M: expected a symmetric, positive semi-definite matrix")
    (first, inputs), (kernel, images) = gaussian_points(x, ell_1), gaussian_points(z, ell_L)
    root = vectors * values.relu().sqrt()
    last = KernelLayer(kernel=kernel, centres=images, weights=weights @ root, mixing=root.T)
    norm, trace_M, gram = last.norm(), last.spectrum.sum().item(), kernel(images, images)
    try:
        complexity = deep_complexity(first(inputs, inputs), gram, tau, norm, trace_M)
    except torch.linalg.LinAlgError:
        raise ValueError("tau: too small to make K_1 + tau I definite in float64") from None
    error = (last(images) - targets).square().sum(1).mean()
    pf, size = error.new_tensor([complexity["pf_norm"], norm])
    return complexity | {
        "last_norm": norm,
        "frozen_features": ball_complexity(norm, gram.trace().item(), trace_M, n),
        "objective": objective_17(error, pf, size, lambda1, lambda2).item(),
    }
