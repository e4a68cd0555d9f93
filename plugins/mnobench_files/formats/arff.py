"""ARFF tables, through SciPy."""

from pathlib import Path

import pandas as pd
from scipy.io import arff

from mnobench import InputError
from mnobench_files.formats.containers import printable
from mnobench_files.formats.sheets import Sheet, as_text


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
    if not len(rows):
        raise InputError(f"{path}: expected rows below @data")
    columns = (rows[name] for name in header.names())
    cells = pd.DataFrame(
        {i: c if c.dtype.kind == "f" else c.astype(str) for i, c in enumerate(columns)}
    )
    cells.index += 1
    names = [name.strip("'\"") for name in header.names()]
    return Sheet(path=path, separator=",", names=names, cells=cells, row="data row")
