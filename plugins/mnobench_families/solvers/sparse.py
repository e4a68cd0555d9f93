"""Solvers for sparse symmetric systems, by SciPy."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, splu

Array = NDArray[Any]


def solve_directly(matrix: Any, loads: Array, *, definite: bool = True) -> Array:
    """Solves for loads [unknowns] or [unknowns, n]. A `definite` matrix needs no pivoting."""
    factors = splu(
        matrix.tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0 if definite else 0.01,
        options={"SymmetricMode": True},
    )
    return factors.solve(loads)


def solve_iteratively(
    method: Callable[..., tuple[Array, int]],
    matrix: Any,
    load: Array,
    approximate_inverse: Callable[[Array], Array],
) -> Array:
    """Solves by a Krylov `method` with a limit on its steps, or directly if it reaches that."""
    inverse = LinearOperator(matrix.shape, approximate_inverse, dtype=load.dtype)
    solution, unfinished = method(matrix, load, M=inverse)
    return solve_directly(matrix, load, definite=False) if unfinished else solution
