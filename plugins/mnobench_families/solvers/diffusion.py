"""The operator u -> (a u_x)_x on a periodic interval, where a may have a kink or vanish."""

import math
from functools import cache

import torch
from torch import Tensor

from mnobench_families.solvers.legendre import Rule

_STRETCH = 0.99  # of the map asin(b s) / asin(b), which moves nodes from the ends to the middle


class StaggeredGrid:
    """A mixed spectral method on [0, period], the analogue of finite volumes.

    u is a polynomial that may jump where the ends meet, and the flux a u_x is a polynomial that
    may not. So a kink of a at the ends costs no accuracy, and if a is zero there nothing crosses
    and u does jump. A Fourier series can represent neither.
    """

    def __init__(self, size: int, period: float) -> None:
        self._period, self._rule = period, Rule.gauss(size)
        self.cells, volumes = self._mapped(self._rule)
        """The points [N] at which u is known."""
        fluxes = Rule.lobatto(size + 1)
        faces, lengths = self._mapped(fluxes)
        self.faces = torch.cat([faces.new_zeros(1), faces[1:-1]])
        """The points [N] at which a is needed. The first stands for both ends."""
        self.scale = volumes.sqrt()
        """The operator is symmetric in terms of scale * u."""
        gradient = fluxes.at(self._rule.nodes, derivative=1).T * self._rule.weights
        self._gradient = _join_ends(gradient) / _join_ends(lengths).sqrt()[:, None] / self.scale
        self.highest = self._rule.analysis()[-max(2, size // 10) :]
        """[M, N]: from u to its highest Legendre coefficients."""

    def _mapped(self, rule: Rule) -> tuple[Tensor, Tensor]:
        half, s = self._period / 2, _STRETCH * rule.nodes
        slope = half * _STRETCH / math.asin(_STRETCH) / (1 - s**2).sqrt()
        return half * (1 + s.asin() / math.asin(_STRETCH)), rule.weights * slope

    def at(self, x: Tensor) -> Tensor:
        """[Q, N]: from u at the cells to u at `x`."""
        angle = (2 * x / self._period - 1) * math.asin(_STRETCH)
        return self._rule.at(angle.sin() / _STRETCH)

    def diagonalise(self, a: Tensor) -> tuple[Tensor, Tensor]:
        """Eigenvalues [A, N] and orthonormal eigenvectors [A, N, N], for a [A, N] at the faces."""
        gradient = self._gradient.to(a.device)
        rates, modes = torch.linalg.eigh((gradient.T * a[:, None]) @ gradient)
        return -rates.clamp(min=0), modes


def _join_ends(rows: Tensor) -> Tensor:
    return torch.cat([rows[:1] + rows[-1:], rows[1:-1]])


staggered_grid = cache(StaggeredGrid)
