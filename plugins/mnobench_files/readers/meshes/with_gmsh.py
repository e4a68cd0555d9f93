"""Reads a time step of a Gmsh file. It lists nodes, cells and values in any order, with tags."""

import shutil
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnobench_files.readers.meshes.parsed import Keys, Parsed, UnsupportedError, stamp_of

_PREFIXES = {"NodeData": "", "ElementData": "cells/"}


def read(path: Path, _ending: str, step: int, _keys: Keys) -> Parsed:
    gmsh, views = _opened(path, stamp_of(path))
    tags, coordinates, _ = gmsh.model.mesh.getNodes(returnParametricCoord=False)
    if not len(tags):
        raise UnsupportedError("it has no nodes. Save the mesh and its fields in one file")
    nodes, points = np.sort(tags), coordinates.reshape(-1, 3)[tags.argsort()]
    parsed, owners = Parsed({"points": points}), {"": nodes}
    dimension = next((d for d in (3, 2, 1) if len(gmsh.model.mesh.getElementTypes(d))), 0)
    _, labels, corners = gmsh.model.mesh.getElements(dimension)
    blocks = [
        nodes.searchsorted(c).reshape(len(t), -1) for t, c in zip(labels, corners, strict=True)
    ]
    if dimension:
        order = np.concatenate(labels).argsort()
        owners["cells/"] = np.concatenate(labels)[order]
        parsed.arrays["cells/points"] = np.concatenate([points[b].mean(1) for b in blocks])[order]
        parsed.add_cells(dimension, blocks)
    longest = max(views.values(), key=len, default=[])
    for view, steps in views.items():
        name = gmsh.view.option.getString(view, "Name")
        if len(steps) not in (1, len(longest)):
            parsed.faults[name] = f"it has {len(steps)} of the file's {len(longest)} time steps"
        else:
            _add_field(parsed, name, gmsh, view, steps[step if steps[1:] else 0][0], owners)
    parsed.add_times([time for _, time in longest], step)
    return parsed


@lru_cache(maxsize=1)
def _opened(path: Path, _stamp: object) -> tuple[Any, dict[int, list[tuple[int, float]]]]:
    with path.open("rb") as file:
        if not file.read(64).lstrip().startswith(b"$MeshFormat"):
            raise UnsupportedError(
                "it does not start with $MeshFormat. Of .msh files, Fluent's and those of Gmsh's "
                "format 1 are not supported"
            )
    try:
        import gmsh
    except OSError as error:
        raise UnsupportedError(f"Gmsh needs system libraries such as libGLU: {error}") from None
    if gmsh.isInitialized():
        gmsh.finalize()
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    # Gmsh would run the script NAME.msh.opt if one lay beside the file.
    with TemporaryDirectory() as folder:
        gmsh.open(str(shutil.copyfile(path, Path(folder, "mesh.msh"))))
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 256))
        if not file.read().split()[-1].startswith(b"$End"):
            raise EOFError("its last section has no end")
    return gmsh, {view: _steps(gmsh, view) for view in gmsh.view.getTags()}


def _steps(gmsh: Any, view: int) -> list[tuple[int, float]]:
    """The number and the time of each step for which a field has values."""
    count = int(gmsh.view.option.getNumber(view, "NbTimeStep"))
    found = ((step, gmsh.view.getHomogeneousModelData(view, step)) for step in range(count))
    return [(step, data[3]) for step, data in found if len(data[1])]


def _add_field(
    parsed: Parsed, name: str, gmsh: Any, view: int, step: int, owners: dict[str, NDArray[Any]]
) -> None:
    kind, tags, values, _, channels = gmsh.view.getHomogeneousModelData(view, step)
    if (prefix := _PREFIXES.get(kind)) not in owners:
        parsed.faults[name] = f"Gmsh's {kind} is not supported. Save it on the nodes or the cells"
    elif not np.isin(owners[prefix], tags).all():
        parsed.faults[prefix + name] = f"it lacks a value for some {'cells' if prefix else 'nodes'}"
    else:
        order = tags.argsort()
        rows = values.reshape(-1, channels)[order[tags[order].searchsorted(owners[prefix])]]
        parsed.arrays[prefix + name] = rows if channels > 1 else rows[:, 0]
