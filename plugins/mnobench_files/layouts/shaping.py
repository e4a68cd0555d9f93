"""Fits an array to the axes that a card names, and unfolds flat grids and complex values."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnobench import InputError
from mnobench_files.layouts.mapping import COORDINATES, Field
from mnobench_files.readers.containers import Array, Container, Index


def shaped(file: Container, field: Field) -> tuple[Array, tuple[str, ...]]:
    """The array of a field as real numbers, with a name for each of its axes."""
    array, axes = file[field.key], field.axes.split()
    if array.ambiguity:
        raise InputError(f"{file.path}: {field.key}: {array.ambiguity}")
    if not array.numeric:
        kind = "objects that could run code" if array.dtype.hasobject else array.dtype
        raise file.error(field.key, f"real numbers, got {kind}")
    if field.shape or len(axes) > len(array.shape) > 0:
        array = _unfolded(file, field, array, axes)
    spare = [i for i, size in enumerate(array.shape) if size == 1]
    if not 0 <= (surplus := len(array.shape) - len(axes)) <= len(spare):
        raise _unnamed(file, field)
    for i in spare[len(spare) - surplus :]:
        axes.insert(i, "_")
    if array.dtype.kind == "c":
        real = np.zeros(0, array.dtype).real.dtype
        return array.through(_parts, shape=(*array.shape, 2), dtype=real), (*axes, "channel")
    return array, tuple(axes)


def _unnamed(file: Container, field: Field, hint: str = "") -> Exception:
    return file.error(field.key, f'one name in `axes` for each axis, got "{field.axes}"{hint}')


def _parts(source: Any, index: Index) -> NDArray[Any]:
    values = np.asarray(source[index[:-1]])
    return np.stack([values.real, values.imag], -1)[..., index[-1]]


def _unfolded(file: Container, field: Field, array: Array, axes: list[str]) -> Array:
    """The array with a flattened axis reshaped into the grid axes that the card names."""
    count, stated = len(axes) - len(array.shape) + 1, dict(field.shape or {})
    if count == 1 and all(axes.count(a) == 1 for a in stated):
        if all(array.shape[axes.index(a)] == size for a, size in stated.items()):
            return array
        raise file.error(field.key, f"the lengths {stated} of `shape`")
    runs = [axes[i : i + count] for i in range(len(array.shape)) if count > 1]
    runs = [run for run in runs if {*stated} <= {*run} and not {"sample", "operator"} & {*run}]
    runs = [run for run in runs if {*run} <= {*COORDINATES[1:], *stated}] or runs * bool(stated)
    if len(runs) != 1:
        raise _unnamed(file, field, ", or in `shape` the lengths of those that are stored as one")
    (run,), note = runs, None
    start = next(i for i in range(len(axes)) if axes[i : i + count] == run)
    size = array.shape[start]
    vectors = {a: math.prod(file[a].shape) for a in run if a in file.data_keys and a != field.key}
    order = "F" if array.column_major else "C"
    if array.grid and run in (list(array.grid), list(array.grid)[::-1]):
        stated, order = dict(array.grid), "F" if run == list(array.grid) else "C"
    elif array.grid:
        raise file.error(field.key, f'the axes "{" ".join(array.grid)}" of its grid, or "point"')
    stated = stated or (vectors if math.prod(vectors.values()) == size else {})
    if (
        not stated
        and (side := round(size ** (1 / count))) ** count == size
        and not _has_other_rows(file, field.key, start, side)
    ):
        stated = dict.fromkeys(run, side)
        grid = " x ".join([str(side)] * count)
        note = f"its {size} values are taken for a grid of {grid}; `shape` gives another"
    rest = size // math.prod(stated.values()) if len(stated) >= count - 1 else 0
    lengths = tuple(stated.get(axis, rest) for axis in run)
    if math.prod(lengths) != size:
        example = ", ".join(f"{axis}: N" for axis in run)
        raise file.error(field.key, f"`shape: {{{example}}}` with lengths whose product is {size}")
    moved = {axis + (count - 1) * (axis > start) for axis in array.interleaved}
    return replace(array, note=note or array.note).through(
        partial(_unfold, start, lengths, order),
        shape=(*array.shape[:start], *lengths, *array.shape[start + 1 :]),
        interleaved=frozenset(moved),
        dimensions=(),
        grid=None,
    )


def _has_other_rows(file: Container, key: str, axis: int, side: int) -> bool:
    """Whether a flat grid is far smoother from row to row with another length than `side`."""
    shape = file[key].shape
    with file.reading(key) as source:
        some = source[tuple(slice(None if i == axis else 2) for i in range(len(shape)))]
    values = np.nan_to_num(np.moveaxis(np.asarray(some), axis, 0)) + 0.0
    lengths = [n for n in range(max(4, side // 4), 4 * side + 1) if shape[axis] % n == 0]
    rough = {
        n: np.abs(values[n:] - values[:-n]).mean() for n in (*lengths, side) if n < len(values)
    }
    return side >= 16 and 0 < min(rough.values()) < 0.55 * rough[side]


def _unfold(
    start: int, lengths: tuple[int, ...], order: Any, source: Any, index: Index
) -> NDArray[Any]:
    stop = start + len(lengths)
    flat = np.asarray(source[(*index[:start], slice(None), *index[stop:])])
    values = flat.reshape(*flat.shape[:start], *lengths, *flat.shape[start + 1 :], order=order)
    return values[(*[slice(None)] * start, *index[start:stop])]
