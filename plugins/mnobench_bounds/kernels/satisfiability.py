"""How well a sketch preserves a Gram matrix: [MDNP] Definition 2, and the error e_S."""

import itertools
import math
from dataclasses import asdict, dataclass

import torch
from torch import Tensor

from mnobench.api import Kernel, Sketch, whitening
from mnobench_bounds.formulas.inputs import Matrix, Positive
from mnobench_bounds.kernels.corollary import radius_and_dimension

_CUTOFF = 1e-11  # smaller directions are mostly rounding; leaving them out only raises e_S
_EXACT_ROWS = 1024
_SPARE = 24  # further directions, which make the leading ones converge


@dataclass(frozen=True, kw_only=True)
class Quality:
    delta_n_sq: float
    d_n: int
    isometry_defect: float
    """|(S U1)^T S U1 - I|; the sketch is satisfiable if this is at most 1/2."""
    c: float
    """|S U2 D2^(1/2)| / delta_n"""
    e_S: float
    """An upper bound on |K - K S^T (S K S^T)^+ S K| / N."""


def span(kernel: Kernel, sketch: Sketch, z: Tensor) -> tuple[Tensor, Tensor]:
    """An orthonormal basis of the functions k(., z) S^T Gamma, as Gamma and as values at z."""
    values = sketch.against(kernel, z[sketch.columns])(z)
    basis = whitening(sketch @ values[sketch.columns], _CUTOFF)
    return basis, values @ basis


def trace_error(diagonal: Tensor, features: Tensor) -> float:
    """The trace of the part of K / N that the sketch misses. It bounds e_S in linear time."""
    return max(0.0, (diagonal.sum() - features.norm() ** 2).item()) / len(features)


def _leading(matrix: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Lower bounds on the leading eigenvalues of a positive matrix, and their eigenvectors.

    For a small matrix it returns all of them, exactly.
    """
    if len(matrix) <= _EXACT_ROWS:
        values, vectors = torch.linalg.eigh(matrix)
        return values.flip(0).relu(), vectors.flip(1)
    vectors, values, _ = torch.svd_lowrank(matrix, q=min(len(matrix), count), niter=1)
    return values, vectors


def examine(gram: Tensor, sketch: Sketch, features: Tensor) -> Quality:
    """Check a sketch against the Gram matrix K of all its rows, which is overwritten."""
    rows, trace = len(gram), gram.diagonal().mean().item()
    for count in (_SPARE * 4**power for power in itertools.count(1)):
        mu, U = _leading(gram, count)
        mu = mu / rows
        r, d_n = radius_and_dimension(mu.tolist(), trace, rows)
        if len(mu) >= min(rows, d_n + _SPARE):  # it has all that are above the critical radius
            break
    SU = sketch @ U[sketch.columns, :d_n]
    defect = torch.linalg.matrix_norm(SU.T @ SU - torch.eye(SU.shape[1]), 2).item()
    # S U2 D2 U2^T S^T is S K S^T / N minus its part along U1.
    sketched = sketch @ features[sketch.columns]
    minor = sketched @ sketched.T / rows - (SU * mu[:d_n]) @ SU.T
    c = math.sqrt(max(0.0, torch.linalg.eigvalsh(minor)[-1].item()) / r)

    # The squares of the eigenvalues add up to the squared Frobenius norm, so lower bounds on the
    # others give an upper bound on the largest.
    residual = gram.addmm_(features, features.T, alpha=-1)
    others = _leading(residual, _SPARE)[0][1:]
    largest = (residual.norm() ** 2 - others.square().sum()).sqrt().item()
    return Quality(delta_n_sq=r, d_n=d_n, isometry_defect=defect, c=c, e_S=largest / rows)


def sketch_check(*, x: list[float] | Matrix, ell: Positive, S: Matrix) -> dict[str, float]:
    """Definition 2 of [MDNP] for the sketch S and the Gaussian kernel of length ell at points x.

    S is satisfiable with the constant c if `isometry_defect` is at most 1/2, and then
    e_S = |K - K S^T (S K S^T)^+ S K| / N is at most (1 + 2 c^2) delta_n^2. Beyond 1024 points
    e_S is an upper bound, and the rest rests on approximate eigenvectors.
    """
    matrix = torch.tensor(S, dtype=torch.float64)
    if matrix.shape[1] != len(x):
        raise ValueError(f"S: expected a column for each of the {len(x)} points")
    kernel, z = gaussian_points(x, ell)
    sketch = Sketch(matrix=matrix.to_sparse(), columns=torch.arange(len(z)))
    _, features = span(kernel, sketch, z)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return asdict(examine(kernel(z, z), sketch, features))


def gaussian_points(points: list[float] | Matrix, length: float) -> tuple[Kernel, Tensor]:
    """Numbers or vectors as rows, and the Gaussian kernel on them."""
    z = torch.tensor(points, dtype=torch.float64).reshape(len(points), -1)
    lengths = z.new_full(z.shape[1:], length)
    return Kernel(names=("gaussian",), sizes=(len(lengths),), lengths=lengths), z
