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

    It uses held-out operators, which played no part in training, scaling or model selection. Each
    operator counts as one observation, because the errors on its input functions are dependent.
    """

    over: ClassVar[Literal["all", "ood", "worst-group"]] = "all"

    method: Literal["betting", "kl", "bernstein"] = "betting"
    """The confidence limit. Choose it in advance: the least of several has a lower confidence."""
    n_alpha: Count | None = None
    """The number of held-out operators. By default the card's `n_holdout`. For `ood` it is at most
    1,024 of a generated family, or all of a file's that are not in the ood test."""
    floor: NonNegative = 0.0
    """The least denominator of the relative error, as a root mean square of the target."""
    tightness: Annotated[Positive, Field(gt=1)] | None = added(None)
    """Keep doubling the number of operators until the limit is at most this multiple of their mean
    error. It needs a generated family, and `betting`, which is valid for any stopping rule."""
    max_operators: Annotated[Count, Field(le=10**8)] = added(2**17)
    """The most operators that `tightness` may draw."""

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
            limit = max(limits.values())
            mean = max(s.mean if s.n else 0.0 for s in samples.values())
            if stop or not self.tightness or limit <= self.tightness * mean:
                break
            if count >= self.max_operators:
                stop = "`max_operators` is reached"
                break
            more = min(count, self.max_operators - count)
            try:
                count += self._draw(trial, loss, losses, more, count)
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
        """Appends the losses of further operators to each group, and returns their number.

        If drawing fails part of the way, nothing is appended.
        """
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
    """An upper confidence limit for the mean of min(1, relative L2 error) on the shifted `ood`.

    It works like `holdout`, on operators of the shifted distribution that are not in the ood test.
    A generated family draws them from a separate random stream. A file needs `ood_path`.
    """

    over = "ood"


@dataclass(frozen=True, kw_only=True)
class WorstGroup(Holdout):
    """An upper confidence limit for the mean of min(1, relative L2 error) in the worst group.

    It works like `holdout`, within each group of operators that the family or the card declares.
    Each of G groups gets delta / G, so the groups' limits in the terms hold simultaneously. Any
    weighted mean of those limits then holds for the mixture of the groups with the same weights.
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
