"""The mesh that u or y of one file lies on: its nodes, which of them are real, and their areas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mnobench.api import node_areas
from mnobench.api.data import resized
from mnobench_files.layouts.coordinates import Points, located
from mnobench_files.layouts.views import Indices, View, in_blocks
from mnobench_files.readers.errors import read_errors


@dataclass(frozen=True, kw_only=True)
class Mesh:
    views: Sequence[View]
    """The arrays whose values lie on this mesh."""
    points: Points
    lengths: Mapping[str, NDArray[np.int64]]
    """For each key of a padded stack, the number of points of each part."""

    @cached_property
    def _view(self) -> View:
        listed = [view for view in self.views if "point" in view.axes]
        view = next((view for view in listed if view.field.mesh_keys), listed[0])
        for other in listed:
            first, second = (self.lengths.get(each.field.key, ()) for each in (view, other))
            if not np.array_equal(first, second):
                raise other.error(f"as many points as {view} in every sample")
        if view.field.cells and view.count("point") < view.full("point"):
            raise view.error("all its points, without a stride or slice, since it has `cells`")
        if view.field.cells and view.field.key.startswith(f"{view.field.cells}/"):
            raise view.error(
                "a field on the nodes, since `cells` gives areas to nodes",
                "This one lies on the cells: leave `cells` out, or give `weights`",
            )
        return view

    @property
    def has_areas(self) -> bool:
        return bool(self._view.field.cells or self._view.field.weights)

    @property
    def is_padded(self) -> bool:
        field = self._view.field
        return field.key in self.lengths or bool(field.mask or field.weights)

    def real(self, operators: Indices, samples: Indices) -> NDArray[np.bool_]:
        """[n, Q]: true for real nodes, and false for padding."""
        return self._marks(operators, samples) > 0

    def _marks(self, operators: Indices, samples: Indices) -> NDArray[np.floating]:
        view = self._view
        marks: NDArray[np.floating] = np.ones((len(samples), view.count("point")), np.float32)
        if key := view.field.weights or view.field.mask:
            stored = located(view, key)
            marks = stored.read(operators, samples).reshape(len(samples), -1)
            if marks.shape[1] != view.count("point") or (marks < 0).any():
                raise stored.error(f"one number of 0 or more for each point of {view}")
        if (lengths := self.lengths.get(view.field.key)) is not None:
            own = lengths[self._parts(operators, samples)]
            marks = marks * (np.array(view.pick("point")) < own[:, None])
        if not marks.any(1).all():
            raise view.error("one or more real points in every sample")
        return marks

    def _parts(self, operators: Indices, samples: Indices) -> Indices:
        """The place of each sample along the first axis of the array."""
        view = self._view
        return np.array(view.picks[0])[operators if view.axes[0] == "operator" else samples]

    def weights(self, operators: Indices, samples: Indices) -> Tensor:
        """The weights [n, Q, 1] of the nodes: their areas if known or else 1, and 0 for padding."""
        marks = torch.from_numpy(self._marks(operators, samples))
        if not self._view.field.cells:
            return (marks if self.has_areas else marks.sign())[..., None]
        nodes = self.nodes.read(operators, samples)
        pairs = zip(nodes, self.cells(operators, samples), strict=True)
        areas = torch.stack([node_areas(*pair) for pair in pairs]).float()
        # A node outside every cell gets a tiny area, since 0 would mark it as padding.
        return (areas.maximum(1e-12 * areas.amax(1, keepdim=True)) * marks)[..., None]

    def cells(self, operators: Indices, samples: Indices) -> list[Tensor]:
        """The corners [K, 2 to 4] of each sample's cells, or nothing if they are not known."""
        view = self._view
        if (key := view.field.cells) is None:
            return []
        file, array = view.container, view.container[key]
        if len(array.shape) == 2:
            stored = [file.values(key)] * len(samples)
        elif len(array.shape) != 3 or array.shape[0] != view.array.shape[0]:
            raise file.error(key, f"the axes [cell, corner], or those for each sample of {view}")
        else:
            opener: Any = array.parts or array.open
            with read_errors(f"{file.path}: {key}"), opener() as source:
                get = source if array.parts else lambda i: source[i : i + 1, :, :][0]
                stored = [np.asarray(get(i)[:, :]) for i in self._parts(operators, samples)]
        sizes = self.real(operators, samples).sum(1)
        return [self._checked(key, cells, n) for cells, n in zip(stored, sizes, strict=True)]

    def _checked(self, key: str, cells: NDArray[np.number], nodes: int) -> Tensor:
        cells = cells.T if cells.shape[1] > 4 >= len(cells) else cells
        corners = np.nan_to_num(cells).astype(np.int64)
        if corners.size and corners.min() == 1 and corners.max() == nodes:  # as MATLAB counts
            cells, corners = cells - 1, corners - 1
        inside = corners.size and (corners == cells).all() and corners.min() >= 0
        if not (inside and corners.max() < nodes and 2 <= corners.shape[1] <= 4):
            expected = f"2 to 4 corners for each cell, as numbers of the {nodes:,} nodes"
            raise self._view.container.error(key, expected)
        used = [len(np.unique(column)) for column in corners.T]
        if len(used) == 4 and 5 * used[3] < min(used[:3]):
            raise self._view.container.error(
                key,
                "only corners, but the fourth entry of each cell looks like a subdomain's number",
                "MATLAB's `t` has one: save `t(1:3, :)` instead",
            )
        return torch.from_numpy(corners)

    @cached_property
    def nodes(self) -> Points:
        """The mesh's points, with any padding replaced by a real point."""
        return replace(self.points, real=self.real) if self.is_padded else self.points

    def own_box(self) -> Tensor | None:
        """The bounding box [2, D] of all nodes, or None if there is just one unpadded mesh."""
        box = self.nodes.own_box()
        if box is None and self.is_padded:
            operators, width, points = map(self._view.count, ("operator", "sample", "point"))
            blocks = in_blocks(np.arange(operators * width), points)
            if not all(self.real(*np.divmod(block, width)).all() for block in blocks):
                return torch.stack(self.nodes.first().aminmax(dim=0))
        return box


def packed(weights: Tensor, size: int, *values: Tensor) -> list[Tensor]:
    """Moves the real points first, and pads to `size` points by repeating them with weight 0."""
    every, padding = [t.expand(len(weights), -1, -1) for t in (weights, *values)], weights == 0
    if (padding[:, :-1] & ~padding[:, 1:]).any():
        order = padding.to(torch.uint8).argsort(dim=1, stable=True)
        every = [t.take_along_dim(order, 1) for t in every]
    return resized(every[0], size, *every[1:])
