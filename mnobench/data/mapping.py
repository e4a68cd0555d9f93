"""Keeps a large split on disk, so that memory is set by the batch and not by the data."""

import math
import mmap
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import psutil
import torch
from torch import Tensor

from mnobench.api import Samples
from mnobench.api.memory import available_memory
from mnobench.errors import MnobenchError
from mnobench.identity.cache import Cache, default_root
from mnobench.storage.mapped import PointsDiffer, read_split, write_split

HELD_BYTES = 2**27
"""A split of more bytes than this is memory-mapped from disk."""
SPARE = 1 / 16  # the share of free memory that a temporary tensor may take: a file is far slower
_NO_RESERVE = 0x4000  # Linux's flag, without which it refuses a map that is larger than its memory


def mapped_split(
    cache: Cache,
    key: str,
    blocks: Callable[[], Iterable[Samples]],
    *,
    rows: int,
    size: int,
    shared: bool,
    writable: bool,
) -> Samples:
    """A split of about `size` bytes, mapped from the cache. Writes to it never reach the cache."""

    def write(file: BinaryIO) -> None:
        if (free := shutil.disk_usage(cache.root).free) < size:
            raise _no_room(cache, size, f"{free / 1e9:,.1f} GB are free")
        try:
            write_split(file, blocks(), rows, shared=shared)
        except PointsDiffer:
            write_split(file, blocks(), rows, shared=False)

    try:
        with cache.fetch_file("splits", key, write) as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return read_split(_map(file, cache.root, writable))
    except OSError as error:
        raise _no_room(cache, size, error.strerror or str(error)) from None


def temporary_tensor(shape: Sequence[int], device: torch.device) -> Tensor:
    """An uninitialised float32 tensor. A large one is backed by a temporary file."""
    size = 4 * math.prod(shape)
    if device.type != "cpu" or size <= HELD_BYTES or size <= SPARE * available_memory():
        return torch.empty(*shape, device=device)
    (folder := default_root()).mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < size:
        raise _no_room(Cache(folder), size, f"{free / 1e9:,.1f} GB are free")
    with tempfile.TemporaryFile(dir=folder) as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=tuple(shape)))


def _map(file: BinaryIO, folder: Path, writable: bool) -> mmap.mmap:
    if not psutil.LINUX:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    if psutil.Process().rlimit(psutil.RLIMIT_DATA)[0] == psutil.RLIM_INFINITY:
        return mmap.mmap(file.fileno(), 0, flags=mmap.MAP_PRIVATE | _NO_RESERVE)
    # RLIMIT_DATA counts the whole of a copy-on-write map, so use a read-only or shared one.
    if not writable:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with tempfile.TemporaryFile(dir=folder) as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.flush()
        return mmap.mmap(copy.fileno(), 0)


def _no_room(cache: Cache, size: int, reason: str) -> MnobenchError:
    return MnobenchError(
        f"a split of {size / 1e9:,.1f} GB cannot be kept in the cache in {cache.root}: {reason}. "
        "Free some space, as with `mnobench cache --limit`, or set MNOBENCH_CACHE to a larger disk"
    )
