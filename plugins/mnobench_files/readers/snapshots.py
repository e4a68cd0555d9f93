"""A table as arrays: one snapshot with a row for each point, a plain matrix, or parameters."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from mnobench import InputError
from mnobench_files.readers.containers import Array, Arrays
from mnobench_files.readers.headers import column_key
from mnobench_files.readers.sheets import Dialect, Sheet

INDEX = "index"
"""The key of a first column without a name, as pandas writes one."""


def as_arrays(sheet: Sheet, dialect: Dialect) -> Arrays:
    columns, arrays, text = {}, {}, Arrays()
    targets = {*map(column_key, dialect.targets)}
    for column, name in enumerate(sheet.names):
        if not name:
            text |= {INDEX: Array.of(sheet.text(0).to_numpy(str))} if column == 0 else {}
            continue
        try:
            sheet.find(name)  # a name that occurs twice is no key
            expected = name.isdigit() or column_key(name) in targets
            if sheet.has_numbers(column) or _is_nan(sheet, column, blank=expected):
                columns[name] = sheet.numbers([column], dialect.decimal)[column].to_numpy()
                arrays[name] = Array.of(columns[name])
            else:
                text[name] = Array.of(sheet.text(column).to_numpy(str))
        except InputError as error:
            fault = Array.unusable(str(error).removeprefix(f"{sheet.path}: "))
            (arrays if sheet.has_numbers(column) else text)[name] = fault
    faults = [array for array in arrays.values() if array.fault]
    vectors = defaultdict(list, data=list(columns))
    for name in sorted(columns, key=lambda name: (len(name), name)):
        if component := re.fullmatch(r"(.+):\d+", name):
            vectors[component[1]].append(name)
    folded = {column_key(name): name for name in columns if column_key(name) not in targets}
    nodes = [folded[k] for a in "xyz" for k in (a, f"{a} coordinate") if k in folded]
    vectors["points"] = vectors.get("Points") or vectors.get("points") or nodes
    for key, names in vectors.items():
        if names:
            values = np.stack([columns[name] for name in names], 1)
            arrays.setdefault(key, Array.of(values, channels=tuple(names)))
    if faults and "data" not in sheet.names:
        arrays["data"] = faults[0]
    numbered = "no column is named x, y or z, so the points are placed by row number. `points` "
    arrays.setdefault(
        "points", Array.of(np.arange(len(sheet.cells)), note=f"{numbered}can name other columns")
    )
    arrays = text | arrays
    spelled = {column_key(key): array for key, array in reversed(arrays.items())}
    arrays = {
        k: spelled[column_key(k)] for k in dialect.wanted if column_key(k) in spelled
    } | arrays
    note = "; ".join(sheet.notes) or None
    return {key: replace(array, note=array.note or note) for key, array in arrays.items()}


def _is_nan(sheet: Sheet, column: int, *, blank: bool) -> bool:
    """Whether a column has only missing values: written ones or, with `blank`, any."""
    return bool(sheet.text(column).eq("").all() and (blank or sheet.cells[column].notna().all()))
