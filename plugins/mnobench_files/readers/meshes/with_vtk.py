"""Reads a time step with one of VTK's readers, through PyVista."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from mnobench_files.readers.meshes.parsed import Keys, Parsed, UnsupportedError, stamp_of

_GHOSTS = "vtkGhostType"
_TIMES = ("TimeValue", "TIME", "Time", "time")
_SIMPLICES = (10, 5, 3)  # VTK's numbers for tetrahedra, triangles and lines
_FIELD = re.compile(
    rb"\n(?:LOOKUP_TABLE \S+|(?:SCALARS|VECTORS|NORMALS|TENSORS) .+"
    rb"|\S+ \d+ \d+ (?:float|double))\s*?(?=\n)"
)
_NUMBERS = re.compile(rb"[-+.\deEnaif\s]*")
_LOST_VALUES = re.compile(r"Error reading|Premature|mismatch|Unexpected e", re.IGNORECASE)


def read(path: Path, ending: str, step: int, keys: Keys) -> Parsed:
    """`ending` is the one by which PyVista knows the format."""
    with _listening():
        reader, times = _opened(path, ending, stamp := stamp_of(path))
        data = _at(reader, times, step)
        mesh = _joined(_own_fields(data, _attributes(path, stamp)) if ending == ".xdmf" else data)
    parsed = _fields(mesh, keys)
    if ending == ".vtk":
        _check_end(path.read_bytes(), {values.size for values in parsed.arrays.values()})
    stored = (mesh.field_data[name] for name in _TIMES if name in mesh.field_data)
    numbers = [
        values.item() for values in stored if values.size == 1 and values.dtype.kind in "iuf"
    ]
    parsed.add_times(times or numbers[:1], step)
    return parsed


def _check_end(content: bytes, sizes: set[int]) -> None:
    """Where the text of a legacy file ends within a field, VTK silently makes up the rest."""
    if b"ASCII" in content[:512].upper().split(b"\n")[2:3][0]:
        starts = [found.end() for found in _FIELD.finditer(content)]
        numbers = _NUMBERS.match(content, starts[-1]) if starts else None
        if numbers and numbers.end() == len(content) and len(numbers[0].split()) not in sizes:
            raise EOFError("its last field lacks values")


@contextmanager
def _listening() -> Iterator[None]:
    """VTK raises nothing. It prints an error, and goes on with the values that it has."""
    import pyvista  # noqa: F401  # its import would replace the window
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    vtkOutputWindow.SetInstance(window := vtkStringOutputWindow())
    try:
        yield
    finally:
        for kind, text in re.findall(
            r"(ERROR|Warning): In .*\n(?:\w+ \(0x\w+\): )?(.*)", window.GetOutput() or ""
        ):
            if kind == "ERROR" or _LOST_VALUES.search(text):
                raise ValueError(text.strip())


@lru_cache(maxsize=1)
def _opened(path: Path, ending: str, _stamp: object) -> tuple[Any, list[float]]:
    import pyvista
    from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline as Pipeline

    reader: Any
    if ending == ".xdmf":  # PyVista's own wrapper takes only files with times
        from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

        (reader := vtkXdmfReader()).SetFileName(str(path))
    else:
        reader = pyvista.get_reader(path, force_ext=ending)
        if ending in (".pvd", ".series"):
            return reader, list(reader.time_values)
        if ending == ".foam":
            reader.cell_to_point_creation = False
            solved = any(_is_later(folder.name) for folder in path.parent.iterdir())
            if not solved and (path.parent / "processor0").is_dir():
                reader.case_type = "decomposed"
        if ending == ".e":
            reader.disable_displacements()
        if isinstance(reader, pyvista.PointCellDataSelection):
            reader.enable_all_point_arrays()
            reader.enable_all_cell_arrays()
        reader = reader.reader
    reader.UpdateInformation()
    return reader, list(reader.GetOutputInformation(0).Get(Pipeline.TIME_STEPS()) or ())


def _is_later(name: str) -> bool:
    return bool(re.fullmatch(r"[\d.]+(e[-+]?\d+)?", name) and name.strip("0."))


def _at(reader: Any, times: list[float], step: int) -> Any:
    import pyvista

    if hasattr(reader, "set_active_time_value"):
        reader.set_active_time_value(times[step])
        return reader.read()
    reader.UpdateTimeStep(times[step]) if times else reader.Update()
    return pyvista.wrap(reader.GetOutputDataObject(0))


@lru_cache(maxsize=1)
def _attributes(path: Path, _stamp: object) -> list[set[str | None]]:
    """The names of the fields of each outer grid of an XDMF file."""
    grids = ElementTree.parse(path).findall("Domain[1]/Grid")
    return [{field.get("Name") for field in grid.iter("Attribute")} for grid in grids]


def _own_fields(data: Any, names: list[set[str | None]]) -> Any:
    """VTK gives a bare mesh the first step's fields of the time series that refers to it."""
    if not names[1:] or not hasattr(data, "n_blocks") or data.n_blocks != len(names):
        return data
    data = data.copy(deep=False)
    for block, own in zip(data, names, strict=True):
        for fields in (
            each for leaf in _leaves(block) for each in (leaf.point_data, leaf.cell_data)
        ):
            for name in {*fields} - own:
                fields.remove(name)
    return data


