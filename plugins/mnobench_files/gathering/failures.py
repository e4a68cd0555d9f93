"""`missing: drop`: reads files as if their failed runs had never been written."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnobench import InputError
from mnobench_files.gathering.operators import OpenedFile
from mnobench_files.layouts.mapping import COORDINATES, Selection
from mnobench_files.layouts.views import ROWS, Indices, View, in_blocks
from mnobench_files.readers.containers import Array, Container, Index


def without_failures(
    files: Sequence[OpenedFile], selection: Selection
) -> tuple[list[OpenedFile], int]:
    """The files that have a sample left, and the number of samples that are left out.

    A sample has failed if it has NaN or infinity where another has a number. A node that none has
    is a gap in the domain. A failed function takes the others of a listed operator with it.
    """
    views = [_views(each, selection) for each in files]
    lacking = [[_lacking(view) for view in own] for own in views]
    gaps: dict[object, Any] = {}
    for index, (_, always) in (pair for own in lacking for pair in enumerate(own)):
        gaps[index, always.shape] = gaps.get((index, always.shape), True) & always
    sizes = Counter((i, always.shape) for own in lacking for i, (_, always) in enumerate(own))
    pairs = {(i, view.count("point")) for own in views for i, view in enumerate(own)}
    meshes = Counter(index for index, _ in pairs)
    kept, dropped = [], 0
    for opened, own, found in zip(files, views, lacking, strict=True):
        failed = np.zeros((1, 1), bool)
        for index, (counts, always) in enumerate(found):
            tolerated = min(gaps[index, always.shape].sum(), max(0, always.size - 1))
            if meshes[index] > 1:  # no node is in every sample
                tolerated = 0
            elif own[index].count("t") > 1 and len(files) > sizes[index, always.shape]:
                # All runs of this length may have failed, so their frames must show what is a gap.
                frames = always.reshape(own[index].count("t"), -1)
                tolerated = min(tolerated, len(frames) * frames.all(0).sum())
            failed = failed | (counts > tolerated)
        axis = ROWS[len(failed) == 1]
        good = np.asarray(~failed.any(1) if axis == "operator" else ~failed[0])
        dropped += round(failed.size * (1 - good.mean()))
        if good.any():
            kept.append(opened if good.all() else _reduced(opened, own, axis, good))
    if files and not kept:
        raise InputError(f"{files[0][0].path}: every sample has NaN or infinity, so none is left")
    return kept, dropped


def _views(opened: OpenedFile, selection: Selection) -> list[View]:
    file, layout = opened
    views = []
    for field in layout.arrays:
        if field.weights or field.mask or file[field.key].uneven or "row" in field.axes.split():
            raise InputError(
                f"missing: {field.key} has meshes or rows of several sizes, where NaN may be "
                f"padding. Remove the failed runs from {file.path}"
            )
        views.append(view := View.of(file, field, replace(selection, frames=layout.frames)))
        if view.leaves_out_rows:
            raise InputError(
                "missing: `drop` needs all samples. Use `rows`, not `slice` or `stride`"
            )
    return views


def _lacking(view: View) -> tuple[Indices, NDArray[np.bool_]]:
    """How many values each sample [operators, samples] lacks, and which values all of them lack."""
    shape = [view.count(axis) for axis in ROWS]
    counts, always = [], np.ones(view.first().size, bool)
    for block in in_blocks(np.arange(math.prod(shape)), always.size):
        bad = ~np.isfinite(view.raw(*np.divmod(block, shape[1]))).reshape(len(block), always.size)
        counts.append(bad.sum(1))
        always &= bad.all(0)
    return np.concatenate(counts).reshape(shape), always


def _reduced(
    opened: OpenedFile, views: Sequence[View], axis: str, good: NDArray[np.bool_]
) -> OpenedFile:
    """Besides the arrays of the card, this cuts the labels and each sample's mesh and times."""
    file, layout = opened
    y, count = views[-len(layout.y)], len(good)
    samples = y.full("operator") * y.full("sample")
    places = {
        key: array.shape.index(count)
        for key, array in file.arrays.items()
        if count in array.shape and math.prod(array.shape) in (count, samples) and not array.fault
        if key == layout.group or not _may_be_nodes(file, key, views)
    }
    clocks = {(count, view.full("t")) for view in views if "t" in view.axes}
    places |= {key: 0 for key, array in file.arrays.items() if array.shape in clocks}
    for view in views:
        for key in view.field.keys:
            places.pop(key, None)
    for view in (view for view in views if axis in view.axes):
        before = view.array.shape[: view.axes.index(axis)]
        place = len(before) if not before or view.array.shape == file[view.field.key].shape else -1
        if file[view.field.key].shape[place] != count:
            raise view.error(f'"{axis}" as its first or last axis, for `missing: drop`')
        places[view.field.key] = place % len(file[view.field.key].shape)
        for key in view.field.keys[1:]:
            shape = file[key].shape
            # With up to three samples, shared coordinates could be taken for one set for each.
            if count > 3 and count in shape and math.prod(shape) >= count * view.full("point"):
                places[key] = shape.index(count)
    arrays = {key: _along(file[key], place, np.flatnonzero(good)) for key, place in places.items()}
    return file.having(arrays), replace(
        layout, kept_rows=tuple(good.repeat(samples // count).tolist())
    )


def _may_be_nodes(file: Container, key: str, views: Sequence[View]) -> bool:
    """Whether an array is sorted, and as long as an axis of space or time."""
    lengths = {view.full(axis) for view in views for axis in COORDINATES}
    if not (file[key].numeric and math.prod(file[key].shape) in lengths):
        return False
    steps = np.diff(file.values(key).ravel().real)
    return bool((steps > 0).all() or (steps < 0).all())


def _along(array: Array, axis: int, rows: Indices) -> Array:
    shape = (*array.shape[:axis], len(rows), *array.shape[axis + 1 :])
    return array.through(partial(_take, axis, rows, len(shape)), shape=shape, parts=None)


def _take(axis: int, rows: Indices, axes: int, source: Any, index: Index) -> NDArray[Any]:
    whole = [*index, *[slice(None)] * (axes - len(index))]
    wanted = rows[whole[axis]]
    whole[axis] = slice(wanted[0], wanted[-1] + 1)
    return np.asarray(source[tuple(whole)]).take(wanted - wanted[0], axis)
