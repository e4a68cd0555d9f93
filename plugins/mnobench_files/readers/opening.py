"""Opens a data file with its reader, as arrays or as a table."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mnobench import InputError
from mnobench.api import Named, Reader
from mnobench.api.reader import CheckedArray, other_files, read_arrays
from mnobench_files.readers.containers import Array, Arrays, Container, ShippedReader, is_label
from mnobench_files.readers.meshes.formats import MeshReader
from mnobench_files.readers.netcdf import files_of
from mnobench_files.readers.sheets import Dialect, Sheet
from mnobench_files.readers.shelf import Shelf, shelved
from mnobench_files.readers.tables import TableReader

STEPS = "attrs/times"
"""The key that a mesh file has if it holds several time steps."""


def open_container(path: Path, reader: Named[Reader], dialect: Dialect) -> Container:
    """The arrays of a file. Of one with several time steps, those of the last."""

    def fill(shelf: Shelf) -> None:
        arrays = read_step(path, reader, dialect, -1)
        steps = arrays[STEPS].shape[0] if STEPS in arrays else 0
        last = steps and f"it is read at the last of {steps:,} times, since its `axes` have no t"
        for key, array in arrays.items():
            is_field = not (key.endswith("points") or is_label(key))
            shelf.put(key, replace(array, note=last) if last and is_field else array)

    own, files = _own(reader), files_behind(path, reader)
    slow = own is not None and own.parses
    arrays = shelved(reader, files, dialect, fill) if slow else read_step(path, reader, dialect, -1)
    return Container(path, arrays, others=tuple(file for file in files if file != path))


def files_behind(path: Path, reader: Named[Reader]) -> list[Path]:
    """Every file that reading this file or folder opens."""
    return [file for each in (path, *other_files(reader, path)) for file in files_of(each)]


def read_step(path: Path, reader: Named[Reader], dialect: Dialect, step: int) -> Arrays:
    own = _own(reader)
    if isinstance(own, TableReader):
        return own.snapshot(path, dialect)
    if isinstance(own, MeshReader):
        return own.step(path, step, dialect.wanted or None)
    checked, others = read_arrays(reader, path), other_files(reader, path)
    return {key: _array(each, others) for key, each in checked.items()}


def _own(reader: Named[Reader]) -> ShippedReader | None:
    """Our own readers also take a card's `Dialect`."""
    own = reader.component
    return own if isinstance(own, ShippedReader) and not reader.part.foreign else None


def reads_tables(reader: Named[Reader]) -> bool:
    return isinstance(_own(reader), TableReader)


def _array(checked: CheckedArray, others: list[Path]) -> Array:
    if isinstance(source := checked.source, Array):
        return source
    opener = partial(nullcontext, source if type(source) is np.ndarray else checked)
    return Array(shape=checked.shape, dtype=checked.dtype, open=opener, linked=others.copy)


def open_sheet(path: Path, reader: Named[Reader], dialect: Dialect) -> Sheet:
    """A file as a table. Unless it is one, each of its arrays must be a column."""
    if isinstance(own := _own(reader), TableReader):
        return own.table(path, dialect)
    if not (keys := column_keys(file := open_container(path, reader, Dialect()))):
        raise InputError(
            f'{path}: expected columns of equal length from the reader "{reader}"; found '
            f"{file.listing()}. For other arrays, use the family `file`"
        )
    columns = (file.values(key) if file[key].numeric else file.words(key) for key in keys)
    return Sheet.of_columns(path, zip(keys, columns, strict=True))


def column_keys(file: Container) -> list[str]:
    """The keys of a file's arrays, if all are real vectors or text of one length. Else none."""
    arrays = {key: array for key, array in file.arrays.items() if array.shape and not is_label(key)}
    vectors = all(len(a.shape) == 1 and a.dtype.kind not in "cV" for a in arrays.values())
    return list(arrays) if vectors and len({a.shape for a in arrays.values()}) == 1 else []
