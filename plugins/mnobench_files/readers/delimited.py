"""Reads the cells of a table that is written as text."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pandas as pd

from mnobench import InputError
from mnobench_files.readers.headers import HEAD, SPACES, Header, find_header
from mnobench_files.readers.sheets import Sheet, tidy

MAX_BYTES = 2**30
MAX_COLUMNS = 20_000
_FENCE = "```"  # around text that was copied from a chat or a README
_TOTAL = r"(?:.+ )?(?:sub-?)?totals?|sum|summe|gesamt|mean|average"
_COMMENT = re.compile(r"(?im)^[ \t]*[#%](?!n/a|\w*[/!?]).*$")


def read_sheet(
    path: Path, file: TextIO, wanted: Sequence[str], *, bare: bool = False, cells: bool = False
) -> Sheet:
    """The first line with the `wanted` names is the header.

    With `bare`, there may be none. With `cells`, the text is a workbook's, and has tabs.
    """
    head = ["\n" if line.startswith(_FENCE) else line for line in itertools.islice(file, HEAD)]
    header = find_header(path, head, wanted, bare=bare, tabs=cells)
    if len(header.names) > MAX_COLUMNS:
        raise InputError(f"{path}: more than the limit of {MAX_COLUMNS:,} columns")
    file.seek(0)
    for _ in range(header.lines):
        file.readline()
    found = _below(path, file, header, commas="," in "".join(head[header.lines :]))
    totals = _totals(found)
    notes = [f"line {header.units} is left out, since it holds units"] * bool(header.units)
    notes += [f"line {line} is left out, since it sums up others" for line in totals[:5]]
    return Sheet(
        path=path,
        separator=header.separator,
        names=header.names,
        cells=found.drop(totals),
        row="row" if cells else "line",
        notes=tuple(f"{path.name}: {note}" for note in notes),
    )


def _below(path: Path, file: TextIO, header: Header, *, commas: bool) -> pd.DataFrame:
    """The cells below the header, by their line."""
    spaced, width = header.separator == SPACES, len(header.names)
    if spaced or header.commented:
        file = io.StringIO(_COMMENT.sub("", file.read()))
    cells = pd.read_csv(
        file,
        sep=r"\s+" if spaced else header.separator,
        names=range(width + 1),  # a spare column catches lines with too many cells
        # Where a point must be decimal, pandas may parse the numbers.
        dtype=None if header.separator == "," or (spaced and not commas) else str,
        keep_default_na=False,  # a row of NaN is not empty, and None may be a category
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    extra, cells = cells.iloc[:, -1].notna(), cells.iloc[:, :-1]
    if extra.any() or not cells.index.equals(pd.RangeIndex(len(cells))):
        line = header.lines + 1 + int(extra.to_numpy().argmax())
        raise InputError(f"{path}: line {line}: expected {width} cells as in the header, got more")
    cells.index += header.lines + 1
    if not pd.api.types.is_numeric_dtype(cells[0]):
        cells = cells[~tidy(cells[0]).str.startswith(_FENCE)]
    cells = cells.dropna(how="all")
    if cells.empty:
        raise InputError(f"{path}: expected rows below the header in line {header.lines}")
    if spaced and (short := cells.iloc[:, -1].isna()).any():
        raise InputError(
            f"{path}: line {short.idxmax()}: expected {width} cells, got fewer. Between spaces, a "
            "missing value must be written, as nan"
        )
    return cells


def _totals(cells: pd.DataFrame) -> list[int]:
    """The line numbers of rows such as "Total".

    Such a row ends the table, has empty cells or says "subtotal", unlike a category of that name.
    """
    lines: set[int] = set()
    for column in (c for c in cells if not pd.api.types.is_numeric_dtype(cells[c])):
        words = tidy(cells[column]).str.casefold().str.rstrip(":")
        marked = words[words.str.fullmatch(_TOTAL)]
        closing = marked.index.isin(cells.index[-len(marked) :]) & ~marked.duplicated(keep=False)
        sparse = cells.loc[marked.index].count(axis=1) < cells.count(axis=1).median()
        within = marked.str.contains("total") & (sparse | marked.str.contains("subtotal"))
        lines.update(marked.index[(closing | within) & (2 * len(marked) < len(cells))])
    return sorted(lines)


@contextmanager
def as_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GiB")
        with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
            yield file
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (UnicodeError, LookupError):
        hint = "Set `encoding`, such as cp1252 or utf-16, or save it as CSV UTF-8"
        raise InputError(f"{path}: cannot be read as {encoding or 'UTF-8'} text. {hint}") from None
    except (csv.Error, ValueError) as error:
        raise InputError(f"{path}: below the header: {' '.join(str(error).split())}") from None
