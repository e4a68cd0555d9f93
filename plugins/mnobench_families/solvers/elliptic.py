"""-div(a grad v) = f on the unit square, with v = 0 on its boundary."""

from functools import cache

import torch
from torch import Tensor

from mnobench_families.solvers.etdrk4 import norms
from mnobench_families.solvers.krylov import conjugate_gradients
from mnobench_families.solvers.legendre import Rule
from mnobench_families.solvers.resampling import along_both


class DirichletSquare:
    """The Galerkin method with polynomials on Lobatto nodes, solved by conjugate gradients.

    The preconditioner is a^(-1/2) (-Laplacian)^(-1) a^(-1/2). For smooth a it is the inverse up
    to a term without derivatives, so the number of iterations does not grow with the resolution.
    """

    def __init__(self, size: int, nodes: int) -> None:
        """Solutions are given on so many even `nodes` along each axis."""
        rule, x = Rule.lobatto(size), torch.linspace(0, 1, nodes, dtype=torch.float64)
        self.ticks = (rule.nodes + 1) / 2
        """[N]: where a and f are needed, along each axis."""
        # The boundary is zero without rounding.
        self._output = rule.at(2 * x - 1)[:, 1:-1] * ((x > 0) & (x < 1))[:, None]
        self._weights = rule.weights / 2
        self._slope = 2 * rule.at(rule.nodes, derivative=1)[:, 1:-1]
        scale = self._weights[1:-1].rsqrt()
        stiffness = (self._slope * scale).T * self._weights @ (self._slope * scale)
        self._rates, modes = torch.linalg.eigh(stiffness)
        self._modes = scale[:, None] * modes
        self._analysis = rule.analysis()[:, 1:-1]

    def solve(
        self, a: Tensor, f: Tensor, iterations: int, *, estimate: bool = True
    ) -> tuple[Tensor, Tensor]:
        """v [A, U, nodes, nodes], for a [A, 1, N, N] and f [A, U, N, N].

        Also returns an estimate [A, U] of the relative error: what the iteration leaves, or the
        weight of the highest polynomials, whichever is larger. Without `estimate`, it is 0.
        """
        slope, modes = self._slope.to(f), self._modes.to(f)
        weights = self._weights.outer(self._weights).to(f)
        inverse_rates = (self._rates[:, None] + self._rates).reciprocal().to(f)
        along_x, along_y = (a * weights)[..., 1:-1].contiguous(), (a * weights)[..., 1:-1, :]
        scale = a[..., 1:-1, 1:-1].rsqrt()

        def precondition(r: Tensor) -> Tensor:
            spectrum = along_both(modes.T, r * scale).mul_(inverse_rates)
            return along_both(modes, spectrum).mul_(scale)

        def apply(v: Tensor) -> Tensor:
            image = slope.T @ (slope @ v).mul_(along_x)
            return image.add_((v @ slope.T).mul_(along_y) @ slope)

        load = (f * weights)[..., 1:-1, 1:-1]
        v, left = conjugate_gradients(apply, precondition, load, iterations)
        error = self._error(v, left) if estimate else v.new_zeros(v.shape[:2])
        return along_both(self._output, v), error

    def _error(self, v: Tensor, left: Tensor) -> Tensor:
        series, count = along_both(self._analysis, v), len(self._analysis)
        size, top = norms(series).clamp(min=torch.finfo(v.dtype).tiny), count - max(2, count // 10)
        tail = norms(series[..., top:, :]).hypot(norms(series[..., :top, top:]))
        return tail.maximum(norms(along_both(self._analysis, left))) / size


dirichlet_square = cache(DirichletSquare)
