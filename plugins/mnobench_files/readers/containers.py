"""A data file as named arrays. Large ones stay on disk until parts of them are read."""

from abc import abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mnobench import InputError
from mnobench.api import Reader
from mnobench_files.readers.errors import listed, printable, read_errors

MAX_KEYS = 10_000

Index = tuple[slice, ...]


@dataclass(frozen=True)
class Source:
    """An object that can be sliced like an array, and calls `take` to get each slice."""

    take: Callable[[Index], Any]
    loaded: bool = False
    """Whether all its values are in memory anyway."""

    def __getitem__(self, index: Index) -> NDArray[Any]:
        return np.asarray(self.take(index))


@dataclass(frozen=True, kw_only=True)
class Array:
    """One array of a file: its shape, its type, and a way to read slices of it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    open: Callable[[], AbstractContextManager[Any]]
    """Opens the file, and gives an object that can be indexed with a tuple of slices."""
    interleaved: frozenset[int] = frozenset()
    """The axes along which reading one entry costs about as much as reading many."""
    linked: Callable[[], list[Path]] | None = None
    """Finds the other files that hold its values."""
    dimensions: tuple[str, ...] = ()
    """The file's names for the axes. An array with such a name holds that axis's coordinates."""
    fault: str | None = None
    """Why the array cannot be read. That is an error only if a card uses it."""
    parts: Callable[[], AbstractContextManager[Callable[[int], Any]]] | None = None
    """For a stack of arrays: opens a function that returns one part by number, of any shape."""
    note: str | None = None
    """A warning for the record of any card that uses the array."""
    ambiguity: str | None = None
    """Why its value may be wrong. That is an error if it is to be alpha, u or y."""
    column_major: bool = False
    """Whether the first axis of a flattened grid runs fastest, as in MATLAB."""
    grid: Mapping[str, int] | None = None
    """If its first axis is a flattened grid: the length along x, y and z. x runs fastest."""
    channels: tuple[str, ...] = ()
    """The file's names for its components."""

    @classmethod
    def of(cls, values: Any, **more: Any) -> Self:
        values = np.asarray(values)
        opener = partial(nullcontext, values)
        return cls(shape=values.shape, dtype=values.dtype, open=opener, **more)

    @classmethod
    def unusable(cls, fault: str) -> Self:
        return cls.of(None, fault=fault)

    def __getitem__(self, index: Index) -> NDArray[Any]:
        """Opens the file for one slice. `Container.reading` keeps it open for several."""
        if self.fault:
            raise ValueError(self.fault)
        if self.linked:
            self.linked()  # it refuses an array whose sources are gone
        with self.open() as source:
            return np.asarray(source[index])

    def values(self) -> NDArray[Any]:
        return self[(slice(None),) * len(self.shape)]

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "biufc"

    @cached_property
    def shapes(self) -> list[tuple[int, ...] | None]:
        """The shape of each part of a stack, with None for a missing part."""
        if self.parts is None:
            return []
        with self.parts() as get:
            return [getattr(get(number), "shape", None) for number in range(self.shape[0])]

    @property
    def uneven(self) -> bool:
        return len(set(self.shapes)) > 1

    def through(self, take: Callable[[Any, Index], Any], **changes: Any) -> Self:
        """A derived array, whose slices are `take(source, index)` for this array's source."""
        return replace(self, open=partial(_opened, self.open, take), **changes)


@contextmanager
def _opened(
    opener: Callable[[], AbstractContextManager[Any]], take: Callable[[Any, Index], Any]
) -> Iterator[Source]:
    with opener() as source:
        loaded = type(source) is np.ndarray or getattr(source, "loaded", False)
        yield Source(partial(take, source), loaded)


Arrays = dict[str, Array]


