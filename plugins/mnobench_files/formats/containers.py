"""Opens a data file as named arrays. Large ones stay on disk until parts of them are read."""

import json
import pickle
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
import scipy.io
import torch
from numpy.typing import NDArray

from mnobench import InputError
from mnobench.api import available_memory
from mnobench_files.formats.linked import is_linked, linked_files
from mnobench_files.formats.objects import read_object_array

MAX_KEYS = 10_000
_NAMED_NUMBER = re.compile(r"([A-Za-z]+)[=_]?(-?\d+(?:\.\d*|p\d+)?(?:[eE][-+]?\d+)?)")
_DAMAGE = (
    *(OSError, ValueError, EOFError, RuntimeError, LookupError, TypeError),
    *(zipfile.BadZipFile, zlib.error, scipy.io.matlab.MatReadError),
)


@dataclass(frozen=True, kw_only=True)
class Array:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    open: Callable[[], AbstractContextManager[Any]]
    """Gives something to index with a tuple of slices."""
    interleaved: frozenset[int] = frozenset()
    """The axes along which reading one entry costs about as much as reading many."""
    linked: Callable[[], list[Path]] | None = None
    """Finds the other files that hold its values."""

    @classmethod
    def of(cls, values: Any) -> Self:
        values = np.asarray(values)
        return cls(shape=values.shape, dtype=values.dtype, open=partial(nullcontext, values))

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "biuf"


@dataclass(frozen=True)
class Container:
    """Keys under `attrs/` are the file's attributes, and under `name/` the numbers in its name."""

    path: Path
    arrays: Mapping[str, Array] = field(repr=False)
    linked: dict[str, list[Path]] = field(default_factory=dict)
    """The other files behind each key that is in use."""

    def __contains__(self, key: str) -> bool:
        return key in self.arrays

    def __getitem__(self, key: str) -> Array:
        if key not in self.arrays:
            raise InputError(f'{self.path}: expected the key "{key}"; found {self.listing()}')
        return self.arrays[key]

    def values(self, key: str) -> NDArray[Any]:
        """All of a small array."""
        with self.reading(key) as source:
            return np.asarray(source[(slice(None),) * len(self[key].shape)])

    def words(self, key: str) -> list[str]:
        """The text under a key, if there is any."""
        values = self.values(key).ravel().tolist() if key in self else []
        return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]

    def locate(self, key: str) -> None:
        if key not in self.linked and (find := self[key].linked):
            with _whole(self.path):
                self.linked[key] = find()

    @contextmanager
    def reading(self, key: str) -> Iterator[Any]:
        self.locate(key)
        with _whole(f"{self.path}: {key} {list(self[key].shape)}"), self[key].open() as source:
            yield source

    def error(self, key: str, expected: str) -> InputError:
        shape = list(self[key].shape)
        return InputError(f"{self.path}: {key}: expected {expected}; its shape is {shape}")

    def listing(self) -> str:
        """The first keys with their shapes, on one line."""
        keys = sorted(self.arrays, key=is_label)
        shown = [f"{printable(key)} {list(self[key].shape)}" for key in keys[:12]]
        return ", ".join(shown + ["..."] * (len(keys) > 12)) or "no arrays"


def is_label(key: str) -> bool:
    """Whether a key names an attribute or a number in the file's name, and not an array."""
    return key.startswith("name/") or "attrs/" in key


def printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)


