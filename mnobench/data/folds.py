"""Divides a card's samples into folds, so that each is tested once, by a fit without it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api import Streams
from mnobench.suite.dataset_spec import DatasetSpec

_VALIDATION = 10  # one in so many of the draws that a fit is given


@dataclass(frozen=True, eq=False)
class Folds:
    """The same for all models and seeds, so that their errors can be paired."""

    count: int
    draws: Tensor
    """[A]: the number of each row's draw, in a random order. Related rows share one."""

    @classmethod
    def of(cls, spec: DatasetSpec) -> "Folds":
        request = spec.requests["train"]
        labels = spec.family.component.related_rows(request)
        found, draws = labels.unique(return_inverse=True)
        order = Streams.seeded("folds", request.seed).uniform(len(found)).argsort()
        return cls(spec.card.folds or 0, order[draws])

    @property
    def of_rows(self) -> Tensor:
        return self.draws % self.count

    @property
    def effective_size(self) -> int:
        """The number of draws that their mean is worth, if related rows have equal errors."""
        return max(1, len(self.draws) ** 2 // int(self.draws.bincount().square().sum()))

    def learnt(self, fold: int | None, *, validates: bool) -> tuple[Tensor, Tensor]:
        """Which rows train and validate the fit of a fold or, with None, the last fit."""
        given = self.of_rows != (-1 if fold is None else fold)
        if not validates:
            return given, given
        draws = self.draws[given].unique()
        aside = torch.isin(self.draws, draws[: max(1, round(len(draws) / _VALIDATION))])
        return given & ~aside, aside