@dataclass(frozen=True, kw_only=True)
class ShippedReader(Reader):
    """A reader whose library raises many kinds of exception on a damaged file."""

    parses: ClassVar[bool] = False
    """Whether reading is slow, so that the result is kept in the cache."""

    def read(self, path: Path) -> Arrays:
        with read_errors(path):
            return self._read(path)

    @abstractmethod
    def _read(self, path: Path) -> Arrays: ...


@dataclass(frozen=True)
class Container:
    """The arrays of one file, or of the files of one run, by key.

    Keys under `attrs/` are the file's attributes, and keys under `name/` are numbers in its name.
    """

    path: Path
    arrays: Mapping[str, Array] = field(repr=False)
    linked: dict[str, list[Path]] = field(default_factory=dict)
    """For each key in use, the other files that hold its values."""
    others: tuple[Path, ...] = ()
    """The further files that it consists of, such as later frames."""

    def __contains__(self, key: str) -> bool:
        return key in self.arrays

    def __getitem__(self, key: str) -> Array:
        if key not in self.arrays:
            raise InputError(f'{self.path}: expected the key "{key}"; found {self.listing()}')
        if fault := self.arrays[key].fault:
            raise InputError(f"{self.path}: {printable(key)}: {fault}")
        return self.arrays[key]

    def having(self, arrays: Mapping[str, Array]) -> Self:
        """A copy with these arrays added. They replace any that have the same keys."""
        return replace(self, arrays=ChainMap(dict(arrays), self.arrays))  # type: ignore[arg-type]

    def values(self, key: str) -> NDArray[Any]:
        """Reads a whole array into memory."""
        with self.reading(key) as source:
            return np.asarray(source[(slice(None),) * len(self[key].shape)])

    def words(self, key: str) -> list[str]:
        """The text under a key, if there is any."""
        values = self.values(key).ravel().tolist() if key in self else []
        return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]

    def numeric_keys(self, *keys: str) -> tuple[str, ...]:
        """Those of the keys that the file has and that hold numbers."""
        return tuple(key for key in keys if key in self and self[key].numeric)

    def locate(self, key: str) -> None:
        """Records in `linked` the other files from which an array takes its values."""
        if key not in self.linked and (find := self[key].linked):
            with read_errors(self.path):
                self.linked[key] = find()

    @contextmanager
    def reading(self, key: str, array: Array | None = None) -> Iterator[Any]:
        """Opens the array under a key, or `array` if that is a reshaped form of it."""
        self.locate(key)
        opener = (array or self[key]).open
        with read_errors(f"{self.path}: {key} {list(self[key].shape)}"), opener() as source:
            yield source

    def check_order(self, key: str, other: "Container", its_key: str) -> None:
        """Refuses an array that has the components of another file's, but in another order."""
        own, theirs = self[key].channels, other[its_key].channels
        if own != theirs and sorted(own) == sorted(theirs):
            raise self.error(key, f"the order of {other.path.name}, {listed(theirs, 8)}")

    def error(self, key: str, expected: str, hint: str = "") -> InputError:
        said = f"{self.path}: {key}: expected {expected}; its shape is {list(self[key].shape)}"
        return InputError(f"{said}. {hint}" if hint else said)

    def listing(self) -> str:
        """The first keys with their shapes, on one line."""
        keys = sorted(self.arrays, key=is_label)
        shown = [f"{printable(key)} {list(self.arrays[key].shape)}" for key in keys]
        return listed(shown, 12) or "no arrays"

    @property
    def data_keys(self) -> list[str]:
        """The keys of the numeric arrays that hold more than one value, without attributes."""
        found = ((key, array) for key, array in self.arrays.items() if not is_label(key))
        return [key for key, array in found if array.numeric and np.prod(array.shape) > 1]


def is_label(key: str) -> bool:
    """Whether a key names an attribute or a number in the file's name, and not an array."""
    return key.startswith("name/") or "attrs/" in key


def too_many_keys(path: Path) -> InputError:
    return InputError(f"{path}: more than the limit of {MAX_KEYS:,} arrays and attributes")
