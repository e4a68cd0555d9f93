"""Proves which fitted models beat which, from their losses on the same held-out operators."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mnobench.storage.records import Losses

if TYPE_CHECKING:
    from numpy.typing import NDArray

Pair = tuple[str, str]


@dataclass(frozen=True)
class Separation:
    """The proven order of some models.

    With probability 1 - `delta`, all pairs in `proven` are in the right order, on every seed.
    """

    models: Sequence[str]
    """The models that share their held-out operators with another, and so can be compared."""
    proven: frozenset[Pair]
    """The pairs whose first model is proven to have the lower mean capped error."""
    ranked: int
    """The number of ranked models on the leaderboard, including those without held-out losses."""
    delta: float

    def ranks(self, model: str) -> tuple[int, int] | None:
        if model not in self.models:
            return None
        above, below = (sum(pair[side] == model for pair in self.proven) for side in (1, 0))
        return 1 + above, self.ranked - below

    @cached_property
    def unresolved(self) -> list[Pair]:
        pairs = itertools.combinations(self.models, 2)
        return [pair for pair in pairs if self.proven.isdisjoint([pair, pair[::-1]])]


def separate(
    losses: Mapping[str, Mapping[int, Losses]], ranked: int, delta: float
) -> Separation | None:
    """Test every ordered pair of models, with Holm's correction. `losses` are by model and seed."""
    samples = {
        model: {seed: each.operators for seed, each in seeds.items()}
        for model, seeds in losses.items()
    }
    pairs = [(a, b) for a, b in itertools.permutations(losses, 2) if samples[a] == samples[b]]
    if not pairs:
        return None
    limits = {m: {s: each.limits() for s, each in seeds.items()} for m, seeds in losses.items()}
    # The first loss is rounded up and the second down, so that rounding proves nothing.
    evidence = {
        (a, b): min(log_evidence(limits[a][s][1], limits[b][s][0]) for s in limits[a])
        for a, b in pairs
    }
    proven = set()
    for done, pair in enumerate(sorted(pairs, key=evidence.__getitem__, reverse=True)):
        if evidence[pair] < math.log((len(pairs) - done) / delta):
            break
        proven.add(pair)
    compared = {model for model, _ in pairs}
    return Separation([m for m in losses if m in compared], frozenset(proven), ranked, delta)


def log_evidence(first: "NDArray[Any]", second: "NDArray[Any]") -> float:
    """The log wealth of betting that `first` has a lower mean than `second`, pair by pair."""
    from mnobench.betting import log_wealth  # NumPy would slow `--help`

    count = min(len(first), len(second))
    gains = second[:count] - first[:count]
    return log_wealth(gains) if gains.sum() > 0 else 0.0
