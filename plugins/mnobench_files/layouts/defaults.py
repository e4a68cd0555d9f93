"""Finds the coordinates that a card leaves unnamed, among the arrays of the file."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mnobench import InputError
from mnobench_files.layouts.mapping import Field, Ticks
from mnobench_files.readers.containers import Container

TIMES = "frames/t"
"""The key of the times of frames that were stacked. Each run's clock may start anywhere."""
_AROUND = r"(?:(?:grid|coords?)[-_ ]?)?(?:{})(?:[-_ ]?(?:s|grid|coords?|coordinates?|values|vals))?"
_NAMES = {
    axis: re.compile(_AROUND.format(words), re.IGNORECASE)
    for axis, words in {"t": "t|time|timestamp|tspan|t_eval", "x": "x", "y": "y", "z": "z"}.items()
}


def with_default_points(file: Container, field: Field) -> Field:
    """Places a target along `point` at the file's own `points`, unless the card names others."""
    if field.points or "point" not in (axes := field.axes.split()):
        return field
    keys = [f"{field.key.rpartition('/')[0]}/points", "points"]
    if len(dimensions := file[field.key].dimensions) == len(axes):
        keys.append(dimensions[axes.index("point")])
    return replace(field, points=next((key for key in keys if key in file), None))


def is_time(name: str) -> bool:
    return bool(_NAMES["t"].fullmatch(name.rpartition("/")[2]))


def default_nodes(
    file: Container, fields: Sequence[Field], axis: str, *, even: bool
) -> Ticks | None:
    """The nodes of an axis: its NetCDF coordinate, or else a vector that is named like the axis.

    With `even`, the run relies on evenly spaced times, so a vector that could deny that is refused.
    """
    if axis == "t" and TIMES in file:
        return Ticks(key=TIMES, relative=True)
    key, lengths, used = axis, {}, {each.key for each in fields}
    for each in fields:
        axes, array = each.axes.split(), file[each.key]
        if axis in axes and (beside := f"{each.key.rpartition('/')[0]}/{axis}") in file:
            key = beside
        if axis in axes and len(array.dimensions) == len(axes):
            key = array.dimensions[axes.index(axis)]
        if axis in axes and len(array.shape) == len(axes):
            lengths = dict(zip(axes, array.shape, strict=True))
    if key in file and key not in used and _is_vector(file.arrays[key].shape):
        return Ticks(key=key)
    size = lengths.get(axis, 0)
    if axis == "t" and key in file and file.arrays[key].parts and len(file[key].shape) == 2:
        return Ticks(key=key, relative=True)
    fitting = [k for k in file.data_keys if k not in used]
    vectors = [
        k for k in fitting if _is_vector(shape := file.arrays[k].shape) and max(shape) == size
    ]
    named = [k for k in vectors if _NAMES[axis].fullmatch(k.rpartition("/")[2])]
    if named[1:]:
        raise InputError(
            f'{file.path}: both {named[0]} and {named[1]} could be "{axis}". {_say(axis)}'
        )
    if named or axis != "t":
        return Ticks(key=named[0]) if named else None
    for other in fitting:  # a row of times for each sample
        if is_time(other) and file.arrays[other].shape == (lengths.get("sample"), size):
            return Ticks(key=other, relative=True)
    for other in vectors if even and list(lengths.values()).count(size) == 1 else ():
        steps = np.diff(file.values(other).ravel().astype(float))
        if (steps > 0).all() and np.ptp(steps) > 0.02 * steps.max():
            raise InputError(
                f"{file.path}: {other} could be the times of the frames, and is unevenly spaced, "
                f"which a rollout cannot follow. {_say(axis)}"
            )
    return None


def _is_vector(shape: tuple[int, ...]) -> bool:
    return math.prod(shape) == max(shape, default=0)


def _say(axis: str) -> str:
    return f"Give `grid: {{{axis}: {{key: KEY}}}}`, or an `extent` there for even steps"
