"""Reads a PLY file. VTK's reader would drop the values on its vertices."""

from pathlib import Path

import numpy as np

from mnobench_files.readers.meshes.parsed import Keys, Parsed


def read(path: Path, _ending: str, _step: int, _keys: Keys) -> Parsed:
    import meshio

    mesh = meshio.ply.read(str(path))
    parsed = Parsed({**mesh.point_data, "points": mesh.points})
    faces = [block.data for block in mesh.cells if block.dim == 2]
    if mesh.cell_data and len(faces) == len(mesh.cells):
        parts = {**mesh.cell_data, "points": [mesh.points[block].mean(1) for block in faces]}
        parsed.arrays |= {f"cells/{name}": np.concatenate(each) for name, each in parts.items()}
    parsed.add_cells(2, faces)
    return parsed
