"""Mesh files, through meshio. Each holds one sample."""

import io
import re
from contextlib import redirect_stderr
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
from numpy.typing import NDArray

from mnobench import InputError
from mnobench_files.readers.containers import Array, Arrays, ShippedReader
from mnobench_files.readers.gmsh import rows_of_fields

_FORMATS = {".vtk": "vtk", ".vtu": "vtu", ".msh": "gmsh", ".ply": "ply", ".xdmf": "xdmf"}
_PIECES = "it has several pieces, which are not supported. Merge them first, as ParaView can"
_SKIPPED = "some cells are of a type that is not supported, so the others would not cover the mesh"
_SIMPLICES = {
    "line": [[0, 1]],
    "triangle": [[0, 1, 2]],
    "quad": [[0, 1, 2], [0, 2, 3]],
    "tetra": [[0, 1, 2, 3]],
    "hexahedron": [[0, 6, a, b] for a, b in pairwise([1, 2, 3, 7, 4, 5, 1])],
}


class Meshio(ShippedReader):
    """Fields on the nodes are under their names, and those on the cells under `cells/`.

    `cells` itself has the corners of the tetrahedra or, without any, of the faces as triangles.
    """

    endings = tuple(_FORMATS)

    def _read(self, path: Path) -> Arrays:
        import meshio  # slow to import

        if (suffix := path.suffix.lower()) not in _FORMATS:
            raise InputError(f"{path}: expected a name that ends in {', '.join(_FORMATS)}")
        if suffix == ".vtu":
            text = path.read_bytes().partition(b"<AppendedData")[0]
            # meshio would keep only the cells of the last piece.
            if len(re.findall(rb"<Piece[\s>]", text)) > 1:
                raise InputError(f"{path}: {_PIECES}")
        # `meshio.read` would end the process on a bad file.
        reader = getattr(meshio, _FORMATS[suffix])
        try:
            with redirect_stderr(io.StringIO()) as said:
                mesh = reader.read(str(path))
        except (meshio.ReadError, ParseError, AssertionError, AttributeError) as error:
            raise ValueError(str(error) or f"not a {path.suffix} mesh") from None
        values = {**mesh.point_data, "points": mesh.points}
        values |= {f"attrs/{name}": value for name, value in mesh.field_data.items()}
        if mesh.cell_data and all(isinstance(block.data, np.ndarray) for block in mesh.cells):
            centres = [mesh.points[block.data].mean(1) for block in mesh.cells]
            parts = {**mesh.cell_data, "points": centres}
            values |= {f"cells/{name}": np.concatenate(blocks) for name, blocks in parts.items()}
        if cells := _cells(mesh):
            values.setdefault("cells", np.concatenate(cells))
        arrays = {key: Array.of(array) for key, array in values.items()}
        if reader is meshio.gmsh:
            corners = {reader.meshio_to_gmsh_type[b.type]: b.data.shape[1] for b in mesh.cells}
            for key, rows in rows_of_fields(path, corners).items():
                arrays[key] = (
                    Array.unusable(rows) if isinstance(rows, str) else Array.of(values[key][rows])
                )
        if "cannot handle" in " ".join(said.getvalue().split()):
            arrays |= {
                k: Array.unusable(_SKIPPED) for k in arrays if k.partition("/")[0] == "cells"
            }
        if suffix != ".xdmf":
            return arrays
        names = set(re.findall(r">\s*([^<>]+?):/", path.read_text("utf-8")))
        linked = sorted(path.parent / name for name in names)
        return {key: replace(array, linked=linked.copy) for key, array in arrays.items()}


def _cells(mesh: Any) -> list[NDArray[Any]]:
    """The cells of the highest dimension as simplices, or none if their type is unknown."""
    most = max((block.dim for block in mesh.cells), default=0)
    blocks = [block for block in mesh.cells if block.dim == most]
    if any(block.type not in _SIMPLICES for block in blocks):
        return []
    return [block.data[:, corners] for block in blocks for corners in _SIMPLICES[block.type]]
