"""NumPy's files, and pickles of its arrays."""

import json
import zipfile
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from mnobench import InputError
from mnobench.api.memory import available_memory
from mnobench_files.readers.containers import Array, Arrays, ShippedReader
from mnobench_files.readers.errors import printable, read_errors
from mnobench_files.readers.objects import NotPlainError, load_plain, unpacked
from mnobench_files.readers.trees import flatten


class Npy(ShippedReader):
    """One array, under the key `data`. APEBench's settings beside it become attributes."""

    endings = (".npy",)

    def other_files(self, path: Path) -> list[Path]:
        stem, _, split = path.stem.rpartition("_")
        settings = path.with_name(f"{stem}.json")
        return [settings] if split in ("train", "test") and settings.exists() else []

    def _read(self, path: Path) -> Arrays:
        def mapped() -> AbstractContextManager[Any]:
            return nullcontext(npy.open_memmap(path, mode="r"))

        with path.open("rb") as file:
            if _holds_objects(file):
                return _objects(path, file, "data")
        with mapped() as values:
            fastest = frozenset([0 if np.isfortran(values) else values.ndim - 1])
            array = Array(shape=values.shape, dtype=values.dtype, open=mapped, interleaved=fastest)
        arrays = {"data": array}
        for settings in self.other_files(path):
            with read_errors(settings):
                content = json.loads(settings.read_bytes())
                info = content.get("info") if isinstance(content, dict) else None
            for name, value in info.items() if isinstance(info, dict) else ():
                with suppress(ValueError):  # lists of uneven lengths are kept as text
                    value = np.array(value)
                plain = isinstance(value, np.ndarray) and not value.dtype.hasobject
                arrays[f"attrs/{name}"] = Array.of(value if plain else str(value))
        return arrays


class Npz(ShippedReader):
    """Each array of an archive under its name."""

    endings = (".npz",)

    def _read(self, path: Path) -> Arrays:
        arrays: Arrays = {}
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            if sum(member.file_size for member in members) > available_memory():
                raise MemoryError
            for member in members:
                key = member.filename.removesuffix(".npy")
                with archive.open(member) as file:
                    if _holds_objects(file):
                        arrays |= _objects(path, file, key)
                    else:
                        file.seek(0)
                        arrays[key] = Array.of(npy.read_array(file))
        return arrays


class Pickle(ShippedReader):
    """Nested dicts and lists of arrays. It calls nothing that the pickle names."""

    endings = (".pkl", ".pickle")

    def _read(self, path: Path) -> Arrays:
        if 2 * path.stat().st_size > available_memory():
            raise MemoryError
        with path.open("rb") as file:
            try:
                return flatten(path, load_plain(file), unpacked)
            except NotPlainError as name:
                raise InputError(
                    f"{path}: it holds a {printable(str(name))}, and reading that could run code. "
                    "If you trust the file, load it yourself and write its arrays with numpy.savez"
                ) from None


def _holds_objects(file: IO[bytes]) -> bool:
    """Whether an .npy stream holds Python objects. Leaves the stream just after its header."""
    old = npy.read_magic(file) == (1, 0)
    header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
    return bool(header(file)[2].hasobject)


def _objects(path: Path, file: IO[bytes], key: str) -> Arrays:
    try:
        return flatten(path, load_plain(file), unpacked, key) or {key: Array.of(None)}
    except InputError:
        raise
    except (NotPlainError, LookupError, TypeError, ValueError):
        return {key: Array.of(None)}
