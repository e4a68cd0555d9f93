"""A few numbers that identify the test targets, so that records can be checked for equal data."""

from functools import lru_cache

import torch
from torch import Tensor

from mnobench.api import Streams
from mnobench.scoring.keeping import keep


class Checksums:
    """Call `add` with the targets of each block of the test split, and then `fields`."""

    def __init__(self) -> None:
        self._moments = torch.zeros(3, dtype=torch.float64)
        self._projections: list[Tensor] = []

    def add(self, y: Tensor) -> None:
        y = y.double()
        self._moments.add_(y.new_tensor([y.numel(), *(y.norm(p) ** p for p in (1, 2))]))
        # Sums with random signs change when the targets are shifted or mirrored. Norms do not.
        keep(self._projections, y.flatten(0, 1).flatten(1) @ _signs(y.shape[2:].numel()))

    def fields(self) -> dict[str, list[float]]:
        """The fields of a record: the means of |y| and y^2, and four random projections of y."""
        moments, projections = self._moments, torch.cat(self._projections)
        signs = Streams.seeded("functions").uniform(*projections.shape, low=-1).sign()
        return {
            "test_fingerprint": (moments[1:] / moments[0]).tolist(),
            "test_sketch": ((signs * projections).sum(0) / (moments[2].sqrt() or 1)).tolist(),
        }


@lru_cache(maxsize=1)
def _signs(size: int) -> Tensor:
    return Streams.seeded("points").uniform(size, 4, low=-1).sign()
