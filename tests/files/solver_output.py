"""Small studies, written as solvers write them, each by its format's own library if one can."""

from pathlib import Path

import h5py
import numpy as np
import pyvista


def plate(columns=4, rows=3, width=1.0):
    """Triangles in the plane z = 0."""
    grid = pyvista.ImageData(dimensions=(columns, rows, 1), spacing=(width / columns, 0.3, 1))
    return grid.cast_to_unstructured_grid().triangulate()


def wave(points, time, seed=0):
    phase, speed = np.random.default_rng(seed).uniform(0.5, 3, 2)
    return 2 + np.sin(3 * points[:, 0] + points[:, 1] + phase - speed * time)


def with_fields(mesh, **fields):
    mesh = mesh.copy()
    mesh.point_data.update(fields)
    return mesh


def saved(mesh, path, **fields):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with_fields(mesh, **fields).save(path)
    return Path(path)


def persistence(trajectories, history=1):
    """APEBench's score of a state that never changes, for a list of arrays [T, ...]."""
    errors = [
        [
            np.linalg.norm(frame - own[history - 1]) / np.linalg.norm(frame)
            for frame in own[history:]
        ]
        for own in trajectories
    ]
    return np.exp(np.log(np.mean(errors, 0)).mean())


def write_pvd(path, mesh, frames, times):
    lines = []
    for step, (values, time) in enumerate(zip(frames, times, strict=True)):
        saved(mesh, path.with_suffix("") / f"s{step}.vtu", p=values)
        lines.append(f'<DataSet timestep="{time}" part="0" file="{path.stem}/s{step}.vtu"/>')
    body = f"<Collection>{''.join(lines)}</Collection>"
    path.write_text(f'<?xml version="1.0"?><VTKFile type="Collection">{body}</VTKFile>')


def write_meshio_xdmf(path, mesh, frames, times):
    import meshio

    with meshio.xdmf.TimeSeriesWriter(path, data_format="XML") as writer:
        writer.write_points_cells(np.array(mesh.points), [("triangle", mesh.cells_dict[5])])
        for values, time in zip(frames, times, strict=True):
            writer.write_data(time, point_data={"p": values})


def write_dolfinx_xdmf(path, mesh, frames, times):
    """A bare mesh, and then a series for each function."""
    cells, heavy = mesh.cells_dict[5], path.with_suffix(".h5")

    def item(key, values):
        with h5py.File(heavy, "a") as file:
            file[key] = values
        kind = ' NumberType="Int"' if values.dtype.kind == "i" else ' Precision="8"'
        size = " ".join(map(str, values.shape))
        return f'<DataItem Dimensions="{size}"{kind} Format="HDF">{heavy.name}:/{key}</DataItem>'

    link = (
        "<xi:include xpointer=\"xpointer(/Xdmf/Domain/Grid[@GridType='Uniform'][1]/"
        '*[self::Topology or self::Geometry])" />'
    )
    text = (
        f'<Grid Name="mesh" GridType="Uniform"><Topology TopologyType="Triangle" '
        f'NumberOfElements="{len(cells)}" NodesPerElement="3">{item("cells", cells)}</Topology>'
        f'<Geometry GeometryType="XY">{item("nodes", np.array(mesh.points[:, :2]))}</Geometry>'
        "</Grid>"
    )
    for name, sign in (("q", -1), ("p", 1)):
        steps = (
            f'<Grid Name="{name}" GridType="Uniform">{link}<Time Value="{time}" />'
            f'<Attribute Name="{name}" AttributeType="Scalar" Center="Node">'
            f"{item(f'{name}/{step}', sign * values[:, None])}</Attribute></Grid>"
            for step, (values, time) in enumerate(zip(frames, times, strict=True))
        )
        series = f'Name="{name}" GridType="Collection" CollectionType="Temporal"'
        text += f"<Grid {series}>{''.join(steps)}</Grid>"
    space = 'xmlns:xi="http://www.w3.org/2001/XInclude"'
    path.write_text(f'<Xdmf Version="3.0" {space}><Domain>{text}</Domain></Xdmf>')


