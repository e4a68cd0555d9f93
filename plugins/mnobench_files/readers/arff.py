"""ARFF tables, through SciPy."""

import re
from itertools import dropwhile
from pathlib import Path
from typing import TextIO

from scipy.io import arff

from mnobench import InputError
from mnobench_files.readers.delimited import as_text
from mnobench_files.readers.errors import printable
from mnobench_files.readers.sheets import Sheet

# Quoted text, a comment, and a row's weight in braces.
_NOT_SEPARATORS = re.compile(r"""'[^']*'|"[^"]*"|%.*|\{.*""")


def read_arff(path: Path, encoding: str | None) -> Sheet:
    with as_text(path, encoding) as file:
        try:
            rows, header = arff.loadarff(file)
        except UnicodeError:
            raise
        except (OSError, ValueError, LookupError, NotImplementedError, StopIteration) as error:
            raise InputError(
                f"{path}: expected ARFF with numeric or nominal attributes, and rows that are not "
                f"sparse ({printable(str(error)[:200]) or 'it ends too early'})"
            ) from None
        file.seek(0)
        _refuse_surplus(path, file, len(header.names()))
    if not len(rows):
        raise InputError(f"{path}: expected rows below @data")
    columns = ((name.strip("'\""), rows[name]) for name in header.names())
    typed = ((name, c if c.dtype.kind == "f" else c.astype(str)) for name, c in columns)
    return Sheet.of_columns(path, typed, row="data row")


def _refuse_surplus(path: Path, file: TextIO, attributes: int) -> None:
    """SciPy drops the values after the last attribute, so a decimal comma would pass unnoticed."""
    lines = dropwhile(lambda pair: pair[1].strip().lower()[:5] != "@data", enumerate(file, 1))
    for number, line in lines:
        values = _NOT_SEPARATORS.sub("", line).rstrip(", \t\r\n").count(",") + 1
        if values > attributes:
            raise InputError(
                f"{path}: line {number}: expected {attributes} values, one for each attribute; got "
                f"{values}. Numbers need a decimal point, not a comma"
            )
