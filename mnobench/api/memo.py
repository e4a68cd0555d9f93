"""Lets a family keep what it has found in its files, so that later runs need not read them."""

import io
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

import mnobench
from mnobench.api.family import Family
from mnobench.api.nested import Named
from mnobench.api.reader import Reader

Store = Callable[[Family, str, Callable[[], bytes]], bytes]

store: ContextVar[Store | None] = ContextVar("store", default=None)
"""The harness sets it while it plans a run."""


def remembered(
    family: Family, name: str, compute: Callable[[], Mapping[str, Any]]
) -> Mapping[str, NDArray[Any]]:
    """Arrays that depend only on a family's code, its settings and the contents of its `files`."""

    def encoded() -> bytes:
        np.savez(buffer := io.BytesIO(), **compute())
        return buffer.getvalue()

    if (fetch := store.get()) is None:
        return compute()
    return dict(np.load(io.BytesIO(fetch(family, name, encoded))))


def parsed_once(
    reader: Named[Reader],
    files: Sequence[Path],
    what: object,
    write: Callable[[BinaryIO], None],
    module: str,
) -> Callable[[], Path]:
    """A function that gives the path of a file in the cache, which `write` has filled.

    `write` must leave the first 4 bytes free. It is called again only if the reader, `files`,
    `what` or the code of `module` have changed.
    """
    return mnobench._parsed_once(reader, files, what, write, module)
