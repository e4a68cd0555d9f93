"""NetCDF and Zarr, through xarray, which unpacks values and turns fill values into NaN."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mnobench import InputError
from mnobench_files.readers.containers import (
    MAX_KEYS,
    Array,
    Arrays,
    ShippedReader,
    Source,
    too_many_keys,
)
from mnobench_files.readers.errors import require

_ZARR_HEADERS = (".zarray", ".zmetadata", "zarr.json")
_OPTIONS: dict[str, dict[str, Any]] = {"scipy": {"mmap": False}, "h5netcdf": {"phony_dims": "sort"}}
UNWRITTEN = {
    **dict.fromkeys(("f4", "f8"), 9.969209968386869e36),
    **{f"i{size}": 1 - 2 ** (8 * size - 1) for size in (2, 4)},
    **{f"u{size}": 2 ** (8 * size) - 1 for size in (2, 4)},
}
"""What NetCDF stores for a value that was never written. It says that bytes have no such value."""
_SMALL_ROW = 2**12  # xarray takes far longer to start a read than to read so many values
_SIGNATURES = {b"CDF\x01": "scipy", b"CDF\x02": "scipy", b"CDF\x05": "netcdf4"}


class NetCdf(ShippedReader):
    """Each variable under its name, unpacked, and with NaN for fill values."""

    endings = (".nc", ".nc4", ".cdf")

    def _read(self, path: Path) -> Arrays:
        with path.open("rb") as file:
            engine = _SIGNATURES.get(file.read(4), "h5netcdf")
        if engine == "netcdf4" and not find_spec("netCDF4"):
            raise InputError(f"{path}: this variant of NetCDF, CDF-5, needs `pip install netCDF4`")
        return _variables(path, engine=engine, **_OPTIONS.get(engine, {}))


class Zarr(ShippedReader):
    """A Zarr group that names its dimensions. It needs the extra `zarr`."""

    endings = (".zarr",)

    def _read(self, path: Path) -> Arrays:
        require("zarr", "zarr", path)
        for header in (file for file in files_of(path) if file.name in _ZARR_HEADERS):
            json.loads(header.read_bytes(), object_hook=partial(_refuse_pickles, header))
        try:
            return _variables(path, engine="zarr", consolidated=False)
        except KeyError:
            raise InputError(
                f"{path}: expected a Zarr group that names its dimensions, as xarray writes it"
            ) from None


def files_of(path: Path) -> list[Path]:
    """The files in a Zarr folder, or else the path itself."""
    walk = os.walk(path, followlinks=True)
    found = (Path(folder, name) for folder, _, names in walk for name in names)
    return sorted(file for file in found if not file.name.startswith(("._", ".DS_"))) or [path]


def _refuse_pickles(header: Path, keys: dict[str, Any]) -> dict[str, Any]:
    if any(str(keys.get(key)).endswith("pickle") for key in ("id", "name")):
        raise InputError(f"{header}: it stores values as pickles, which could run code")
    return keys


def _variables(path: Path, **options: Any) -> Arrays:
    import xarray  # slow to import

    # Times stay numbers, in the file's own units. Masking waits until fill values are corrected.
    times: dict[str, Any] = {"decode_times": False, "decode_timedelta": False}
    options |= {**times, "mask_and_scale": False, "cache": False}
    flat = options["engine"] == "scipy"
    groups = {"": xarray.open_dataset(path, **options)} if flat else None
    groups = groups or xarray.open_groups(path, **options)
    arrays = {}
    for group, stored in groups.items():
        for variable in stored.variables.values():
            if options["engine"] != "zarr":
                _mask_unwritten(variable)
            elif (path / ".zgroup").exists():
                _keep_zeros(variable)
        data = xarray.decode_cf(stored, concat_characters=False, decode_coords=False, **times)
        prefix = f"{group.strip('/')}/".lstrip("/")
        with closing(data):
            for name, variable in data.variables.items():
                homes = ([f"{prefix}{d}", str(d)][d not in data.variables] for d in variable.dims)
                arrays[f"{prefix}{name}"] = _array(data, variable, tuple(homes), loaded=flat)
            arrays |= {f"{prefix}attrs/{name}": _label(v) for name, v in data.attrs.items()}
    if len(arrays) > MAX_KEYS:
        raise too_many_keys(path)
    return arrays


def _mask_unwritten(variable: Any) -> None:
    """Makes NetCDF's default fill value read as NaN. xarray would return it as a number."""
    attributes, kind = variable.attrs, variable.dtype.str[1:]
    # Unpacked whole numbers may be labels, which floats could not hold.
    packed = {"scale_factor", "add_offset"} & attributes.keys()
    stated = {"_FillValue", "missing_value"} & attributes.keys()
    if kind in UNWRITTEN and (kind[0] == "f" or packed) and not stated:
        attributes["_FillValue"] = variable.dtype.type(UNWRITTEN[kind])


def _keep_zeros(variable: Any) -> None:
    """Drops the fill value 0, the default of Zarr 2. xarray would turn every zero into NaN."""
    attributes = variable.attrs
    if np.array_equal(attributes.get("_FillValue", np.nan), 0) and "scale_factor" not in attributes:
        del attributes["_FillValue"]


def _label(value: Any) -> Array:
    """An attribute as an array. Zarr stores a vector of numbers as a list."""
    numbers = isinstance(value, list) and all(isinstance(item, int | float) for item in value)
    return Array.of(str(value) if isinstance(value, dict | list) and not numbers else value)


def _array(data: Any, variable: Any, dimensions: tuple[str, ...], *, loaded: bool) -> Array:
    if loaded:
        return Array.of(variable.values, dimensions=dimensions)
    chunks = variable.encoding.get("chunksizes") or variable.encoding.get("chunks")
    mixed = [size > 1 for size in chunks] if chunks else [i > 0 for i in range(variable.ndim)]
    if mixed and math.prod(variable.shape[1:]) <= _SMALL_ROW:
        mixed[0] = True
    return Array(
        shape=variable.shape,
        dtype=variable.dtype,
        open=partial(_opened, data, variable),
        interleaved=frozenset(np.flatnonzero(mixed).tolist()),
        dimensions=dimensions,
    )


@contextmanager
def _opened(data: Any, variable: Any) -> Iterator[Source]:
    """Closes the file after each read. xarray reopens it when it is next needed."""
    with closing(data):
        yield Source(lambda index: variable[index].values)
