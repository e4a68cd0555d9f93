"""Keeps a model's predictions on whole splits, so that scores, examples and bounds share them."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mnobench.api import Draw, Samples
from mnobench.data.split import SplitData
from mnobench.scoring.fitted import Fitted, unpadded

KEPT_VALUES = 2**25

Pairs = Iterator[tuple[Tensor, Samples]]


class Answers:
    """Keeps the first predictions that are made on one data set, up to a fixed number of values."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self._kept: dict[tuple[Draw, int, int], Tensor] = {}
        self._room = KEPT_VALUES

    def on(self, split: SplitData) -> Pairs:
        """Like `Fitted.predictions`, for all blocks of a split."""
        return (pair for _, pairs in self.by_block(split) for pair in pairs)

    def by_block(self, split: SplitData) -> Iterator[tuple[Samples, Pairs]]:
        for index, block in enumerate(split.blocks()):
            yield block, self._on_block(block, split.request, index)

    def _on_block(self, block: Samples, request: Draw, number: int) -> Pairs:
        for index, piece in enumerate(self.fitted.pieces(block)):
            if (prediction := self._kept.get((request, number, index))) is None:
                prediction = self.fitted.predict(piece)
                if prediction.numel() <= self._room:
                    self._kept[request, number, index] = prediction
                    self._room -= prediction.numel()
            yield from unpadded(prediction.to(torch.float64, copy=True), piece)
