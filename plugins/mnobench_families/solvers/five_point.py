"""The five-point scheme for -div(a grad v) = f, with v = 0 on the edge of the unit square."""

import math
from functools import lru_cache

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import pad

from mnobench_families.solvers.krylov import conjugate_gradients
from mnobench_families.solvers.resampling import along_both


@lru_cache(maxsize=8)
def _sines(size: int) -> tuple[Tensor, Tensor]:
    """The eigenvectors along an axis, and the eigenvalues, of the scheme for a = 1."""
    k = torch.arange(1, size + 1, dtype=torch.float64)
    angles = k * (math.pi / (size + 1))
    rates = 2 - 2 * angles.cos()
    return (angles[:, None] * k).sin() * math.sqrt(2 / (size + 1)), rates[:, None] + rates


class FivePoint:
    """For coefficients [..., N, N] on even nodes. A face has the geometric mean of its nodes.

    The outermost nodes lie on the edge, or `inset` inside it.
    """

    def __init__(self, a: Tensor, inset: float = 0.0) -> None:
        self._a, self.step = a, (1 - 2 * inset) / (a.shape[-1] - 1)
        self._across = (a[..., 1:, 1:-1] * a[..., :-1, 1:-1]).sqrt()
        self._along = (a[..., 1:-1, 1:] * a[..., 1:-1, :-1]).sqrt()
        self._outer = inset / (inset + self.step)
        self._modes, self._rates = (values.to(a) for values in _sines(a.shape[-1] - 2))

    def outflow(self, v: Tensor) -> Tensor:
        """-div(a grad v) at the inner nodes, times the area of a cell."""
        across = (v[..., :-1, 1:-1] - v[..., 1:, 1:-1]) * self._across
        along = (v[..., 1:-1, :-1] - v[..., 1:-1, 1:]) * self._along
        return across.diff(dim=-2) + along.diff(dim=-1)

    def _with_edge(self, inner: Tensor) -> Tensor:
        """Adds the outermost nodes, on a line from their neighbours to the zero of the edge."""
        if not self._outer:
            return pad(inner, (1, 1, 1, 1))
        for dim in (-2, -1):
            first, last = (inner.narrow(dim, end, 1) * self._outer for end in (0, -1))
            inner = torch.cat([first, inner, last], dim)
        return inner

    def solve(self, source: float, iterations: int) -> Tensor:
        """v at all nodes, by conjugate gradients with the inverse Laplacian as preconditioner."""
        modes, inverse = self._modes, self._rates.reciprocal()
        inner, _ = conjugate_gradients(
            lambda v: self.outflow(self._with_edge(v)),
            lambda load: along_both(modes, along_both(modes, load).mul_(inverse)),
            torch.full_like(self._a[..., 1:-1, 1:-1], source * self.step**2),
            iterations,
        )
        return self._with_edge(inner)

    def residual(self, v: Tensor, f: Tensor) -> Tensor:
        """[...]: the residual in the norm of H^-1, over that of v = 0. Wrong edge values add to it.

        Unlike the plain norm, this one does not grow with the grid where a jumps or v is noisy.
        """

        def dual(load: Tensor) -> Tensor:
            return (along_both(self._modes, load) * self._rates.rsqrt()).flatten(-2)

        load, closed = f[..., 1:-1, 1:-1] * self.step**2, self._with_edge(v[..., 1:-1, 1:-1])
        parts = [dual(self.outflow(closed) - load), ((v - closed) * self._a).flatten(-2)]
        return vector_norm(torch.cat(parts, -1), dim=-1) / vector_norm(dual(load), dim=-1)

    def balance(self, v: Tensor, f: Tensor) -> tuple[Tensor, Tensor]:
        """As `Family.conserved`: what flows out through the edge, and what the source brings."""
        both = self.outflow(v) / self.step**2, f[..., 1:-1, 1:-1]
        found, given = (values.flatten(2)[:, :, None, :, None] for values in both)
        return found, given
