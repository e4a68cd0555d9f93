"""A CSV or ARFF file as arrays: one snapshot with a row for each point, or a plain matrix."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from mnobench import InputError
from mnobench_files.readers.arff import read_arff
from mnobench_files.readers.containers import Array, Arrays, ShippedReader, read_errors
from mnobench_files.readers.headers import column_key
from mnobench_files.readers.sheets import Decimal, Sheet, read_sheet


@dataclass(frozen=True)
class Dialect:
    """What a card says about how to read its CSV files."""

    wanted: tuple[str, ...] = ()
    """The keys that the card names. The file may differ in letter case and word separators."""
    targets: tuple[str, ...] = ()
    """The keys of y. A column that is a target is never taken for a coordinate."""
    decimal: Decimal | None = None
    encoding: str | None = None


class Csv(ShippedReader):
    """Each column under its name, `U:0` and `U:1` together as `U`, and all as `data`."""

    endings: ClassVar[tuple[str, ...]] = (".csv", ".tsv", ".txt")

    def sheet(self, path: Path, dialect: Dialect, *, bare: bool = False) -> Sheet:
        return read_sheet(path, dialect.wanted, dialect.encoding, bare=bare)

    def snapshot(self, path: Path, dialect: Dialect) -> Arrays:
        with read_errors(path):
            return _arrays(self.sheet(path, dialect, bare=True), dialect)

    def _read(self, path: Path) -> Arrays:
        return self.snapshot(path, Dialect())


class Arff(Csv):
    """The attributes of an ARFF file, under the keys that the columns of a CSV file would have."""

    endings = (".arff",)

    def sheet(self, path: Path, dialect: Dialect, *, bare: bool = False) -> Sheet:
        return read_arff(path, dialect.encoding)


def _arrays(sheet: Sheet, dialect: Dialect) -> Arrays:
    # numpy.savetxt and COMSOL write the header as a comment.
    first = sheet.names[0] if sheet.names[0] in dialect.wanted else sheet.names[0].lstrip("#% ")
    sheet = replace(sheet, names=[first, *sheet.names[1:]])
    columns, arrays = {}, {}
    for column, name in enumerate(sheet.names):
        if name and sheet.has_numbers(column):
            try:
                sheet.find(name)  # a name that occurs twice is no key
                columns[name] = sheet.numbers([column], dialect.decimal)[column].to_numpy()
                arrays[name] = Array.of(columns[name])
            except InputError as error:
                arrays[name] = Array.unusable(str(error).removeprefix(f"{sheet.path}: "))
    faults = [array for array in arrays.values() if array.fault]
    vectors = defaultdict(list, data=list(columns))
    for name in sorted(columns):
        if component := re.fullmatch(r"(.+):\d", name):
            vectors[component[1]].append(name)
    targets = {*map(column_key, dialect.targets)}
    folded = {column_key(name): name for name in columns if column_key(name) not in targets}
    nodes = [folded[k] for a in "xyz" for k in (a, f"{a} coordinate") if k in folded]
    vectors["points"] = vectors.get("Points") or vectors.get("points") or nodes
    for key, names in vectors.items():
        if names:
            arrays.setdefault(key, Array.of(np.stack([columns[name] for name in names], 1)))
    if faults and "data" not in sheet.names:
        arrays["data"] = faults[0]
    numbered = "no column is named x, y or z, so the points are placed by row number. `points` "
    arrays.setdefault(
        "points", Array.of(np.arange(len(sheet.cells)), note=f"{numbered}can name other columns")
    )
    spelled = {column_key(key): array for key, array in reversed(arrays.items())}
    arrays = {
        k: spelled[column_key(k)] for k in dialect.wanted if column_key(k) in spelled
    } | arrays
    note = "; ".join(sheet.notes) or None
    return {key: replace(array, note=array.note or note) for key, array in arrays.items()}
