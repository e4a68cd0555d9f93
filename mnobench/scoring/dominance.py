"""Warns where `rel_l2` is dominated by a few functions or by one channel."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mnobench.api import Space, error_ratio
from mnobench.scoring.scorer import Scores

_TINY = 0.05  # a target is tiny below this share of the targets' median norm
_RULING = 1.5  # tiny targets get a warning once they raise the mean error by this factor
_RULING_SHARE = 0.99  # a channel dominates above this share of the targets' sum of squares


def dominance_warnings(scores: Scores, space: Space) -> list[str]:
    return [*_tiny_targets(torch.cat(scores.norms, 1)), *_ruling_channel(scores.channels, space)]


def _tiny_targets(norms: Tensor) -> Iterator[str]:
    errors, sizes = norms
    ratios = error_ratio(errors, sizes)
    tiny = sizes <= _TINY * sizes.median()
    if not tiny.all() and ratios.mean() > _RULING * ratios[~tiny].mean():
        yield (
            f"rel_l2 is ruled by {int(tiny.sum()):,} of the {len(sizes):,} test functions, whose "
            f"targets are near zero (below {_TINY:.0%} of the median). Use `rank_by: mse` to "
            "keep them from deciding the ranks"
        )


def _ruling_channel(squares: Tensor, space: Space) -> Iterator[str]:
    errors, sizes = squares
    ruler = int(sizes.argmax())
    others = [c for c in range(len(sizes)) if c != ruler and sizes[c] > 0]
    if others and sizes[ruler] > _RULING_SHARE * sizes.sum():
        worst = max(others, key=lambda c: (errors[c] / sizes[c]).item())
        names = space.given_names or range(len(sizes))
        yield (
            f"rel_l2 is ruled by channel {names[ruler]}, which is far larger than the rest; on "
            f"channel {names[worst]} the error is {(errors[worst] / sizes[worst]).sqrt():.2g}. "
            "`training.loss: channel_rel_l2` and `rank_by: nrmse` weight all channels equally"
        )
