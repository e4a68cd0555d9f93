"""Joins the relations between samples into the sets that must stay in one split."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mnobench import InputError
from mnobench.api import Family
from mnobench.api.memo import remembered
from mnobench_files.layouts.labels import count, merged, sizes
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.frames import Frames
from mnobench_files.relations.signatures import Signatures

GROUP = "Give `group` the key or column that says which samples belong together"
_LARGE = 2048  # values of a sample; smaller ones are read as quickly as their signatures


@dataclass(frozen=True)
class Relation:
    """Samples with equal labels belong together."""

    labels: Indices
    reason: str
    """For messages. It completes the phrase "samples that ..."."""


@dataclass(frozen=True)
class Series:
    """The samples of `path` as one series in time."""

    order: Indices
    overlaps: Indices
    """The pairs [2, n] of samples that have values in common."""


class Relations:
    """The relations among the samples of some pools, which are numbered consecutively.

    The first pool is the card's `path`. A relation normally joins `sets`. One that would join most
    of them, as when all operators share their inputs, is `crossed`: it gets a split of its own.
    """

    def __init__(self, pools: Sequence[Pool], family: Family | None = None) -> None:
        """With the pools' `family`, what is read of large samples is kept for its later runs."""
        self.pools, self.own = pools, len(pools[0])
        if family is not None and pools[0].values("u", "y") >= _LARGE:
            self.signatures = Signatures(
                **remembered(family, "signatures", lambda: vars(Signatures.of(pools)))
            )
            frames: Any = remembered(family, "frames", lambda: vars(Frames.of(pools)))
            self.frames = Frames(**frames | {n: int(frames[n]) for n in ("selected", "total")})
        self.owners = np.arange(len(pools)).repeat(list(map(len, pools)))
        """The pool of each sample."""
        self.sets = np.arange(len(self.owners))
        self.crossed: list[Relation] = []
        self.reasons: list[str] = []
        """The reasons of the relations that have joined sets."""
        self.series: Series | None = None

    @cached_property
    def signatures(self) -> Signatures:
        return Signatures.of(self.pools)

    @cached_property
    def frames(self) -> Frames:
        return Frames.of(self.pools)

    def add(self, relation: Relation, *, may_cross: bool = True) -> None:
        """Joins the sets. If that would join most, it crosses them or leaves them as they are."""
        sets = merged(self.sets, relation.labels)
        before = max(sizes(labels).max() for labels in (self.sets, relation.labels))
        if sizes(sets).max() <= max(len(sets) / 2, before):
            self.join(relation)
        elif may_cross:
            self._cross(relation)

    def join(self, relation: Relation) -> None:
        sets = merged(self.sets, relation.labels)
        if count(sets) < count(self.sets):
            self.sets = sets
            self.reasons.append(relation.reason)

    def _cross(self, relation: Relation) -> None:
        """Adds a crossed relation, or merges it into a similar one, since each costs samples."""
        for i, known in enumerate(self.crossed):
            both = merged(known.labels, relation.labels)
            if sizes(both).max() <= 2 * max(sizes(r.labels).max() for r in (known, relation)):
                self.crossed[i] = Relation(both, known.reason)
                return
        self.crossed.append(relation)

    def refusal(self, cause: str, remedy: str = GROUP) -> InputError:
        return InputError(
            f"{self.pools[0].shards[0].path}: {cause}. So no test can be made of new samples, and "
            f"its error would be too low. {remedy}"
        )
