"""A split that a card states with `rows`, and the checks that it is sound."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, StrictInt

from mnobench import InputError
from mnobench.api import Settings
from mnobench_files.layouts.labels import links
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.sets import Relations

Names = NDArray[np.str_]
"""The name of each sample's split, or "" for a sample that is left out."""

_STATED = ("train", "validation", "holdout", "test")


def _ends(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("expected [start, stop], as in [0, 1000] or [-200, null]")
    return value


Span = Annotated[tuple[StrictInt | None, StrictInt | None], BeforeValidator(_ends)]


@dataclass(frozen=True, kw_only=True)
class Rows(Settings):
    """The rows of each split, as the start and the stop of a Python slice."""

    train: Span | None = None
    validation: Span | None = None
    holdout: Span | None = None
    test: Span | None = None


class StatedSplit:
    """`names` has the split of each sample of `path`, followed by those of any test files."""

    def __init__(self, rows: Rows, pool: Pool, test: Pool | None) -> None:
        self.rows, self._pools = rows, [pool, *filter(None, [test])]
        spans = {split: span for split in _STATED if (span := getattr(rows, split))}
        if test is None and "test" not in spans:
            raise InputError('rows: the key "test" is required, since the test has no files')
        others = [_named(test, {"test": spans.pop("test", (None, None))}, "")] if test else []
        own = _named(pool, spans, "" if rows.train else "train")
        if not (own == "train").any():
            raise InputError(f"rows: they leave no row of {pool.name} to train on")
        self.names: Names = np.concatenate([own, *others])

    def leak(self, relations: Relations) -> str | None:
        """Describes two related samples in different splits, if there are any."""
        used = np.flatnonzero(self.names != "")
        for pairs, reason in _related(relations, used):
            first, second = self.names[pairs]
            if (across := pairs[:, first != second]).size:
                one, other = map(self._described, across[:, 0])
                return f"{one} and {other} belong together, as samples that {reason}"
        return None

    def _described(self, sample: int) -> str:
        own = len(self._pools[0])
        pool, number = (self._pools[0], sample) if sample < own else (self._pools[1], sample - own)
        return f"row {_positions(pool)[0][number]:,} ({self.names[sample]})"


def _related(relations: Relations, used: Indices) -> Iterator[tuple[Indices, str]]:
    """Pairs [2, n] that connect all related samples among those `used`, with the reason."""
    grouped = relations.pools[0].groups is not None
    reasons = dict.fromkeys(["are in the same group"] * grouped + relations.reasons)
    yield used[links(relations.sets[used])], " or ".join(reasons) or "have the same operator"
    for relation in relations.crossed:
        yield used[links(relation.labels[used])], relation.reason
    if relations.series is not None:
        pairs = relations.series.overlaps
        yield pairs[:, np.isin(pairs, used).all(0)], "overlap in time"


def _positions(pool: Pool) -> tuple[Indices, int]:
    """The row of each sample, and the number of rows. They are counted through all files."""
    by_operator = any(shard.operators > 1 for shard in pool.shards)
    positions, total = [], 0
    for shard in pool.shards:
        kept, width = shard.layout.kept_rows, shard.width if by_operator else 1
        own = (np.flatnonzero(kept) if kept else np.arange(len(shard))) // width
        size = len(kept or shard) // width
        positions.append(total + own)
        total += size
    return np.concatenate(positions), total


def _named(pool: Pool, spans: dict[str, Span], rest: str) -> Names:
    """The split of each sample of a pool. Those outside all spans get the name `rest`."""
    positions, total = _positions(pool)
    names, picks = np.full(len(pool), rest, "U10"), {}
    for split, span in spans.items():
        written = f"rows.{split}: [{', '.join('null' if e is None else str(e) for e in span)}]"
        if any(abs(end or 0) > total for end in span):
            raise InputError(f"{written} reaches beyond the {total:,} rows of {pool.name}")
        picks[split] = pick = range(total)[slice(*span)]
        if not (chosen := (pick.start <= positions) & (positions < pick.stop)).any():
            raise InputError(f"{written} selects no sample of the {total:,} rows of {pool.name}")
        names[chosen] = split
    for (first, one), (second, other) in combinations(picks.items(), 2):
        if both := range(max(one.start, other.start), min(one.stop, other.stop)):
            raise InputError(
                f"rows: {first} and {second} share the rows {both[0]:,} to {both[-1]:,}, of the "
                f"{total:,} in {pool.name}. Each row may be in one split only"
            )
    return names
