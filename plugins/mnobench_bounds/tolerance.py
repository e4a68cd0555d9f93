"""A tolerance limit: an error that most single predictions stay within."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from mnobench.api import Bound, BoundEstimator, Count, Loss, NotApplicable, Positive, Trial
from mnobench.api.relative import relative_error
from mnobench_bounds.formulas.quantiles import rows_needed, tolerance_limit
from mnobench_bounds.premises import no_choice

Share = Annotated[Positive, Field(lt=1)]


@dataclass(frozen=True, kw_only=True)
class _RelL2(Loss):
    """The metric `rel_l2` as a loss: it has no cap, and is 0 or 1 for a zero target."""

    name: ClassVar[str] = "rel_l2"

    @property
    def ceiling(self) -> float:
        return math.inf

    def __call__(self, prediction: Tensor, y: Tensor) -> Tensor:
        return relative_error(prediction, y).nan_to_num(math.inf, math.inf)


def limit_of(values: NDArray[np.float64], share: float, delta: float, unit: str) -> float:
    """Calls `tolerance_limit`, and declines with the reason if there is no finite limit."""
    limit = tolerance_limit(values, share, delta)
    if limit is None:
        raise NotApplicable(
            f"needs {rows_needed(share, values.shape[1], delta):,} held-out {unit}s to cover "
            f"{100 * share:g}%, and there are {len(values):,}"
        )
    if not math.isfinite(limit):
        raise NotApplicable("too many held-out predictions are NaN or infinite")
    return limit


@dataclass(frozen=True, kw_only=True)
class Tolerance(BoundEstimator):
    """An error that a share of new cases stay within. A case is one function of a new operator.

    The error is the relative L2 error without a cap. The limit is an order statistic of the
    held-out errors, so it is as tight for a good model as for a poor one. An operator with several
    functions counts as one observation: the share of its functions above the limit.
    """

    share: Share = 0.95
    """The share of cases to cover. Choose it before looking at the results."""
    n_alpha: Count | None = None
    """The number of held-out operators. By default the card's `n_holdout`."""

    def estimate(self, trial: Trial) -> Bound:
        loss = _RelL2()
        pieces = trial.held_out(self.n_alpha)
        errors = torch.cat([loss(prediction, piece.y) for prediction, piece in pieces]).numpy()
        limit = limit_of(errors, self.share, trial.delta, trial.problem.unit)
        return Bound(
            log10=math.log10(max(limit, 1e-45)),  # no float32 lies between that and 0
            quantity="quantile",
            share=self.share,
            loss=loss,
            kind="certificate",
            terms={"share": self.share, "n": len(errors)},
            assumptions=(no_choice(trial, len(errors)),),
        )
