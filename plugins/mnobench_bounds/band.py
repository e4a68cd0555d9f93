"""A band around each prediction, calibrated on held-out operators."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mnobench.api import Band, Bound, BoundEstimator, Count, NotApplicable, Samples, Trial
from mnobench.api.data import select
from mnobench.api.space import Box
from mnobench.api.width import Width
from mnobench_bounds.folded_band import from_folds
from mnobench_bounds.formulas.quantiles import greatest_share, tolerance_limit
from mnobench_bounds.premises import no_choice
from mnobench_bounds.tolerance import Share, limit_of

Piece = tuple[Tensor, Samples]
Boxes = Mapping[str, Box]

_LEARNT_FUNCTIONS, _LEARNT_VALUES = 2048, 2**19  # the most data that a width is fitted to
_FEW_FUNCTIONS, _HELD_VALUES = 16, 2**23  # large functions may exceed those values, up to these
_KEPT_VALUES = 64  # `band:own` is calibrated on this many random target values of each operator
_COVERAGES = (
    *(percent / 100 for percent in (*range(5, 80, 5), *range(80, 100))),
    *(0.975, 0.995, 0.998, 0.999, 0.9995, 0.9999),
)


@dataclass(frozen=True, kw_only=True)
class Bands(BoundEstimator):
    """A band around each prediction that contains the true function for a share of new cases.

    A case is covered if the band contains its target at every node. The width depends on the input
    and the prediction, and is fitted on the validation operators. The held-out operators then set
    one scale factor, as a tolerance limit on the largest ratio of error to width. So the coverage
    holds with confidence 1 - delta, and not only on average over hold-outs. It also holds within
    each declared group. The bound's value is 1 - coverage.

    If the model predicts an interval of its own, that is calibrated too, as `band:own`.

    With `folds` it is the CV+ band, whose width follows the peak of a prediction. That covers about
    `coverage` in practice. The bound's value is then the most that is proven to be missed, on
    average over data sets, which is a little over twice 1 - coverage.
    """

    reads_folds: ClassVar = True

    coverage: Share = 0.9
    """The share of cases to cover. A saved model offers every coverage the hold-out supports."""
    n_alpha: Count | None = None
    """The number of held-out operators. By default the card's `n_holdout`."""

    def estimate(self, trial: Trial) -> Bound:
        if folded := trial.out_of_fold():
            return from_folds(folded, self.coverage, trial.problem.unit)
        next(trial.held_out(self.n_alpha))  # without a hold-out, this gives the reason
        try:
            learnt, spent = _joined(trial.validated(), math.inf), 0
        except NotApplicable:
            held_out = sum(len(piece) for _, piece in trial.held_out(self.n_alpha))
            learnt = _joined(trial.held_out(self.n_alpha), held_out // 4)
            spent = len(learnt[1])
        band = Band(coverage=self.coverage, width=Width.fit(learnt[1], learnt[0], trial.problem.v))

        def whole(prediction: Tensor, piece: Samples) -> Tensor:
            return band.scores(piece, prediction).amax((2, 3))

        claim = "the band contains whole noiseless functions, at the nodes of the test only"
        return self._calibrated(trial, band, whole, spent, claim, dict(self._own(trial, learnt[1])))

    def _own(self, trial: Trial, probe: Samples) -> Iterator[tuple[str, Bound]]:
        """The companion `band:own`, if the model predicts an interval of its own."""
        interval = torch.no_grad()(trial.model.own_interval)
        if (found := interval(probe.inputs[:1])) is None:
            return
        band = Band(coverage=found[2])

        def single(_: Tensor, piece: Samples) -> Tensor:
            scores = band.scores(trial.with_noise(piece), interval(piece.inputs)).flatten(1)
            if scores.shape[1] <= _KEPT_VALUES and not trial.problem.v.most:
                return scores
            return scores.gather(1, torch.randint(scores.shape[1], (len(scores), _KEPT_VALUES)))

        claim = "the model's own interval contains single target values, with the card's noise"
        with suppress(NotApplicable):  # the hold-out is too small for the interval's coverage
            yield "own", self._calibrated(trial, band, single, 0, claim, {})

    def _calibrated(
        self,
        trial: Trial,
        band: Band,
        score: Callable[[Tensor, Samples], Tensor],
        spent: int,
        claim: str,
        companions: dict[str, Bound],
    ) -> Bound:
        """Sets the band's factors from the `score` of each held-out function.

        The first `spent` held-out operators were used to fit the width, so they are left out.
        """
        parts, members, boxes = [], defaultdict(list), trial.problem.boxes()
        for prediction, piece in trial.held_out(self.n_alpha):
            parts.append(score(prediction, piece))
            for group, inside in trial.problem.members(piece.inputs).items():
                members[group].append(inside)
        scores, delta = torch.cat(parts)[spent:].numpy(), trial.delta / _claims(boxes)
        unit = trial.problem.unit
        try:
            limit_of(scores, band.coverage, delta, unit)
        except NotApplicable as reason:
            beside = f" beside the {spent:,} that shape the band" if spent else ""
            raise NotApplicable(f"{reason}{beside}") from None
        rows = {group: torch.cat(found)[spent:].numpy() for group, found in members.items()}
        # If disjoint groups contain every held-out operator, few new ones lie outside them.
        # The groups' factors then give the overall coverage too.
        whole = _are_disjoint(boxes) and sum(map(np.sum, rows.values())) == len(scores)
        held = greatest_share(len(scores), 1, delta) if whole else 1.0
        tables = {g: _levels(scores[r], band.coverage, delta, held) for g, r in rows.items()}
        small = [g for g, table in tables.items() if not table or table[-1][0] < band.coverage]
        lacking = [f"too few held-out {unit}s for a claim on {', '.join(small)}"] if small else []
        return Bound(
            log10=math.log10(1 - band.coverage),
            quantity="miss",
            loss=None,
            ceiling=1.0,
            kind="certificate",
            band=Band(
                coverage=band.coverage,
                width=band.width,
                levels=_levels(scores, band.coverage, delta),
                groups={g: (dict(boxes[g]), table) for g, table in tables.items() if table},
                apart=min(t[-1][0] if t else 0.0 for t in tables.values()) if whole else 0.0,
            ),
            terms={"coverage": band.coverage, "n": len(scores)},
            assumptions=(no_choice(trial, len(scores) + spent), claim, *lacking),
            companions=companions,
        )


def _joined(pieces: Iterable[Piece], most: float) -> Piece:
    """Joins the first operators of `pieces`: at least one, and at most `most`.

    It stops earlier once it has enough to fit a width.
    """
    predictions: list[Samples] = []
    samples: list[Samples] = []
    for prediction, piece in pieces:
        size = prediction[0, 0].numel()
        few = min(_FEW_FUNCTIONS, max(1, _HELD_VALUES // size))
        functions = min(_LEARNT_FUNCTIONS, max(few, _LEARNT_VALUES // size))
        room = int(max(1, min(most, functions // prediction.shape[1]))) - sum(map(len, samples))
        if room <= 0:
            break
        predictions.append(select(replace(piece, y=prediction), slice(room), slice(functions)))
        samples.append(select(piece, slice(room), slice(functions)))
    return Samples.join(predictions).y, Samples.join(samples)


def _claims(boxes: Boxes) -> int:
    """The number of claims that share delta.

    There is one for all operators. With groups there is also one for each group, and one for the
    share of operators outside all groups.
    """
    return len(boxes) + 2 if boxes else 1


def _are_disjoint(boxes: Boxes) -> bool:
    def meet(first: Box, second: Box) -> bool:
        ends = np.array([[first[c], second[c]] for c in first.keys() & second.keys()], "f4")
        return all(pair[:, 0].max() <= pair[:, 1].min() for pair in np.reshape(ends, (-1, 2, 2)))

    return not any(meet(*pair) for pair in combinations(boxes.values(), 2))


def _levels(
    scores: NDArray[np.float64], own: float, delta: float, inside: float = 1.0
) -> list[tuple[float, float]]:
    """Pairs of a coverage and its factor, for the coverages that the scores support.

    These are `own`, the round values and the greatest possible one. Each coverage is raised so that
    it is reached even if the factor applies only to the share `inside` of all operators.
    """
    if not len(scores):
        return []
    greatest = math.floor(1e6 * inside * greatest_share(len(scores), scores.shape[1], delta)) / 1e6
    shares = sorted(share for share in {own, greatest, *_COVERAGES} if 0 < share < inside)
    limits = ((share, tolerance_limit(scores, share / inside, delta)) for share in shares)
    return [(share, t) for share, t in limits if t is not None and math.isfinite(t)]
