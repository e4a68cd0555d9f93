"""The other files from which an HDF5 data set takes its values."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import h5py

from mnobench import InputError


def is_linked(dataset: h5py.Dataset) -> bool:
    return bool(dataset.is_virtual or dataset.external)


def linked_files(path: Path, keys: Iterable[str]) -> list[Path]:
    """The other files behind some keys. A missing file is an error, since HDF5 would silently
    return the fill value in its place."""
    waiting, seen, files = [(path, key) for key in keys], set(), set()
    while waiting:
        holder, key = waiting.pop()
        if (holder.resolve(), key) in seen:
            continue
        seen.add((holder.resolve(), key))
        with h5py.File(holder) as file:
            if not isinstance(dataset := file.get(key), h5py.Dataset):
                raise InputError(f"{path}: it takes values from {key} in {holder}, which is gone")
            files.add(holder := Path(dataset.file.filename))  # the key may be an external link
            for name, _, _ in dataset.external or ():
                files.add(_first(_places(name, holder, "HDF5_EXTFILE_PREFIX"), holder, key))
            for _, name, source, _ in dataset.virtual_sources() if dataset.is_virtual else ():
                places = [holder] if name == "." else _source_places(name, holder)
                waiting.append((_first(places, holder, key), source))
    return sorted(file.absolute() for file in files - {path})


def _places(name: str, holder: Path, variable: str) -> list[Path]:
    prefixes = os.environ.get(variable, "").replace("${ORIGIN}", str(holder.parent))
    return [Path(prefix, name) for prefix in prefixes.split(os.pathsep)]


def _source_places(name: str, holder: Path) -> Iterator[Path]:
    """Where HDF5 looks for the source of a virtual data set, in its order."""
    if Path(name).is_absolute():
        yield Path(name)
        name = Path(name).name
    if os.environ.get("HDF5_VDS_PREFIX"):
        yield from _places(name, holder, "HDF5_VDS_PREFIX")
    yield from (holder.parent / name, Path(name), holder.resolve().parent / name)


def _first(places: Iterable[Path], holder: Path, key: str) -> Path:
    places = list(places)
    if found := next((place for place in places if place.is_file()), None):
        return found
    raise InputError(f"{holder}: {key}: it takes values from the file {places[0]}, which is gone")
