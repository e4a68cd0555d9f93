"""Certificates for the mean error of any model, from held-out operators."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from mnobench.api import (
    Bound,
    BoundEstimator,
    ClippedRelL2,
    Count,
    NonNegative,
    NotApplicable,
    Positive,
    Samples,
    Trial,
    added,
)
from mnobench_bounds.formulas.means import Sample
from mnobench_bounds.premises import no_choice

_ALL = ""


@dataclass(frozen=True, kw_only=True)
class Holdout(BoundEstimator):
    """An upper confidence limit for the mean of min(1, relative L2 error) on new operators.

    It uses operators that played no part in training, scaling or selection. Each counts once,
    because the errors on one operator's inputs are dependent.
    """

    over: ClassVar[Literal["all", "ood", "worst-group"]] = "all"

    method: Literal["betting", "kl", "bernstein"] = "betting"
    """Choose it in advance: the least of several limits does not hold at the same confidence."""
    n_alpha: Count | None = None
    """Held-out operators. By default the card's `n_holdout`, or for `ood` at most 1,024."""
    floor: NonNegative = 0.0
    """Targets with a smaller root mean square have their error divided by this instead."""
    tightness: Annotated[Positive, Field(gt=1)] | None = added(None)
    """Double the operators of a generated family until the limit is within this ratio of their
    mean error. Only `betting` holds however one stops."""
    max_operators: Annotated[Count, Field(le=10**8)] = added(2**17)
    """Where `tightness` gives up."""

    def __post_init__(self) -> None:
        if self.tightness and self.method != "betting":
            raise ValueError(
                f"tightness: needs `method: betting`, since {self.method} holds only for a number "
                "of operators that is fixed in advance"
            )

    def estimate(self, trial: Trial) -> Bound:
        loss = ClippedRelL2(floor=self.floor)
        losses: dict[str, list[Tensor]] = defaultdict(list)
        count, stop = self._draw(trial, loss, losses, self.n_alpha, 0), None
        while True:
            samples = {group: Sample.of(torch.cat(parts)) for group, parts in losses.items()}
            delta = trial.delta / len(samples)
            limits = {g: getattr(s, self.method)(delta) if s.n else 1.0 for g, s in samples.items()}
            limit, mean = (
                max(limits.values()),
                max(s.mean if s.n else 0.0 for s in samples.values()),
            )
            if stop or not self.tightness or limit <= self.tightness * mean:
                break
            if count >= self.max_operators:
                stop = "`max_operators` is reached"
                break
            try:
                count += self._draw(
                    trial, loss, losses, min(count, self.max_operators - count), count
                )
            except NotApplicable as reason:
                stop = str(reason)
        terms = {"mean": mean, "slack": limit - mean, "n": count}
        for group in filter(None, samples):
            terms |= {f"limit[{group}]": limits[group], f"n[{group}]": samples[group].n}
        short = [f"it stopped short of the tightness {self.tightness:g}: {stop}"] if stop else []
        return Bound(
            log10=math.log10(limit),
            quantity="risk",
            loss=loss,
            kind="certificate",
            over=self.over,
            terms=terms,
            dominant="slack",
            assumptions=(no_choice(trial, count), *short),
        )

    def _draw(
        self,
        trial: Trial,
        loss: ClippedRelL2,
        losses: dict[str, list[Tensor]],
        count: int | None,
        start: int,
    ) -> int:
        """Adds the losses of further operators by group, all or none, and says how many."""
        pieces = [
            (loss(prediction, piece.y).mean(1), self._members(trial, piece))
            for prediction, piece in trial.held_out(count, start=start, ood=self.over == "ood")
        ]
        for values, members in pieces:
            for group, inside in members.items():
                losses[group].append(values[inside])
        return sum(len(values) for values, _ in pieces)

    def _members(self, trial: Trial, piece: Samples) -> dict[str, Tensor]:
        return {_ALL: torch.ones(len(piece), dtype=torch.bool)}


@dataclass(frozen=True, kw_only=True)
class HoldoutOOD(Holdout):
    """The same limit for the shifted distribution `ood`, from operators that its test lacks.

    A generated family draws them from a stream of their own. A file needs `ood_path`.
    """

    over = "ood"


@dataclass(frozen=True, kw_only=True)
class WorstGroup(Holdout):
    """The same limit for the worst of the groups that the family or the card declares.

    Each of G groups gets delta / G. So the limits in the terms hold all at once, and their mean
    with any weights holds for the mixture of the groups with those weights.
    """

    over = "worst-group"

    def estimate(self, trial: Trial) -> Bound:
        if trial.problem.context is not None:
            raise NotApplicable("needs `groups` of operators by alpha, which `context` hides")
        if not trial.problem.groups:
            raise NotApplicable("needs `groups` of operators, which the card can declare")
        return super().estimate(trial)

    def _members(self, trial: Trial, piece: Samples) -> dict[str, Tensor]:
        return trial.problem.members(piece.inputs)
