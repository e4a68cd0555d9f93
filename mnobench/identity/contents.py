"""Digests of the contents of files and folders."""

import hashlib
import os
import uuid
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import islice
from pathlib import Path

from mnobench.errors import InputError, file_errors
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest

MAX_FOLDER_FILES = 50_000
_SMALL = 2**20  # bytes; such a file is hashed faster than its digest is looked up

Stamp = tuple[int, int, int, int]


def stamp_of(path: Path) -> Stamp | None:
    """A file's size, inode and times, which change when it is written. None if it is missing."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns


def file_digest(path: Path, store: Cache, algorithm: str = "sha256") -> str:
    """The hash of a file. For a large file, it is cached until the file changes."""
    with file_errors(path):
        if path.stat().st_size < _SMALL:
            return _hash(path, algorithm)
        return _cached_hash(path.resolve(), stamp_of(path), store.root, algorithm)


@lru_cache(maxsize=2**14)
def _cached_hash(path: Path, stamp: Stamp, root: Path, algorithm: str) -> str:
    key = digest(str(path), stamp, algorithm)
    return Cache(root).fetch("files", key, lambda: _hash(path, algorithm).encode()).decode()


def _hash(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def files_under(root: Path, skip: Collection[str] = ()) -> list[Path]:
    """The files in a folder, except hidden ones, or `root` itself if it is a file.

    The search stops at one file more than `MAX_FOLDER_FILES`.
    """

    def walk() -> Iterable[Path]:
        for folder, folders, names in os.walk(root, followlinks=True):
            folders[:] = sorted(f for f in folders if f[0] != "." and f not in skipped)
            yield from (Path(folder, name) for name in sorted(names) if name[0] != ".")

    skipped = {"__pycache__", *skip}
    found = list(islice(walk(), MAX_FOLDER_FILES + 1)) if root.is_dir() else [root]
    return [path for path in found if path.is_file()]


def contents_digest(root: Path, files: Collection[Path], store: Cache) -> str:
    """A digest of `files`, which lie at or below `root`.

    If they are too many or cannot be read, it is random, so that no cache entry matches.
    """
    try:
        if len(files) <= MAX_FOLDER_FILES:
            return digest({str(f.relative_to(root)): file_digest(f, store) for f in files})
    except InputError:
        pass
    return uuid.uuid4().hex
