"""Keeps what has been parsed in the cache, from where it is read in slices."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from numpy.typing import NDArray

from mnobench.api import Named, Reader
from mnobench.api.memo import parsed_once
from mnobench_files.readers.containers import Array, Arrays

_TRAITS = ("dimensions", "channels", "grid", "fault", "note", "ambiguity", "column_major")
_HELD = 64  # values; a smaller array is kept in memory


class Shelf:
    """An HDF5 file that is being filled. Its data sets are numbered, since keys are free text."""

    def __init__(self, file: h5py.File) -> None:
        self._file, self.index = file, dict[str, dict[str, Any]]()

    def put(self, key: str, array: Array) -> None:
        entry = self.index[key] = {"traits": {name: getattr(array, name) for name in _TRAITS}}
        values = np.zeros(()) if array.fault else array.values()
        if values.dtype.kind in "SUO" or (values.size <= _HELD and values.dtype.kind != "c"):
            values = values.astype(str) if values.dtype.kind in "SO" else values
            entry |= {"values": values.tolist(), "dtype": values.dtype.str, "shape": values.shape}
        else:
            self._file[entry.setdefault("name", str(len(self._file)))] = values

    def extend(self, key: str, frames: NDArray[Any], **traits: Any) -> None:
        """Appends frames [n, ...] to an array. The first ones give it its `traits`."""
        if key not in self.index:
            self.index[key] = {"name": str(len(self._file)), "traits": traits}
            shape = frames.shape[1:]
            kind = np.result_type(frames.dtype, np.float32)
            chunks = (max(1, 2**12 // max(1, frames[0].size)), *shape)
            name = self.index[key]["name"]
            self._file.create_dataset(
                name, (0, *shape), kind, chunks=chunks, maxshape=(None, *shape)
            )
        stored = self._file[self.index[key]["name"]]
        stored.resize(len(stored) + len(frames), 0)
        stored[-len(frames) :] = frames


def shelved(
    reader: Named[Reader], files: Sequence[Path], what: object, fill: Callable[[Shelf], None]
) -> Arrays:
    """The arrays that `fill` makes of `files`. It is called only if they or `what` have changed."""

    def write(target: BinaryIO) -> None:
        with h5py.File(target, "w", userblock_size=512) as file:
            fill(shelf := Shelf(file))
            file["index"] = json.dumps(shelf.index)

    locate = parsed_once(reader, files, what, write, fill.__module__)
    with h5py.File(locate(), locking=False) as file:
        index = json.loads(file["index"][()])
        return {key: _array(entry, file, locate) for key, entry in index.items()}


def _array(entry: Mapping[str, Any], file: h5py.File, locate: Callable[[], Path]) -> Array:
    traits: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in entry["traits"].items()}
    if "values" in entry:
        return Array.of(np.array(entry["values"], entry["dtype"]).reshape(entry["shape"]), **traits)
    stored, opener = file[entry["name"]], partial(_opened, locate, entry["name"])
    return Array(shape=stored.shape, dtype=stored.dtype, open=opener, **traits)


@contextmanager
def _opened(locate: Callable[[], Path], name: str) -> Iterator[h5py.Dataset]:
    with h5py.File(locate(), locking=False) as file:
        yield file[name]
