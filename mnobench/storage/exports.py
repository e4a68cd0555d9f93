"""Writers of exported data, which take each array block by block.

`write` takes a whole array or, with `total`, its rows from `start`. Rows must come in order.
"""

import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 2


class _HDF5:
    def __init__(self, path: Path) -> None:
        self._file = h5py.File(path, "w")

    def write(self, key: str, values: NDArray[Any], start: int = 0, total: int = 0) -> None:
        if values.dtype.kind == "U":
            self._file.create_dataset(key, data=values.astype(object), dtype=h5py.string_dtype())
        elif not total:
            self._file[key] = values
        else:
            dataset = self._file.require_dataset(key, (total, *values.shape[1:]), values.dtype)
            dataset[start : start + len(values)] = values

    def close(self) -> None:
        self._file.close()


class _NPZ:
    """Collects each array in a file of its own, since a zip is written one member at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._members: dict[str, Path] = {}

    def write(self, key: str, values: NDArray[Any], start: int = 0, total: int = 0) -> None:
        member = self._members.setdefault(key, self._path.with_name(f"{len(self._members)}.npy"))
        with member.open("ab") as file:
            if start == 0:
                shape = (total, *values.shape[1:]) if total else values.shape
                header = {"descr": values.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(values.tobytes())

    def close(self) -> None:
        with zipfile.ZipFile(self._path, "w") as archive:
            for key, member in self._members.items():
                archive.write(member, f"{key}.npy")
                member.unlink()


Writer = _HDF5 | _NPZ
WRITERS: dict[str, type[Writer]] = {".npz": _NPZ, ".h5": _HDF5, ".hdf5": _HDF5}
