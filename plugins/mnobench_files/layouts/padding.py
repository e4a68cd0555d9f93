"""Gives the arrays of meshes one shape, so that they can be read like any others."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnobench_files.layouts.mapping import Layout
from mnobench_files.layouts.views import Indices
from mnobench_files.readers.containers import Array, Container, Index
from mnobench_files.readers.errors import read_errors


def pad_meshes(file: Container, layout: Layout) -> tuple[Container, dict[str, Indices]]:
    """Pads each stack whose parts differ in their number of points to its largest part.

    Also returns, for each padded key, the number of points of each part.
    """
    arrays, counts = {}, {}
    for field in layout.arrays:
        if "point" not in field.axes.split():
            continue
        beside = (*field.point_keys, *filter(None, (field.weights, field.mask)))
        for key in (field.key, *beside):
            with read_errors(file.path):
                if key not in arrays and (found := _padded(file[key])):
                    arrays[key], counts[key] = found
        for key in beside:
            _check_counts(file, key, field.key, counts)
    return file.having(arrays) if arrays else file, counts


def _padded(array: Array) -> tuple[Array, Indices] | None:
    """The padded stack and its parts' lengths, or None unless they differ along just one axis."""
    shapes = array.shapes
    if not array.uneven or any(s is None or len(s) != len(array.shape) - 1 for s in shapes):
        return None
    sizes = np.array(shapes)
    (varying,) = np.nonzero(np.ptp(sizes, axis=0))
    if len(varying) > 1 or not sizes.all():
        return None
    assert array.parts
    shape = (len(sizes), *sizes.max(0).tolist())
    source = replace(array, shape=shape, open=array.parts, parts=None)
    return source.through(partial(_take, shape)), sizes[:, varying[0]]


def _take(shape: tuple[int, ...], get: Any, index: Index) -> NDArray[Any]:
    parts = []
    for number in range(shape[0])[index[0]]:
        part = np.asarray(get(number)[(slice(None),) * (len(shape) - 1)])
        gaps = [(0, most - own) for most, own in zip(shape[1:], part.shape, strict=True)]
        parts.append(np.pad(part, gaps, mode="wrap")[index[1:]])
    return np.stack(parts)


def _check_counts(file: Container, key: str, field: str, counts: dict[str, Indices]) -> None:
    own, other = counts.get(field), counts.get(key)
    if (own is None) != (other is None):
        raise file.error(key, f"as many points as {field} in every sample")
    if own is not None and other is not None and (own != other).any():
        sample = int((own != other).argmax())
        expected = f"{own[sample]:,} points in sample {sample}, as {field} has"
        raise file.error(key, f"{expected}, and not {other[sample]:,}")
