"""The certificate that every model gets."""

import math
from dataclasses import dataclass
from typing import Literal

from mnobench.api import Bound, BoundEstimator, ClippedRelL2, Count, NonNegative, Trial
from mnobench_bounds.formulas.means import Sample


@dataclass(frozen=True, kw_only=True)
class Holdout(BoundEstimator):
    """An upper confidence limit for the mean of min(1, relative L2 error) on new operators.

    It uses operators that played no part in training, scaling or selection. Each counts once,
    because the errors on one operator's inputs are dependent.
    """

    method: Literal["betting", "kl", "bernstein"] = "betting"
    """Choose it in advance: the least of several limits does not hold at the same confidence."""
    n_alpha: Count | None = None
    """Held-out operators. By default the card's `n_holdout`."""
    floor: NonNegative = 0.0
    """Targets with a smaller root mean square have their error divided by this instead."""

    def estimate(self, trial: Trial) -> Bound:
        loss = ClippedRelL2(floor=self.floor)
        losses = trial.losses(trial.model, trial.holdout(self.n_alpha), loss).numpy()
        sample = Sample.of(losses)
        limit, mean = getattr(sample, self.method)(trial.delta), sample.mean
        unit = trial.problem.unit
        return Bound(
            log10=math.log10(limit),
            quantity="risk",
            loss=loss,
            kind="certificate",
            terms={"mean": mean, "slack": limit - mean, "n": len(losses)},
            dominant="slack",
            assumptions=(f"the {len(losses):,} held-out {unit}s influenced no choice of model",),
        )
