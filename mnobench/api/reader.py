"""The base class `Reader`, the choice of a reader for a file, and checks of what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from mnobench.api.nested import Named
from mnobench.api.settings import Settings
from mnobench.errors import InputError


class Reader(Settings, ABC):
    """Turns files of some endings into named arrays.

    Write a subclass as a frozen, keyword-only dataclass, set `endings` and define `read`. The
    families `file` and `table`, `mnobench data inspect` and `mnobench score` then read such files
    with its default settings, also where mnobench has a reader of its own for the ending. A card
    can give other settings, or other files, with `reader: {name: ..., settings: {...}}`.
    """

    endings: ClassVar[tuple[str, ...]] = ()
    """The endings of the names of its files or folders, in any letter case, as in (".csv.gz",)."""

    @abstractmethod
    def read(self, path: Path) -> Mapping[str, Any]:
        """The arrays of one file, under the names that a card gives as `key`.

        A value is a NumPy array, a tensor, or whatever `numpy.asarray` takes. To keep a large array
        on disk, return an object that has `shape` and `dtype` and takes a tuple of slices, such as
        a `numpy.memmap` or an HDF5 data set. Numbers that describe the whole file go under
        `attrs/NAME`. Each worker reads the file anew, and must get the same values.
        """

    def recognises(self, path: Path) -> bool:
        """Whether a file is in its format. It is asked only if two readers have its ending."""
        return True

    def other_files(self, path: Path) -> Iterable[Path]:
        """The further files that `read` opens, such as a header. They identify the data too."""
        return ()


def endings_of(*readers: Named[Reader]) -> list[str]:
    """In lower case. A lone string, or an ending without its dot, is taken as it was meant."""
    stated: Any = (reader.component.endings for reader in readers)
    endings = (e for own in stated for e in (own if isinstance(own, tuple | list | set) else [own]))
    return [e if "." in e else f".{e}" for e in map(str.lower, map(str, endings))]


def reader_for(path: Path, readers: Sequence[Named[Reader]]) -> Named[Reader] | None:
    """The reader of a file: a user's before mnobench's own, and then that of the longest ending."""
    name = path.name.lower()
    fitting = {
        reader: (reader.part.foreign, max(lengths))
        for reader in readers
        if (lengths := [len(ending) for ending in endings_of(reader) if name.endswith(ending)])
    }
    best = [reader for reader, rank in fitting.items() if rank == max(fitting.values())]
    if best[1:]:
        with _blamed(best[0], path):
            best = [reader for reader in best if reader.component.recognises(path)] or best
    if best[1:]:
        raise InputError(
            f"{path}: both {_title(best[0])} and {_title(best[1])} read such files. Name one in "
            "the card's setting `reader`, or leave one plugin out"
        )
    return next(iter(best), None)


def no_reader(path: Path, readers: Sequence[Named[Reader]]) -> InputError:
    """The error for a file for which `reader_for` has found none."""
    if path.is_dir():
        return InputError(f"{path}: expected files, such as {path / '*.hdf5'}")
    endings = ", ".join(dict.fromkeys(endings_of(*readers)))
    return InputError(
        f"{path}: expected a name that ends in {endings}. A plugin can add a `Reader`"
    )


class CheckedArray:
    """An array that a reader has returned. Its slices are NumPy arrays of the right shape."""

    def __init__(self, source: Any, reader: Named[Reader], path: Path, key: str) -> None:
        self._blame = reader, f"{path}: {key}"
        with _blamed(*self._blame):
            lazy = all(hasattr(source, name) for name in ("shape", "dtype", "__getitem__"))
            if not lazy or isinstance(source, torch.Tensor | np.ma.MaskedArray | np.generic):
                kind, source = type(source).__name__, as_numpy(source)
                if source.dtype.hasobject:
                    raise InputError(f"expected an array of numbers or text, got a {kind}")
            self.source, self.dtype = source, np.dtype(source.dtype)
            self.shape = tuple(map(int, source.shape))

    def __getitem__(self, index: Any) -> NDArray[Any]:
        expected = np.broadcast_to(0, self.shape)[index].shape
        with _blamed(*self._blame):
            if (values := as_numpy(self.source[index])).shape != expected:
                raise InputError(f"expected a slice {list(expected)}, got {list(values.shape)}")
        return values

    def values(self) -> NDArray[Any]:
        return self[(slice(None),) * len(self.shape)]


def read_arrays(reader: Named[Reader], path: Path) -> dict[str, CheckedArray]:
    """Runs a reader. Whatever goes wrong, now or in a later slice, raises an `InputError`."""
    with _blamed(reader, path):
        if not isinstance(found := reader.component.read(path), Mapping):
            raise InputError(f"expected a dict of arrays from `read`, got a {type(found).__name__}")
        if reader.part.foreign and not found:
            raise InputError("expected one or more arrays from `read`, got none")
        if odd := [key for key in found if not isinstance(key, str)]:
            raise InputError(f"expected text as the name of each array, got {odd[0]!r}")
        found = dict(found)
    return {key: CheckedArray(source, reader, path, key) for key, source in found.items()}


def other_files(reader: Named[Reader], path: Path) -> list[Path]:
    with _blamed(reader, path):
        return [Path(file) for file in reader.component.other_files(path)]


def as_numpy(values: Any) -> NDArray[Any]:
    if isinstance(values, torch.Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    if np.ma.is_masked(values):  # `asarray` would expose the fill values as data
        return np.where(values.mask, np.nan, values.data)
    return np.asarray(values)


@contextmanager
def _blamed(reader: Named[Reader], subject: object) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError) and not reader.part.foreign:  # ours name the file
            raise
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        reason = str(error).partition("\n")[0]
        raise InputError(f"{subject}: {_title(reader)} failed: {kind}{reason}") from error


def _title(reader: Named[Reader]) -> str:
    return f'the reader "{reader}" of {reader.part.package}'
