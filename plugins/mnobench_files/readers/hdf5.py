"""HDF5 files, with the conventions of MATLAB v7.3 and netCDF-4."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from mnobench_files.readers.containers import (
    MAX_KEYS,
    Array,
    Arrays,
    Index,
    ShippedReader,
    is_label,
    too_many_keys,
)
from mnobench_files.readers.linked import is_linked, linked_files
from mnobench_files.readers.netcdf import UNWRITTEN
from mnobench_files.readers.trees import stacked

with suppress(ImportError):
    import hdf5plugin  # noqa: F401  (it registers further kinds of compression)

_PLACEHOLDER = b"This is a netCDF dimension but not a netCDF variable"
_PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
# Groups such as Sample_0 are stacked if there are so many, and keep their own keys up to so many.
_LEAST, _LISTED = 8, 1000


class Hdf5(ShippedReader):
    """Each data set under its path, read in slices. Numbered groups are stacked under `*`."""

    endings = (".h5", ".hdf5", ".hdf")

    def _read(self, path: Path) -> Arrays:
        arrays: Arrays = {}
        path.open("rb").close()  # h5py's own errors bury the reason
        with h5py.File(path) as file:
            # Numbered groups hold one sample each and are alike, so only the first is listed.
            series = _numbered(file)
            long = (names for prefix, names in series.items() if not prefix or names[_LISTED:])
            skipped = {name for names in long for name in names[1:]}
            for visited, (key, item) in enumerate(_walk(file, skipped)):
                if len(arrays) > MAX_KEYS or visited > 8 * MAX_KEYS:
                    raise too_many_keys(path)
                if isinstance(item, str):
                    arrays[key] = Array.unusable(item)
                    continue
                if isinstance(item, h5py.Dataset) and item.shape is not None:
                    arrays[key] = _dataset(path, key, item, elsewhere=item.file != file)
                for name in item.attrs:
                    if not name.startswith("MATLAB_"):
                        arrays[f"{key}/attrs/{name}".lstrip("/")] = Array.of(item.attrs[name])
            prefixes = {names[0]: prefix for prefix, names in series.items()}
            for key, first in list(arrays.items()):
                group, slash, rest = key.partition("/")
                if group in prefixes and not is_label(key) and not first.fault:
                    keys = [f"{name}{slash}{rest}" for name in series[prefixes[group]]]
                    arrays[f"{prefixes[group]}*{slash}{rest}"] = _stack(path, keys, file[key])
        return _without_placeholders(arrays)


def _numbered(file: h5py.File) -> dict[str, list[str]]:
    """The names that end in a number, in its order, by what comes before it."""
    series: dict[str, list[str]] = {}
    for name in file:
        match = re.fullmatch(r"([^\d#]*)\d+", name)
        if match and (not match[1] or isinstance(file.get(name), h5py.Group)):
            series.setdefault(match[1], []).append(name)
    return {
        prefix: sorted(names, key=lambda name: int(name.removeprefix(prefix)))
        for prefix, names in series.items()
        if not prefix or len(names) >= _LEAST
    }


def _walk(file: h5py.File, skipped: set[str]) -> Iterator[tuple[str, Any]]:
    """Yields each key with its object, or with an error text."""
    waiting: list[tuple[str, Any, frozenset[Any]]] = [("", file, frozenset())]
    while waiting:
        key, item, above = waiting.pop()
        yield key, item
        if not isinstance(item, h5py.Group) or item in above:
            continue
        names = (name for name in item if key or not (name in skipped or name.startswith("#")))
        for name in sorted(names, reverse=True):  # names that start with # are MATLAB's own
            link, child = item.get(name, getlink=True), None
            with suppress(KeyError, OSError, RuntimeError):
                child = item[name]
            if child is None:
                target = ": ".join(filter(None, (getattr(link, "filename", ""), link.path)))
                child = f"it is a link to {target!r}, which is gone"
            waiting.append((f"{key}/{name}".lstrip("/"), child, above | {item}))


@contextmanager
def _opened(path: Path, pick: Callable[[h5py.File], Any]) -> Iterator[Any]:
    """Files are open only while they are read, since a family may have thousands."""
    with h5py.File(path) as file:
        yield pick(file)


def _dataset(path: Path, key: str, dataset: h5py.Dataset, *, elsewhere: bool) -> Array:
    if dataset.attrs.get("MATLAB_empty"):
        return Array.of(np.zeros((0, 0)))
    shape, matlab = dataset.shape, "MATLAB_class" in dataset.attrs
    filters = _filters(dataset)
    if missing := [name for code, name in filters.items() if not h5py.h5z.filter_avail(code)]:
        fault = f"it is compressed with {missing[0]!r}. `pip install hdf5plugin` adds most filters"
        return replace(Array.unusable(fault), shape=shape)
    if dataset.compression or max(filters, default=0) >= 256:
        mixed = [size > 1 for size in dataset.chunks]
    else:
        mixed = [max(shape[:axis], default=1) > 1 for axis in range(len(shape))]
    order = slice(None, None, -1 if matlab else 1)
    array = Array(
        shape=shape[order],
        dtype=dataset.dtype,
        open=partial(_opened, path, lambda file: file[key]),
        interleaved=frozenset(np.flatnonzero(mixed[order]).tolist()),
        linked=partial(linked_files, path, [key]) if elsewhere or is_linked(dataset) else None,
    )
    if matlab:  # HDF5 lists its axes in reverse
        array = array.through(lambda source, index: np.transpose(source[index[::-1]]))
    if dataset.dtype.names == ("real", "imag"):
        return array.through(_complex, dtype=np.dtype(complex))
    if (packing := _packing(dataset)) and dataset.dtype.kind in "iuf":
        return array.through(partial(_unpack, packing), dtype=np.dtype(float))
    return array


def _filters(dataset: h5py.Dataset) -> dict[int, str]:
    plan = dataset.id.get_create_plist()
    found = (plan.get_filter(i) for i in range(plan.get_nfilters()))
    return {code: name.decode("ascii", "replace")[:40] or str(code) for code, _, _, name in found}


def _complex(source: Any, index: Index) -> NDArray[Any]:
    values = source[index]
    return values["real"] + 1j * values["imag"]


def _packing(dataset: Any) -> dict[str, Any]:
    """The NetCDF attributes of a data set that turn stored values into physical ones."""
    found = {name: np.ravel(dataset.attrs[name]) for name in _PACKING if name in dataset.attrs}
    numbers = {name: v for name, v in found.items() if v.dtype.kind in "iuf" and v.size}
    packed = {"scale_factor", "add_offset"} & numbers.keys()
    if packed and "DIMENSION_LIST" in dataset.attrs and dataset.dtype.str[1:] in UNWRITTEN:
        numbers.setdefault("_FillValue", np.array([UNWRITTEN[dataset.dtype.str[1:]]]))
    if any(word in (b"true", "true") for word in found.get("_Unsigned", np.zeros(0)).tolist()):
        numbers["_Unsigned"] = np.ones(1)
    return {name: values for name, values in numbers.items() if not np.isnan(values).all()}


def _unpack(packing: Mapping[str, Any], source: Any, index: Index) -> NDArray[Any]:
    stored = np.asarray(source[index])
    gaps = [np.isin(stored, packing.get(name, [])) for name in ("_FillValue", "missing_value")]
    if "_Unsigned" in packing and stored.dtype.kind == "i":
        stored = stored.astype(f"u{stored.itemsize}")
    values = stored.astype(float) * packing.get("scale_factor", [1])[0]
    return np.where(gaps[0] | gaps[1], np.nan, values + packing.get("add_offset", [0])[0])


def _stack(path: Path, keys: list[str], first: h5py.Dataset) -> Array:
    packed = bool(_packing(first)) and first.dtype.kind in "iuf"

    def parts(file: h5py.File) -> Callable[[int], Any]:
        def part(number: int) -> Any:
            found = file.get(keys[number])
            if not (packed and isinstance(found, h5py.Dataset)):
                return found
            stored = Array(shape=found.shape, dtype=found.dtype, open=partial(nullcontext, found))
            return stored.through(partial(_unpack, _packing(found)))  # each has its own attributes

        return part

    dtype = np.dtype(float) if packed else first.dtype
    array = stacked(path, keys, first.shape, partial(_opened, path, parts), dtype)
    elsewhere = is_linked(first) or Path(first.file.filename) != path
    linked = partial(linked_files, path, keys) if elsewhere else None
    return replace(array, linked=linked)


def _without_placeholders(arrays: Arrays) -> Arrays:
    """Drops the empty arrays that NetCDF writes for dimensions without coordinates."""

    def is_placeholder(key: str) -> bool:
        if (name := arrays.get(f"{key}/attrs/NAME")) is None or name.dtype.kind != "S":
            return False
        with name.open() as text:
            return bytes(text).startswith(_PLACEHOLDER)

    return {key: array for key, array in arrays.items() if not is_placeholder(key)}
