"""The errors that reach a user as one message, without a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class MnobenchError(Exception):
    """Base of every error that mnobench raises on purpose."""


class InputError(MnobenchError, ValueError):
    """A suite, setting or data file is wrong. The message says where, and what was expected."""


class MissingData(InputError):
    """A card's files are not on this machine. The message says how to get them."""


class NotApplicable(MnobenchError):
    """A model, bound or metric does not apply here. Recorded as a skip with this reason."""


class NumericalError(MnobenchError):
    """Training diverged, or a solver lost accuracy. Recorded as a failed cell."""


@contextmanager
def left_to_the_cell() -> Iterator[None]:
    """For checks before a run: ignore every error but `InputError`.

    Any other error will occur again inside a cell, where it fails only that cell.
    """
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit):
        pass


@contextmanager
def file_errors(path: object) -> Iterator[None]:
    """Turn a failure to read or write a user's file into an `InputError` that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def describe(error: BaseException) -> str:
    """An error in one line. For an unexpected error, this includes the line that raised it."""
    if isinstance(error, MnobenchError):
        return str(error)
    # Code that was pickled for a worker has no file name, but its module still has `__file__`.
    places = [
        (Path(frame.f_globals.get("__file__") or frame.f_code.co_filename), frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    own = (p for p in reversed(places) if "torch" not in p[0].parts and p[0].name != "pretend.py")
    file, code, line = next(own, places[-1])
    return f"{type(error).__name__}: {error} (in {code.co_name}, {file.name} line {line})"
