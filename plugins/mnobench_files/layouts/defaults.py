"""Finds the coordinates that a card leaves unnamed, among the arrays of the file."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mnobench_files.formats.containers import Container
from mnobench_files.layouts.mapping import Field


def with_default_points(file: Container, field: Field) -> Field:
    """Places a target along `point` at the file's own `points`, unless the card names others."""
    if field.points or "point" not in (axes := field.axes.split()):
        return field
    keys = [f"{field.key.rpartition('/')[0]}/points", "points"]
    if len(dimensions := file[field.key].dimensions) == len(axes):
        keys.append(dimensions[axes.index("point")])
    return replace(field, points=next((key for key in keys if key in file), None))


def default_nodes(file: Container, fields: Sequence[Field], axis: str) -> str | None:
    """The key of an axis's nodes: its NetCDF coordinate, or else a vector named like the axis."""
    key = axis
    for each in fields:
        axes = each.axes.split()
        if axis in axes and len(dimensions := file[each.key].dimensions) == len(axes):
            key = dimensions[axes.index(axis)]
    if key not in file or any(each.key == key for each in fields):
        return None
    shape = file.arrays[key].shape
    return key if math.prod(shape) == max(shape, default=0) else None
