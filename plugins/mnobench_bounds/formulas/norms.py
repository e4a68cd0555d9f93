"""The norm bounds with which [MDNP] compares its own.

Each bias becomes a column of its matrix, and a constant 1 passes through every hidden layer.
`S` is the sum of |x|^2 + 1 over the n inputs.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from mnobench_bounds.formulas.affine import Affine, chain
from mnobench_bounds.formulas.inputs import Count, Matrices, NonNegative, Positive
from mnobench_bounds.formulas.logs import as_given, ln


def augmented(layers: Sequence[Affine]) -> list[NDArray[np.float64]]:
    *hidden, last = (np.column_stack([layer.W, layer.b]) for layer in layers)
    return [*(np.vstack([A, np.eye(1, A.shape[1], A.shape[1] - 1)]) for A in hidden), last]


def frobenius_terms(
    layers: Sequence[Affine], *, S: float, n: int, round_up: Callable[[float], float] = as_given
) -> dict[str, float]:
    """Logarithms whose sum bounds ln Rad of the m outputs of a ReLU network:

        Rad <= sqrt(m S) (1 + sqrt(2 (L - 1) ln 2 + 2)) prod |A_l|_F / n.

    This is the bound of Golowich, Rakhlin and Shamir for one output. Its proof gives a Gaussian
    tail, and so the second moment that m outputs need.
    """
    return {
        "ln_norms": round_up(sum(ln(float(np.linalg.norm(A))) for A in augmented(layers))),
        "ln_depth": math.log1p(math.sqrt(2 * (len(layers) - 1) * math.log(2) + 2)),
        "ln_outputs": math.log(len(layers[-1].W)) / 2,
        "ln_inputs": math.log(math.sqrt(S) / n),
    }


def spectral_terms(
    layers: Sequence[Affine],
    *,
    S: float,
    J: float,
    ln_slopes: float = 0.0,
    round_up: Callable[[float], float] = as_given,
) -> dict[str, float]:
    """Logarithms whose sum is ln Z, for a J-Lipschitz loss in [0, 1]:

        Z = J sqrt(S ln(2 w^2)) prod |A_l| (sum (b_l / |A_l|)^(2/3))^(3/2).

    w is the largest dimension and b_l the sum of the row norms of A_l. The losses have a cover of
    radius eps and size exp(Z^2 / eps^2) (Bartlett, Foster and Telgarsky). `ln_slopes` is for
    activations with a Lipschitz constant above 1.
    """
    matrices = augmented(layers)
    ln_spectral = np.array([round_up(ln(float(np.linalg.norm(A, 2)))) for A in matrices])
    ln_rows = np.array([round_up(ln(np.linalg.norm(A, axis=1).sum())) for A in matrices])
    w = max(max(A.shape) for A in matrices)
    return {
        "ln_norms": float(ln_spectral.sum()) + ln_slopes,
        "ln_rank": 1.5 * float(logsumexp((ln_rows - ln_spectral) * 2 / 3)),
        "ln_inputs": math.log(S * math.log(2 * w**2)) / 2,
        "ln_lipschitz": math.log(J),
    }


def ln_dudley(ln_Z: float, n: int) -> float:
    """ln of 4 / n^1.5 + 18 Z ln(n) / n: Dudley's integral for that cover, from 1 / n upward."""
    return float(np.logaddexp(math.log(4 / n**1.5), ln_Z + ln(18 * math.log(n) / n)))


def norm_baselines(
    *, Ws: Matrices, bs: list[list[float]], sum_sq_inputs: NonNegative, n: Count, J: Positive
) -> dict[str, float]:
    """Rademacher bounds for a ReLU network on n points.

    `ln_frobenius` is for its outputs, and `ln_spectral` for a J-Lipschitz loss in [0, 1].
    """
    layers, S = chain(Ws, bs), sum_sq_inputs + n
    return {
        "ln_frobenius": sum(frobenius_terms(layers, S=S, n=n).values()),
        "ln_spectral": ln_dudley(sum(spectral_terms(layers, S=S, J=J).values()), n),
    }
