"""A selection from one array, with named axes."""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from tempfile import TemporaryFile, gettempdir
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mnobench import InputError
from mnobench.api.memory import available_memory
from mnobench_files.layouts.mapping import DOMAIN, Field, Selection
from mnobench_files.layouts.shaping import shaped
from mnobench_files.readers.containers import Array, Container

Indices = NDArray[np.int64]
Values = NDArray[np.floating]
Real = Callable[[Indices, Indices], NDArray[np.bool_]]
"""A function that says which points [n, Q] of some samples are real, and not padding."""

ROWS = ("operator", "sample")
BLOCK_VALUES = 2**20
_HELD_VALUES, _SLAB_VALUES = 2**28, 2**26


def in_blocks(rows: Indices, values: int) -> list[Indices]:
    """Cuts rows of so many `values` each into blocks that take little memory."""
    step = max(1, BLOCK_VALUES // max(1, values))
    return [rows[start : start + step] for start in range(0, len(rows), step)]


@dataclass(frozen=True, kw_only=True)
class View:
    container: Container
    field: Field
    array: Array
    """The array in the shape that `axes` describe, which may differ from its stored shape."""
    axes: tuple[str, ...]
    picks: tuple[range, ...]

    @classmethod
    def of(cls, container: Container, field: Field, selection: Selection) -> Self:
        """The view of a field. Its own stride or slice of an axis overrides the selection's."""
        array, axes = shaped(container, field)
        sizes = list(array.shape)
        if selection.frames and "t" in axes:
            sizes[axes.index("t")] = min(sizes[axes.index("t")], selection.frames)
        if unknown := sorted({*field.stride, *field.slice} - {*axes}):
            raise container.error(field.key, f'an axis "{unknown[0]}" to stride or slice')
        strides, slices = selection.stride | field.stride, selection.slice | field.slice
        picks = tuple(
            range(size)[slice(*slices.get(name, (None,)))][:: strides.get(name, 1)]
            for name, size in zip(axes, sizes, strict=True)
        )
        if container[field.key].dtype.kind == "c" and axes.count("channel") > 1:
            picks = (*picks[:-1], range(2))  # a chosen channel keeps its real and imaginary parts
        for name, pick in zip(axes, picks, strict=True):
            if name == "_" and len(pick) != 1:
                raise container.error(field.key, f'one entry along "_" in "{field.axes}"')
            if not pick and (name != "channel" or name in slices):
                raise container.error(field.key, f'one or more entries along "{name}"')
        container.locate(field.key)
        return cls(container=container, field=field, array=array, axes=axes, picks=picks)

    def pick(self, axis: str) -> range:
        """The selected entries of an axis. An axis that the array lacks has one entry."""
        return self.picks[self.axes.index(axis)] if axis in self.axes else range(1)

    def full(self, axis: str) -> int:
        """The length of an axis in the file."""
        return self.array.shape[self.axes.index(axis)] if axis in self.axes else 1

    def count(self, axis: str) -> int:
        """The number of selected entries along all axes of a name; 1 if there is no such axis."""
        return math.prod(len(p) for a, p in zip(self.axes, self.picks, strict=True) if a == axis)

    def along(self, axis: str, pick: range) -> Self:
        pairs = zip(self.axes, self.picks, strict=True)
        return replace(self, picks=tuple(pick if name == axis else old for name, old in pairs))

    @property
    def leaves_out_rows(self) -> bool:
        return any(self.count(axis) < self.full(axis) for axis in ROWS)

    def whole(self) -> Self:
        """The same view without strides or slices."""
        triples = zip(self.axes, self.picks, self.array.shape, strict=True)
        return replace(self, picks=tuple(p if axis == "_" else range(n) for axis, p, n in triples))

    def error(self, expected: str, hint: str = "") -> InputError:
        return self.container.error(self.field.key, expected, hint)

    def __str__(self) -> str:
        return f"{self.field.key} {list(self.container[self.field.key].shape)}"

    def read(
        self,
        operators: Indices,
        samples: Indices,
        dtype: Any = np.float32,
        real: Real | None = None,
    ) -> Values:
        """Reads n samples as [n, t, x, y, z, point, C]. An axis that the array lacks has length 1.

        Points that are not `real` get the values of the first that is, whatever the file holds.
        """
        values = self.raw(operators, samples, dtype)
        if real and "point" in self.axes:
            kept = real(operators, samples)[:, None, None, None, None, :, None]
            first = np.take_along_axis(values, kept.argmax(5, keepdims=True), 5)
            values = np.where(kept, values, first)
        self.require(np.isfinite(values), operators, samples)
        return values

    def require(self, good: NDArray[np.bool_], operators: Indices, samples: Indices) -> None:
        """Raises an error that names the first sample with a value that is not `good`."""
        if not good.all():
            row = good.reshape(len(good), -1).all(1).argmin()
            indices = zip(ROWS, (operators[row], samples[row]), strict=True)
            where = "".join(f" at {a} {self.pick(a)[i]}" for a, i in indices if a in self.axes)
            raise self.error(
                f"finite float32 numbers, got NaN or infinity{where}",
                "Only nodes that are NaN in every sample are left out. `missing: drop` leaves out "
                "samples that have failed",
            )

    def raw(self, operators: Indices, samples: Indices, dtype: Any = np.float32) -> Values:
        """As `read`, but it keeps padding and does not refuse NaN or infinity."""
        operators, samples = (
            index if name in self.axes else np.zeros_like(index)
            for name, index in zip(ROWS, (operators, samples), strict=True)
        )
        with np.errstate(over="ignore"):
            if self._held is not None:
                values = self._held[operators, samples].astype(dtype, copy=False)
            else:
                values = self._runs(operators, samples, dtype)
        return values.reshape(len(samples), *map(self.count, (*DOMAIN, "channel")))

    def first(self, count: int = 1, dtype: Any = np.float32) -> Values:
        """The first `count` samples, as `raw` reads them."""
        rows = np.arange(min(count, self.count("operator") * self.count("sample")))
        return self.raw(*np.divmod(rows, self.count("sample")), dtype)

    @cached_property
    def _held(self) -> NDArray[Any] | None:
        """The whole selection, if it is in memory anyway or slices of it would be slow."""
        array = self.array
        outer = next((self.axes.index(name) for name in ROWS if name in self.axes), None)
        most = min(_HELD_VALUES, available_memory() // (8 * array.dtype.itemsize))
        slow, size = outer in array.interleaved, math.prod(map(len, self.picks))
        with self.container.reading(self.field.key, self.array) as source:
            loaded = type(source) is np.ndarray or getattr(source, "loaded", False)
            if loaded or (slow and size <= most):
                values = self._take(source)
                return values.copy() if isinstance(source, np.memmap) else values
            return self._on_disk(source) if slow else None

    def _on_disk(self, source: Any) -> NDArray[Any] | None:
        """A copy in a temporary file with one sample after another, if the disk has ample room."""
        size, dtype = math.prod(map(len, self.picks)), self.array.dtype
        cuts = [i for i, axis in enumerate(self.axes) if axis in DOMAIN]
        if not (cuts and 0 < 8 * size * dtype.itemsize < shutil.disk_usage(gettempdir()).free):
            return None
        cut = max(cuts, key=lambda i: (i not in self.array.interleaved, len(self.picks[i])))
        axis, pick = self.axes[cut], self.picks[cut]
        place = len(ROWS) + sum(name in self.axes for name in DOMAIN[: DOMAIN.index(axis)])
        step, held = max(1, _SLAB_VALUES * len(pick) // size), None
        with TemporaryFile() as file:  # it lasts as long as its map
            for start in range(0, len(pick), step):
                slab = self.along(axis, pick[start : start + step])._take(source)
                if held is None:
                    shape = (*slab.shape[:place], len(pick), *slab.shape[place + 1 :])
                    held = np.memmap(file, slab.dtype, "w+", shape=shape)
                held.swapaxes(0, place)[start : start + step] = slab.swapaxes(0, place)
        return np.asarray(held)

    def _runs(self, operators: Indices, samples: Indices, dtype: Any) -> Values:
        """Reads each run of neighbouring samples once."""
        width = self.count("sample") + 1  # the gap ends a run with its operator
        wanted, back = np.unique(operators * width + samples, return_inverse=True)
        size = math.prod(map(self.count, (*DOMAIN, "channel")))
        values = np.empty((len(wanted), size), dtype)
        starts = np.flatnonzero(np.diff(wanted, prepend=-2) > 1).tolist()
        with self.container.reading(self.field.key, self.array) as source:
            for start, stop in zip(starts, [*starts[1:], len(wanted)], strict=True):
                a, first = divmod(int(wanted[start]), width)
                run = self._take(source, slice(a, a + 1), slice(first, first + stop - start))
                values[start:stop] = run.reshape(stop - start, size)
        return values if np.array_equal(back, np.arange(len(wanted))) else values[back]

    def _take(self, source: Any, *rows: slice) -> NDArray[Any]:
        """A slice with its axes ordered as operators, samples, domain, others. It avoids a copy."""
        within = dict(zip(ROWS, rows, strict=False))
        picks = (p[within.get(a, slice(None))] for a, p in zip(self.axes, self.picks, strict=True))
        values = np.asarray(source[tuple(slice(p.start, p.stop, p.step) for p in picks)])
        names = [*self.axes, *(name for name in ROWS if name not in self.axes)]
        values = values.reshape(*values.shape, *[1] * (len(names) - values.ndim))
        order = (*ROWS, *DOMAIN, "channel", "_")
        return values.transpose(sorted(range(len(names)), key=lambda i: order.index(names[i])))
