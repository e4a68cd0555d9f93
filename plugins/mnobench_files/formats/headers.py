"""Tells a header that consists of numbers from the first row of a matrix."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from mnobench import InputError
from mnobench_files.formats.containers import printable


def starts_with_header(path: Path, rows: list[list[str]]) -> bool:
    """Whether the first of some rows of numbers is a header, such as the 0, 1, 2 of pandas.

    Raises `InputError` where it could be either.
    """
    first, *others = ([cell.strip() for cell in row] for row in rows)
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
