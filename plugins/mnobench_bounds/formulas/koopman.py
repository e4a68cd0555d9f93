"""[MDNP] Lemma 1, and the layer split that mnobench uses in place of Theorem 1.

Each bounds the empirical Rademacher complexity of a network's m outputs on n points.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mnobench_bounds.formulas.activations import Smooth, SmoothName, ln_activation_norm
from mnobench_bounds.formulas.affine import Affine, chain, widths
from mnobench_bounds.formulas.inputs import Count, Matrices, Matrix, NonNegative, Positive
from mnobench_bounds.formulas.logs import as_given, ln
from mnobench_bounds.formulas.sobolev import (
    MAX_ORDER,
    final_map,
    is_injective,
    ln_kappa,
    orders,
    weight_terms,
)


def _operator_terms(layers: Sequence[Affine], activation: Smooth | None) -> dict[str, float]:
    """ln of the factors by which composing with these layers can raise a Sobolev norm."""
    d = widths(layers)
    s = orders(d)
    if s[-1] > MAX_ORDER:
        raise ValueError(f"the Sobolev order is {s[-1]:,}, above the limit of {MAX_ORDER:,}")
    each = [weight_terms(layer.W, *pair) for layer, pair in zip(layers, pairwise(s), strict=True)]
    ln_activations = 0.0
    for hidden in zip(d[1:-1], s[1:-1], strict=True):
        assert activation is not None
        ln_activations += ln_activation_norm(activation, *hidden)
    totals = {name: sum(terms[name] for terms in each) for name in each[0]}
    return totals | {"ln_activations": ln_activations}


def sobolev_terms(
    layers: Sequence[Affine], head: ArrayLike, r: float, activation: Smooth | None
) -> dict[str, float]:
    """Logarithms whose sum is ln rho, a bound on the Sobolev norm of the whole network.

    One layer has no activation and so needs none. Biases do not enter: shifts keep the norm.
    """
    d = widths(layers)
    terms = _operator_terms(layers, activation)
    window = final_map(d=d[-1], s=orders(d)[-1], r=r)["ln_norm_window"]
    return terms | {"ln_window": window, "ln_head": ln(float(np.linalg.norm(np.asarray(head))))}


def ln_ball(d: int, m: int, n: int) -> float:
    """ln sqrt(kappa m / n), the complexity of the Sobolev unit ball of functions on R^d."""
    return (ln_kappa(d, d // 2 + 1) + math.log(m / n)) / 2


def _ln_norms(layer: Affine) -> tuple[float, float]:
    """ln of the largest absolute row sum, and of the largest |bias|."""
    return ln(np.abs(layer.W).sum(1).max()), ln(np.abs(layer.b).max())


def possible_splits(d: Sequence[int], *, smooth: bool) -> range:
    """The numbers of lower layers that the shapes and the activation allow to be Koopman layers."""
    growing = 1 + len(list(takewhile(lambda pair: pair[0] <= pair[1], pairwise(d))))
    affordable = sum(s <= MAX_ORDER for s in orders(d[:growing]))
    return range(max(1, min(affordable, growing if smooth else 2)))


def split_terms(
    layers: Sequence[Affine],
    k: int,
    *,
    X: float,
    slope: float,
    activation: Smooth | None,
    n: int,
    round_up: Callable[[float], float] = as_given,
) -> dict[str, float]:
    """Logarithms whose sum bounds ln Rad: Koopman's bound below layer k, and peeling above it.

    With inputs within +-X, the values after k layers lie in a cube. There each is a coordinate
    cut off at y = R + s sqrt(d) and smoothed by s box filters, which has a squared norm of at most
    2^s (2 y)^d y^2 / 3; so it lies in a Sobolev ball. Each later layer, with row sums a and biases
    c, turns the complexity r of one unit into 2 slope a r + c / sqrt(n).
    """
    d, ln_root = widths(layers), math.log(n) / 2
    if k == 0:
        # Rounding only their sum would let a and c trade off, and that class is more complex.
        ln_a, ln_c = map(round_up, _ln_norms(layers[0]))
        ln_spread = ln(X) + math.log(2 * math.log(2 * d[0])) / 2
        ln_start = np.logaddexp(ln_a + ln_spread, ln_c) - ln_root
    else:
        ln_R = ln(X) - math.log(slope)  # the first layer has no activation before it
        for ln_a, ln_c in map(_ln_norms, layers[:k]):
            ln_R = np.logaddexp(math.log(slope) + ln_a + ln_R, ln_c)
        s = orders(d[: k + 1])[-1]
        ln_y = np.logaddexp(ln_R, math.log(s * math.sqrt(d[k])))
        ln_q = ((s + d[k]) * math.log(2) + (d[k] + 2) * ln_y - math.log(3)) / 2
        ln_rho = ln_q + sum(_operator_terms(layers[:k], activation).values())
        ln_start = round_up(ln_rho) + ln_ball(d[0], 1, n)
    ln_r = ln_start
    for layer in layers[max(1, k) :]:
        ln_a, ln_c = map(round_up, _ln_norms(layer))
        ln_r = np.logaddexp(math.log(2 * slope) + ln_a + ln_r, ln_c - ln_root)
    return {
        "ln_lower_layers": float(ln_start),
        "ln_upper_layers": float(ln_r - ln_start),
        "ln_outputs": math.log(d[-1]),
    }


def _output_root(M: Matrix, m: int) -> tuple[NDArray[np.float64], float]:
    """C and ln c such that M = c C C^T, where C C^T has the trace m of the identity."""
    matrix = np.asarray(M, dtype=float)
    if matrix.shape != (m, m):
        raise ValueError(f"M: expected {m} rows of {m} numbers, one for each row of head")
    largest = float(np.abs(matrix).max()) or 1.0
    matrix = matrix / largest
    if np.abs(matrix - matrix.T).max() > 1e-12:
        raise ValueError("M: expected a symmetric matrix")
    values, vectors = np.linalg.eigh(matrix)
    if values[0] <= 0 or not is_injective(matrix):
        raise ValueError(
            "M: expected a positive definite matrix that is not nearly singular, got eigenvalues "
            f"from {float(values[0]) * largest:.3g} to {float(values[-1]) * largest:.3g}"
        )
    mean = float(values.mean())
    return vectors * np.sqrt(values / mean), math.log(largest) + math.log(mean)


def koopman_lemma(
    *,
    Ws: Matrices,
    head: Matrix,
    r: Positive,
    activation: SmoothName,
    a: Positive,
    n: Count,
    M: Matrix | None = None,
) -> dict[str, float]:
    """[MDNP] Lemma 1 for injective layers `Ws` followed by the window head z exp(-|z|^2 / r^2).

    M is the output matrix of the kernel k M: symmetric, positive definite and by default the
    identity. The norm is that of M^(-1/2) f, so the complexity has sqrt(Tr M) |M^(-1/2) head|_F,
    which scaling M does not change. M defines the class, so choose it without the training data.
    """
    *layers, last = chain([*Ws, head])
    A, ln_scale = last.W, 0.0
    if M is not None:
        root, ln_scale = _output_root(M, len(A))
        A = np.linalg.solve(root, A).astype(np.float64)
    ln_rho = sum(sobolev_terms(layers, A, r, Smooth(activation, a)).values())
    ln_rademacher = ln_rho + ln_ball(widths(layers)[0], len(head), n)
    return {"ln_sobolev_norm": ln_rho - ln_scale / 2, "ln_rademacher": ln_rademacher}


def koopman_split(
    *,
    Ws: Matrices,
    bs: list[list[float]],
    X: NonNegative,
    activation: SmoothName,
    a: Positive,
    n: Count,
) -> dict[str, float]:
    """mnobench's replacement for [MDNP] Theorem 1, for a network with a linear head, by split.

    Split k takes Koopman's bound for the first k layers, which must be injective, and peels the
    rest. Inputs lie within +-X.
    """
    layers, smooth = chain(Ws, bs), Smooth(activation, a)
    return {
        f"ln_rademacher_split_{k}": sum(
            split_terms(layers, k, X=X, slope=smooth.slopes[1], activation=smooth, n=n).values()
        )
        for k in possible_splits(widths(layers), smooth=True)
        if all(is_injective(layer.W) for layer in layers[:k])
    }
