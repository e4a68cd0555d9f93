"""From a Rademacher complexity to a bound on the risk."""

import math


def rademacher_risk(
    *,
    train_loss: float,
    rademacher: float,
    J: float,
    B: float,
    n_alpha: int,
    cost: float = 0.0,
    delta: float = 0.05,
) -> dict[str, float]:
    """For a loss in [0, B] that is J-Lipschitz in the outputs, with probability 1 - delta,

        risk <= train_loss + 2 sqrt(2) J rademacher + 3 B sqrt((ln(2 / delta) + cost) / (2 n)).

    `rademacher` is the empirical complexity of the outputs, averaged over an operator's functions;
    sqrt(2) J is Maurer's vector contraction. The result has the three terms beside their sum.
    """
    terms = {
        "train": train_loss,
        "complexity": 2 * math.sqrt(2) * J * rademacher,
        "confidence": 3 * B * math.sqrt((math.log(2 / delta) + cost) / (2 * n_alpha)),
    }
    return {"risk": sum(terms.values()), **terms}
