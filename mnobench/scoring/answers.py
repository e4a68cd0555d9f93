"""Caches a model's predictions on whole splits, so that several bounds can share them."""

from collections.abc import Iterator

from torch import Tensor

from mnobench.api import Draw, Samples
from mnobench.data.split import SplitData
from mnobench.scoring.fitted import Fitted, unpadded

_KEPT_VALUES = 2**25


class Answers:
    """Keeps the predictions that are made first, up to a fixed number of values."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self._kept: dict[tuple[Draw, int], Tensor] = {}
        self._room = _KEPT_VALUES

    def on(self, split: SplitData) -> Iterator[tuple[Tensor, Samples]]:
        """Like `Fitted.predictions`, for all blocks of a split."""
        pieces = (piece for block in split.blocks() for piece in self.fitted.pieces(block))
        for index, piece in enumerate(pieces):
            if (prediction := self._kept.get((split.request, index))) is None:
                prediction = self.fitted.predict(piece)
                if prediction.numel() <= self._room:
                    self._kept[split.request, index] = prediction
                    self._room -= prediction.numel()
            yield from unpadded(prediction.clone(), piece)
