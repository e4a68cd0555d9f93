"""Where the values of a file lie: its axes and nodes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Axis, Space
from mnobench_files.layouts.mapping import COORDINATES, DOMAIN, Field, Selection, Ticks
from mnobench_files.layouts.views import View

MAX_POINTS = 2**26
UNKNOWN_SENSORS = Axis(name="sensor")
_BLOCK_VALUES = 2**20


def domain(views: Sequence[View]) -> dict[str, View]:
    """The axes of stacked fields, each with a field that has it. Others are constant along it."""
    found: dict[str, View] = {}
    for name in DOMAIN:
        if having := [view for view in views if name in view.axes]:
            found[name] = longest = max(having, key=lambda view: view.count(name))
            for view in having:
                if view.count(name) not in (1, longest.count(name)):
                    raise view.error(f'as many entries along "{name}" as {longest}')
    if math.prod(view.count(name) for name, view in found.items()) > MAX_POINTS:
        raise views[0].error(f"at most {MAX_POINTS:,} points in a function: give a `stride`")
    return found


def points_of(view: View) -> View | None:
    """The coordinates along `point`, with one channel for each."""
    if (key := view.field.points) is None:
        return None
    if "point" not in view.axes:
        raise view.error('an axis "point", since it has `points`')
    rank = len(view.container[key].shape)
    rows = [name for name in ("operator", "sample") if name in view.axes and rank > 2]
    axes = [*rows, "point", "channel"][: 1 if rank == 1 else None]
    if rank != len(axes):
        raise view.container.error(key, f"the axes [point, coordinate], or those after {rows}")
    points = View.of(view.container, Field(key=key, axes=" ".join(axes)), Selection())
    for name in (*rows, "point"):
        if points.full(name) != view.full(name):
            raise points.error(f'as many entries along "{name}" as {view}')
        points = points.along(name, view.pick(name))
    return points


def output_space(y: Sequence[View], grid: Mapping[str, Ticks]) -> tuple[Space, View | None]:
    """The space, and the points of each function if they differ."""
    axes = domain(y)
    points = points_of(axes["point"]) if "point" in axes else None
    if "point" in axes and points is None:
        raise axes["point"].error('`points`, the key of the coordinates along "point"')
    if points is not None and (box := _own_box(points)) is not None:
        if len(axes) > 1:
            raise axes["point"].error('no other coordinate beside "point" where points differ')
        return Space(channels=_channels(y), axes=_box_axes(box, ())), points
    return _fixed(y, axes, grid, strict=True), None


def input_space(views: Sequence[View], grid: Mapping[str, Ticks], v: Space) -> Space:
    """The space of u or alpha. Sensors that the file does not locate are assumed."""
    axes = domain(views)
    if "t" in axes and axes["t"].count("t") == 1:
        del axes["t"]
    if "point" not in axes:
        return _fixed(views, axes, grid, strict=False)
    if points := points_of(axes["point"]):
        if _own_box(points) is not None:
            raise points.error("the same sensors for every sample")
        return _fixed(views, axes, grid, strict=False)
    size = math.prod(view.count(name) for name, view in axes.items())
    if v.points is not None and v.size == size:
        return replace(v, channels=_channels(views))
    axis = v.axes[0] if len(v.axes) == 1 else UNKNOWN_SENSORS
    return Space.on_grid([axis], [size], channels=_channels(views))


def same_points(first: Space, second: Space) -> bool:
    """Whether two spaces have the same nodes up to rounding, or both have none."""
    if first.points is None or second.points is None:
        return first.points is second.points
    if first.points.shape != second.points.shape:
        return False
    tolerance = 3e-7 * first.points.abs().amax(0)
    return bool(((first.points - second.points).abs() <= tolerance).all())


def _channels(views: Sequence[View]) -> int:
    return sum(view.count("channel") for view in views)


def _first(points: View) -> Tensor:
    zero = np.zeros(1, np.int64)
    return torch.from_numpy(points.read(zero, zero)).flatten(0, -2).double()


def _own_box(points: View) -> Tensor | None:
    """The corners [2, D] around all points, unless every function has the same ones."""
    first, width = _first(points), points.count("sample")
    if first.numel() == 0:
        return None
    rows = np.arange(points.count("operator") * width)
    box, shared = torch.stack(first.aminmax(dim=0)), True
    step = max(1, _BLOCK_VALUES // first.numel())
    for block in np.split(rows, rows[step::step]):
        values = torch.from_numpy(points.read(*np.divmod(block, width))).flatten(1, -2)
        shared = shared and bool((values == first).all())
        box = torch.stack(torch.cat([box, values.flatten(0, 1)]).aminmax(dim=0))
    return None if shared else box


def _box_axes(box: Tensor, taken: Sequence[str]) -> tuple[Axis, ...]:
    names = [name for name in "xyz" if name not in taken] + [f"x{d}" for d in range(box.shape[1])]
    ends = zip(names, *box.tolist(), strict=False)
    return tuple(Axis(name=name, extent=(low, high)) for name, low, high in ends)


def _fixed(
    views: Sequence[View], found: Mapping[str, View], grid: Mapping[str, Ticks], *, strict: bool
) -> Space:
    axes: list[Axis] = []
    points, rising = torch.zeros(1, 0, dtype=torch.float64), "point" not in found
    for name, view in found.items():
        if name in COORDINATES:
            axis, nodes = _nodes(view, name, grid.get(name, Ticks()), strict)
            rising = rising and bool((nodes.diff() > 0).all())
            axes, nodes = [*axes, axis], nodes[:, None]
        elif scattered := points_of(view):
            nodes = _first(scattered)
            axes += _box_axes(torch.stack([nodes.amin(0), nodes.amax(0)]), list(found))
        points = torch.cat([points.repeat_interleave(len(nodes), 0), nodes.tile(len(points), 1)], 1)
    space = Space(channels=_channels(views), axes=tuple(axes))
    if axes and rising:  # a grid for certain, which saves the sorts of `at`
        return replace(space, points=points, grid=tuple(v.count(n) for n, v in found.items()))
    return space.at(points)


def _nodes(view: View, name: str, ticks: Ticks, strict: bool) -> tuple[Axis, Tensor]:
    """Unless `strict`, an axis of another length than its coordinates spans their extent."""
    size, periodic = view.full(name), bool(ticks.periodic)
    extent = ticks.extent or (0.0, size - 1.0 if name == "t" else 1.0)
    nodes = None
    if ticks.key:
        nodes = _coordinates(view, ticks.key)
        # Some of PDEBench's solvers write one time too many.
        if len(nodes) == size or (name == "t" and len(nodes) == size + 1):
            nodes = nodes[:size]
        elif strict:
            raise view.container.error(ticks.key, f'{size} nodes, for "{name}" in {view}')
        low, high = nodes.min().item(), nodes.max().item()
        extent = (low, high + periodic * (high - low) / max(1, len(nodes) - 1))
    if nodes is None or len(nodes) != size:
        endpoint = not periodic if ticks.endpoint is None else ticks.endpoint
        nodes = Axis(extent=extent, periodic=not endpoint).nodes(size)
    pick = view.pick(name)
    nodes = nodes[pick.start : pick.stop : pick.step]
    if not periodic or len(pick) < len(range(size)[:: pick.step]):
        extent, periodic = (nodes.min().item(), nodes.max().item()), False
    return Axis(name=name, extent=extent, periodic=periodic), nodes


def _coordinates(view: View, key: str) -> Tensor:
    container = view.container
    if not container[key].numeric or not 0 < math.prod(container[key].shape) <= MAX_POINTS:
        raise container.error(key, "a vector of coordinates")
    rows = np.atleast_2d(container.values(key).astype(np.float64).squeeze())
    if rows.ndim > 2 or not np.isfinite(rows).all() or (rows != rows[0]).any():
        raise container.error(key, "one vector of finite coordinates for all samples")
    return torch.from_numpy(rows[0])
