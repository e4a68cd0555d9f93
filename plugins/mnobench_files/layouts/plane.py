"""What the meshes of all files have in common: a plane that they lie in, or their very nodes."""

from collections.abc import Iterator, Sequence

import numpy as np

from mnobench_files.layouts.coordinates import Numbers, Origins, located
from mnobench_files.layouts.mapping import Field, Layout, Selection
from mnobench_files.layouts.padding import pad_meshes
from mnobench_files.layouts.views import ROWS, View, in_blocks
from mnobench_files.readers.containers import Container

Files = Sequence[tuple[Container, Layout]]


def origins_of(files: Files) -> Origins:
    origins = Origins()
    if files:
        origins.kept, origins.own_meshes = _varying_coordinates(files), _have_own_meshes(files)
    if origins.kept:
        flat = " and ".join(
            name for name, kept in zip("xyz", origins.kept, strict=False) if not kept
        )
        origins.notes["plane"] = (
            f"{flat or 'a coordinate'} is the same at all nodes, and is left out"
        )
    return origins


def _nodes(file: Container, layout: Layout, fields: Sequence[Field]) -> Iterator[Numbers]:
    """The coordinates [n, Q, D] of some fields, a block of samples at a time."""
    listed = {field.point_keys: field for field in fields if "point" in field.axes.split()}
    for keys, field in ((keys, field) for keys, field in listed.items() if keys):
        view = View.of(pad_meshes(file, layout)[0], field, Selection())
        views = [located(view, key) for key in keys]
        operators, width = (max(each.count(axis) for each in views) for axis in ROWS)
        for block in in_blocks(np.arange(operators * width), view.count("point")):
            parts = (each.raw(*np.divmod(block, width), np.float64) for each in views)
            yield np.concatenate([part[:, 0, 0, 0, 0] for part in parts], 2).astype(float)


def _varying_coordinates(files: Files) -> tuple[bool, ...]:
    """Which coordinates are not the same at all nodes, as z is in a plane. Empty if all differ."""
    ends, varies = None, np.zeros(0, bool)
    for nodes in (own for file, layout in files for own in _nodes(file, layout, layout.arrays)):
        rows = nodes.reshape(-1, nodes.shape[2])
        if not rows.size or (ends is not None and ends.shape[1] != rows.shape[1]):
            return ()
        rows = rows if ends is None else np.vstack([ends, rows])
        ends = np.stack([np.fmin.reduce(rows), np.fmax.reduce(rows)])
        spans, sizes = ends[1] - ends[0], np.abs(ends).max(0)
        # Rounding may have moved the nodes off their plane.
        rounded = np.maximum(4e-7 * sizes, 1e-12 * spans.max())
        if (varies := spans > np.minimum(1e-6 * spans.max(), rounded)).all():
            return ()
    return tuple(varies.tolist()) if varies.any() else ()


def _have_own_meshes(files: Files) -> bool:
    """Whether the targets are trajectories, and not all on the same nodes."""
    if not any({"t", "point"} <= {*field.axes.split()} for field in files[0][1].y):
        return False
    first = None
    for nodes in (own for file, layout in files for own in _nodes(file, layout, layout.y)):
        first = nodes[0] if first is None else first
        scale = 3e-7 * np.abs(first).max(0)
        if nodes.shape[1:] != first.shape or (np.abs(nodes - first) > scale).any():
            return True
    return False
