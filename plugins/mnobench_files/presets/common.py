"""Helpers that several presets share."""

from mnobench_files.layouts.mapping import Ticks
from mnobench_files.readers.containers import Container

PERIODIC = Ticks(periodic=True)


def space_axes(dimensions: int) -> str:
    return " ".join("xyz"[:dimensions])


def numbers(file: Container, *keys: str) -> tuple[str, ...]:
    """Those of the keys that the file has and that hold numbers."""
    return tuple(key for key in keys if key in file and file[key].numeric)
