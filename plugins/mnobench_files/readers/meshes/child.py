"""Calls functions in child processes, which are kept for the next call."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar
from weakref import finalize

T = TypeVar("T")


class CrashError(Exception):
    """The child ended without an answer."""


class _Child:
    def __init__(self) -> None:
        paths = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        command = [sys.executable, "-P", "-m", __name__]
        self.owner = os.getpid()
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=quiet, env=os.environ | paths
        )
        finalize(self, _end, self.process, self.owner)


def _end(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError), process:
            process.kill()


_idle: list[_Child] = []


def call(function: Callable[..., T], *arguments: object) -> T:
    """The function's result. What it raises is raised here."""
    try:
        while (child := _idle.pop()).owner != os.getpid() or child.process.poll() is not None:
            pass
    except IndexError:
        child = _Child()
    assert child.process.stdin and child.process.stdout
    try:
        _send(child.process.stdin, (function, arguments))
        result, error = pickle.load(child.process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        raise CrashError from None
    if error is not None:  # its library may be left in any state, so the child is not kept
        raise error
    _idle.append(child)
    return result


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the libraries print
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            answer: Any
            try:
                answer = function(*arguments), None
            except Exception as error:
                known = type(error).__module__.startswith(("builtins", "mnobench"))
                answer = (
                    None,
                    error if known and type(error) is not Exception else ValueError(str(error)),
                )
            _send(answers, answer)


if __name__ == "__main__":
    _serve()
