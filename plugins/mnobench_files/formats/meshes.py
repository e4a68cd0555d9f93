"""Mesh files, through meshio. Each holds one sample."""

import io
import re
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np

from mnobench_files.formats.containers import Array, Arrays

MESH_READERS = {".vtk": "vtk", ".vtu": "vtu", ".msh": "gmsh", ".ply": "ply", ".xdmf": "xdmf"}


def read_mesh(path: Path) -> Arrays:
    """Fields on the nodes are under their names, and those on the cells under `cells/`."""
    import meshio  # slow to import

    # `meshio.read` would end the process on a bad file.
    reader = getattr(meshio, MESH_READERS[path.suffix.lower()])
    try:
        with redirect_stderr(io.StringIO()):
            mesh = reader.read(str(path))
    except (meshio.ReadError, ParseError, AssertionError, AttributeError) as error:
        raise ValueError(str(error) or f"not a {path.suffix} mesh") from None
    values = {**mesh.point_data, "points": mesh.points}
    values |= {f"attrs/{name}": value for name, value in mesh.field_data.items()}
    if mesh.cell_data and all(isinstance(block.data, np.ndarray) for block in mesh.cells):
        centres = [mesh.points[block.data].mean(1) for block in mesh.cells]
        parts = {**mesh.cell_data, "points": centres}
        values |= {f"cells/{name}": np.concatenate(blocks) for name, blocks in parts.items()}
    arrays = {key: Array.of(array) for key, array in values.items()}
    if path.suffix.lower() != ".xdmf":
        return arrays
    names = set(re.findall(r">\s*([^<>]+?):/", path.read_text("utf-8")))
    linked = sorted(path.parent / name for name in names)
    return {key: replace(array, linked=linked.copy) for key, array in arrays.items()}
