"""The constants of [MDNP] Lemma 1, for the norm |f|^2 = int (1 + |w|^2)^s |f^(w)|^2 dw.

The Fourier transform is the unitary one, and the output matrix M is the identity.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import gammaln, kve, logsumexp

from mnobench_bounds.formulas.inputs import Count, Matrix, NonNegative, Positive

MAX_ORDER = 1025
"""Enough for layers of 2048 units. The activation's norm takes time cubic in the order."""
Order = Annotated[int, Field(ge=1, le=MAX_ORDER)]

_MAX_CONDITION = 1e9  # beyond it float64 knows the least singular value to under seven digits


def orders(widths: Sequence[int]) -> list[int]:
    """s_0 just above d_0 / 2, then half a derivative more for each dimension that is added."""
    steps = (math.ceil((after - before) / 2) for before, after in pairwise(widths))
    return list(accumulate(steps, initial=widths[0] // 2 + 1))


def ln_kappa(d: int, s: float) -> float:
    """ln k(x, x) for the kernel of H^s on R^d. It is also the trace constant for codimension d."""
    if s <= d / 2:
        raise ValueError(f"expected an order above {d / 2:g}, half the dimension, got {s:g}")
    return math.lgamma(s - d / 2) - d / 2 * math.log(4 * math.pi) - math.lgamma(s)


def is_injective(W: ArrayLike) -> bool:
    rows, columns = np.shape(W)
    return rows >= columns and bool(np.linalg.cond(np.asarray(W)) < _MAX_CONDITION)


def _ln_gaussian(d: int, moment: int, s: int, r: float) -> float:
    """ln of (pi r^2 / 2)^(d/2) E (1 + |w|^2)^s, for normal w in R^moment with variance 1 / r^2."""
    k = np.arange(s + 1)
    binomials = gammaln(s + 1) - gammaln(k + 1) - gammaln(s - k + 1)
    powers = k * math.log(2 / r**2) + gammaln(moment / 2 + k) - gammaln(moment / 2)
    return d / 2 * math.log(math.pi * r**2 / 2) + float(logsumexp(binomials + powers))


def final_map(*, d: Count, s: Order, r: Positive, head_frobenius: Positive = 1) -> dict[str, float]:
    """The H^s norms on R^d of exp(-|z|^2 / r^2), and of the window A z exp(-|z|^2 / r^2)."""
    window = math.log(head_frobenius * r / 2) + _ln_gaussian(d, d + 2, s, r) / 2
    return {"ln_norm_gaussian": _ln_gaussian(d, d, s, r) / 2, "ln_norm_window": window}


def weight_terms(W: ArrayLike, s_in: float, s_out: float) -> dict[str, float]:
    """The logarithms of the three factors of `weight_factor`."""
    if not is_injective(W):
        raise ValueError("expected weights of full column rank, with no fewer rows than columns")
    rows, columns = np.shape(W)
    if s_out - s_in < (rows - columns) / 2:
        raise ValueError(f"s_out: expected at least {s_in + (rows - columns) / 2:g}")
    logs = np.log(np.linalg.svd(np.asarray(W), compute_uv=False))
    return {
        "ln_G": ln_kappa(rows - columns, s_out) / 2,
        "ln_ratio": s_in * max(0.0, float(logs[0])),
        "ln_det_term": -float(logs.sum()) / 2,
    }


def weight_factor(*, W: Matrix, s_in: Positive, s_out: Positive) -> dict[str, float]:
    """The norm of f -> f(W .) from H^s_out to H^s_in: G max(1, |W|)^s_in det(W^T W)^(-1/4).

    The paper's G depends on the weights; this one is the sharp constant of the trace theorem.
    """
    terms = weight_terms(W, s_in, s_out)
    return terms | {"ln_w": sum(terms.values())}


def sobolev_kernel(*, d: Count, s: Positive, distance: NonNegative) -> dict[str, float]:
    """The reproducing kernel of H^s on R^d: a Matern kernel of smoothness s - d / 2."""
    ln_diagonal, nu = ln_kappa(d, s), s - d / 2
    ln_decay = 0.0
    if distance > 0:
        ln_bessel = math.log(kve(nu, distance)) - distance
        ln_decay = math.log(2) + nu * math.log(distance / 2) + ln_bessel - math.lgamma(nu)
    return {"ln_kappa": ln_diagonal, "kernel": math.exp(ln_diagonal + ln_decay)}
