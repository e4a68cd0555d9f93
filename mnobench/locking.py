"""File locks between processes, which are skipped on file systems that do not support them."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock at `path`, if the file system has locks.

    Without locks, work may be done twice, but every file is still written whole. filelock's own
    fallback, a marker file, is avoided because a killed job would leave it behind.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path) if _has_locks(path) else nullcontext():
        yield


def _has_locks(path: Path) -> bool:
    if sys.platform != "win32":
        import fcntl

        with path.open("a+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                return error.errno not in _NO_LOCKS
    return True
