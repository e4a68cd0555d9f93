"""Whatever changes a number is read from the file's own names, or the run stops."""

import meshio
import numpy as np
import pandas as pd
import pytest
import xarray

from mnobench import InputError

PLANE = {name: {"key": key, "axes": "sample x y"} for name, key in (("u", "f"), ("y", "p"))}
TRIANGLES = np.array([[0, 1, 2], [0, 2, 3]])
CORNERS = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("width", [1, 2, 9])
def test_a_header_of_column_numbers_is_no_sample(opened, tmp_path, rng, width, index):
    values = rng.normal(size=(12, width))
    pd.DataFrame(values).to_csv(tmp_path / "a.csv", index=index)
    np.testing.assert_allclose(opened(tmp_path / "a.csv").values("data"), values)
    np.savetxt(tmp_path / "b.csv", values, delimiter=",")
    np.testing.assert_allclose(opened(tmp_path / "b.csv").values("data"), values)


@pytest.mark.parametrize(
    "above",
    [
        "",
        "Report,,\n,,\n",
        "# Made: 2021-10-06\n# By: solver\n",
        "sep=,\n",
        "Made,today,\n",
        "d1,d2,e3\n",
        "Report\n0,1,2\n",
        "Report,,\na,b,c\n",
    ],
)
@pytest.mark.parametrize("row", ["{},{},{}", '"{}","{}","{}"', "{},{},{},"])
def test_a_matrix_is_read_whole_whatever_stands_above_it(opened, tmp_path, rng, above, row):
    values = rng.normal(size=(6, 3))
    (tmp_path / "a.csv").write_text(above + "\n".join(row.format(*each) for each in values))
    np.testing.assert_allclose(opened(tmp_path / "a.csv").values("data"), values)


def test_a_missing_value_in_the_first_row_does_not_make_it_a_header(opened, tmp_path):
    (tmp_path / "a.csv").write_text("n/a,0.5\n1.5,2.5\n")
    data = opened(tmp_path / "a.csv").values("data")
    np.testing.assert_array_equal(data, [[np.nan, 0.5], [1.5, 2.5]])


def test_a_spoilt_cell_in_the_first_row_is_named(opened, tmp_path):
    (tmp_path / "a.csv").write_text("0.5,#DIV/0!,0.25,0.75\n1.5,2.5,3.5,0.5\n")
    with pytest.raises(InputError, match=r'line 1, column "1".*#DIV/0!'):
        opened(tmp_path / "a.csv").values("data")


def test_one_named_column_with_spaces_for_thousands_stays_one_column(opened, tmp_path):
    (tmp_path / "a.csv").write_text("load\n1 500\n2 250\n")
    assert opened(tmp_path / "a.csv").values("data").tolist() == [[1500], [2250]]


def test_a_first_row_that_could_be_either_is_refused(opened, tmp_path, rng):
    for frame in (
        pd.DataFrame(rng.integers(9, size=(12, 6))),
        pd.DataFrame(rng.normal(size=(12, 6)), columns=np.linspace(0, 1, 6)),
    ):
        frame.to_csv(tmp_path / "a.csv", index=False)
        with pytest.raises(InputError, match="could be a header or data"):
            opened(tmp_path / "a.csv")
    x = np.linspace(0, 1, 11)
    np.savetxt(tmp_path / "curve.csv", np.c_[x, np.exp(-x)][:-1], "%g", ",")  # it starts with 0,1
    assert len(opened(tmp_path / "curve.csv").values("data")) == 10


@pytest.mark.parametrize("role", ["path", "test_path"])
def test_dimensions_in_another_order_are_matched_by_name(tmp_path, family, drawn, rng, role):
    f = rng.normal(size=(20, 5, 5))
    data = xarray.Dataset({"f": (("run", "x", "y"), f), "p": (("run", "x", "y"), f.cumsum(1))})
    data.isel(run=slice(10)).to_netcdf(first := tmp_path / "a.nc", engine="h5netcdf")
    turned = data.isel(run=slice(10, None)).transpose("y", "run", "x")
    turned.to_netcdf(second := tmp_path / "b.nc", engine="h5netcdf")
    files = {"path": [first, second]} if role == "path" else {"path": first, role: second}
    samples = drawn(family(**files, alpha=[], **PLANE), "train", "validation", "test")
    u, y = (values.view(-1, 5, 5) for values in (samples.inputs.u, samples.y))
    np.testing.assert_allclose(y, u.cumsum(1), atol=1e-5)


def test_time_is_not_taken_for_space(tmp_path, family, rng):
    data = xarray.Dataset({"w": (("run", "time", "x"), rng.normal(size=(9, 5, 5)))})
    data.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    with pytest.raises(InputError, match="take time for space"):
        family(tmp_path / "a.nc", y={"key": "w", "axes": "sample x t"}).problem()


