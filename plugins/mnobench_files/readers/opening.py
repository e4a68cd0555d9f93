"""Opens a data file with its reader, as arrays or as a table."""

import re
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mnobench import InputError
from mnobench.api import Named, Reader
from mnobench.api.reader import CheckedArray, other_files, read_arrays
from mnobench_files.readers.containers import Array, Container, is_label
from mnobench_files.readers.sheets import Sheet
from mnobench_files.readers.snapshots import Csv, Dialect

_NAMED_NUMBER = re.compile(r"([A-Za-z]+)[=_]?(-?\d+(?:\.\d*|p\d+)?(?:[eE][-+]?\d+)?)")

_CUT_SHORT = (
    "the name gives 0, or a fraction with another decimal mark than . or p. Rename the files, or "
    "give the values in `alpha_by_file`"
)


def open_container(path: Path, reader: Named[Reader], dialect: Dialect) -> Container:
    """The arrays of a file, and the numbers in its name. `dialect` applies to text files."""
    if text := text_reader(reader):
        arrays = text.snapshot(path, dialect)
    else:
        checked, others = read_arrays(reader, path), other_files(reader, path)
        arrays = {key: _array(each, others) for key, each in checked.items()}
    for found in _NAMED_NUMBER.finditer(path.stem):
        word, number = found.groups()
        cut_short = number == "0" and re.match(r"[_,]\d", path.stem[found.end() :])
        ambiguity = _CUT_SHORT if cut_short else None
        value = Array.of(float(number.replace("p", ".")), ambiguity=ambiguity)
        arrays.setdefault(f"name/{word}", value)
    return Container(path, arrays)


def text_reader(reader: Named[Reader]) -> Csv | None:
    """Our own reader of CSV or ARFF, which also takes a card's `Dialect`. None for any other."""
    own = reader.component
    return own if isinstance(own, Csv) and not reader.part.foreign else None


def _array(checked: CheckedArray, others: list[Path]) -> Array:
    if isinstance(source := checked.source, Array):
        return source
    opener = partial(nullcontext, source if type(source) is np.ndarray else checked)
    return Array(shape=checked.shape, dtype=checked.dtype, open=opener, linked=others.copy)


def open_sheet(path: Path, reader: Named[Reader], dialect: Dialect) -> Sheet:
    """A file as a table. Unless it is text, each of its arrays must be one column."""
    if text := text_reader(reader):
        return text.sheet(path, dialect)
    if not (keys := column_keys(file := open_container(path, reader, dialect))):
        raise InputError(
            f'{path}: expected columns of equal length from the reader "{reader}"; found '
            f"{file.listing()}. For other arrays, use the family `file`"
        )
    columns = (file.values(key) if file[key].numeric else file.words(key) for key in keys)
    cells = pd.DataFrame(dict(enumerate(columns)))
    cells.index += 1
    return Sheet(path=path, separator=",", names=keys, cells=cells, row="row")


def column_keys(file: Container) -> list[str]:
    """The keys of a file's arrays, if all are real vectors or text of one length. Else none."""
    arrays = {key: array for key, array in file.arrays.items() if array.shape and not is_label(key)}
    vectors = all(len(a.shape) == 1 and a.dtype.kind not in "cV" for a in arrays.values())
    return list(arrays) if vectors and len({a.shape for a in arrays.values()}) == 1 else []
