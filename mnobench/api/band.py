"""A band around a model's predictions, as plain data that records and saved models hold."""

from typing import Annotated, Any

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from mnobench.api import folded_band
from mnobench.api.data import Inputs, Samples
from mnobench.api.space import in_box
from mnobench.api.width import Width
from mnobench.errors import InputError

Levels = Annotated[list[tuple[float, float]], Field(min_length=1)]
"""Rising coverages, each with the factor that gives it."""


class Band(BaseModel):
    """A region around a prediction that contains the truth with a stated probability.

    With a `width`, the band is the prediction +- factor x width, and contains whole noiseless
    functions. Without one it is a model's `own_interval`, widened by the factor, and contains
    single noisy values. `around` gives its ends.

    `Band(**bound["band"])` reads one from an entry of a frame's `bounds`.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    coverage: float
    """The share of the truth that it contains, unless `around` is asked for another."""
    width: Width | None = None
    levels: list[tuple[float, float]] = []
    groups: dict[str, tuple[dict[int, tuple[float, float]], Levels]] = {}
    """The box of alpha, and the levels, of each group. An operator gets its greatest factor."""
    apart: float = 0.0
    """Up to this coverage, the factors of the groups suffice, and `levels` serve only the rest."""
    folds: list[list[float]] = []
    """With `folds`: the scores of each fold's samples. The band then needs nothing else."""

    def scores(self, samples: Samples, prediction: Any) -> Tensor:
        """[A, U, Q, C]: the least factor at which the band holds each target value."""
        low, high, width = self._parts(samples.inputs, prediction)
        scores = torch.maximum(low - samples.y, samples.y - high) / width
        return scores.nan_to_num(torch.inf, torch.inf)

    def around(
        self, inputs: Inputs, prediction: Any, coverage: float | None = None
    ) -> tuple[Tensor, Tensor]:
        """The low and high ends, in float64, for a prediction [A, U, Q, C] at the card's nodes.

        A band with `folds` takes the predictions [K, A, U, Q, C] of the folds' models instead, and
        any other without a width takes the two ends of the model's own interval.
        """
        coverage = self.coverage if coverage is None else coverage
        if isinstance(coverage, bool) or not 0 < coverage < 1:
            raise InputError(f"coverage: expected a share between 0 and 1, got {coverage!r}")
        if self.folds:
            centres = torch.as_tensor(prediction).double()
            if centres.ndim != 5 or len(centres) != len(self.folds):
                raise InputError(
                    "prediction: expected one for each fold; use `band` of the saved model"
                )
            return folded_band.ends(self.folds, centres, coverage)
        low, high, width = self._parts(inputs, prediction)
        reach = self._factors(inputs, coverage) * width
        return low - reach, high + reach

    def _parts(self, inputs: Inputs, prediction: Any) -> tuple[Tensor, Tensor, Tensor | float]:
        if self.width is None:
            return prediction[0].double(), prediction[1].double(), 1.0
        centre = torch.as_tensor(prediction).double()
        nodes = torch.Size(self.width.grid or inputs.x.shape[2:3]).numel()
        shape = [*inputs.u.shape[:2], nodes, len(self.width.sizes)]
        if list(centre.shape) != shape or inputs.x.shape[2] != nodes:
            raise InputError(
                f"prediction: expected shape {shape}, at the nodes that the band was calibrated "
                f"on; got {list(centre.shape)} at {inputs.x.shape[2]:,} points"
            )
        return centre, centre, self.width(inputs, centre)

    def _factors(self, inputs: Inputs, coverage: float) -> Tensor:
        if coverage > (most := self.levels[-1][0]):
            raise InputError(
                f"coverage: the hold-out supports at most {most:g}, got {coverage:g}. "
                "More held-out samples would support more"
            )
        factors = torch.full((len(inputs),), _factor(self.levels, coverage), dtype=torch.float64)
        for box, levels in self.groups.values():
            own = _factor(levels, coverage)
            within = own if coverage <= self.apart else factors.clamp(min=own)
            factors = torch.where(in_box(box, inputs.alpha), within, factors)
        return factors.view(-1, 1, 1, 1)


def _factor(levels: list[tuple[float, float]], coverage: float) -> float:
    return next((factor for share, factor in levels if share >= coverage), levels[-1][1])