@pytest.mark.parametrize(
    ("name", "engine"), [("a.nc", "h5netcdf"), ("a.nc", "scipy"), ("a.h5", "h5netcdf")]
)
def test_unwritten_packed_values_are_gaps(opened, tmp_path, name, engine):
    stored = np.array([[100, -32767], [200, -32767]], "i2")
    packed = xarray.Variable(("n", "x"), stored, {"scale_factor": 0.01, "add_offset": 280.0})
    xarray.Dataset({"p": packed}).to_netcdf(tmp_path / name, engine=engine)
    found = opened(tmp_path / name).values("p")
    np.testing.assert_allclose(found, [[281, np.nan], [282, np.nan]])


@pytest.mark.parametrize("kind", ["reordered", "remeshed", "deformed"])
def test_an_input_is_a_vector_only_if_its_nodes_correspond(tmp_path, family, drawn, rng, kind):
    first = rng.random((60, 3)) * [1, 1, 0]
    for run in range(12):
        nodes = {
            "reordered": rng.permutation(first),
            "remeshed": rng.random((60, 3)) * [1, 1, 0],
            "deformed": first * (1 + 0.4 * rng.random() * first[:, :1]),
        }[kind]
        f = rng.random() + nodes[:, 0]
        meshio.Mesh(nodes, [("triangle", TRIANGLES)], {"f": f, "p": 2 * f}).write(
            tmp_path / f"{run}.vtu"
        )
    read = family(
        tmp_path / "*.vtu", u={"key": "f", "axes": "point"}, y={"key": "p", "axes": "point"}
    )
    inputs = drawn(read, "train").inputs
    assert (inputs.sensors is None) == (kind == "deformed")
    if inputs.sensors is not None:
        assert (inputs.u[..., 0] - inputs.sensors[..., 0]).std(2).max() < 1e-6


def test_sensors_are_not_moved_to_as_many_random_query_points(save, family, rng):
    u = np.sin(5 * np.linspace(0, 1, 64) + rng.random((30, 1)))
    path = save("f.npz", u=u, y=rng.random((30, 64)), x=rng.random((30, 64)))
    y = {"key": "y", "axes": "sample point", "points": "x"}
    assert not family(path, u={"key": "u", "axes": "sample point"}, y=y).problem().u.most


GMSH = {
    "2.2": "$Nodes\n4\n1 0 0 0\n2 1 0 0\n3 1 1 0\n4 0 1 0\n$EndNodes\n"
    "$Elements\n2\n7 2 2 0 1 1 3 4\n5 2 2 0 1 1 2 3\n$EndElements\n",
    "4.1": "$Nodes\n1 4 1 4\n2 1 0 4\n1\n2\n3\n4\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n$EndNodes\n"
    "$Elements\n1 2 5 7\n2 1 2 2\n7 1 3 4\n5 1 2 3\n$EndElements\n",
}
VALUES = '$ElementData\n1\n"p"\n1\n0.0\n3\n0\n1\n2\n5 10.0\n7 20.0\n$EndElementData\n'


@pytest.mark.parametrize("version", GMSH)
def test_gmsh_values_go_to_the_cells_that_they_name(opened, tmp_path, version):
    text = f"$MeshFormat\n{version} 0 8\n$EndMeshFormat\n{GMSH[version]}{VALUES}"
    (path := tmp_path / "m.msh").write_text(text)
    file = opened(path)
    assert file.values("cells/p").tolist() == [10, 20]
    np.testing.assert_allclose(file.values("cells/points")[:, :2], [[2 / 3, 1 / 3], [1 / 3, 2 / 3]])
    path.write_text(text + VALUES.replace("0.0\n3\n0", "1.0\n3\n1"))
    assert opened(path).values("attrs/times").tolist() == [0, 1]


@pytest.mark.parametrize("version", ["2.2", "4.1"])
def test_binary_gmsh_cells_keep_their_values(opened, tmp_path, version):
    mesh = meshio.Mesh(CORNERS, [("triangle", TRIANGLES)], cell_data={"p": [[1.0, 2.0]]})
    meshio.gmsh.write(tmp_path / "m.msh", mesh, version, binary=True)
    assert opened(tmp_path / "m.msh").values("cells/p").tolist() == [1, 2]


def test_a_vtu_file_of_several_pieces_has_the_cells_of_all(opened, tmp_path):
    meshio.Mesh(CORNERS, [("triangle", TRIANGLES)]).write(path := tmp_path / "m.vtu", binary=False)
    text = path.read_text()
    piece = text[text.index("<Piece") : text.index("</Piece>")] + "</Piece>"
    path.write_text(text.replace(piece, 2 * piece))
    assert opened(path)["cells"].shape == (4, 3) and opened(path).values("cells").max() == 7


def test_a_flat_grid_is_taken_for_a_square_only_if_it_is_one(save, family, rng):
    def flat(rows, columns):
        x, y = np.meshgrid(np.linspace(0, 1, rows), np.linspace(0, 1, columns), indexing="ij")
        f = np.sin(3 * x + 4 * y + 6 * rng.random((8, 1, 1))).reshape(8, -1)
        return family(save("f.npz", f=f, p=f**2), **PLANE)

    assert flat(32, 32).problem().v.grid == (32, 32)
    for shape in ((16, 64), (64, 16)):
        with pytest.raises(InputError, match="`shape"):
            flat(*shape).problem()
