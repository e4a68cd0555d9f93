"""Calibrates the band of a card with `folds`."""

import math
from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from mnobench.api import Band, Bound, NotApplicable, Samples
from mnobench.api.folded_band import proven_miss, rank, widths


def from_folds(
    pieces: Iterable[tuple[Tensor, Samples, Tensor]], coverage: float, unit: str
) -> Bound:
    """A score is the largest ratio of error to width in one random function of a draw."""
    by_fold = defaultdict[int, list[float]](list)
    for prediction, piece, folds in pieces:
        scores = ((prediction - piece.y).abs() / widths(prediction)).amax((2, 3))
        scores = scores.gather(1, torch.randint(scores.shape[1], (len(scores), 1)))[:, 0]
        for fold, score in zip(folds.tolist(), scores.tolist(), strict=True):
            by_fold[fold].append(score)
    scored = [sorted(by_fold[fold]) for fold in sorted(by_fold)]
    every = sorted(score for own in scored for score in own)
    if (place := rank(len(every), coverage)) > len(every):
        needed = math.ceil(coverage / (1 - coverage) - 1e-9)
        raise NotApplicable(f"needs {needed:,} separate {unit}s, and there are {len(every):,}")
    miss = proven_miss(scored, coverage)
    return Bound(
        log10=math.log10(miss),
        quantity="miss",
        loss=None,
        ceiling=1.0,
        kind="expectation",
        band=Band(coverage=coverage, folds=scored),
        terms={"coverage": coverage, "n": len(every), "share_of_peak": every[place - 1]},
        assumptions=(
            f"it is made to cover {coverage:g}, and {max(0, 1 - miss):.2f} is proven, "
            "on average over data sets",
            "the band contains whole noiseless functions, at the nodes of the test only",
        ),
    )
