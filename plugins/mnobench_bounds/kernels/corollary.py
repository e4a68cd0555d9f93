"""The formulas of [MDNP] Corollary 1."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from mnobench_bounds.formulas.inputs import Count, NonNegative, OpenUnit, Positive


def radius_and_dimension(leading: Sequence[float], trace: float, rows: int) -> tuple[float, int]:
    """delta_n^2 and d_n, from the leading eigenvalues of K / rows (largest first) and its trace.

    delta_n^2 is the positive root of sum(min(r, mu)) = rows r^2. That is a quadratic once the
    number of eigenvalues above r is known. Fewer than sqrt(rows trace) lie above r, so no more
    eigenvalues are needed.
    """
    tails = np.maximum(trace - np.cumsum([0, *leading]), 0)
    above = np.arange(len(tails))
    # Each count gives a line above the concave sum, so the true root is the least of theirs.
    r = float(((above + np.sqrt(above**2 + 4 * rows * tails)) / (2 * rows)).min())
    return r, min(rows, 1 + sum(value > r for value in leading))


def critical_radius(*, mu: Annotated[list[NonNegative], Field(min_length=1)]) -> dict[str, float]:
    """The critical radius delta_n^2 and the statistical dimension d_n.

    `mu` holds all eigenvalues of K / N. delta_n^2 is the positive root r of mean(min(r, mu)) = r^2,
    and d_n the first index, from 1, with mu <= r.
    """
    if not any(mu):
        raise ValueError("mu: expected at least one positive eigenvalue")
    r, dimension = radius_and_dimension(sorted(mu, reverse=True), math.fsum(mu), len(mu))
    return {"delta_n_sq": r, "d_n": dimension}


def sharp_terms(
    *,
    J: float,
    B: float,
    lam: float,
    norm_M: float,
    trace_M: float,
    kappa: float,
    e_S: float,
    n: int,
    rho: float,
    cost: float,
    delta: float,
) -> dict[str, float]:
    """The terms of R(f) - R(f*), for the best f* of norm at most rho and a fit f in that ball.

    With R_n the training loss and P the projection on the span of the sketch, it is the sum of
    R(f) - R_n(f) and R_n(f*) - R(f*), which give `complexity` and `confidence`;
    R_n(P f*) - R_n(f*) <= `sketch`; and R_n(f) - R_n(P f*) <= `ridge` for an exact minimiser.
    """
    return {
        "sketch": J * rho * math.sqrt(norm_M * e_S),
        "complexity": 2 * math.sqrt(2) * J * rho * math.sqrt(kappa * trace_M / n),
        "ridge": lam * rho**2 / 2,
        "confidence": B * math.sqrt(2 * (math.log(2 / delta) + cost) / n),
    }


def sketch_excess(
    *,
    J: Positive,
    B: Positive,
    lam: NonNegative,
    norm_M: Positive,
    trace_M: Positive,
    kappa: Positive,
    delta_n_sq: NonNegative,
    e_S: NonNegative,
    n: Count,
    p: Annotated[float, Field(gt=0, le=1)] | None = None,
    c: NonNegative | None = None,
    rho: Positive = 1.0,
    cost: NonNegative = 0.0,
    delta: OpenUnit = 0.05,
) -> dict[str, float]:
    """The excess risk of a sketched fit over the best function of norm at most rho.

    For a convex J-Lipschitz loss in [0, B], with t = sqrt(kappa Tr M / n) and at rho = 1,

        printed = J (1 + sqrt(6) c) sqrt(lam + |M| delta_n^2) + lam / 2 + 8 J t
                  + 2 sqrt(8 ln(4 / delta) / n)
        sharp   = J (sqrt(|M| e_S) + 2 sqrt(2) t) + lam / 2 + B sqrt(2 ln(2 / delta) / n).

    Give the measured `c`, or `p` for its value in advance, 2 (1 + sqrt(ln 5)) / sqrt(p) + 1.
    Another rho scales M and lam by rho^2; `printed` takes a loss with B > 1 in units of B.
    """
    if c is None and p is not None:
        c = 2 * (1 + math.sqrt(math.log(5))) / math.sqrt(p) + 1
    elif c is None or p is not None:
        raise ValueError("expected either `p` or `c`")
    unit = max(1.0, B)
    printed = (
        J * rho * (1 + math.sqrt(6) * c) * math.sqrt(lam / unit + norm_M * delta_n_sq)
        + lam * rho**2 / 2
        + 8 * J * rho * math.sqrt(kappa * trace_M / n)
        + 2 * unit * math.sqrt(8 * (math.log(4 / delta) + cost) / n)
    )
    sizes = {"J": J, "B": B, "lam": lam, "norm_M": norm_M, "trace_M": trace_M, "kappa": kappa}
    terms = sharp_terms(**sizes, e_S=e_S, n=n, rho=rho, cost=cost, delta=delta)
    return {"c": c, "printed": printed, "sharp": sum(terms.values())}
