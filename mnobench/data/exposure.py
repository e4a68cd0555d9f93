"""Gathers the marks of a data set's splits: for a model's account, and to find the new rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from mnobench.api import Draw, GeneratedFamily
from mnobench.api.marks import Marks
from mnobench.data.split import SplitData
from mnobench.storage.seen import Seen, marks_of, new_rows


@dataclass(frozen=True, eq=False)
class Exposure:
    train: SplitData
    validation: SplitData
    _kept: dict[tuple[Seen, Draw], Tensor | None] = field(default_factory=dict)

    @cached_property
    def training(self) -> Seen:
        """All that the training and validation splits show a model."""
        drawn = (
            marks_of(block, contents=not self._from_files)
            for split in (self.train, self.validation)
            for block in split.as_held()
        )
        spec, train = self.train.drawer.spec, self.train.request
        if spec.card.choose != "random":
            train = replace(train, n_alpha=spec.pool)
        stated = (self._stated(request) for request in (train, self.validation.request))
        return Seen.of([*drawn, *filter(None, stated)])

    def kept(self, earlier: Seen, split: SplitData) -> Tensor | None:
        """Which rows of a split are new to a model that has seen `earlier` and was fitted here.

        None stands for all rows.
        """
        spec = split.drawer.spec
        # Each split of a generated family has random streams of its own.
        if type(spec.family.component).draw is GeneratedFamily.draw:
            return None
        if not spec.family.foreign and (spec.generated or not earlier.digests):
            return None
        if (key := (earlier, split.request)) not in self._kept:
            seen = earlier if self._from_files else earlier | self.training
            new = new_rows(len(split), self._marks(split), seen, self._recurring)
            self._kept[key] = None if new.all() else torch.from_numpy(new)
        return self._kept[key]

    def _marks(self, split: SplitData) -> Iterator[Marks]:
        start, contents = 0, not (self._from_files or split.drawer.spec.generated)
        for block in split.as_held():
            yield marks_of(block, start, contents=contents)
            start += len(block)
        yield self._stated(split.request, related=True) or {}

    @cached_property
    def _recurring(self) -> Seen:
        """The marks that a family's training split has, but for those that name one sample."""
        own, naming = self.training, "rows" if self._from_files else "samples"
        if self._from_files:  # the whole split, whatever part of it the card trains on
            size = self.train.drawer.spec.family.component.size("train") or 0
            own |= Seen.of([self._stated(replace(self.train.request, n_alpha=size)) or {}])
        return Seen({kind: digests for kind, digests in own.digests.items() if kind != naming})

    @cached_property
    def _from_files(self) -> bool:
        return self._stated(replace(self.train.request, n_alpha=1)) is not None

    def _stated(self, request: Draw, *, related: bool = False) -> Marks | None:
        needs, family = self.train.drawer.watch.needs, self.train.drawer.spec.family.component
        files = {path: sha256 for path, (_, sha256) in zip(needs.paths, needs.files, strict=True)}
        return family.marks(replace(request, total=request.n_alpha), files, related=related)
