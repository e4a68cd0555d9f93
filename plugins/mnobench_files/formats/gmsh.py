"""Matches the values in a Gmsh file to their nodes.

Gmsh lists nodes and values in any order, each with the node's tag. meshio drops those tags.
"""

import re
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray


def rows_of_nodes(path: Path) -> dict[str, NDArray[np.int64]]:
    """For each field on the nodes, the row of its values that belongs to each node."""
    content, rows = path.read_bytes(), {}
    with path.open("rb") as file:

        def sections(name: bytes) -> list[int]:
            return [found.end() for found in re.finditer(rb"\$" + name + rb"\s*?\n", content)]

        file.seek(sections(b"MeshFormat")[0])
        version, kind, size = file.readline().decode().split()
        file.seek(sections(b"Nodes")[-1])
        nodes = _node_tags(file, version, int(size), binary=kind == "1")
        for start in sections(b"NodeData"):
            file.seek(start)
            names, _, counts = (
                [file.readline().decode().strip() for _ in range(int(file.readline()))]
                for _ in range(3)
            )
            tags = _row_tags(file, int(counts[2]), int(counts[1]), binary=kind == "1")
            if not np.array_equal(np.sort(tags), np.sort(nodes)):
                raise ValueError(f"{names[0]} does not have one value for each node")
            rows[names[0].replace('"', "")] = tags.argsort()[nodes.argsort().argsort()]
    return rows


def _row_tags(file: IO[bytes], count: int, width: int, *, binary: bool) -> NDArray[Any]:
    """Reads `count` rows, each of a tag and `width` numbers."""
    if binary:
        return np.fromfile(file, [("tag", "i4"), ("values", "f8", (width,))], count)["tag"]
    return np.fromfile(file, float, count * (1 + width), sep=" ")[:: 1 + width]


def _node_tags(file: IO[bytes], version: str, size: int, *, binary: bool) -> NDArray[Any]:
    def take(dtype: str, count: int) -> NDArray[Any]:
        return np.fromfile(file, dtype, count, sep="" if binary else " ")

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
