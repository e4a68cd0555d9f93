"""Records which files a plugin opens. Files opened by compiled code are not seen."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

# These last as long as the process, since a plugin may keep what it read for a later cell.
read_by: dict[str, set[Path]] = defaultdict(set)
written: set[Path] = set()

_running: list[tuple[str | None, float]] = [(None, 0)]
"""The owner and the start time of each `noting_reads` block in progress, innermost last."""


@contextmanager
def noting_reads(owner: str | None) -> Iterator[None]:
    """Attribute the files that this block opens to `owner`. With None, record nothing."""
    if owner:
        _listen()
    _running.append((owner, time.time()))
    try:
        yield
    finally:
        _running.pop()


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    owner, began = _running[-1]
    if event != "open" or owner is None or isinstance(arguments[0], int):
        return
    with suppress(OSError, ValueError):
        path = Path(os.fsdecode(arguments[0])).resolve()
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            written.add(path)
        elif path.is_file() and path.stat().st_ctime < began:  # a newer one is its own output
            read_by[owner].add(path)
