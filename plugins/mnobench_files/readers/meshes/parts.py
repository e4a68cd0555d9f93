"""The further files that a mesh file names: its pieces, its time steps and its heavy data."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import h5py

from mnobench import InputError

_LISTS = (".pvd", ".vtm", ".pvtu", ".pvtp", ".pvti", ".pvtr", ".pvts", ".xdmf", ".xmf")
_FOAM = re.compile(r"constant|processor\d+|[-+.\de]+")


def parts_of(path: Path) -> list[Path]:
    """All of them, at any depth. A missing one is an error, since VTK would skip it."""
    found, waiting = {path: None}, [path]
    while waiting:
        for part in _named_by(holder := waiting.pop()):
            if not part.is_file():
                raise InputError(f"{holder}: it takes values from the file {part}, which is gone")
            if part not in found and part.resolve() != holder.resolve():
                found[part] = None
                waiting.append(part)
    return list(found)[1:]


def _named_by(path: Path) -> Iterator[Path]:
    ending, folder = path.suffix.lower(), path.parent
    if ending == ".foam":
        homes = sorted(home for home in folder.iterdir() if _FOAM.fullmatch(home.name))
        yield from (file for home in homes for file in sorted(home.rglob("*")) if file.is_file())
    elif ending == ".series":
        yield from (folder / entry["name"] for entry in json.loads(path.read_bytes())["files"])
    elif ending == ".cgns" and h5py.is_hdf5(path):
        yield from (folder / name for name in _links(path))
    elif ending in _LISTS:
        for _, element in ElementTree.iterparse(path):
            names = [element.get(key) for key in ("file", "Source", "href")]
            if element.get("Format") in ("HDF", "Binary"):
                names.append(re.sub(r":/?[^:\\]*$", "", (element.text or "").strip()))
            yield from (folder / name.replace("\\", "/") for name in names if name)


def _links(path: Path) -> list[str]:
    names: list[str] = []

    def note(_: str, item: h5py.Group | h5py.Dataset) -> None:
        if isinstance(item, h5py.Group):
            links = (item.get(name, getlink=True) for name in item)
            names.extend(link.filename for link in links if isinstance(link, h5py.ExternalLink))

    with h5py.File(path) as file:
        file.visititems(note)
    return names
