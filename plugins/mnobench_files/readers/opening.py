"""Opens a data file by the ending of its name."""

import re
from collections.abc import Callable
from pathlib import Path

from mnobench import InputError
from mnobench_files.readers.containers import Array, Arrays, Container, read_errors
from mnobench_files.readers.hdf5 import read_hdf5
from mnobench_files.readers.matlab import read_matlab
from mnobench_files.readers.meshes import MESH_READERS, read_mesh
from mnobench_files.readers.netcdf import read_netcdf, read_zarr
from mnobench_files.readers.numpy_files import read_npy, read_npz, read_pickle
from mnobench_files.readers.sheets import SUFFIXES
from mnobench_files.readers.snapshots import Dialect, read_snapshot
from mnobench_files.readers.torch_files import read_torch

_NAMED_NUMBER = re.compile(r"([A-Za-z]+)[=_]?(-?\d+(?:\.\d*|p\d+)?(?:[eE][-+]?\d+)?)")

_CUT_SHORT = (
    "the name gives 0, or a fraction with another decimal mark than . or p. Rename the files, or "
    "give the values in `alpha_by_file`"
)

READERS: dict[str, Callable[[Path], Arrays]] = {
    ".npz": read_npz,
    ".npy": read_npy,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), read_hdf5),
    ".mat": read_matlab,
    **dict.fromkeys((".pt", ".pth"), read_torch),
    **dict.fromkeys((".nc", ".nc4", ".cdf"), read_netcdf),
    ".zarr": read_zarr,
    **dict.fromkeys((".pkl", ".pickle"), read_pickle),
    **dict.fromkeys(MESH_READERS, read_mesh),
}


def open_container(path: Path, dialect: Dialect | None = None) -> Container:
    """The arrays of a file, and the numbers in its name. `dialect` applies to text files."""
    suffix = path.suffix.lower()
    if suffix not in (*READERS, *SUFFIXES):
        raise InputError(f"{path}: expected a name that ends in {', '.join([*READERS, *SUFFIXES])}")
    with read_errors(path):
        arrays = READERS[suffix](path) if suffix in READERS else read_snapshot(path, dialect)
    for found in _NAMED_NUMBER.finditer(path.stem):
        word, number = found.groups()
        cut_short = number == "0" and re.match(r"[_,]\d", path.stem[found.end() :])
        ambiguity = _CUT_SHORT if cut_short else None
        arrays.setdefault(
            f"name/{word}", Array.of(float(number.replace("p", ".")), ambiguity=ambiguity)
        )
    return Container(path, arrays)
