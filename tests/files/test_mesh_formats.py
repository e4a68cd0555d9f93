"""Each mesh format gives the values that were written, and a bad file the right complaint."""

import numpy as np
import pytest
import pyvista

from files import solver_output as out
from mnobench import InputError
from mnobench_files.readers import errors

MESH, TIMES = out.plate(), [0.0, 0.25, 0.5, 0.75]
FRAMES = np.array([out.wave(MESH.points, time) for time in TIMES])


def by_place(points, values):
    return np.asarray(values)[np.lexsort(np.round(np.asarray(points, float), 5).T)]


def trajectory(family, path, key="p", axes="t point"):
    (shard,) = family(path, y={"key": key, "axes": axes}, score_inputs=True).pools[0].shards
    first = np.zeros(1, int)
    return shard.points("y", first)[0].numpy(), shard.read("y", first)[0, :, 0].numpy()


@pytest.mark.parametrize("name", out.SERIES)
def test_a_time_series_has_every_step_at_its_time(name, tmp_path, family):
    out.SERIES[name](tmp_path / name, MESH, FRAMES, TIMES)
    points, values = trajectory(family, tmp_path / name)
    expected = np.c_[np.repeat(TIMES, MESH.n_points), np.tile(MESH.points[:, :2], (4, 1))]
    np.testing.assert_allclose(by_place(points, points), by_place(expected, expected), atol=1e-6)
    np.testing.assert_allclose(by_place(points, values), by_place(expected, FRAMES.ravel()), 1e-6)


def test_without_an_axis_t_a_series_gives_its_last_step(tmp_path, family):
    out.write_pvd(tmp_path / "Re_3.pvd", MESH, FRAMES, TIMES)
    read = family(tmp_path / "Re_3.pvd", alpha={"key": "name/Re"}, y={"key": "p", "axes": "point"})
    (shard,) = read.pools[0].shards
    np.testing.assert_allclose(shard.read("y", np.zeros(1, int)).ravel(), FRAMES[-1], 1e-6)
    assert any("the last of 4 times" in note for note in shard.notes)


def test_an_openfoam_case_gives_its_cells_without_the_patches(tmp_path, family):
    case = out.write_openfoam(tmp_path / "run", FRAMES[:, :5], TIMES)
    points, values = trajectory(family, case, "cells/p")
    np.testing.assert_allclose(values, FRAMES[:, :5].ravel(), 1e-6)
    np.testing.assert_allclose(points, [(t, x + 0.5) for t in TIMES for x in range(5)], atol=1e-6)
    read = family(case, y={"key": "cells/p", "axes": "t point"})
    assert tmp_path / "run/0.5/p" in read.files()


def blocks(path, mesh, values):
    whole = out.with_fields(mesh, p=values)
    boundary = whole.extract_surface(algorithm="dataset_surface").extract_feature_edges()
    pyvista.MultiBlock({"internal": whole, "boundary": boundary}).save(path)


def surface(path, mesh, values):
    out.saved(pyvista.PolyData(mesh.points, mesh.cells), path, p=values)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.vtp", surface),
        ("polydata.vtk", surface),
        (
            "a.VTU",
            lambda path, mesh, p: out.saved(mesh, path.with_suffix(".vtu"), p=p).rename(path),
        ),
        ("a.vtm", blocks),
        ("a.dat", out.write_tecplot),
        ("a.cgns", out.write_cgns),
    ],
)
def test_a_mesh_has_its_field_and_its_cells(name, write, tmp_path, opened):
    write(tmp_path / name, MESH, FRAMES[0])
    file = opened(tmp_path / name)
    np.testing.assert_allclose(file.values("p"), FRAMES[0], 1e-6)
    np.testing.assert_allclose(file.values("points"), MESH.points, atol=1e-6)
    assert sorted(map(sorted, file.values("cells").tolist())) == sorted(
        map(sorted, MESH.cells_dict[5].tolist())
    )