def _leaves(data: Any) -> Iterator[Any]:
    import pyvista

    if isinstance(data, pyvista.DataSet):
        yield from [data] if data.n_points else []
    elif data is not None:
        for block in data:
            yield from _leaves(block)


def _joined(data: Any) -> Any:
    """One mesh of the blocks with fields, without the boundary's patches and ghost cells."""
    import pyvista

    if not (blocks := list(_leaves(data))):
        raise UnsupportedError("VTK finds no nodes in it")
    blocks = [b for b in blocks if b.point_data or b.cell_data] or blocks
    most = max(block.max_cell_dimensionality for block in blocks) if blocks[1:] else None
    pieces: list[Any] = []
    for block in (b for b in blocks if most is None or b.max_cell_dimensionality == most):
        twins = (p for p in pieces if p.n_cells == block.n_cells)
        if (
            twin := next((p for p in twins if np.array_equal(p.points, block.points)), None)
        ) is None:
            pieces.append(block.copy(deep=False))
        else:  # each field has a block of its own
            _merge(twin.point_data, block.point_data)
            _merge(twin.cell_data, block.cell_data)
    mesh = pyvista.MultiBlock(pieces).combine() if pieces[1:] else pieces[0]
    if _GHOSTS in mesh.cell_data and mesh.cell_data[_GHOSTS].any():
        mesh = mesh.cast_to_unstructured_grid().remove_cells(mesh.cell_data[_GHOSTS] > 0)
    return mesh


def _merge(fields: Any, more: Any) -> None:
    for name, values in more.items():
        if name in fields and not np.array_equal(fields[name], values):
            raise UnsupportedError(
                f"several of its blocks have {name} on the same nodes, which is not supported. If "
                "they are time steps, save each in a file of its own"
            )
        fields[name] = values


def _fields(mesh: Any, keys: Keys) -> Parsed:
    parsed = Parsed({"points": np.array(mesh.points)})
    for prefix, data in (("", mesh.point_data), ("cells/", mesh.cell_data)):
        count = mesh.n_cells if prefix else mesh.n_points
        for name in (name for name in data.keys() if name != _GHOSTS):  # noqa: SIM118
            array = data.VTKObject.GetAbstractArray(name)
            if array.GetNumberOfTuples() != count:
                raise ValueError(f"{name} is truncated")
            parsed.arrays.setdefault(prefix + name, np.array(data[name]))
            parts = [array.GetComponentName(i) for i in range(array.GetNumberOfComponents())]
            if all(parts) and parts[1:]:
                parsed.channels[prefix + name] = tuple(f"{name}:{part}" for part in parts)
        _add_grid(parsed, mesh, prefix, [prefix + name for name in data.keys()])  # noqa: SIM118
    for name in mesh.field_data.keys():  # noqa: SIM118
        if mesh.GetFieldData().GetAbstractArray(name).GetNumberOfTuples():
            parsed.arrays[f"attrs/{name}"] = np.array(mesh.field_data[name])
    if mesh.cell_data and (keys is None or any(key.startswith("cells/") for key in keys)):
        parsed.arrays["cells/points"] = np.array(mesh.cell_centers(vertex=False).points)
    if mesh.n_cells and (keys is None or "cells" in keys):
        cells = mesh.cast_to_unstructured_grid().triangulate().cells_dict
        if kind := next((kind for kind in _SIMPLICES if kind in cells), None):
            parsed.arrays.setdefault("cells", np.array(cells[kind]))
    return parsed


def _add_grid(parsed: Parsed, mesh: Any, prefix: str, keys: list[str]) -> None:
    """For a structured mesh with straight axes: their lengths and their nodes."""
    if not (keys and hasattr(mesh, "dimensions")):
        return
    points = np.asarray(mesh.points).reshape(*mesh.dimensions[::-1], 3).T
    lines = [points[0, :, 0, 0], points[1, 0, :, 0], points[2, 0, 0, :]]
    if np.array_equal(points, np.meshgrid(*lines, indexing="ij")):
        centred = ((nodes[1:] + nodes[:-1]) / 2 if prefix else nodes.copy() for nodes in lines)
        axes = {axis: nodes for axis, nodes in zip("xyz", centred, strict=True) if len(nodes) > 1}
        parsed.grids |= {key: {axis: len(nodes) for axis, nodes in axes.items()} for key in keys}
        parsed.arrays = {prefix + axis: nodes for axis, nodes in axes.items()} | parsed.arrays
