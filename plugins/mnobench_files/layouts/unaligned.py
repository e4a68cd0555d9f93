"""Files with one row for each function and point, as DeepXDE's unaligned ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mnobench_files.layouts.labels import by_label, count, digests
from mnobench_files.layouts.mapping import Field, Layout, Selection
from mnobench_files.layouts.views import View
from mnobench_files.readers.containers import Array, Container


def gather_rows(container: Container, layout: Layout) -> tuple[Container, Layout]:
    """Groups the rows into one sample for each function, so that no function spans two splits."""
    target = layout.y[0]
    inputs = [f for f in (*(layout.alpha or ()), *layout.u) if "row" in f.axes.split()]
    if not target.point_keys or not inputs:
        raise container.error(target.key, '`points` and a `u` along "row", as it has that axis')
    ranks = {key: len(container[key].shape) for key in target.point_keys}
    points = [Field(key=k, axes="row" if rank == 1 else "row channel") for k, rank in ranks.items()]
    views = [View.of(container, field, Selection()) for field in (*inputs, *layout.y, *points)]
    for view in views:
        if view.axes[:1] != ("row",) or view.full("row") != views[0].full("row"):
            raise view.error(f'"row" as its first axis, with as many as {views[0]}')
    values = {view.field.key: container.values(view.field.key) for view in views}
    rows = by_label(digests(*(values[field.key] for field in inputs)))
    arrays = {field.key: values[field.key][rows[:, 0]] for field in inputs}
    arrays |= {field.key: values[field.key][rows] for field in layout.y}
    arrays |= {field.key: np.atleast_3d(values[field.key][rows]) for field in points}
    notes = layout.notes
    if (kept := count(rows)) < views[0].full("row") or kept < rows.size:
        notes += (
            f"{container.path.name}: every function has {rows.shape[1]:,} points: shorter ones "
            f"repeat theirs, and {kept:,} of the {views[0].full('row'):,} rows are used",
        )
    return container.having({key: Array.of(array) for key, array in arrays.items()}), replace(
        layout,
        alpha=_renamed(layout.alpha or (), "sample"),
        u=_renamed(layout.u, "sample"),
        y=_renamed(layout.y, "sample point"),
        notes=notes,
    )


def _renamed(fields: Sequence[Field], axes: str) -> tuple[Field, ...]:
    return tuple(replace(field, axes=field.axes.replace("row", axes)) for field in fields)
