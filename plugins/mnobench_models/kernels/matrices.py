"""Output matrices M of the kernel k M, each as a factor `mixing` with M = mixing^T mixing."""

import torch
from torch import Tensor

from mnobench import InputError

Matrix = tuple[tuple[float, ...], ...]

_FLOOR = 1e-4  # keeps an estimated M invertible, so that no output direction is ruled out
_FEW_OUTPUTS = 256
_DROPPED = 1e-5  # the relative size of what `leading` leaves out


def factor(matrix: Tensor) -> Tensor:
    """Factorises a positive semi-definite matrix as F^T F, where F has orthogonal rows."""
    values, vectors = torch.linalg.eigh(matrix)
    kept = values > 1e-12 * values[-1]
    return (vectors[:, kept] * values[kept].sqrt()).T.contiguous()


def check_matrix(rows: Matrix) -> None:
    if not rows or any(len(row) != len(rows) for row in rows):
        raise ValueError("M: expected a square matrix, as a list of rows")
    matrix = torch.tensor(rows, dtype=torch.float64)
    if not torch.allclose(matrix, matrix.T):
        raise ValueError("M: expected a symmetric matrix")
    values = torch.linalg.eigvalsh(matrix)
    if values[-1] <= 0 or values[0] < -1e-9 * values[-1]:
        raise ValueError(
            f"M: expected a positive semi-definite matrix, got the eigenvalue {values[0]:.3g}"
        )


def given(rows: Matrix, nodes: int, channels: int) -> Tensor:
    """The factor of a user's M, which is over all outputs, or over the channels of each node."""
    if len(rows) not in (channels, nodes * channels):
        raise InputError(
            f"M has {len(rows)} rows; expected one for each of the {channels} output channels, "
            f"or for each of the {nodes * channels} values on the nodes"
        )
    mixing = factor(torch.tensor(rows, dtype=torch.float64))
    return torch.block_diag(*[mixing] * (nodes * channels // len(rows)))


def principal(targets: Tensor, *, complete: bool = False) -> tuple[Tensor, Tensor]:
    """The singular values of targets [N, m], scaled so that the first is 1, and their
    directions."""
    full = complete and len(targets) < targets.shape[1]
    _, values, directions = torch.linalg.svd(targets, full_matrices=full)
    values = values / values[0] if values[0] > 0 else torch.ones_like(values)
    return torch.cat([values, values.new_zeros(len(directions) - len(values))]), directions


def leading(targets: Tensor) -> Tensor | None:
    """Orthonormal rows [r, m] that nearly span the targets [N, m], or None if that saves little.

    Kernels and ridges are compared on targets in these coordinates, which is cheaper.
    """
    if targets.shape[1] <= _FEW_OUTPUTS:
        return None
    values, directions = principal(targets)
    energy = values.square().flip(0).cumsum(0)
    rank = int((energy > _DROPPED**2 * energy[-1]).sum())
    return directions[:rank] if 2 * rank <= targets.shape[1] else None


def estimated(targets: Tensor) -> Tensor:
    """The factor of M = C^(1/2), scaled to norm 1, for the second moments C of the targets.

    If the outputs differ only in size, this M minimises |f|^2 Tr M. Every bound on a kernel machine
    grows with that product.
    """
    values, directions = principal(targets, complete=True)
    return values.clamp(min=_FLOOR).sqrt()[:, None] * directions


def refinements(targets: Tensor, rank: int) -> list[Tensor | None]:
    """The factors of five increasing matrices M. The middle one is C^(1/2) cut to `rank`.

    The smaller ones have fewer directions and higher powers of C. The last is None, which stands
    for the identity.
    """
    values, directions = principal(targets)
    rank = min(rank, len(values))
    chain: list[Tensor | None] = []
    for share, power in ((0.25, 1.0), (0.5, 0.75), (1, 0.5), (4, 0.25)):
        kept = max(1, int(share * rank))
        chain.append(values[:kept, None].clamp(min=_FLOOR) ** power * directions[:kept])
    return [*chain, None]
