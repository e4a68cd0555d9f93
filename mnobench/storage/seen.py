"""What a model has seen, and the one rule for which samples are new to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mnobench.api import Samples
from mnobench.api.marks import MarkKind, Marks, mark

Digests = Mapping[MarkKind, NDArray[np.int64]]


@dataclass(frozen=True, eq=False)
class Seen:
    """The samples that a model and its ancestors were trained or validated on, as digests."""

    digests: Digests = field(default_factory=dict)
    partial: bool = False
    """Whether it may have seen samples of files that these digests would not recognise."""

    @classmethod
    def of(cls, parts: Iterable[Marks]) -> Self:
        return cls(_merged({kind: pairs[1] for kind, pairs in part.items()} for part in parts))

    def __or__(self, other: "Seen") -> Self:
        return type(self)(_merged([self.digests, other.digests]), self.partial or other.partial)

    def has(self, kind: MarkKind, digests: NDArray[np.int64]) -> NDArray[np.bool_]:
        known = self.digests.get(kind, ())
        if not len(known):
            return np.zeros(len(digests), bool)
        return np.take(known, np.searchsorted(known, digests), mode="clip") == digests


def new_rows(count: int, marks: Iterable[Marks], seen: Seen, recurring: Seen) -> NDArray[np.bool_]:
    """Which of `count` rows have nothing in common with what was `seen`.

    `recurring` is what a family gives its training split too, such as the alpha of its only
    operator. New samples have that as well, so it does not count.
    """
    new = np.ones(count, bool)
    for part in marks:
        for kind, (rows, digests) in part.items():
            new[rows[seen.has(kind, digests) & ~recurring.has(kind, digests)]] = False
    return new


def marks_of(samples: Samples, start: int = 0, *, contents: bool = True) -> Marks:
    """The ids of rows that are numbered from `start`, and the digests of their alpha and u."""
    operators, width = samples.ids.shape
    rows = np.arange(start, start + operators)
    marks: Marks = {"samples": np.stack([rows.repeat(width), samples.ids.flatten().numpy()])}
    if contents:
        marks["inputs"] = np.stack([rows.repeat(width), mark(samples.inputs.u.flatten(0, 1))])
        if samples.inputs.alpha.numel():
            marks["operators"] = np.stack([rows, mark(samples.inputs.alpha)])
    return marks


def _merged(parts: Iterable[Digests]) -> Digests:
    found: dict[MarkKind, list[NDArray[np.int64]]] = {}
    for part in parts:
        for kind, digests in part.items():
            found.setdefault(kind, []).append(digests)
    return {kind: _distinct(np.concatenate(some)) for kind, some in found.items()}


def _distinct(digests: NDArray[np.int64]) -> NDArray[np.int64]:
    digests = np.sort(digests)  # np.unique is many times slower on random 64-bit numbers
    return digests[np.concatenate([[True], digests[1:] != digests[:-1]])[: len(digests)]]
