"""[WS] Theorem 2.8, Remark 3.7 and Corollaries 3.6 and 3.8, with every unknown constant set to 1.

Some of those constants appear in exponents, so the results show how a quantity scales, but not its
size.
"""

import math

import numpy as np
from scipy.special import logsumexp

from mnobench_bounds.formulas.inputs import Count, OpenUnit
from mnobench_bounds.formulas.logs import ln

_LN2 = math.log(2)


def _delta2(dW: int, dU: int, dV: int) -> float:
    return dU * (1 + dV) * (1 + dW / 2)


def _ln_depth(ln_inputs: float, ln_precision: float) -> float:
    """ln of d^2 (ln d + ln precision): both L and K of a network on d inputs."""
    return 2 * ln_inputs + math.log(ln_inputs + ln_precision)


def _ln_kappa(inputs: float, ln_precision: float) -> float:
    """ln of d^(d/2 + 1) precision^(d + 1): the weight bound of a network on d inputs."""
    return (inputs / 2 + 1) * math.log(inputs) + (inputs + 1) * ln_precision


def _ln_ln_sum(ln_lns: list[float]) -> float:
    """ln ln of a sum of a few numbers, from the ln ln of each."""
    if max(ln_lns) > 40:  # the smaller ones are then lost in rounding
        return max(ln_lns)
    return math.log(logsumexp(np.exp(ln_lns)))


def ws_sizes(*, eps: OpenUnit, dW: Count, dU: Count, dV: Count) -> dict[str, float]:
    """[WS] Theorem 2.8: the sensors, terms and networks for accuracy eps, with constants set to 1.

    dW, dU and dV are the dimensions of the domains of alpha, u and the output. The sum has
    P^n_cW H^n_cU N^dV terms. The networks l on alpha, b on u and tau on x each have a depth L,
    K non-zero parameters and a weight bound kappa; that of b needs two logarithms. `non_zeros` is
    the count of Remark 3.7: K for every network, and one coefficient for every term.
    """
    e, v = -math.log(eps), math.log(dV) / 2
    c = float(math.ceil(math.sqrt(dW) / eps)) ** dW
    q = c / 2 * math.log(c)
    shared = (c + 2) * _LN2 + q + (c + 1) * e
    ln_P, ln_N = _LN2 + math.log(c) / 2 + e, shared + v
    ln_n_cU = dU * (math.log(dU) / 2 + shared + dV * ((c + 1) * e + _LN2 + v))
    ln_H = (dV + 1) * shared + ln_n_cU / 2 + dV * v
    ln_ln_networks = [math.log(c * ln_P), ln_n_cU + math.log(ln_H), math.log(dV * ln_N)]
    ln_ln_terms = float(logsumexp(ln_ln_networks))
    ln_K = {
        "l": _ln_depth(math.log(c), e + _LN2),
        "b": _ln_depth(ln_n_cU, (dV + 1) * shared + dV * v + _LN2),
        "tau": _ln_depth(math.log(dV), shared),
    }
    # As printed, kappa of b is n^(n/2 + 1) base^(n + 1) for n = n_cU, and n itself may overflow.
    ln_base = (dV + 1) * (c + 1) * e + (dV + 2) * ((dV + 1) * _LN2 + dV * v) + _LN2
    per_sensor = ln_n_cU / 2 + ln_base + (ln_n_cU + ln_base) * math.exp(-ln_n_cU)
    ln_ln_weights = np.logaddexp(ln_ln_networks, np.log(list(ln_K.values())))
    return {
        "n_cW": c,
        "ln_P": ln_P,
        "ln_N": ln_N,
        "ln_n_cU": ln_n_cU,
        "ln_H": ln_H,
        "ln_ln_terms": ln_ln_terms,
        **{f"ln_{size}_{name}": value for size in "LK" for name, value in ln_K.items()},
        "ln_kappa_l": _ln_kappa(c, e + _LN2),
        "ln_ln_kappa_b": ln_n_cU + math.log(per_sensor),
        "ln_kappa_tau": _ln_kappa(dV, shared),
        "ln_ln_non_zeros": _ln_ln_sum([ln_ln_terms, *ln_ln_weights.tolist()]),
    }


def ws_entropy_rate(
    *, eps: OpenUnit, eta: OpenUnit, dW: Count, dU: Count, dV: Count
) -> dict[str, float]:
    """[WS] Corollary 3.6, with constants set to 1:

    ln N(eta) = eps^(-delta1 eps^(-delta2 eps^-dW)) (1 + ln(1 / eta)).
    """
    e, delta2 = -math.log(eps), _delta2(dW, dU, dV)
    delta1 = delta2 + (dV + 1) * (1 + dW / 2)
    tower = math.log(delta1 * e) + delta2 * e * eps**-dW
    ln_ln_ln_cover = float(np.logaddexp(tower, ln(math.log1p(-math.log(eta)))))
    return {"delta1": delta1, "delta2": delta2, "ln_ln_ln_cover": ln_ln_ln_cover}


def ws_rate(*, ln_n_alpha: float, dW: Count, dU: Count, dV: Count) -> dict[str, float]:
    """[WS] Corollary 3.8: the accuracy eps that it picks for n operators, and the rate.

    With y = ln ln n the rate is (y / ln y)^(-2 / dW). It is asymptotic: eps grows with n until n is
    3.8 million, and has no meaning while it is above 1.
    """
    if ln_n_alpha <= math.e:
        raise ValueError("ln_n_alpha: expected more than e, that is 16 or more operators")
    y = math.log(ln_n_alpha)
    ratio = y / math.log(y)
    return {
        "eps": (dW * ratio / (2 * _delta2(dW, dU, dV))) ** (-1 / dW),
        "rate": ratio ** (-2 / dW),
    }
