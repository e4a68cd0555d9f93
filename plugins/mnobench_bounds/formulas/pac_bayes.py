"""PAC-Bayes and Occam bounds for a loss in [0, 1]."""

import math

import numpy as np

from mnobench_bounds.formulas.inputs import Count, NonNegative, OpenUnit, Positive, Unit
from mnobench_bounds.formulas.means import kl_inverse


def ln_confidence(n: int, delta: float) -> float:
    """ln(2 sqrt(n) / delta). For any fixed predictor, E exp(n kl(train || risk)) <= 2 sqrt(n)."""
    return math.log(2 * math.sqrt(n) / delta)


def pac_bayes_draw(
    *,
    w0: list[float],
    sigma0: Positive,
    mean: list[float],
    sigma: list[Positive],
    w: list[float],
    train_loss: Unit,
    n: Count,
    cost: NonNegative = 0.0,
    delta: OpenUnit = 0.05,
) -> dict[str, float]:
    """The risk of one draw w from the posterior N(mean, sigma^2), for the prior N(w0, sigma0^2).

    With probability 1 - delta over the sample and the draw,

        n kl(train_loss || risk) <= ln posterior(w) - ln prior(w) + cost + ln(2 sqrt(n) / delta).

    `train_loss` is that of w on the n operators that the prior never saw.
    """
    if not len(w0) == len(mean) == len(sigma) == len(w):
        raise ValueError("expected w0, mean, sigma and w to be of one length")
    centre, drawn = (np.array([mean, w]) - w0) / sigma0
    spread = np.array(sigma) / sigma0
    ratio = ((drawn**2 - ((drawn - centre) / spread) ** 2) / 2 - np.log(spread)).sum()
    divergence = ((centre**2 + spread**2 - 1) / 2 - np.log(spread)).sum()
    nats = max(0.0, ratio + cost + ln_confidence(n, delta))
    risk = kl_inverse(train_loss, nats / n)
    return {"ln_density_ratio": float(ratio), "KL": float(divergence), "risk": risk}


def pac_bayes_gibbs(
    *,
    mc_loss: Unit,
    draws: Count,
    KL: NonNegative,
    n: Count,
    cost: NonNegative = 0.0,
    delta: OpenUnit = 0.05,
) -> dict[str, float]:
    """The risk of the predictor that draws fresh weights from the posterior for each operator.

    `mc_loss` averages `draws` fresh weights on each of the n operators that the prior never saw.
    Half of delta pays for that estimate.
    """
    train_loss = kl_inverse(mc_loss, math.log(2 / delta) / (n * draws))
    return {"risk": kl_inverse(train_loss, (KL + cost + ln_confidence(n, delta / 2)) / n)}


def occam(
    *, train_loss: Unit, bits: NonNegative, n: Count, delta: OpenUnit = 0.05
) -> dict[str, float]:
    """A bound on the risk of a model with a prefix-free code of `bits` bits.

    The length must include any codebooks and scales. `train_loss` is the training loss of the
    decoded model.
    """
    return {"risk": kl_inverse(train_loss, (bits * math.log(2) - math.log(delta)) / n)}
