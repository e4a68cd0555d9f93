"""The coordinates that a file stores, and where they are measured from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mnobench.api import Space
from mnobench_files.layouts.mapping import Field, Selection
from mnobench_files.layouts.views import ROWS, Indices, Real, View, in_blocks

MAX_POINTS = 2**26
_EPSILON = 2.0**-23

Numbers = NDArray[np.float64]


@dataclass
class Origins:
    """The origin of each coordinate. A data set's first file sets them for all its other files."""

    shifts: dict[str, Numbers] = field(default_factory=dict)
    clocks: dict[str, Numbers] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    """Warnings about changed coordinates, by the kind of change."""
    kept: tuple[bool, ...] = ()
    """Which coordinates of scattered points are kept, if some are the same everywhere."""
    own_meshes: bool = False
    """Whether each trajectory has its own nodes, so that they are not stored for every time."""
    spaces: dict[bytes, Space] = field(default_factory=dict)
    """The spaces that have been made, by their nodes, so that equal files share one."""

    def shifted(self, name: str, values: Numbers) -> Numbers:
        """Coordinates [..., D], less their minimum if float32 could not otherwise resolve them."""
        key = f"{name} {values.shape[-1]}"
        if key not in self.shifts:
            self.shifts[key] = np.array([_origin(c) for c in np.moveaxis(values, -1, 0)])
            if self.shifts[key].any():
                start = ", ".join(f"{value:.15g}" for value in self.shifts[key])
                said = f"{name} is measured from {start}, since float32 would blur its nodes"
                self.notes["origin"] = "; ".join(filter(None, [self.notes.get("origin"), said]))
        return values - self.shifts[key]

    def aligned(self, name: str, nodes: Numbers) -> Numbers:
        """Shifts nodes so that they start where the first file's nodes do."""
        first = self.clocks.setdefault(name, nodes)
        if nodes[0] == first[0]:
            return nodes
        self.notes["clock"] = f"{name} counts from the first frame of each file"
        moved, count = nodes - nodes[0] + first[0], min(len(nodes), len(first))
        if _same_steps(np.stack([nodes[:count], first[:count]])):
            moved[:count] = first[:count]
        return moved


def _origin(values: Numbers) -> float:
    distinct = np.unique(values)
    span, size = np.ptp(distinct), np.abs(distinct).max()
    blurred = (
        len(distinct) > 1 and size > 10 * span and _EPSILON * size > 0.01 * span / len(distinct)
    )
    return float(distinct[0]) if blurred else 0.0


def _same_steps(rows: Numbers) -> bool:
    """Whether rows differ only in where they start, up to rounding."""
    steps = rows - rows[:, :1]
    tolerance = min(4 * _EPSILON * np.abs(rows).max(), 0.1 * np.abs(steps).max() / rows.shape[1])
    return bool((np.abs(steps - steps[0]) <= tolerance).all())


def vector(view: View, key: str, *, relative: bool) -> Numbers:
    """The nodes of one axis."""
    file = view.container
    if file[key].dtype.kind not in "biuf" or not 0 < math.prod(file[key].shape) <= MAX_POINTS:
        raise file.error(key, "a vector of coordinates")
    rows = np.atleast_2d(file.values(key).astype(np.float64).squeeze())
    usable = rows.ndim == 2 and np.isfinite(rows).all()
    if not usable or not (_same_steps(rows) if relative else (rows == rows[0]).all()):
        hint = ", or `relative: true` in `grid`" * bool(usable and _same_steps(rows))
        raise file.error(key, f"one vector of finite coordinates for all samples{hint}")
    return rows[0]


@dataclass(frozen=True)
class Points:
    """The coordinates along `point`, stored as one array or as one array for each dimension."""

    views: Sequence[View]
    origins: Origins
    real: Real | None = None

    def read(self, operators: Indices, samples: Indices) -> Tensor:
        """The coordinates [n, Q, D] of some samples, in float32."""
        parts = [view.read(operators, samples, np.float64, self.real) for view in self.views]
        values = np.concatenate([p[:, 0, 0, 0, 0] for p in parts], 2)
        if (kept := self.origins.kept) and len(kept) == values.shape[2]:
            values = values[..., np.array(kept)]
        return torch.from_numpy(self.origins.shifted("point", values.astype(np.float64))).float()

    def first(self) -> Tensor:
        zero = np.zeros(1, np.int64)
        return self.read(zero, zero)[0].double()

    def own_box(self) -> Tensor | None:
        """The bounding box [2, D] of all points, or None if every function has the same points."""
        first = self.first()
        if first.numel() == 0:
            return None
        operators, width = (max(view.count(axis) for view in self.views) for axis in ROWS)
        box, shared = torch.stack(first.aminmax(dim=0)), not self.origins.own_meshes
        for block in in_blocks(np.arange(operators * width), first.numel()):
            values = self.read(*np.divmod(block, width))
            shared = shared and bool((values == first).all())
            box = torch.stack(torch.cat([box, values.flatten(0, 1)]).aminmax(dim=0))
        return None if shared else box


def points_of(view: View, origins: Origins) -> Points | None:
    if not (keys := view.field.point_keys):
        return None
    if "point" not in view.axes:
        raise view.error('an axis "point", since it has `points`')
    return Points([located(view, key) for key in keys], origins)


def located(view: View, key: str) -> View:
    """A view of an array of values for each point of `view`, with axes inferred from its shape."""
    file, rows = view.container, [name for name in ROWS if name in view.axes]
    like = [name for name in view.axes if name in (*ROWS, "point")]
    shape, count = file[key].shape, view.full("point")
    orders = [["point"], ["point", "channel"], like, ["channel", "point"]]
    orders += [[*rows, "point", "channel"], [*rows, "channel", "point"]]
    if "operator" in rows:  # each operator has a mesh, which its samples share
        orders += [["operator", "point", "channel"], ["operator", "point"]]
    # The order of the view itself, with the coordinate anywhere: [point, coordinate, sample].
    own = [[*like[:i], "channel", *like[i:]] for i in range(len(like) + 1)]
    orders = (
        [*orders, *own] if like[-1] == "point" else [*orders[:4], *own[:-1], *orders[4:], own[-1]]
    )
    if len(shape) == 2 and shape[0] == count and shape[1] > 3:
        orders.insert(0, like)  # more than 3 columns are likelier points than dimensions

    def fits(axes: list[str]) -> bool:
        pairs = zip(axes, shape, strict=False)
        return len(axes) == len(shape) and all(
            a == "channel" or view.full(a) == n for a, n in pairs
        )

    if (axes := next(filter(fits, orders), None)) is None:
        usual = ["point", "channel"] if len(shape) <= 2 else [*rows, "point", "channel"]
        if len(shape) == len(like) + 1 > 2 and like[-1] != "point":
            raise file.error(key, f"the axes {like} of {view}, and one for the coordinate")
        if len(shape) > len(usual) or 2 < len(shape) < len(usual):
            raise file.error(key, f"the axes [point, coordinate], or those after {rows}")
        pairs = zip(usual, shape, strict=False)
        wrong = next((a for a, n in pairs if a != "channel" and view.full(a) != n), "point")
        raise file.error(key, f'as many entries along "{wrong}" as {view}')
    points = View.of(file, Field(key=key, axes=" ".join(axes)), Selection())
    for name in (name for name in axes if name != "channel"):
        points = points.along(name, view.pick(name))
    return points
