"""File locks between processes, which are skipped on file systems that do not support them."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock at `path`, if the file system has locks.

    Without locks, work may be done twice, but every file is still written whole. filelock's own
    fallback is a marker file, which would block other machines for ever once its job is killed.
    Without `wait`, a lock that another holds is a `TimeoutError`.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path, -1 if wait else 0, fallback_to_soft=False))
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
        yield
