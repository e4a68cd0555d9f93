"""Locks exclude each other where the file system has them, and hide no other error."""

import errno
import fcntl

import pytest

from mnobench.locking import locked


def test_a_lock_is_held_until_its_block_ends(tmp_path):
    path = tmp_path / "new" / "folder" / "a.lock"
    with locked(path), path.open() as file, pytest.raises(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EIO])
def test_only_a_lack_of_locks_is_passed_over(tmp_path, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, "refused")

    monkeypatch.setattr(fcntl, "flock", refuse)
    expected = "refused" if number == errno.EIO else "from the block"
    with pytest.raises(OSError, match=expected), locked(tmp_path / "a.lock"):
        raise OSError(errno.ENOLCK, "from the block")