@pytest.mark.parametrize("ending", [".vti", ".vtr", ".vts", ".vtk"])
@pytest.mark.parametrize("axes", ["x y", "y x"])
@pytest.mark.parametrize("key", ["p", "cells/p"])
def test_a_structured_mesh_is_a_grid_whose_values_lie_at_their_nodes(
    ending, axes, key, tmp_path, family
):
    grid = pyvista.ImageData(dimensions=(5, 4, 1), spacing=(0.5, 0.25, 1), origin=(1, 2, 0))
    grid = grid.cast_to_rectilinear_grid() if ending == ".vtr" else grid
    grid = grid.cast_to_structured_grid() if ending == ".vts" else grid
    grid.cell_data["p"] = grid.cell_centers().points @ [1, 10, 0]
    path = out.saved(grid, tmp_path / f"Re_1{ending}", p=grid.points @ [1, 10, 0])
    pool = family(path, alpha={"key": "name/Re"}, y={"key": key, "axes": axes}).pools[0]
    space = pool.spaces["y"]
    assert space.grid == ((5, 4) if key == "p" else (4, 3))
    np.testing.assert_allclose(
        pool.read("y", np.zeros(1, int)).ravel(), space.points.numpy() @ [1, 10]
    )


def test_pieces_are_joined_without_their_ghost_cells(tmp_path, opened):
    mesh = MESH.copy()
    mesh.cell_data["q"] = np.arange(mesh.n_cells, dtype=float)
    for piece, (cells, ghost) in enumerate([(range(7), 6), (range(5, 12), 0)]):
        part = mesh.extract_cells(cells)
        values = part.cell_data["q"].copy()
        part.clear_data()
        part.cell_data.update({"q": values, "vtkGhostType": (np.arange(7) == ghost).astype("u1")})
        part.save(tmp_path / f"a_{piece}.vtu")
    (tmp_path / "a.pvtu").write_text(
        '<VTKFile type="PUnstructuredGrid"><PUnstructuredGrid GhostLevel="1"><PCellData>'
        '<PDataArray type="Float64" Name="q"/><PDataArray type="UInt8" Name="vtkGhostType"/>'
        '</PCellData><PPoints><PDataArray type="Float64" NumberOfComponents="3"/></PPoints>'
        '<Piece Source="a_0.vtu"/><Piece Source="a_1.vtu"/></PUnstructuredGrid></VTKFile>'
    )
    assert sorted(opened(tmp_path / "a.pvtu").values("cells/q")) == list(range(12))
    (tmp_path / "a_1.vtu").unlink()
    with pytest.raises(InputError, match=r"a_1\.vtu, which is gone"):
        opened(tmp_path / "a.pvtu")


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", ["a.vtk", "a.vtu"])
def test_a_truncated_file_is_never_read_as_a_whole_one(name, binary, tmp_path, opened):
    out.with_fields(MESH, p=FRAMES[0]).save(path := tmp_path / name, binary=binary)
    content = path.read_bytes()
    for length in (len(content) // 3, len(content) - 40):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="truncated or damaged"):
            opened(path)


def test_what_is_not_supported_is_named_and_not_called_damaged(tmp_path, opened):
    (tmp_path / "fluent.msh").write_text('(0 "Created by Fluent")\n(2 2)\n')
    twice = [out.with_fields(MESH, p=values) for values in FRAMES[:2]]
    pyvista.MultiBlock(twice).save(tmp_path / "zones.vtm")
    for name, said in {"fluent.msh": "Fluent's", "zones.vtm": "p on the same nodes"}.items():
        with pytest.raises(InputError, match=f"{said}.* not supported") as error:
            opened(tmp_path / name)
        assert "damaged" not in str(error.value)


def test_a_script_beside_a_gmsh_file_is_not_run(tmp_path, opened):
    out.write_gmsh(tmp_path / "a.msh", MESH, FRAMES[:1], TIMES[:1])
    (tmp_path / "a.msh.opt").write_text(f'Printf("ran") > "{tmp_path / "ran"}";\n')
    np.testing.assert_allclose(opened(tmp_path / "a.msh").values("p"), FRAMES[0])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "extra"), [("a.vtu", "vtk"), ("a.msh", "gmsh"), ("a.parquet", "arrow")]
)
def test_a_missing_extra_is_named_with_its_command(name, extra, tmp_path, opened, monkeypatch):
    (tmp_path / name).touch()
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=rf'pip install "mnobench\[{extra}\]"'):
        opened(tmp_path / name)
