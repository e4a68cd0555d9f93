"""From a Rademacher complexity to a bound on the risk."""

import math

from mnobench_bounds.formulas.inputs import Count, NonNegative, OpenUnit, Positive
from mnobench_bounds.formulas.logs import ln


def ln_contraction(J: float) -> float:
    """ln of Maurer's factor from the complexity of vector outputs to that of a J-Lipschitz loss."""
    return math.log(math.sqrt(2) * J)


def ln_risk_terms(
    *, train_loss: float, ln_loss_complexity: float, B: float, n: int, cost: float, delta: float
) -> dict[str, float]:
    """The logarithms of the terms of the bound, from the complexity of a loss in [0, B]."""
    return {
        "train": ln(train_loss),
        "complexity": math.log(2) + ln_loss_complexity,
        "confidence": math.log(3 * B * math.sqrt((math.log(2 / delta) + cost) / (2 * n))),
    }


def rademacher_risk(
    *,
    train_loss: NonNegative,
    rademacher: NonNegative,
    J: Positive,
    B: Positive,
    n_alpha: Count,
    cost: NonNegative = 0.0,
    delta: OpenUnit = 0.05,
) -> dict[str, float]:
    """For a loss in [0, B] that is J-Lipschitz in the outputs, with probability 1 - delta,

        risk <= train_loss + 2 sqrt(2) J rademacher + 3 B sqrt((ln(2 / delta) + cost) / (2 n)).

    `rademacher` is the empirical complexity of the outputs, averaged over an operator's functions;
    sqrt(2) J is Maurer's vector contraction. The result has the three terms beside their sum.
    """
    logs = ln_risk_terms(
        train_loss=train_loss,
        ln_loss_complexity=ln_contraction(J) + ln(rademacher),
        B=B,
        n=n_alpha,
        cost=cost,
        delta=delta,
    )
    terms = {name: math.exp(value) for name, value in logs.items()}
    return {"risk": sum(terms.values()), **terms}
