"""The band of a card with `folds`: CV+, of Barber, Candes, Ramdas and Tibshirani (2021)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from mnobench.errors import InputError

_VALUES = 2**22  # at a time, of all the candidates for an end


def widths(prediction: Tensor) -> Tensor:
    """[..., 1, C]: the peak of each channel of a prediction [..., Q, C]."""
    return prediction.abs().amax(-2, keepdim=True).clamp(min=1e-30)


def rank(samples: int, coverage: float) -> int:
    """Which candidate is the end of the band, counted outwards from 1."""
    return math.ceil(coverage * (samples + 1) - 1e-9)


def proven_miss(scores: Sequence[Sequence[float]], coverage: float) -> float:
    """The most that the band misses, on average over data sets.

    Each fold gives a valid p-value for a new function's score, and their mean, with weights of the
    folds' sizes plus one, is valid once it is doubled (Vovk and Wang, 2020). A function that leaves
    the band at any node beats `rank` of the n scores, so that mean is at most (K + n - rank) / (K +
    n) for K folds.
    """
    count = sum(map(len, scores))
    return 2 * (1 - rank(count, coverage) / (count + len(scores)))


def ends(
    scores: Sequence[Sequence[float]], predictions: Tensor, coverage: float
) -> tuple[Tensor, Tensor]:
    """The band [A, U, Q, C], from each fold's scores and its model's prediction [K, A, U, Q, C].

    Every sample proposes its own fold's prediction, moved by its score times the width.
    """
    sizes = torch.tensor([len(own) for own in scores])
    if (place := rank(count := int(sizes.sum()), coverage)) > count:
        raise InputError(
            f"coverage: {count:,} samples support at most {count / (count + 1):.3g}, "
            f"got {coverage:g}"
        )
    factors = torch.tensor([score for own in scores for score in own], dtype=torch.float64)[:, None]
    centres, reach = (
        t.flatten(1) for t in torch.broadcast_tensors(predictions, widths(predictions))
    )

    def upper(sign: int) -> Tensor:
        pieces = zip(
            *(t.split(max(1, _VALUES // count), 1) for t in (sign * centres, reach)), strict=True
        )
        candidates = (
            centre.repeat_interleave(sizes, 0) + factors * width.repeat_interleave(sizes, 0)
            for centre, width in pieces
        )
        return torch.cat([each.kthvalue(place, 0).values for each in candidates])

    return -upper(-1).view_as(predictions[0]), upper(1).view_as(predictions[0])
