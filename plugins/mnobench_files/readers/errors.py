"""Says in one line why a file cannot be read."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from xml.etree.ElementTree import ParseError

import scipy.io

from mnobench import InputError

_FAULTS = (
    *(OSError, ValueError, EOFError, RuntimeError, LookupError, TypeError, AssertionError),
    *(zipfile.BadZipFile, zlib.error, scipy.io.matlab.MatReadError, ParseError),
)
_UNSUPPORTED = re.compile(r"unsupported|not supported|not implemented|can only read", re.IGNORECASE)
# How the libraries of meshes speak of a file that ends too early, or that is no mesh at all.
_DAMAGE = re.compile(
    r"truncat|corrupt|\beof\b|premature|unexpected end|error (while )?(reading|parsing)"
    r"|unrecognized file type|expected ply|cannot read \w+ (type|data|header)|uncompress",
    re.IGNORECASE,
)
_OTHER_FORMATS = {
    b"\x0e\x03\x13\x01": "HDF4, which is not supported",
    b"#!TDV": "Tecplot's binary format, which is not supported",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
    b"version https://git-lfs": "a pointer of Git LFS. `git lfs pull` fetches the data",
    b"<!doctype html": "a web page, as a failed download leaves",
}


def printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join(map(printable, names[:most])) + ", ..." * (len(names) > most)


def require(package: str, extra: str, path: Path) -> None:
    if not find_spec(package):
        raise InputError(f'{path}: reading it needs an extra: pip install "mnobench[{extra}]"')


def refuse_other_formats(path: Path) -> None:
    """For a file that has failed: names its format, if it is an intact file of another."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(32).lower()
        for signature, kind in _OTHER_FORMATS.items():
            if start.startswith(signature.lower()):
                raise InputError(f"{path}: it is {kind}") from None


@contextmanager
def read_errors(subject: object, *, varied: bool = False) -> Iterator[None]:
    """Turns a library's exception into an `InputError`.

    A `varied` format has valid forms that its library cannot read, so it needs a sign of damage.
    """
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{subject}: {error.strerror}") from None
    except BlockingIOError:
        raise InputError(
            f"{subject}: it is locked by a program that writes to it. Close it there, or copy it"
        ) from None
    except MemoryError:
        raise InputError(f"{subject}: too large for the memory; HDF5 is read in slices") from None
    except _FAULTS as error:
        if isinstance(subject, Path):
            refuse_other_formats(subject)
        reason = printable(str(error).partition("\n")[0].split(". ")[0] or type(error).__name__)
        signs = isinstance(error, EOFError | ParseError) or _DAMAGE.search(str(error))
        damaged = (signs or not varied) and not _UNSUPPORTED.search(reason)
        verdict = "truncated or damaged" if damaged else "its reader does not support what it holds"
        raise InputError(f"{subject}: {verdict} ({reason})") from None
