"""-div(a grad v) = f on the unit square, with v = 0 on its boundary."""

from functools import cache

import torch
from torch import Tensor

from mnobench_families.solvers.etdrk4 import norms
from mnobench_families.solvers.legendre import Rule


class DirichletSquare:
    """The Galerkin method with polynomials on Lobatto nodes, solved by conjugate gradients.

    The preconditioner is a^(-1/2) (-Laplacian)^(-1) a^(-1/2). For smooth a it is the inverse up
    to a term without derivatives, so the number of iterations does not grow with the resolution.
    """

    def __init__(self, size: int) -> None:
        self._rule = rule = Rule.lobatto(size)
        self.points = torch.cartesian_prod((rule.nodes + 1) / 2, (rule.nodes + 1) / 2)
        """[N * N, 2], where a and f are needed."""
        self._weights = rule.weights / 2
        self._slope = 2 * rule.at(rule.nodes, derivative=1)[:, 1:-1]
        scale = self._weights[1:-1].rsqrt()
        stiffness = (self._slope * scale).T * self._weights @ (self._slope * scale)
        self._rates, modes = torch.linalg.eigh(stiffness)
        self._modes = scale[:, None] * modes
        self._analysis = rule.analysis()[:, 1:-1]

    def solve(self, a: Tensor, f: Tensor, x: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
        """v [A, U, Q, Q] on the grid x by x, for a [A, 1, N, N] and f [A, U, N, N].

        Also returns an estimate [A, U] of the relative error: what the iteration leaves, or the
        weight of the highest polynomials, whichever is larger.
        """
        slope, modes, analysis = (m.to(f) for m in (self._slope, self._modes, self._analysis))
        weights = self._weights.outer(self._weights).to(f)
        inverse_rates = (self._rates[:, None] + self._rates).reciprocal().to(f)
        along_x, along_y = (a * weights)[..., 1:-1].contiguous(), (a * weights)[..., 1:-1, :]
        scale = a[..., 1:-1, 1:-1].rsqrt()
        tiny = torch.finfo(f.dtype).tiny

        def precondition(r: Tensor) -> Tensor:
            spectrum = (modes.T @ ((r * scale) @ modes)).mul_(inverse_rates)
            return (modes @ (spectrum @ modes.T)).mul_(scale)

        def dot(p: Tensor, q: Tensor) -> Tensor:
            return (p * q).sum((2, 3), keepdim=True)

        residual = (f * weights)[..., 1:-1, 1:-1].contiguous()
        v, update = torch.zeros_like(residual), precondition(residual)
        direction, energy = update, dot(residual, update)
        for _ in range(iterations):
            image = slope.T @ (slope @ direction).mul_(along_x)
            image += (direction @ slope.T).mul_(along_y) @ slope
            step = energy / dot(direction, image).clamp(min=tiny)
            v.addcmul_(step, direction)
            update = precondition(residual.addcmul_(step, image, value=-1))
            previous, energy = energy, dot(residual, update)
            direction = update.addcmul(energy / previous.clamp(min=tiny), direction)

        series = analysis @ (v @ analysis.T)
        size, top = norms(series).clamp(min=tiny), len(analysis) - max(2, len(analysis) // 10)
        tail = norms(series[..., top:, :]).hypot(norms(series[..., :top, top:]))
        error = tail.maximum(norms(analysis @ (update @ analysis.T))) / size
        # The boundary is zero without rounding.
        output = (self._rule.at(2 * x - 1)[:, 1:-1] * ((x > 0) & (x < 1))[:, None]).to(f)
        return output @ (v @ output.T), error


dirichlet_square = cache(DirichletSquare)
