"""A store of bytes by key, which any number of processes may share."""

import logging
import os
import re
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path, user_data_path

from mnobench.atomic import write_atomically
from mnobench.locking import locked

log = logging.getLogger("mnobench")

STAGES = (
    "choices",
    "draws",
    "splits",
    "checkpoints",
    "fits",
    "scores",
    "examples",
    "bounds",
    "cells",
    "files",
    "surveys",
    "parsed",
)
_OWN_FILE = re.compile(r"[0-9a-f]{32}\.bin|\.[0-9a-f]{32}\.tmp")


def default_root() -> Path:
    return Path(os.environ.get("MNOBENCH_CACHE") or user_cache_path("mnobench")).absolute()


def solves_folder() -> Path:
    own = os.environ.get("MNOBENCH_SOLVES")
    return Path(own or user_data_path("mnobench") / "solves").absolute()


@dataclass(frozen=True)
class Cache:
    """Files by stage and key. Each has a checksum, so a damaged entry counts as missing."""

    root: Path

    def path(self, stage: str, key: str) -> Path:
        return self.root / stage / f"{key}.bin"

    def has(self, stage: str, key: str) -> bool:
        """Whether the entry exists. It is not read, so it may still turn out to be damaged."""
        return os.access(f"{self.root}/{stage}/{key}.bin", os.R_OK)

    def get(self, stage: str, key: str) -> bytes | None:
        try:
            with self.path(stage, key).open("rb") as file:
                checksum, content = file.read(4), file.read()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(self.path(stage, key))  # for `trim`
        return content if checksum == _checksum(content) else None

    def put(self, stage: str, key: str, content: bytes) -> None:
        try:
            write_atomically({self.path(stage, key): _checksum(content) + content})
        except OSError as error:
            _warn_once(f"cannot write to the cache in {self.root}: {error.strerror}")

    def fetch(self, stage: str, key: str, compute: Callable[[], bytes]) -> bytes:
        """Read an entry, or compute and store it. Other processes wait for it meanwhile."""
        if (content := self.get(stage, key)) is not None:
            return content
        with self._lock(stage, key):
            if (content := self.get(stage, key)) is None:
                content = compute()
                self.put(stage, key, content)
        return content

    def drop(self, stage: str, key: str) -> None:
        with suppress(OSError):
            self.path(stage, key).unlink()

    def fetch_file(self, stage: str, key: str, write: Callable[[BinaryIO], None]) -> BinaryIO:
        """Like `fetch`, for an entry that is too large for memory. Returns an open file.

        `write` must leave the first 4 bytes free for the checksum. Unlike `fetch`, this raises
        `OSError` if the entry cannot be written.
        """
        path = self.path(stage, key)
        if file := _open_if_intact(path):
            return file
        with self._lock(stage, key):
            if file := _open_if_intact(path):
                return file
            path.parent.mkdir(parents=True, exist_ok=True)
            for left in (path, *path.parent.glob(f".{key[:16]}*.tmp")):  # by a run that was killed
                left.unlink(missing_ok=True)
            draft = path.with_name(f".{key[:16]}{uuid.uuid4().hex[:16]}.tmp")
            try:
                with draft.open("w+b") as file:
                    write(file)
                    checksum = _file_checksum(file)
                    file.seek(0)
                    file.write(checksum)
                    file.flush()
                    opened = os.fdopen(os.dup(file.fileno()), "rb")
                if self.keeps():
                    with suppress(FileNotFoundError):  # another run may have removed the draft
                        draft.replace(path)
                return opened
            finally:
                draft.unlink(missing_ok=True)

    def keeps(self) -> bool:
        """Whether new entries may be stored for other cells and runs to use."""
        return True

    @contextmanager
    def _lock(self, stage: str, key: str) -> Iterator[None]:
        # Keys share lock files, to bound their number. No stage's work waits on the same stage.
        with ExitStack() as stack:
            with suppress(OSError):  # a read-only or full cache must not stop the work
                stack.enter_context(locked(self.root / "locks" / stage / f"{key[:3]}.lock"))
            yield

    def files(self, stage: str) -> Iterator[tuple[Path, os.stat_result]]:
        """The cache's own files of a stage, including temporary ones that a killed run left."""
        for path in (self.root / stage).glob("*"):
            if _OWN_FILE.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    yield path, path.stat()

    def trim(self, limit: int) -> None:
        """Keep the most recently used entries that fit in `limit` bytes."""
        entries = [entry for stage in STAGES for entry in self.files(stage)]
        kept = 0
        for path, stat in sorted(entries, key=lambda entry: -entry[1].st_mtime_ns):
            kept += max(1, stat.st_size)
            if kept > limit:
                path.unlink(missing_ok=True)


@contextmanager
def open_cache(lasting: bool) -> Iterator[Cache]:
    """The user's cache or, for `--no-cache`, a temporary one in which cells share their data."""
    with (
        nullcontext(default_root()) if lasting else tempfile.TemporaryDirectory() as root,
        using(Cache(Path(root))) as opened,
    ):
        yield opened


_in_use: ContextVar[Cache | None] = ContextVar("cache", default=None)


@contextmanager
def using(own: Cache) -> Iterator[Cache]:
    """Makes it the result of `current_cache`."""
    token = _in_use.set(own)
    try:
        yield own
    finally:
        _in_use.reset(token)


def current_cache() -> Cache:
    return _in_use.get() or Cache(default_root())


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _file_checksum(file: BinaryIO) -> bytes:
    file.seek(4)
    checksum = 0
    while piece := file.read(2**22):
        checksum = zlib.crc32(piece, checksum)
    return checksum.to_bytes(4)


def _open_if_intact(path: Path) -> BinaryIO | None:
    with suppress(OSError), ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        if file.read(4) == _file_checksum(file) and file.tell() > 4:
            with suppress(OSError):
                os.utime(path)  # for `trim`
            stack.pop_all()
            return file
    return None


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
