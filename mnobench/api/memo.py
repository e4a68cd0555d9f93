"""Lets a family keep what it has found in its files, so that later plans need not read them."""

import io
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnobench.api.family import Family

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