def write_exodus(path, mesh, frames, times):
    """The format is a NetCDF file with these names."""
    import scipy.io

    cells = mesh.cells_dict[5]
    with scipy.io.netcdf_file(path, "w") as file:
        file.api_version = file.version = np.float32(5.1)
        file.floating_point_word_size, file.file_size, file.title = 8, 1, "plate"
        sizes = {"time_step": None, "len_string": 33, "len_name": 33, "len_line": 81, "four": 4}
        sizes |= {"num_dim": 2, "num_nodes": mesh.n_points, "num_elem": len(cells), "num_el_blk": 1}
        sizes |= {"num_el_in_blk1": len(cells), "num_nod_per_el1": 3, "num_nod_var": 1}
        for name, size in sizes.items():
            file.createDimension(name, size)

        def put(name, kind, axes, values):
            (variable := file.createVariable(name, kind, axes.split()))[:] = values
            return variable

        put("time_whole", "d", "time_step", times)
        put("eb_status", "i", "num_el_blk", [1])
        put("eb_prop1", "i", "num_el_blk", [1]).name = "ID"
        put("coordx", "d", "num_nodes", mesh.points[:, 0])
        put("coordy", "d", "num_nodes", mesh.points[:, 1])
        put("connect1", "i", "num_el_in_blk1 num_nod_per_el1", cells + 1).elem_type = "TRI3"
        put("name_nod_var", "c", "num_nod_var len_name", [[b"p", *[b"\0"] * 32]])
        put("vals_nod_var1", "d", "time_step num_nodes", frames)


def write_gmsh(path, mesh, frames, times):
    """With lines on the boundary and a point, so that it has three kinds of element."""
    cells = mesh.cells_dict[5] + 1
    nodes = [f"{i} {x!r} {y!r} 0" for i, (x, y, _) in enumerate(mesh.points.tolist(), 1)]
    elements = ["15 2 1 1 1", "1 2 2 1 1 2", *(f"2 2 3 1 {a} {b} {c}" for a, b, c in cells)]
    lines = ["$MeshFormat", "2.2 0 8", "$EndMeshFormat", "$Nodes", len(nodes), *nodes, "$EndNodes"]
    numbered = (f"{i} {element}" for i, element in enumerate(elements, 1))
    lines += ["$Elements", len(elements), *numbered, "$EndElements"]
    for step, (values, time) in enumerate(zip(frames, times, strict=True)):
        rows = [f"{i} {value!r}" for i, value in enumerate(values.tolist(), 1)][::-1]
        lines += ["$NodeData", 1, '"p"', 1, time, 3, step, 1, len(rows), *rows, "$EndNodeData"]
    path.write_text("\n".join(map(str, lines)) + "\n")


SERIES = {
    "run.pvd": write_pvd,
    "meshio.xdmf": write_meshio_xdmf,
    "dolfinx.xdmf": write_dolfinx_xdmf,
    "run.exo": write_exodus,
    "run.msh": write_gmsh,
}


def write_tecplot(path, mesh, values):
    cells = mesh.cells_dict[5] + 1
    zone = f"ZONE N={mesh.n_points}, E={len(cells)}, F=FEPOINT, ET=TRIANGLE"
    rows = [" ".join(map(repr, row)) for row in np.c_[mesh.points[:, :2], values].tolist()]
    corners = [" ".join(map(str, row)) for row in cells]
    path.write_text(
        "\n".join(['TITLE = "p"', 'VARIABLES = "X", "Y", "p"', zone, *rows, *corners]) + "\n"
    )


