"""A store of bytes by key, which any number of processes may share."""

import logging
import os
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from mnobench.results.atomic import write_atomically

log = logging.getLogger("mnobench")


def default_root() -> Path:
    return Path(os.environ.get("MNOBENCH_CACHE") or user_cache_path("mnobench")).absolute()


@dataclass(frozen=True)
class Cache:
    """Entries are checksummed and written whole, so a damaged one is only a miss."""

    root: Path

    def path(self, stage: str, key: str) -> Path:
        return self.root / stage / f"{key}.bin"

    def get(self, stage: str, key: str) -> bytes | None:
        try:
            with self.path(stage, key).open("rb") as file:
                checksum, content = file.read(4), file.read()
        except OSError:
            return None
        return content if checksum == _checksum(content) else None

    def put(self, stage: str, key: str, content: bytes) -> None:
        try:
            write_atomically({self.path(stage, key): _checksum(content) + content})
        except OSError as error:
            _warn_once(f"cannot write to the cache in {self.root}: {error.strerror}")

    def fetch(self, stage: str, key: str, compute: Callable[[], bytes]) -> bytes:
        """The entry, computed if need be. Other processes wait for it instead of repeating it."""
        if (content := self.get(stage, key)) is not None:
            return content
        with ExitStack() as stack:
            with suppress(OSError):  # a read-only or full cache must not stop the work
                stack.enter_context(FileLock(self.root / "locks" / f"{key}.lock"))
            if (content := self.get(stage, key)) is None:
                content = compute()
                self.put(stage, key, content)
        return content


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


_warned: set[str] = set()


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        log.warning("%s", message)
