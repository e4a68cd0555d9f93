"""One split of a data set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from mnobench.api import Draw, Samples
from mnobench.api.data import copied
from mnobench.data import mapping
from mnobench.data.drawing import Drawer
from mnobench.isolation import stamp
from mnobench.storage.samples import arrays, size_in_bytes

_PIECE_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class SplitData:
    """A lazily drawn split. Its rows are operators, or functions if the split is by function."""

    request: Draw
    drawer: Drawer
    noise: Callable[[Samples], Samples] | None = None
    kept: Tensor | None = None
    """Which rows of the request it has, or None if it has all."""

    def __len__(self) -> int:
        return self.request.n_alpha if self.kept is None else int(self.kept.sum())

    def blocks(self) -> Iterator[Samples]:
        """All rows in order, in pieces of bounded size."""
        return map(self.noise, self._drawn()) if self.noise else self._drawn()

    def _drawn(self, most: int | None = None) -> Iterator[Samples]:
        if self.kept is None:
            yield from self.drawer.blocks(self.request, most)
            return
        rows, start = self.kept.nonzero()[:most, 0], 0
        for block in self.drawer.blocks(self.request, int(rows[-1]) + 1) if len(rows) else ():
            own = rows[(rows >= start) & (rows < start + len(block))] - start
            start += len(block)
            if len(own):
                yield block[own]

    def read(self, *, writable: bool = False) -> Samples:
        """Returns all rows in new tensors. A large split is memory-mapped from disk.

        A mapped split may be read-only, unless `writable` is set or a plugin's component is in use.
        """
        blocks = self.blocks()
        first = next(blocks)
        size = size_in_bytes(first) * len(self) // len(first)
        if size <= mapping.HELD_BYTES:
            return Samples.join([first, *blocks])
        watch, spec = self.drawer.watch, self.drawer.spec
        chosen = self.request.split == "train" and (spec.card.choose, spec.pool)
        noise = self.noise and (spec.card.noise, spec.card.outliers, spec.card.outlier_size)
        return mapping.mapped_split(
            self.drawer.cache or watch.checked_cache(),
            self.drawer.key(self.request, noise, chosen, self.kept),
            self.blocks,
            rows=len(self),
            size=size,
            shared=first.inputs.shared,
            writable=writable or bool(watch.foreign),
        )

    def dense(self) -> Samples:
        """Returns all rows, and keeps them for later calls."""
        return self._held[0]

    def as_held(self) -> Iterator[Samples]:
        """All rows in pieces, for their ids and inputs. Rows in memory are not drawn again."""
        if "_held" not in vars(self):
            return self._drawn()
        return self.dense().chunks(max(1, _PIECE_VALUES // (self.dense().inputs.u[0].numel() or 1)))

    @property
    def ids(self) -> Tensor:
        """The ids of all functions, as one vector."""
        ids = (block.ids.flatten() for block in self.as_held())
        return torch.cat([torch.zeros(0, dtype=torch.int64), *ids])

    def first(self, rows: int) -> Samples:
        """The first `rows` rows without noise. The other rows are not drawn."""
        return Samples.join(list(self._drawn(rows)))

    def shares_points(self) -> bool:
        # A single function looks shared whatever its points are, so it takes two to tell.
        return self.first(2).inputs.shared

    def clean(self) -> Self:
        """The same split without the card's noise."""
        return replace(self, noise=None) if self.noise else self

    def at_points_of(self, other: "SplitData") -> Self:
        """The same split with the number and kind of query points that another split has."""
        request = replace(self.request, n_x=other.request.n_x, points=other.request.points)
        return replace(self, request=request)

    def drop_altered(self) -> bool:
        """Drops the kept rows if they have been written to. Returns whether it did."""
        if altered := "_held" in vars(self) and _stamp(self.dense()) != self._held[1]:
            del vars(self)["_held"]
        return altered

    @cached_property
    def _held(self) -> tuple[Samples, list[object]]:
        samples = self.read()
        return samples, _stamp(samples)

    # These two make it a data set for torch's loader.
    def __getitem__(self, row: int) -> Samples:
        return self.__getitems__([row])[0]

    def __getitems__(self, rows: Sequence[int]) -> list[Samples]:
        return [copied(self.dense()[torch.as_tensor(rows)])]


def _stamp(samples: Samples) -> list[object]:
    return stamp(*(value for _, value, _ in arrays(samples) if isinstance(value, Tensor)))