def write_cgns(path, mesh, values):
    """The standard's mapping to HDF5."""

    def node(parent, name, label, data=None):
        group = parent.create_group(name, track_order=True)
        data = np.frombuffer(data.encode(), "i1") if isinstance(data, str) else data
        kinds = {"int8": "C1", "int32": "I4", "float32": "R4", "float64": "R8"}
        kind = "MT" if data is None else kinds[data.dtype.name]
        for key, text, size in (("name", name, 33), ("label", label, 33), ("type", kind, 3)):
            group.attrs.create(key, text.encode(), dtype=f"S{size}")
        group.attrs["flags"] = np.ones(1, "i4")
        if data is not None:
            group[" data"] = data
        return group

    cells = mesh.cells_dict[5].astype("i4") + 1
    with h5py.File(path, "w", track_order=True) as file:
        file.attrs.create("name", b"HDF5 MotherNode", dtype="S33")
        file.attrs.create("label", b"Root Node of HDF5 File", dtype="S33")
        file.attrs.create("type", b"MT", dtype="S3")
        file[" format"] = np.frombuffer(b"IEEE_LITTLE_32\0", "i1")
        file[" hdf5version"] = np.frombuffer(b"HDF5 Version 1.10.4".ljust(33, b"\0"), "i1")
        node(file, "CGNSLibraryVersion", "CGNSLibraryVersion_t", np.array([3.3], "f4"))
        base = node(file, "Base", "CGNSBase_t", np.array([2, 2], "i4"))
        zone = node(base, "Zone", "Zone_t", np.array([[mesh.n_points], [len(cells)], [0]], "i4"))
        node(zone, "ZoneType", "ZoneType_t", "Unstructured")
        grid = node(zone, "GridCoordinates", "GridCoordinates_t")
        for axis, name in enumerate("XY"):
            node(grid, f"Coordinate{name}", "DataArray_t", np.array(mesh.points[:, axis], "f8"))
        elements = node(zone, "Elements", "Elements_t", np.array([5, 0], "i4"))
        node(elements, "ElementRange", "IndexRange_t", np.array([1, len(cells)], "i4"))
        node(elements, "ElementConnectivity", "DataArray_t", cells.ravel())
        node(node(zone, "FlowSolution", "FlowSolution_t"), "p", "DataArray_t", values)


def write_openfoam(folder, frames, times):
    """A row of unit cubes along x, with a value in each."""
    count = len(frames[0])

    def put(name, kind, body):
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        head = f"version 2.0; format ascii; class {kind}; object {file.name};"
        file.write_text(f"FoamFile {{ {head} }}\n{body}\n")

    def listed(items):
        return f"{len(items)}\n(\n" + "\n".join(map(str, items)) + "\n)"

    def face(*corners):
        return f"4({' '.join(map(str, corners))})"

    ring = [(0, 0), (1, 0), (1, 1), (0, 1)]
    points = [f"({x} {y} {z})" for x in range(count + 1) for y, z in ring]
    faces = [face(*range(4 * x, 4 * x + 4)) for x in range(1, count)]
    faces += [face(3, 2, 1, 0), face(*range(4 * count, 4 * count + 4))]
    sides = [(4 * x + i, 4 * x + (i + 1) % 4) for x in range(count) for i in range(4)]
    faces += [face(a, b, b + 4, a + 4) for a, b in sides]
    owners = [*range(count - 1), 0, count - 1, *np.arange(count).repeat(4)]
    walls = f"walls {{ type wall; nFaces {4 * count + 2}; startFace {count - 1}; }}"
    put("constant/polyMesh/points", "vectorField", listed(points))
    put("constant/polyMesh/faces", "faceList", listed(faces))
    put("constant/polyMesh/owner", "labelList", listed(owners))
    put("constant/polyMesh/neighbour", "labelList", listed(range(1, count)))
    put("constant/polyMesh/boundary", "polyBoundaryMesh", listed([walls]))
    for values, time in zip(frames, times, strict=True):
        inside = f"internalField nonuniform List<scalar> {listed(values.tolist())};"
        around = "boundaryField { walls { type zeroGradient; } }"
        put(f"{time:g}/p", "volScalarField", f"dimensions [0 2 -2 0 0 0 0];\n{inside}\n{around}")
    (folder / "case.foam").touch()
    return folder / "case.foam"
