"""Scalar kernels, and the finite expansions and sketches that are built on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import torch
from torch import Tensor

KernelName = Literal["gaussian", "matern12", "matern32", "matern52", "linear"]

_BLOCK = 2**19  # kernel values at a time: few enough to stay in the cache
_FAR = 60.0  # exp(-60) is nothing beside 1, and smaller values slow the arithmetic down
_SCALES = {"gaussian": -0.5, "matern12": 1.0, "matern32": 3.0, "matern52": 5.0}  # of d^2


def _joined(blocks: Iterator[Tensor]) -> Tensor:
    first, *rest = blocks
    return torch.cat([first, *rest]) if rest else first


class _Factor:
    """The map from rows a to k(a, b) at length 1, with all that depends on b alone done once."""

    def __init__(self, name: KernelName, b: Tensor) -> None:
        self._name = name
        # Far from the origin, the squares would swallow the distances.
        self._origin = 0.0 if name == "linear" else b.detach().mean(0)
        self.b = b - self._origin
        self._squares = torch.linalg.vecdot(self.b, self.b)

    def __call__(self, a: Tensor) -> Tensor:
        name = self._name
        if name == "linear":
            return (a @ self.b.T).add_(1)
        a = a - self._origin
        t = torch.linalg.vecdot(a, a)[:, None] + self._squares
        t = t.addmm_(a, self.b.T, beta=_SCALES[name], alpha=-2 * _SCALES[name])
        if name == "gaussian":
            return t.clamp_(-_FAR, 0).exp_()
        if name == "matern12":  # its cusp would turn rounding errors of 1e-16 into 1e-8
            t = t.masked_fill_(t < 64 * torch.finfo(t.dtype).eps * self._squares, 0)
        t = t.clamp_(1e-36, _FAR**2).sqrt_()
        decay = t.neg().exp_()
        if name == "matern12":
            return decay
        rise = t + 1
        return (rise if name == "matern32" else rise.addcmul_(t, t, value=1 / 3)).mul_(decay)


@dataclass(frozen=True, kw_only=True, eq=False)
class Kernel:
    """A product of kernels, each on its own run of columns, which are divided by `lengths`.

    At distance d, `gaussian` is exp(-d^2 / 2) and `maternN2` has smoothness N / 2 in the argument
    sqrt(N) d, as in scikit-learn. `linear` is 1 + <a, b>.
    """

    names: tuple[KernelName, ...]
    sizes: tuple[int, ...]
    """The columns of each factor."""
    lengths: Tensor
    """[d], one for each column."""
    emphasis: Tensor | None = None
    """[k, sizes[-1]] of norm at most 1: a map that the last factor's columns then pass through."""

    def _parts(self, z: Tensor) -> list[Tensor]:
        z = z / self.lengths
        *parts, last = z.split_with_sizes(self.sizes, -1) if len(self.sizes) > 1 else (z,)
        return [*parts, last if self.emphasis is None else last @ self.emphasis.T]

    def against(self, b: Tensor) -> Callable[[Tensor], Iterator[Tensor]]:
        """The map from rows a [n, d] to the values [n, n'] at b [n', d], a few rows at a time."""
        return partial(self._blocks, list(map(_Factor, self.names, self._parts(b))))

    def _blocks(self, factors: list[_Factor], a: Tensor) -> Iterator[Tensor]:
        step = max(128, _BLOCK // len(factors[0].b))
        traced = torch.compiler.is_exporting()  # for any number of rows, with unknown values
        for rows in (a,) if traced or len(a) <= step else a.split(step):
            parts = self._parts(rows)
            values = factors[-1](parts[-1])
            for factor, part in zip(factors[:-1], parts[:-1], strict=True):
                if traced or values.requires_grad or not part.is_cpu:
                    values = values * factor(part)
                else:  # the rows of one operator repeat its alpha
                    distinct, index = part.unique_consecutive(dim=0, return_inverse=True)
                    values.mul_(factor(distinct).index_select(0, index))
            yield values

    def __call__(self, a: Tensor, b: Tensor, *, out: Tensor | None = None) -> Tensor:
        """The whole matrix, written into `out` if that is given."""
        if out is None:
            return _joined(self.against(b)(a))
        start = 0
        for block in self.against(b)(a):
            out[start : start + len(block)] = block
            start += len(block)
        return out

    def diagonal(self, z: Tensor) -> Tensor:
        """k(z, z) for rows [..., d]. Without `emphasis` it grows with each column's size."""
        values = z.new_ones(z.shape[:-1])
        for name, part in zip(self.names, self._parts(z), strict=True):
            if name == "linear":
                values = values * (1 + part.square().sum(-1))
        return values


@dataclass(frozen=True, kw_only=True, eq=False)
class KernelLayer:
    """f(z) = k(z, centres) weights mixing: a function of the space with kernel k M.

    M is mixing^T mixing. In this form the norm of f needs no inverse, and M may be singular.
    """

    kernel: Kernel
    centres: Tensor
    """[n, d]"""
    weights: Tensor
    """[n, r]"""
    mixing: Tensor | None = None
    """[r, m] with orthogonal rows; None for the identity."""

    @cached_property
    def _blocks(self) -> Callable[[Tensor], Iterator[Tensor]]:
        return self.kernel.against(self.centres)

    def __call__(self, z: Tensor) -> Tensor:
        """[..., d] to [..., m]"""
        values = _joined(block @ self.weights for block in self._blocks(z.flatten(0, -2)))
        return self.mix(values).unflatten(0, z.shape[:-1])

    def mix(self, values: Tensor) -> Tensor:
        return values if self.mixing is None else values @ self.mixing

    @property
    def spectrum(self) -> Tensor:
        """[r]: the eigenvalues of M, zeros apart."""
        if self.mixing is None:
            return self.weights.new_ones(self.weights.shape[1])
        return torch.linalg.svdvals(self.mixing).square()

    def norm(self) -> float:
        """sqrt(Tr(weights^T K weights)), with room for the rounding of that sum.

        The weights of an interpolant are huge and cancel, so the sum alone may fall short.
        """
        weights = self.weights
        square = replace(self, mixing=None)(self.centres).mul_(weights).sum()
        worst = (self.kernel.diagonal(self.centres).sqrt() @ weights.abs()).square().sum()
        return (square.clamp(min=0) + 8 * torch.finfo(weights.dtype).eps * worst).sqrt().item()


@dataclass(frozen=True, kw_only=True, eq=False)
class Sketch:
    """A matrix S with a column for each training row, stored without its empty columns."""

    matrix: Tensor
    """Sparse [s, n]."""
    columns: Tensor
    """[n]: the training row of each column."""

    def __matmul__(self, values: Tensor) -> Tensor:
        """[n, k] to [s, k]"""
        return torch.sparse.mm(self.matrix, values.contiguous())

    def spread(self, coefficients: Tensor) -> Tensor:
        """S^T coefficients: [s, k] to [n, k]."""
        return torch.sparse.mm(self.matrix.t(), coefficients.contiguous())

    def against(self, kernel: Kernel, centres: Tensor) -> Callable[[Tensor], Tensor]:
        """The map from rows z to k(z, centres) S^T, which never holds all of k(z, centres)."""
        blocks = kernel.against(centres)
        return lambda z: _joined((self @ block.T).T for block in blocks(z))


def whitening(gram: Tensor, cutoff: float = 1e-14) -> Tensor:
    """T [s, k] with T^T gram T = I, on the eigenvalues above `cutoff` times the largest."""
    values, vectors = torch.linalg.eigh(gram)
    kept = values > cutoff * values[-1]
    return vectors[:, kept] / values[kept].sqrt()


def transfer_norm(last: Tensor, first: Tensor, tau: float) -> Tensor:
    """The norm of the Perron-Frobenius operators of the inner layers, on the span of a sample.

    They send sum_i c_i k_1(., x_i) to sum_i c_i k_L(., z_i), so the squared norm is the largest
    eigenvalue of the Gram matrix `last` relative to `first` + tau I ([MDNP] Proposition 1).
    """
    ridge = first.new_full((len(first),), tau).diag()
    factor = torch.linalg.cholesky(first + ridge)
    half = torch.linalg.solve_triangular(factor, last, upper=False)
    whole = torch.linalg.solve_triangular(factor, half.T, upper=False)
    return torch.linalg.eigvalsh(whole)[-1].sqrt()


def objective_17(error: Tensor, pf: Tensor, norm: Tensor, lambda1: float, lambda2: float) -> Tensor:
    """[MDNP] equation (17), from the mean squared error, `transfer_norm` and the last norm."""
    return error + lambda1 * pf + lambda2 * norm
