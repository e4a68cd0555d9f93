"""Finds the header of a CSV file: below any title, made of numbers, or absent."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mnobench import InputError
from mnobench_files.readers.containers import printable

HEAD = 50  # lines in which the header is looked for
MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null")
_SEPARATORS = ";\t|,"
_ONE_NUMBER = r"[-+]?(?:\d+|\d{1,3}(?:[ ,.']\d{3})+)(?:[.,]\d+)?(?:[eE][-+]?\d+)?"


class Header(NamedTuple):
    separator: str
    lines: int
    """How many lines come before the data."""
    names: list[str]


def column_key(name: str) -> str:
    return re.sub(r"[-_\s]+", " ", name).strip().casefold()


def find_header(path: Path, head: list[str], wanted: Sequence[str], *, bare: bool) -> Header:
    """The line with most of the `wanted` names or, failing that, with most words.

    With `bare`, the file may be a matrix without one.
    """
    keys, best = set(map(column_key, wanted)), None
    for separator in ",;\t|":
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        for row in reader:
            names = [name.strip() for name in row]
            labels = [n for n in names if re.search(r"[^\W\d_]", n) and not _only_numbers(n)]
            score = (len(keys & set(map(column_key, names))), len(labels), -reader.line_num)
            if best is None or score > best[0]:
                best = score, Header(separator, reader.line_num, names)
    numeric = [i for i, line in enumerate(head) if _only_numbers(line)] if bare else []
    if best and numeric:
        above, rows = head[: numeric[0]], [head[i] for i in numeric]
        unsure = not best[0][0] and best[1].lines <= len(above)
        if unsure and _is_data(best[1].names):
            return _of_matrix(path, head, best[1].lines - 1)
        if (unsure and _is_title(best[1], rows)) or not re.search(r'[^\s,;|"]', "".join(above)):
            return _of_matrix(path, head, len(above))
    if best is None or not any(best[0][:2]):
        raise InputError(f"{path}: expected a line of column names in the first {HEAD}")
    return best[1]


def _only_numbers(text: str) -> bool:
    words = re.findall(r'[^\s,;|"]+', text.lower())
    number = r"[-+]?(?:inf|[-\d.']*\d\.?(?:[ed][-+]?\d+)?)"
    return bool(words) and all(word in MISSING or re.fullmatch(number, word) for word in words)


def _split(lines: list[str]) -> tuple[str, list[list[str]]]:
    """The separator of a matrix and its rows, without empty rows or empty columns at the end."""
    separator = next((mark for mark in _SEPARATORS if mark in lines[0]), " ")
    trimmed = (line.strip(" \r\n") for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in reader if any(row)]
    width = max(column + 1 for row in rows for column, cell in enumerate(row) if cell)
    return separator, [row[:width] for row in rows]


def _is_data(cells: list[str]) -> bool:
    """Whether most cells are numbers, and in no order, unlike the coordinates of columns."""
    steps = _steps(numbers := [cell for cell in cells if _only_numbers(cell)])
    return 2 * len(numbers) > len(cells) and bool((steps > 0).any() and (steps < 0).any())


def _is_title(header: Header, lines: list[str]) -> bool:
    """Whether words leave a column of numbers unnamed, other than a first that counts the rows."""
    if all(re.fullmatch(_ONE_NUMBER, line.strip()) for line in lines):  # such as 1,5 or 1 500
        return False
    named = {0, *(column for column, name in enumerate(header.names) if name)}
    return any(cell and i not in named for row in _split(lines)[1] for i, cell in enumerate(row))


def _of_matrix(path: Path, head: list[str], start: int) -> Header:
    separator, rows = _split(head[start:])
    if _starts_with_header(path, rows):
        return Header(separator, start + 1, rows[0])
    return Header(separator, start, [str(column) for column in range(len(rows[0]))])


def _starts_with_header(path: Path, rows: list[list[str]]) -> bool:
    """Whether the first of some rows of numbers is a header, such as the 0, 1, 2 of pandas.

    Raises `InputError` where it could be either.
    """
    first, *others = rows
    indexed = first[0] == ""  # the corner above the rows' own numbers
    names = first[indexed:]
    counts = any(names == [str(start + i) for i in range(len(names))] for start in (0, 1))
    whole = [bool(re.fullmatch(r"-?\d+", cell)) for row in others for cell in row[indexed:]]
    # In a snapshot, the first column may be a coordinate that starts at 0.
    coordinate = _is_rising([row[0] for row in rows])
    unlike = not all(whole) if len(names) > 2 else not any(whole)
    if counts and others and (indexed or (unlike and not coordinate)):
        return True
    numbered = counts and len(names) > 2 and not coordinate
    if others and (numbered or _is_ramp(first)) and not any(map(_is_ramp, others)):
        raise InputError(
            f"{path}: its first line, {printable(', '.join(first[:4]))}..., could be a header or "
            "data. If it is a header, delete it. If it is data, add a line of names above it"
        )
    return False


def _steps(cells: list[str]) -> np.ndarray:
    return np.diff(pd.to_numeric(pd.Series(cells), errors="coerce").to_numpy(float))


def _is_rising(cells: list[str]) -> bool:
    return len(cells) > 3 and bool((_steps(cells) >= 0).all())


def _is_ramp(cells: list[str]) -> bool:
    """Whether cells are evenly spaced, as the coordinates of the columns would be."""
    steps = _steps(cells)
    return len(steps) > 3 and bool(steps.min() > 0 and np.ptp(steps) < 0.01 * steps.mean())
