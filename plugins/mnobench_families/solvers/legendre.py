"""Polynomials on [-1, 1], known by their values at Gauss or Lobatto nodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.polynomial import legendre
from scipy.special import roots_jacobi, roots_legendre
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Rule:
    """A quadrature rule, and the polynomials of least degree through values at its nodes."""

    nodes: Tensor
    weights: Tensor

    @classmethod
    def gauss(cls, count: int) -> Self:
        return cls(*map(torch.from_numpy, roots_legendre(count)))

    @classmethod
    def lobatto(cls, count: int) -> Self:
        """The rule that has both ends among its nodes."""
        nodes = np.concatenate([[-1], roots_jacobi(count - 2, 1, 1)[0], [1]])
        weights = 2 / (count * (count - 1) * legendre.Legendre.basis(count - 1)(nodes) ** 2)
        return cls(torch.from_numpy(nodes), torch.from_numpy(weights))

    def _polynomials(self, x: Tensor, derivative: int = 0) -> Tensor:
        """[Q, N]: the orthonormal Legendre polynomials, or their derivatives, at `x`."""
        series = legendre.legder(np.diag(np.sqrt(np.arange(len(self.nodes)) + 0.5)), derivative)
        return torch.from_numpy(legendre.legvander(x.numpy(), len(series) - 1) @ series)

    def analysis(self) -> Tensor:
        """[N, N]: from values to coefficients of the orthonormal Legendre polynomials."""
        return self._polynomials(self.nodes).inverse()

    def at(self, x: Tensor, derivative: int = 0) -> Tensor:
        """[Q, N]: from values at the nodes to values, or derivatives, at `x`."""
        return self._polynomials(x, derivative) @ self.analysis()
