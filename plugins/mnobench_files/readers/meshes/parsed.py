"""What a mesh library finds in one time step of a file. The child process needs only this."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Keys = Collection[str] | None
"""The arrays that a card uses, or None for all."""

# By a cell's dimension and its number of corners, in the order that Gmsh and PLY have.
_SIMPLICES = {
    (1, 2): [[0, 1]],
    (2, 3): [[0, 1, 2]],
    (2, 4): [[0, 1, 2], [0, 2, 3]],
    (3, 4): [[0, 1, 2, 3]],
    (3, 5): [[0, 1, 2, 4], [0, 2, 3, 4]],
    (3, 6): [[0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5]],
    (3, 8): [[0, 6, a, b] for a, b in pairwise([1, 2, 3, 7, 4, 5, 1])],
}


def stamp_of(path: Path) -> tuple[int, int]:
    """It changes with the file, so that an open reader can be kept for the next step."""
    status = path.stat()
    return status.st_size, status.st_ctime_ns


class UnsupportedError(Exception):
    """The file is of a kind that cannot be read. The message says which."""


@dataclass
class Parsed:
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    """Why each further key cannot be read."""
    channels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of the components, for the arrays that have any."""
    grids: dict[str, dict[str, int]] = field(default_factory=dict)
    """For a structured mesh: each field's length along each axis, the fastest first."""

    def add_times(self, times: Sequence[float], step: int) -> None:
        if len(times):
            self.arrays["attrs/time"] = np.array(times[step], float)
        if len(times) > 1:
            self.arrays["attrs/times"] = np.array(times, float)

    def add_cells(self, dimension: int, blocks: Sequence[NDArray[Any]]) -> None:
        """Adds `cells`, from the corners [K, n] of each kind of cell of the highest dimension."""
        if odd := [b.shape[1] for b in blocks if (dimension, b.shape[1]) not in _SIMPLICES]:
            self.faults["cells"] = f"areas are not supported for cells of {odd[0]} nodes"
        elif blocks:
            pieces = [
                b[:, corners] for b in blocks for corners in _SIMPLICES[dimension, b.shape[1]]
            ]
            self.arrays.setdefault("cells", np.concatenate(pieces))
