"""Measures each bounded quantity on the test operators, which estimators never see."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor

from mnobench.api import Band, Bound, Loss, Model, Samples
from mnobench.betting import log_wealth
from mnobench.data.dataset import Dataset
from mnobench.errors import MnobenchError, NotApplicable
from mnobench.results.bounds.verdict import CHANCE
from mnobench.scoring.answers import Answers
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.keeping import keep
from mnobench.scoring.scorer import standard_error
from mnobench.scoring.trial import within_range


@dataclass(frozen=True)
class Measured:
    value: float
    stderr: float
    least: float | None = None
    """A lower confidence limit for the true value. A bound below it is contradicted."""
    terms: dict[str, float] = field(default_factory=dict)


class Measurer:
    def __init__(self, model: Model, answers: Answers, dataset: Dataset) -> None:
        """`answers` are those of `model`."""
        self._model, self._answers, self._dataset = model, answers, dataset
        self._losses = cache(self._find_losses)

    def measure(self, bound: Bound, model: Model, points: str) -> Measured | None:
        """The quantity that `bound` limits; None if the estimator must measure it itself."""
        if bound.quantity == "miss":
            if bound.band is None:
                raise MnobenchError("a bound on a miss needs its `band`")
            return self._miss(bound.band, model)
        if bound.quantity not in ("risk", "quantile") or bound.loss is None:
            return None
        losses, members = self._losses(model, bound.loss, points, bound.over == "ood")
        if bound.quantity == "quantile":
            if bound.share is None or not 0 < bound.share < 1:
                raise MnobenchError("a bound on a quantile needs its `share`, between 0 and 1")
            return _quantile(losses, bound.share)
        means = within_range(losses.mean(1), bound.loss)
        return _worst_group(means, members) if bound.over == "worst-group" else _mean(means)

    def _pieces(self, model: Model, points: str, ood: bool) -> Iterator[tuple[Tensor, Samples]]:
        split = self._dataset.split("ood" if ood else "test")
        if points == "train":
            split = split.at_points_of(self._dataset.split("train"))
        if model is self._model:
            return self._answers.on(split)
        other = Fitted(model, self._dataset.problem)
        return (pair for block in split.blocks() for pair in other.predictions(block))

    def _find_losses(
        self, model: Model, loss: Loss, points: str, ood: bool
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The losses [A, U] on the test or ood split, and a mask [A] for each group."""
        losses: list[Tensor] = []
        members: dict[str, list[Tensor]] = defaultdict(list)
        for prediction, piece in self._pieces(model, points, ood):
            keep(losses, loss(prediction, piece.y))
            for group, inside in self._dataset.problem.members(piece.inputs).items():
                keep(members[group], inside)
        return torch.cat(losses), {group: torch.cat(parts) for group, parts in members.items()}

    def _miss(self, band: Band, model: Model) -> Measured:
        """The share of the test that lies outside a band, with the band's width in the terms."""
        rows: list[Tensor] = []
        members: dict[str, list[Tensor]] = defaultdict(list)
        for prediction, piece in self._pieces(model, "test", False):
            prediction = self._answers.fitted.uncontained(prediction, piece)
            given: object = prediction
            if band.width is None:
                with torch.no_grad():
                    piece, given = self._dataset.with_noise(piece), model.own_interval(piece.inputs)
            low, high = band.around(piece.inputs, given)
            held = ((low <= piece.y) & (piece.y <= high)).flatten(2).double()
            figures = (
                held.mean(2) if band.width is None else held.amin(2),
                (high - low).clamp(min=0).mean((2, 3)) / 2,
                (prediction - piece.y).abs().amax((2, 3)),
            )
            # A prediction that has overflowed is a miss, and has no width or largest error.
            stacked = torch.stack(figures, 2)
            keep(rows, stacked.where(stacked.isfinite(), math.nan).nanmean(1))
            for group, inside in self._dataset.problem.members(piece.inputs).items():
                keep(members[f"[{group}]"], inside)
        table = torch.cat(rows)
        parts = {"": table} | {group: table[torch.cat(found)] for group, found in members.items()}
        terms = {
            f"test_{name}{group}": value
            for group, part in parts.items()
            for name, value in zip(_OF_BANDS, part.nanmean(0).tolist(), strict=True)
            if math.isfinite(value)
        }
        misses = _mean(1 - table[:, 0])
        return Measured(misses.value, misses.stderr, misses.least, terms)


_OF_BANDS = ("coverage", "half_width", "mean_peak_error")


def _mean(values: Tensor, chance: float = CHANCE) -> Measured:
    return Measured(values.mean().item(), standard_error(values), least_mean(values, chance))


def _worst_group(losses: Tensor, members: dict[str, Tensor]) -> Measured:
    groups = {group: losses[inside] for group, inside in members.items() if inside.any()}
    if not groups:
        raise NotApplicable("no test operator is in any of the `groups`")
    found = {group: _mean(values, CHANCE / len(groups)) for group, values in groups.items()}
    worst = max(found.values(), key=lambda each: each.value)
    terms = {f"test[{group}]": each.value for group, each in found.items()}
    return Measured(worst.value, worst.stderr, max(e.least or 0 for e in found.values()), terms)


def _quantile(losses: Tensor, share: float) -> Measured:
    """The `share` quantile of the losses [A, U] of all functions.

    Its standard error is derived from that of the share above it, with operators as the independent
    units.
    """
    ordered = losses.flatten().sort().values

    def at(level: float) -> float:
        return ordered[min(max(math.ceil(level * len(ordered)) - 1, 0), len(ordered) - 1)].item()

    def shares_from(limit: float) -> Tensor:
        return (losses >= limit).double().mean(1)

    value = at(share)
    step = standard_error(shares_from(value))
    stderr = (at(share + step) - at(share - step)) / 2 if math.isfinite(step) else step
    low, high = 0.0, share  # bisect for the highest quantile that is certainly too low
    for _ in range(12):
        middle = (low + high) / 2
        too_often = _is_above(shares_from(at(middle)), 1 - share, CHANCE)
        low, high = (middle, high) if too_often else (low, middle)
    return Measured(value, stderr, at(low) if low else 0.0)


def _is_above(values: Tensor, mean: float, chance: float) -> bool:
    """Whether a mixture of bets against that mean multiplies its stake by 1 / `chance`."""
    return log_wealth((values / mean - 1).numpy(force=True)) >= -math.log(chance)


def least_mean(values: Tensor, chance: float = CHANCE) -> float:
    """A lower confidence limit for the mean of independent non-negative values.

    The true mean is below it with probability at most `chance`, for any number of values and
    however skewed they are.
    """
    low, high = 0.0, values.mean().item()
    for _ in range(20 if high else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if _is_above(values, middle, chance) else (low, middle)
    return low
