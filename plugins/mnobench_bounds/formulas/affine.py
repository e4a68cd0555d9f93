"""The weights and biases of a network, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Affine:
    """z -> W z + b"""

    W: NDArray[np.float64]
    b: NDArray[np.float64]


def chain(Ws: Sequence[ArrayLike], bs: Sequence[ArrayLike] | None = None) -> list[Affine]:
    """Layers in float64, checked to fit each other. Without `bs` the biases are zero."""
    weights = [np.asarray(W, dtype=float) for W in Ws]
    if any(after.shape[1] != len(before) for before, after in pairwise(weights)):
        raise ValueError("expected each matrix to have as many columns as the one before has rows")
    biases = [np.zeros(len(W)) for W in weights] if bs is None else bs
    if [np.shape(b) for b in biases] != [W.shape[:1] for W in weights]:
        raise ValueError("bs: expected one number for each row of each matrix")
    return [Affine(W, np.asarray(b, dtype=float)) for W, b in zip(weights, biases, strict=True)]


def widths(layers: Sequence[Affine]) -> list[int]:
    """From the input to the output."""
    return [layers[0].W.shape[1], *(len(layer.W) for layer in layers)]
