"""Matches the values in a Gmsh file to their nodes and cells.

Gmsh lists nodes, cells and values in any order, each with a tag. meshio drops those tags.
"""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

_STEPS = "it has several time steps, which are not supported in one Gmsh file. Save each apart"


def rows_of_fields(path: Path, corners: Mapping[int, int]) -> dict[str, NDArray[np.int64] | str]:
    """For each field by its key, the row of its values that belongs to each node or cell, or else
    why it cannot be read. `corners` is the number of nodes of each of Gmsh's types of cell."""
    content, rows = path.read_bytes(), dict[str, NDArray[np.int64] | str]()
    with path.open("rb") as file:

        def sections(name: bytes) -> list[int]:
            return [found.end() for found in re.finditer(rb"\$" + name + rb"\s*?\n", content)]

        file.seek(sections(b"MeshFormat")[0])
        version, kind, size = file.readline().decode().split()
        binary = kind == "1"
        for prefix, what, data in (("", "node", b"NodeData"), ("cells/", "cell", b"ElementData")):
            if not sections(data):
                continue
            file.seek(sections(b"Elements" if prefix else b"Nodes")[-1])
            if prefix:
                owners = _cell_tags(file, version, int(size), corners, binary=binary)
            else:
                owners = _node_tags(file, version, int(size), binary=binary)
            for start in sections(data):
                file.seek(start)
                names, _, counts = (
                    [file.readline().decode().strip() for _ in range(int(file.readline()))]
                    for _ in range(3)
                )
                key = prefix + names[0].replace('"', "")
                tags = _row_tags(file, int(counts[2]), int(counts[1]), binary=binary)
                if not np.array_equal(np.sort(tags), np.sort(owners)):
                    raise ValueError(f"{names[0]} does not have one value for each {what}")
                rows[key] = _STEPS if key in rows else tags.argsort()[owners.argsort().argsort()]
    return rows


def _row_tags(file: IO[bytes], count: int, width: int, *, binary: bool) -> NDArray[Any]:
    """Reads `count` rows, each of a tag and `width` numbers."""
    if binary:
        return np.fromfile(file, [("tag", "i4"), ("values", "f8", (width,))], count)["tag"]
    return np.fromfile(file, float, count * (1 + width), sep=" ")[:: 1 + width]


def _node_tags(file: IO[bytes], version: str, size: int, *, binary: bool) -> NDArray[Any]:
    take = partial(np.fromfile, file, sep="" if binary else " ")
    if version.startswith("2"):
        return _row_tags(file, int(file.readline()), 3, binary=binary)
    tags, unsigned = [], f"u{size}"
    for _ in range(take(unsigned, 2 if version == "4.0" else 4)[0]):
        take("i4", 3)  # the entity that this block of nodes belongs to
        count = int(take(unsigned, 1)[0])
        if version == "4.0":
            tags.append(_row_tags(file, count, 3, binary=binary))
        else:
            tags.append(take(unsigned, count))
            take("f8", 3 * count)
    return np.concatenate(tags)


def _cell_tags(
    file: IO[bytes], version: str, size: int, corners: Mapping[int, int], *, binary: bool
) -> NDArray[Any]:
    take = partial(np.fromfile, file, sep="" if binary else " ")
    tags, unsigned = [], f"u{size}"
    if version.startswith("2"):
        left = int(file.readline())
        if not binary:
            return np.array([int(file.readline().split()[0]) for _ in range(left)])
        while left > 0:
            kind, count, labels = take("i4", 3).tolist()
            tags.append(take("i4", count * (1 + labels + corners[kind])).reshape(count, -1)[:, 0])
            left -= count
        return np.concatenate(tags)
    for _ in range(take(unsigned, 2 if version == "4.0" else 4)[0]):
        width, count = 1 + corners[take("i4", 3)[2]], int(take(unsigned, 1)[0])
        tags.append(take("i4" if version == "4.0" else unsigned, count * width)[::width])
    return np.concatenate(tags)