@contextmanager
def _whole(subject: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{subject}: {error.strerror}") from None
    except MemoryError:
        raise InputError(f"{subject}: too large for the memory; HDF5 is read in slices") from None
    except _DAMAGE as error:
        reason = printable(str(error).partition("\n")[0].split(". ")[0])
        raise InputError(f"{subject}: truncated or damaged ({reason})") from None


def open_container(path: Path) -> Container:
    if (reader := READERS.get(path.suffix.lower())) is None:
        hint = "; a CSV file needs `family: table`" if path.suffix.lower() == ".csv" else ""
        raise InputError(f"{path}: expected a name that ends in {', '.join(READERS)}{hint}")
    with _whole(path):
        arrays = reader(path)
    for word, number in _NAMED_NUMBER.findall(path.stem):
        arrays.setdefault(f"name/{word}", Array.of(float(number.replace("p", "."))))
    return Container(path, arrays)


def sidecar(path: Path) -> Path | None:
    """The settings that APEBench writes beside its arrays."""
    stem, _, split = path.stem.rpartition("_")
    found = path.with_name(f"{stem}.json")
    return (
        found if path.suffix == ".npy" and split in ("train", "test") and found.exists() else None
    )


def _npy(path: Path) -> dict[str, Array]:
    def mapped() -> AbstractContextManager[Any]:
        return nullcontext(np.lib.format.open_memmap(path, mode="r"))

    with mapped() as values:
        arrays = {"data": Array(shape=values.shape, dtype=values.dtype, open=mapped)}
    if settings := sidecar(path):
        with _whole(settings):
            content = json.loads(settings.read_bytes())
            info = content.get("info") if isinstance(content, dict) else None
        for name, value in info.items() if isinstance(info, dict) else ():
            items = value if isinstance(value, list) else [value]
            if all(isinstance(item, int | float) for item in items):
                arrays[f"attrs/{name}"] = Array.of(value)
    return arrays


def _npz(path: Path) -> dict[str, Array]:
    arrays, npy = {}, np.lib.format
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if sum(member.file_size for member in members) > available_memory():
            raise MemoryError
        for member in members:
            key = member.filename.removesuffix(".npy")
            with archive.open(member) as file:
                old = npy.read_magic(file) == (1, 0)
                header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                if not header(file)[2].hasobject:
                    file.seek(0)
                    arrays[key] = Array.of(npy.read_array(file))
                elif items := read_object_array(file):
                    arrays |= {f"{key}/{i}": Array.of(item) for i, item in enumerate(items)}
                else:
                    arrays[key] = Array.of(None)
    return arrays


def _torch(path: Path) -> dict[str, Array]:
    try:
        content = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        message = "expected only tensors; it is damaged, or holds objects that could run code"
        raise InputError(f"{path}: {message}") from None
    if isinstance(content, list | tuple):
        content = {f"data/{i}": item for i, item in enumerate(content)}
    arrays = {}
    for key, value in (content if isinstance(content, Mapping) else {"data": content}).items():
        if isinstance(value, torch.Tensor):
            value = value.float() if value.dtype == torch.bfloat16 else value
            arrays[str(key)] = Array.of(value.numpy(force=True))
        elif isinstance(value, int | float):
            arrays[str(key)] = Array.of(value)
    return arrays


def _matlab(path: Path) -> dict[str, Array]:
    if h5py.is_hdf5(path):  # the header's text does not tell the version
        return _hdf5(path)
    with path.open("rb") as file:
        variables = scipy.io.loadmat(file)
    return {key: Array.of(value) for key, value in variables.items() if not key.startswith("__")}


@dataclass(frozen=True)
class _Reversed:
    """A MATLAB v7.3 variable, whose axes HDF5 lists in reverse."""

    dataset: h5py.Dataset

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        return np.transpose(self.dataset[index[::-1]])


@dataclass(frozen=True)
class _Stacked:
    """Datasets of one shape, each in a group of its own, along a new first axis."""

    file: h5py.File
    keys: list[str]
    shape: tuple[int, ...]

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        for key in self.keys[index[0]]:
            found = getattr(self.file.get(key), "shape", ())
            if found != self.shape:
                shapes = f"{list(self.shape)} as in the first group; its shape is {list(found)}"
                raise InputError(f"{self.file.filename}: {key}: expected {shapes}")
        return np.stack([self.file[key][index[1:]] for key in self.keys[index[0]]])


def _hdf5(path: Path) -> dict[str, Array]:
    arrays: dict[str, Array] = {}

    def add(item: h5py.HLObject) -> None:
        key = item.name.lstrip("/")
        if key.startswith("#"):  # MATLAB's own
            return
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            arrays[key] = _dataset(path, item)
        for name in item.attrs:
            if not name.startswith("MATLAB_"):
                arrays[f"{key}/attrs/{name}".lstrip("/")] = Array.of(item.attrs[name])
        if len(arrays) > MAX_KEYS:
            raise InputError(f"{path}: more than the limit of {MAX_KEYS:,} arrays and attributes")

    path.open("rb").close()  # h5py's own errors bury the reason
    with h5py.File(path) as file:
        add(file)
        # Of groups that are numbered, one for each sample, the first stands for all.
        numbered = sorted((name for name in file if name.isdecimal()), key=int)
        for name in sorted(set(file) - set(numbered[1:])):
            if isinstance(file.get(name, getlink=True), h5py.HardLink):
                add(file[name])
                if isinstance(file[name], h5py.Group):
                    file[name].visititems(lambda _, item: add(item))
    for key, first in list(arrays.items()):
        group, slash, rest = key.partition("/")
        if numbered and group == numbered[0] and not is_label(key):
            keys = [f"{name}{slash}{rest}" for name in numbered]
            opener = partial(_opened, path, partial(_Stacked, keys=keys, shape=first.shape))
            shape = (len(keys), *first.shape)
            linked = partial(linked_files, path, keys) if first.linked else None
            stacked = Array(shape=shape, dtype=first.dtype, open=opener, linked=linked)
            arrays[f"*{slash}{rest}"] = stacked
    return arrays


@contextmanager
def _opened(path: Path, pick: Callable[[h5py.File], Any]) -> Iterator[Any]:
    """Files are open only while they are read, since a family may have thousands."""
    with h5py.File(path) as file:
        yield pick(file)


def _dataset(path: Path, dataset: h5py.Dataset) -> Array:
    if dataset.attrs.get("MATLAB_empty"):
        return Array.of(np.zeros((0, 0)))
    name, shape, matlab = dataset.name, dataset.shape, "MATLAB_class" in dataset.attrs
    if dataset.compression:
        mixed = [size > 1 for size in dataset.chunks]
    else:
        mixed = [max(shape[:axis], default=1) > 1 for axis in range(len(shape))]
    order = slice(None, None, -1 if matlab else 1)
    return Array(
        shape=shape[order],
        dtype=dataset.dtype,
        open=partial(_opened, path, lambda file: _Reversed(file[name]) if matlab else file[name]),
        interleaved=frozenset(np.flatnonzero(mixed[order]).tolist()),
        linked=partial(linked_files, path, [name]) if is_linked(dataset) else None,
    )


READERS: dict[str, Callable[[Path], dict[str, Array]]] = {
    ".npz": _npz,
    ".npy": _npy,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), _hdf5),
    ".mat": _matlab,
    **dict.fromkeys((".pt", ".pth"), _torch),
}
