"""Random numbers that belong to a sample, not to the order in which samples are drawn."""

import hashlib
import math
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))  # a shift, and a factor


def _derive(keys: NDArray[np.uint64], counters: ArrayLike) -> NDArray[np.uint64]:
    """The outputs [*keys, counters] of SplitMix64 generators that start at `keys`."""
    z = keys[..., None] + (np.asarray(counters).astype(np.uint64) + np.uint64(1)) * _GOLDEN
    for shift, factor in _ROUNDS:
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return z


def _origin(z: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The keys of the generators whose first outputs are `z`."""
    for shift, factor in reversed(_ROUNDS):
        z = z * np.uint64(pow(factor, -1, 2**64))
        z = z ^ (z >> np.uint64(shift)) ^ (z >> np.uint64(2 * shift))
    return z - _GOLDEN


def _digest(label: object) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(repr(label).encode()).digest()[:8]))


class Streams:
    """One independent random stream for each sample of a batch.

    Every method returns float64 values of shape [*batch, *shape]. What a sample gets depends on
    its key and on the calls made so far, never on which other samples are in the batch.
    """

    def __init__(self, keys: NDArray[np.uint64], device: str | torch.device = "cpu") -> None:
        self.keys = keys
        self.device = device
        self._calls = 0

    @classmethod
    def seeded(cls, *seed: int | str, device: str | torch.device = "cpu") -> Self:
        """A single stream, with an empty batch shape."""
        return cls(np.array(_digest(seed)), device)

    def spawn(self, indices: ArrayLike) -> Self:
        """A child of every stream for each index, along a new last batch axis."""
        return type(self)(_derive(self.fork("children").keys, indices), self.device)

    def parents(self) -> Self:
        """The streams whose first children these are."""
        return type(self)(_origin(_origin(self.keys)) ^ _digest("children"), self.device)

    def fork(self, label: int | str) -> Self:
        """Independent streams of the same batch shape, for another purpose."""
        return type(self)(_derive(np.asarray(self.keys ^ _digest(label)), [0])[..., 0], self.device)

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        self._calls += 1
        bits = _derive(self.fork(self._calls).keys, np.arange(math.prod(shape)))
        unit = ((bits >> np.uint64(12)) + 0.5) / 2.0**52  # never exactly 0 or 1
        values = torch.from_numpy(low + (high - low) * unit)
        return values.reshape((*self.keys.shape, *shape)).to(self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.special.ndtri(self.uniform(*shape))

    def integers(self, *shape: int, below: int) -> Tensor:
        """Whole numbers (int64) from 0 to `below` - 1."""
        return self.uniform(*shape, high=below).long().clamp_(max=below - 1)
