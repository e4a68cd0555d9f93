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

from mnobench_files.formats.containers import Array, Arrays
from mnobench_files.formats.gmsh import rows_of_nodes

MESH_READERS = {".vtk": "vtk", ".vtu": "vtu", ".msh": "gmsh", ".ply": "ply", ".xdmf": "xdmf"}
_IN_ORDER = "values on the cells of a Gmsh file are matched to them by order, and not by their tags"
_SIMPLICES = {
    "line": [[0, 1]],
    "triangle": [[0, 1, 2]],
    "quad": [[0, 1, 2], [0, 2, 3]],
    "tetra": [[0, 1, 2, 3]],
    "hexahedron": [[0, 6, a, b] for a, b in pairwise([1, 2, 3, 7, 4, 5, 1])],
}


def read_mesh(path: Path) -> Arrays:
    """Fields on the nodes are under their names, and those on the cells under `cells/`.

    `cells` itself has the corners of the tetrahedra or, without any, of the faces as triangles.
    """
    import meshio  # slow to import

    # `meshio.read` would end the process on a bad file.
    reader = getattr(meshio, MESH_READERS[path.suffix.lower()])
    try:
        with redirect_stderr(io.StringIO()) as said:
            mesh = reader.read(str(path))
    except (meshio.ReadError, ParseError, AssertionError, AttributeError) as error:
        raise ValueError(str(error) or f"not a {path.suffix} mesh") from None
    values = {**mesh.point_data, "points": mesh.points}
    if reader is meshio.gmsh:
        values |= {name: values[name][rows] for name, rows in rows_of_nodes(path).items()}
    values |= {f"attrs/{name}": value for name, value in mesh.field_data.items()}
    if mesh.cell_data and all(isinstance(block.data, np.ndarray) for block in mesh.cells):
        centres = [mesh.points[block.data].mean(1) for block in mesh.cells]
        parts = {**mesh.cell_data, "points": centres}
        values |= {f"cells/{name}": np.concatenate(blocks) for name, blocks in parts.items()}
    if cells := _cells(mesh):
        values.setdefault("cells", np.concatenate(cells))
    skipped = "meshio left out cells of a type that it cannot read, so their areas are missing"
    note = skipped if "cannot handle" in " ".join(said.getvalue().split()) else None
    arrays = {key: Array.of(array, note=note) for key, array in values.items()}
    if reader is meshio.gmsh:
        own = (f"cells/{name}" for name in mesh.cell_data if not name.startswith("gmsh:"))
        arrays |= {key: Array.of(values[key], note=_IN_ORDER) for key in own if key in values}
    if path.suffix.lower() != ".xdmf":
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
