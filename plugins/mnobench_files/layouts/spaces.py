"""Builds the `Space` of alpha, u and y from a file's axes and coordinates."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Axis, Space
from mnobench_files.layouts.coordinates import MAX_POINTS, Origins, Points, points_of, vector
from mnobench_files.layouts.mapping import COORDINATES, DOMAIN, Ticks
from mnobench_files.layouts.meshes import Mesh
from mnobench_files.layouts.views import Indices, View

UNKNOWN_SENSORS = Axis(name="sensor")


def domain(views: Sequence[View], *, resample: bool = False) -> dict[str, View]:
    """For each axis of some stacked fields, the field that is longest along it.

    The other fields must be as long, or constant along that axis. With `resample` they may also be
    shorter, unless they have `points`.
    """
    found: dict[str, View] = {}
    for name in DOMAIN:
        if having := [view for view in views if name in view.axes]:
            found[name] = longest = max(having, key=lambda view: view.count(name))
            located = name == "point" and any(view.field.points for view in having)
            for view in having:
                if view.count(name) not in (1, longest.count(name)) and (located or not resample):
                    hint = ", or no `points` for either" * resample
                    raise view.error(f'as many entries along "{name}" as {longest}{hint}')
    if math.prod(view.count(name) for name, view in found.items()) > MAX_POINTS:
        raise views[0].error(f"at most {MAX_POINTS:,} points in a function: give a `stride`")
    return found


def same_points(first: Space, second: Space) -> bool:
    """Whether two spaces have the same nodes up to rounding, or both have none."""
    if first.points is None or second.points is None or first.points is second.points:
        return first.points is second.points
    if first.points.shape != second.points.shape:
        return False
    tolerance = 3e-7 * first.points.abs().amax(0)
    return bool(((first.points - second.points).abs() <= tolerance).all())


@dataclass(frozen=True)
class Locator:
    """Finds the spaces of one file."""

    grid: Mapping[str, Ticks]
    origins: Origins
    lengths: Mapping[str, Indices]

    def mesh(self, views: Sequence[View], otherwise: Points | None = None) -> Mesh | None:
        """The mesh of fields along "point", from their own `points` or else from `otherwise`."""
        if (view := domain(views, resample=True).get("point")) is None:
            return None
        view = next((v for v in views if v.field.points), view)
        points = points_of(view, self.origins) or otherwise
        return Mesh(views=views, points=points, lengths=self.lengths) if points else None

    def output(self, y: Sequence[View], mesh: Mesh | None) -> Space:
        axes = domain(y)
        if "point" in axes and mesh is None:
            raise axes["point"].error('`points`, the key of the coordinates along "point"')
        space = self._own(y, axes, mesh) or self._fixed(y, axes, strict=True)
        if mesh and mesh.has_areas and axes.keys() - {"point", "t"}:
            raise axes["point"].error('no axis of space beside "point", since it has areas')
        if mesh and space.points is None and not (mesh.is_padded or mesh.has_areas or "t" in axes):
            # Every function has equally many points and no areas, so no weights are needed.
            space = replace(space, most=0)
        return replace(space, areas=bool(mesh and mesh.has_areas))

    def _own(
        self, views: Sequence[View], axes: Mapping[str, View], mesh: Mesh | None
    ) -> Space | None:
        """The space of functions that each have their own nodes, or None if they share them."""
        if mesh is None or (box := mesh.own_box()) is None:
            return None
        if axes.keys() - {"point", "t"}:
            raise axes["point"].error('no axis of space beside "point" where points differ')
        time = [self._nodes(axes["t"], "t", strict=True)[0]] if "t" in axes else []
        most = math.prod(view.count(name) for name, view in axes.items())
        return Space(channels=_channels(views), axes=(*time, *self._box_axes(box, ())), most=most)

    def times(self, views: Sequence[View]) -> Tensor:
        return self._nodes(domain(views)["t"], "t", strict=True)[1]

    def descending(self, views: Sequence[View]) -> list[str]:
        """The axes of space along which the file's coordinates fall. They are read in reverse."""
        found = domain(views, resample=True)
        keys = {name: self.grid.get(name, Ticks()) for name in COORDINATES[1:] if name in found}
        steps = {
            name: np.diff(vector(found[name], ticks.key, relative=bool(ticks.relative)))
            for name, ticks in keys.items()
            if ticks.key
        }
        return [name for name, own in steps.items() if own.size and (own < 0).all()]

    def input(self, views: Sequence[View], v: Space, mesh: Mesh | None) -> Space:
        """The space of u or alpha. Sensors that the file does not locate are assumed."""
        axes = domain(views, resample=True)
        if "t" in axes and axes["t"].count("t") == 1:
            del axes["t"]
        if "point" not in axes or mesh:
            return self._own(views, axes, mesh) or self._fixed(views, axes, strict=False)
        size = math.prod(view.count(name) for name, view in axes.items())
        if v.points is not None and v.size == size:
            return replace(v, channels=_channels(views), areas=False)
        axis = v.axes[0] if len(v.axes) == 1 else UNKNOWN_SENSORS
        return Space.on_grid([axis], [size], channels=_channels(views))

    def _fixed(self, views: Sequence[View], found: Mapping[str, View], *, strict: bool) -> Space:
        axes: list[Axis] = []
        factors, rising, falling = [], "point" not in found, self.descending(views)
        for name, view in found.items():
            if name in COORDINATES:
                axis, nodes = self._nodes(view, name, strict)
                nodes = nodes.sort().values if name in falling else nodes
                rising = rising and bool((nodes.diff() > 0).all())
                axes, nodes = [*axes, axis], nodes[:, None]
            elif scattered := points_of(view, self.origins):
                nodes = scattered.first()
                axes += self._box_axes(torch.stack([nodes.amin(0), nodes.amax(0)]), list(found))
            factors.append(nodes)
        contents = (hashlib.sha256(nodes.numpy().tobytes()).digest() for nodes in factors)
        if (key := b"".join(contents) + repr(axes).encode()) not in self.origins.spaces:
            self.origins.spaces[key] = _product(tuple(axes), factors, rising=rising)
        return replace(self.origins.spaces[key], channels=_channels(views))

    def _box_axes(self, box: Tensor, taken: Sequence[str]) -> tuple[Axis, ...]:
        kept = self.origins.kept if sum(self.origins.kept) == box.shape[1] else ()
        names = [name for name in "xyz" if name not in taken]
        names += [f"x{d}" for d in range(len(kept) or box.shape[1])]
        ends = zip(compress(names, kept) if kept else names, *box.tolist(), strict=False)
        return tuple(Axis(name=name, extent=(low, high)) for name, low, high in ends)

    def _nodes(self, view: View, name: str, strict: bool) -> tuple[Axis, Tensor]:
        """An axis and its selected nodes.

        Unless `strict`, an array with more or fewer entries than the stored coordinates is spread
        evenly over their extent.
        """
        ticks = self.grid.get(name, Ticks())
        size, periodic, pick = view.full(name), bool(ticks.periodic), view.pick(name)
        chosen = slice(pick.start, pick.stop, pick.step)
        extent = ticks.extent or (0.0, size - 1.0 if name == "t" else 1.0)
        nodes = None
        if ticks.key:
            stored = vector(view, ticks.key, relative=bool(ticks.relative))
            stored = self.origins.aligned(name, stored) if ticks.relative else stored
            nodes = torch.from_numpy(self.origins.shifted(name, stored[:, None])[:, 0])
            # Some of PDEBench's solvers write one time too many.
            if len(nodes) == size or (name == "t" and len(nodes) == size + 1):
                nodes = nodes[:size]
                _check_nodes(view, ticks.key, name, nodes[chosen])
            elif strict:
                raise view.container.error(ticks.key, f'{size} nodes, for "{name}" in {view}')
            low, high = nodes.min().item(), nodes.max().item()
            extent = (low, high + periodic * (high - low) / max(1, len(nodes) - 1))
        if nodes is None or len(nodes) != size:
            endpoint = not periodic if ticks.endpoint is None else ticks.endpoint
            nodes = Axis(extent=extent, periodic=not endpoint).nodes(size)
            if not ticks.key:
                moved = torch.from_numpy(self.origins.shifted(name, nodes[:, None].numpy())[:, 0])
                shift, nodes = (nodes[0] - moved[0]).item(), moved
                extent = (extent[0] - shift, extent[1] - shift)
        nodes = nodes[chosen]
        if not periodic or len(pick) < len(range(size)[:: pick.step]):
            extent, periodic = (nodes.min().item(), nodes.max().item()), False
        return Axis(name=name, extent=extent, periodic=periodic), nodes


def _check_nodes(view: View, key: str, name: str, nodes: Tensor) -> None:
    if name == "t" and (late := (nodes.diff() <= 0).nonzero()).numel():
        frame = view.pick(name)[int(late[0]) + 1]
        raise view.container.error(
            key,
            f"rising times, but frame {frame} is no later than the one before. If the file is "
            f"unfinished, give `slice: {{t: [0, {frame}]}}`",
        )
    if len(nodes.unique()) < len(nodes):
        raise view.container.error(key, f'different nodes along "{name}", but some are repeated')


def _channels(views: Sequence[View]) -> int:
    return sum(view.count("channel") for view in views)


def _product(axes: tuple[Axis, ...], factors: Sequence[Tensor], *, rising: bool) -> Space:
    points = torch.zeros(1, 0, dtype=torch.float64)
    for nodes in factors:
        points = torch.cat([points.repeat_interleave(len(nodes), 0), nodes.tile(len(points), 1)], 1)
    if axes and rising:  # this is a grid, so `at` need not sort to find that out
        return Space(axes=axes, points=points, grid=tuple(map(len, factors)))
    return Space(axes=axes).at(points)
