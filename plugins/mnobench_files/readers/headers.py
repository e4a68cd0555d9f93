"""Finds the header of a table: below any title, in a comment, made of numbers, or absent."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mnobench import InputError
from mnobench_files.readers.errors import printable

HEAD = 50  # lines in which the header is looked for
MISSING = (
    *("", "?", "na", "n/a", "#n/a", "#n/a n/a", "#na", "<na>", "null", "nan", "-nan"),
    *("1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"),
)
SPACES = " "
_SEPARATORS = ";\t|,"
_ONE_NUMBER = r"[-+]?(?:\d+|\d{1,3}(?:[ ,.']\d{3})+)(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_UNIT = (
    r"[(\[].*[)\]]|[-1%]|deg|rad|\u00b0C?|(?:[kMGmcun\u00b5]?(?:[msgNKWJVA]|Pa|Hz)\^?-?\d?[/*]?)+"
)


class Header(NamedTuple):
    separator: str
    lines: int
    """How many lines come before the data."""
    names: list[str]
    commented: bool = False
    units: int | None = None
    """The number of the line below it that holds units, if any."""


def column_key(name: str) -> str:
    return re.sub(r"[-_\s]+", " ", name).strip().casefold()


def find_header(
    path: Path, head: list[str], wanted: Sequence[str], *, bare: bool, tabs: bool = False
) -> Header:
    """With `bare`, the file may be a matrix without one. With `tabs`, only those separate."""
    keys = set(map(column_key, wanted))
    header = (not tabs and _of_spaced(head, keys)) or _of_separated(path, head, keys, bare, tabs)
    below = [
        (i, line) for i, line in enumerate(head, 1) if i > header.lines and line.strip(" ,;|\t\r\n")
    ]
    rows = [_cells(line, header.separator) for _, line in below[:8]]
    if header.lines and rows[1:] and _are_units(rows[0], rows[1:]):
        return header._replace(lines=below[0][0], units=below[0][0])
    return header


def _uncommented(line: str) -> str:
    """numpy.savetxt, gnuplot and COMSOL write the header as a comment."""
    return re.sub(r"^\s*[#%]+ *(?=[^\s,;|])", "", line)


def _cells(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        line = " ".join(line.split())
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def _of_spaced(head: list[str], keys: set[str]) -> Header | None:
    """If spaces separate the columns: the line above them that has a name for each."""
    filled = [i for i, line in enumerate(head) if line.strip() and line.lstrip()[0] not in "#%"]
    rows = {i: _cells(head[i], SPACES) for i in filled}
    data = [
        i for i in filled if any(re.fullmatch(_ONE_NUMBER + r"|\S+\d[dD].+", c) for c in rows[i])
    ]
    if not data or (width := max(len(rows[i]) for i in data[-3:])) < 2:
        return None
    data = [i for i in data if len(rows[i]) == width]
    text = "".join(head[i] for i in data[-8:])
    tabbed = "\t" in text and not (_only_numbers(text) and re.search(r"\S +\S", text))
    if tabbed or re.search(r"[;|]|,(?!\d)|(?<!\d),|[.,]\d+,", text):
        return None
    found = []
    for i, line in enumerate(head[: data[len(data) // 2]]):
        plain = _uncommented(line)
        # A unit in brackets belongs to the name before it, and wide gaps may part names of words.
        for names in (
            re.findall(r'"[^"]*"|\S+(?: [(\[]\S*[)\]])?', plain),
            re.split(r"\s{2,}|\t", plain.strip()),
        ):
            names = [name.strip('"') for name in names]
            words = i not in data or plain != line or keys & {*map(column_key, names)}
            if len(names) == width and words and not _only_numbers(plain) and "," not in plain:
                score = len(keys & {*map(column_key, names)}), not all(map(_is_unit, names)), i
                found.append((score, Header(SPACES, i + 1, names, plain != line)))
    if not found:
        return None
    score, header = max(found)
    thousands = all(re.fullmatch(_ONE_NUMBER, head[i].strip()) for i in data)
    return None if thousands and not (score[0] or header.commented) else header


def _is_unit(word: str) -> bool:
    return bool(re.fullmatch(_UNIT, word))


def _are_units(row: list[str], others: list[list[str]]) -> bool:
    """Whether a row has words where all others have numbers, and itself no number but 1."""
    columns = [i for i in range(len(row)) if _only_numbers(" ".join(r[i] for r in others if r[i:]))]
    cells = [row[i] for i in columns if row[i].lower() not in (*MISSING, "-", "1")]
    words = (re.match(r"[^-+.,\d$\u20ac\u00a3]|1/|.$", c) and not _only_numbers(c) for c in cells)
    dashes = sum(row[i] == "-" for i in columns)
    return all(words) and len(cells) + dashes >= max(1, row.count("1"))


def _of_separated(path: Path, head: list[str], keys: set[str], bare: bool, tabs: bool) -> Header:
    """The line with most of the wanted names or, failing that, with most words."""
    best = None
    for separator in "\t" if tabs else ",;\t|":
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        for row in reader:
            names = [name.strip() for name in row]
            first = [n if column_key(n) in keys else _uncommented(n) for n in names[:1]]
            names, commented = first + names[1:], first != names[:1]
            labels = [n for n in names if re.search(r"[^\W\d_]", n) and not _only_numbers(n)]
            score = (len(keys & set(map(column_key, names))), len(labels), -reader.line_num)
            if best is None or score > best[0]:
                best = score, Header(separator, reader.line_num, names, commented)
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
    separator = next((mark for mark in _SEPARATORS if mark in lines[0]), SPACES)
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
    separator, rows = _split([line for line in head[start:] if line.lstrip()[:2] != "# "])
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
