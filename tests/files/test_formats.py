"""Each format as its own library writes it."""

import pickle
import subprocess
import sys

import h5py
import meshio
import numpy as np
import pytest
import scipy.io
import torch
import xarray
import zarr

from mnobench import InputError

PAIR = {"u": {"key": "f", "axes": "sample x"}, "y": {"key": "p", "axes": "sample x"}}


@pytest.fixture
def pair(rng):
    return {"f": rng.normal(size=(20, 6)), "p": rng.normal(size=(20, 6))}


@pytest.fixture
def holds(drawn):
    def check(family, y, atol=1e-6):
        found = drawn(family).y.reshape(len(y), -1).numpy()
        y = np.reshape(y, found.shape)
        np.testing.assert_allclose(found[found[:, 0].argsort()], y[y[:, 0].argsort()], atol=atol)

    return check


def keyed(prefix):
    return {name: field | {"key": prefix + field["key"]} for name, field in PAIR.items()}


@pytest.mark.parametrize(
    ("name", "engine"),
    [("d.nc", "scipy"), ("d.nc", "h5netcdf"), ("d.h5", "h5netcdf"), ("d.zarr", 0)],
)
def test_packed_values_are_unpacked(name, engine, tmp_path, family, holds, pair):
    warm, nodes = 280 + pair["p"], np.array([0, 1, 2, 4, 8, 16.0])
    warm[:, 2] = np.nan
    data = xarray.Dataset({"f": (("n", "x"), pair["f"]), "p": (("n", "x"), warm)}, {"x": nodes})
    packing = {
        "p": {"dtype": "i2", "scale_factor": 1e-3, "add_offset": 280.0, "_FillValue": -32767}
    }
    if engine:
        data.to_netcdf(tmp_path / name, engine=engine, encoding=packing)
    else:
        data.to_zarr(tmp_path / name, encoding=packing, consolidated=False)
    read = family(tmp_path / name, **PAIR)
    holds(read, np.delete(warm, 2, 1), atol=6e-4)
    assert read.problem().v.points.flatten().tolist() == [0, 1, 4, 8, 16]


@pytest.mark.parametrize(("points", "whole"), [(6, True), (5000, False)])
def test_small_netcdf_samples_are_read_at_once_and_large_ones_in_slices(
    points, whole, tmp_path, family, holds, rng, monkeypatch
):
    pair = {key: rng.normal(size=(20, points)) for key in "fp"}
    data = xarray.Dataset({key: (("n", "x"), values) for key, values in pair.items()})
    data.to_netcdf(tmp_path / "d.nc", engine="h5netcdf")
    rows, take = set(), xarray.Variable.__getitem__

    def counted(variable, index):
        rows.add(len(part := take(variable, index)))
        return part

    monkeypatch.setattr(xarray.Variable, "__getitem__", counted)
    holds(family(tmp_path / "d.nc", **PAIR), pair["p"])
    assert (rows == {20}) == whole


def test_a_dimension_without_coordinates_has_no_nodes(tmp_path, family, pair):
    data = xarray.Dataset({key: (("n", "x"), values) for key, values in pair.items()})
    data.to_netcdf(tmp_path / "d.h5", engine="h5netcdf")
    nodes = family(tmp_path / "d.h5", **PAIR).problem().v.points.flatten()
    np.testing.assert_allclose(nodes, np.linspace(0, 1, 6))


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_netcdf_values_that_were_never_written_are_no_numbers(
    engine, tmp_path, family, drawn, pair
):
    pair["p"][15:] = 9.969209968386869e36  # NC_FILL_DOUBLE and NC_FILL_FLOAT
    data = xarray.Dataset({key: (("n", "x"), values) for key, values in pair.items()})
    encoding = {"p": {"_FillValue": None, "dtype": "f4"}}
    data.to_netcdf(tmp_path / "d.nc", engine=engine, encoding=encoding)
    with pytest.raises(InputError, match="NaN or infinity at sample 15"):
        drawn(family(tmp_path / "d.nc", **PAIR))


def test_zarrs_default_fill_value_masks_no_zeros(tmp_path, family, holds, pair):
    pair["p"][:, -1] = 0
    group = zarr.open_group(tmp_path / "d.zarr", mode="w", zarr_format=2, attributes={"a": [1, 2]})
    for key, values in pair.items():
        array = group.create_array(key, shape=values.shape, dtype="f8", fill_value=0)
        array[:], array.attrs["_ARRAY_DIMENSIONS"] = values, ["n", "x"]
    read = family(tmp_path / "d.zarr", **PAIR, alpha={"key": "attrs/a", "axes": "channel"})
    holds(read, pair["p"])
    assert read.problem().alpha.channels == 2


def test_zarr_with_pickled_values_is_refused(tmp_path, family, pair):
    path = tmp_path / "d.zarr"
    data = xarray.Dataset({key: (("n", "x"), values) for key, values in pair.items()})
    data.to_zarr(path, zarr_format=2, consolidated=False)
    assert path / "p/0.0" in family(path, **PAIR).files()
    header = path / "p/.zarray"
    header.write_text(
        header.read_text().replace('"filters": null', '"filters": [{"id": "pickle"}]')
    )
    with pytest.raises(InputError, match="could run code"):
        family(path, **PAIR).problem()


@pytest.mark.parametrize("kind", ["soft", "second name", "external"])
def test_links_are_followed(kind, save, family, holds, pair):
    other, path = save("other.h5", real=pair["p"]), save("d.h5", f=pair["f"], a=pair["p"])
    with h5py.File(path, "r+") as file:
        links = {"soft": h5py.SoftLink("/a"), "external": h5py.ExternalLink("other.h5", "/real")}
        file["p"] = links.get(kind, file["a"])
    read = family(path, **PAIR)
    holds(read, pair["p"])
    assert (other in read.files()) == (kind == "external")


def test_a_broken_link_is_named(save, family, pair):
    with h5py.File(path := save("d.h5", f=pair["f"]), "r+") as file:
        file["p"] = h5py.ExternalLink("gone.h5", "/real")
    with pytest.raises(InputError, match=r"p: it is a link to 'gone\.h5: /real', which is gone"):
        family(path, **PAIR).problem()


def test_compression_by_a_plugin(save, family, holds, pair, monkeypatch):
    hdf5plugin = pytest.importorskip("hdf5plugin")
    with h5py.File(path := save("d.h5", f=pair["f"]), "r+") as file:
        file.create_dataset("p", data=pair["p"], **hdf5plugin.Zstd())
    holds(family(path, **PAIR), pair["p"])
    monkeypatch.setattr(h5py.h5z, "filter_avail", lambda code: False)
    with pytest.raises(InputError, match=r"(?i)compressed with .*zst.*install hdf5plugin"):
        family(path, **PAIR).problem()


def test_a_file_that_is_being_written_is_called_locked(save, family, pair):
    path = save("d.h5", pair)
    code = "import h5py, sys; f = h5py.File(sys.argv[1], 'r+', locking=True); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", code, path], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(InputError, match="locked by a program that writes"):
            family(path, **PAIR).problem()
        writer.communicate(b"\n")


@pytest.mark.parametrize("name", ["d.mat", "d.v73.mat"])
@pytest.mark.parametrize("shape", [(1, 20), (20, 1)])
def test_a_matlab_vector_has_one_axis(name, shape, save, family, drawn, pair):
    path = save(name, pair, nu=pair["p"][:, 0].reshape(shape))
    samples = drawn(family(path, **PAIR, alpha={"key": "nu", "axes": "sample"}))
    assert torch.equal(samples.inputs.alpha.flatten(), samples.y[:, 0, 0, 0])


def test_matlab_structs_and_their_arrays(tmp_path, family, holds, pair):
    runs = np.array(list(zip(*pair.values(), strict=True)), [("f", object), ("p", object)])
    scipy.io.savemat(tmp_path / "d.mat", {"data": pair, "runs": runs})
    for prefix in ("data/", "runs/*/"):
        holds(family(tmp_path / "d.mat", **keyed(prefix)), pair["p"])


def test_matlab_complex_values_and_flat_grids(save, family, holds, pair):
    parts = np.rec.fromarrays([pair["p"], pair["f"]], names=["real", "imag"])
    holds(
        family(save("d.v73.mat", f=pair["f"], p=parts), **PAIR), np.dstack([pair["p"], pair["f"]])
    )
    grid = pair["p"].reshape(20, 2, 3)
    path = save("flat.mat", f=pair["f"], p=grid.reshape(20, 6, order="F"))
    holds(family(path, u=PAIR["u"], y={"key": "p", "axes": "sample y z", "shape": {"y": 2}}), grid)


@pytest.mark.parametrize(("inputs", "targets"), [("f.mat", "p.npz"), ("f.npz", "p.mat")])
def test_a_flat_grid_has_the_order_of_its_own_file(inputs, targets, save, family, drawn, pair):
    grid, flat = pair["p"].reshape(20, 2, 3), {"key": "a", "axes": "sample x y", "shape": {"x": 2}}
    u, y = (
        flat | {"path": save(name, a=grid.reshape(20, 6, order="F" if "mat" in name else "C"))}
        for name in (inputs, targets)
    )
    samples = drawn(family([], u=u, y=y))
    assert torch.equal(samples.inputs.u, samples.y)


def test_a_slice_of_complex_channels_keeps_both_parts(save, family, holds, pair):
    path = save("d.npz", f=pair["f"], p=np.dstack([pair["f"], pair["p"] + 1j * pair["f"]]))
    y = {"key": "p", "axes": "sample x channel", "slice": {"channel": [1, 2]}}
    holds(family(path, u=PAIR["u"], y=y), np.dstack([pair["p"], pair["f"]]))


@pytest.mark.parametrize("protocol", range(2, 6))
@pytest.mark.parametrize("order", ["C", "F"])
def test_pickled_arrays(protocol, order, tmp_path, family, holds, pair):
    arrays = {key: np.array(values, ">f8", order=order) for key, values in pair.items()}
    arrays["p"] = np.array(pair["p"], order=order)
    (tmp_path / "d.pkl").write_bytes(pickle.dumps({"all": arrays, "n": np.int32(3)}, protocol))
    holds(family(tmp_path / "d.pkl", **keyed("all/")), pair["p"])


def test_a_pickle_that_would_call_something_says_how_to_convert(tmp_path, family):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "called"), "w")

    (tmp_path / "d.pkl").write_bytes(pickle.dumps({"p": Touch()}))
    with pytest.raises(InputError, match=r"io\.open.*numpy\.savez"):
        family(tmp_path / "d.pkl", **PAIR).problem()
    assert not (tmp_path / "called").exists()


def test_an_npy_array_of_arrays(tmp_path, family, holds, pair):
    both = np.empty(2, object)
    both[0], both[1] = pair.values()
    np.save(tmp_path / "d.npy", both)
    fields = {name: {"key": f"data/{i}", "axes": "sample x"} for i, name in enumerate("uy")}
    holds(family(tmp_path / "d.npy", **fields), pair["p"])


def test_an_npy_table_of_arrays_keeps_its_rows(tmp_path, family, holds, pair):
    table = np.empty((20, 2), object)
    table[:, 0], table[:, 1] = map(list, pair.values())
    np.save(tmp_path / "d.npy", table)
    fields = {name: {"key": f"data/*/{i}", "axes": "sample x"} for i, name in enumerate("uy")}
    holds(family(tmp_path / "d.npy", **fields), pair["p"])


@pytest.mark.filterwarnings("ignore:.*[sS]parse")
def test_torch_files_with_nested_and_unusable_entries(tmp_path, family, holds, pair):
    tensors = {key: torch.tensor(values) for key, values in pair.items()}
    torch.save({"all": tensors, "mass": torch.eye(3).to_sparse()}, tmp_path / "d.pt")
    holds(family(tmp_path / "d.pt", **keyed("all/")), pair["p"])
    torch.save(tensors, tmp_path / "d.pt", pickle_protocol=4)
    with pytest.raises(InputError, match="pickle_protocol"):
        family(tmp_path / "d.pt", **PAIR).problem()


@pytest.mark.parametrize("ending", ["vtk", "vtu", "xdmf"])
def test_fields_on_cells_lie_at_their_centres(ending, tmp_path, family, holds, pair):
    nodes, cells = np.array([[0, 0, 0], [3, 0, 0], [0, 3, 0], [3, 3, 0.0]]), [[0, 1, 2], [1, 3, 2]]
    for i, (f, p) in enumerate(zip(*pair.values(), strict=True)):
        mesh = meshio.Mesh(nodes, [("triangle", cells)], {"f": f[:4]}, {"p": [p[:2]]})
        mesh.write(tmp_path / f"m{i}.{ending}")
    u, y = ({"key": key, "axes": "point"} for key in ("f", "cells/p"))
    read = family(tmp_path / f"m*.{ending}", u=u, y=y)
    holds(read, pair["p"][:, :2])
    assert read.problem().v.points.tolist() == [[1, 1], [2, 2]]
    assert len(list(read.files())) == (40 if ending == "xdmf" else 20)


def test_a_triangle_strip_counts_among_the_cells(opened, tmp_path):
    mesh = meshio.Mesh(np.eye(4, 3), [("triangle", [[0, 1, 2], [1, 2, 3]])], {"p": np.ones(4)})
    mesh.write(path := tmp_path / "m.vtu", binary=False)
    assert opened(path)["cells"].shape == (2, 3)
    path.write_text(path.read_text().replace("\n5\n5\n", "\n5\n6\n"))  # 6 is a triangle strip
    assert sorted(map(sorted, opened(path).values("cells").tolist())) == [[0, 1, 2], [1, 2, 3]]


GMSH = {
    "2.2": "4\n3 0 3 0\n1 1 0 0\n4 3 4 0\n2 2 0 0\n$EndNodes\n$Elements\n1\n1 2 2 0 1 1 2 3",
    "4.1": "2 4 1 4\n0 1 0 1\n3\n0 3 0\n2 1 0 3\n1\n4\n2\n1 0 0\n3 4 0\n2 0 0\n$EndNodes\n"
    "$Elements\n1 1 1 1\n2 1 2 1\n1 1 2 3",
}


@pytest.mark.parametrize("version", GMSH)
def test_gmsh_values_belong_to_the_nodes_that_their_tags_name(opened, version, tmp_path):
    """Each node's tag is its largest coordinate, and its value ten times that."""
    (tmp_path / "m.msh").write_text(
        f"$MeshFormat\n{version} 0 8\n$EndMeshFormat\n$Nodes\n{GMSH[version]}\n$EndElements\n"
        '$NodeData\n1\n"p"\n1\n0.0\n3\n0\n1\n4\n2 20\n1 10\n3 30\n4 40\n$EndNodeData\n'
    )
    file = opened(tmp_path / "m.msh")
    assert file.values("p").tolist() == (10 * file.values("points").max(1)).tolist()


@pytest.mark.parametrize("version", ["2.2", "4.0", "4.1"])
def test_binary_gmsh_files(opened, version, tmp_path, rng):
    nodes = rng.normal(size=(5, 3))
    mesh = meshio.Mesh(nodes, [("triangle", [[0, 1, 2], [2, 3, 4]])], {"p": nodes[:, 0]})
    if version == "4.1":  # the writer then lists the nodes by entity, and the values by tag
        mesh.point_data["gmsh:dim_tags"] = np.array([[2, 1], [0, 1], [2, 1], [0, 2], [2, 1]])
        mesh.cell_data = {"gmsh:geometrical": [[1, 1]], "gmsh:physical": [[1, 1]]}
    meshio.gmsh.write(tmp_path / "m.msh", mesh, version, binary=True)
    if version == "4.0":
        with pytest.raises(InputError, match=r"not support .* MSH 4\.0 format in ASCII"):
            opened(tmp_path / "m.msh")
        return
    file = opened(tmp_path / "m.msh")
    assert np.array_equal(file.values("p"), file.values("points")[:, 0])


@pytest.mark.parametrize("ending", ["vtk", "vtu", "ply", "xdmf", "nc", "pkl"])
def test_a_damaged_file_is_one_line(ending, cli, tmp_path):
    (tmp_path / f"d.{ending}").write_text("something else\n")
    status, _, error = cli("data", "inspect", f"d.{ending}")
    assert status == 2 and "truncated or damaged" in error and error.count("\n") == 1


@pytest.mark.parametrize(
    ("start", "said"), [(b"\x0e\x03\x13\x01", "HDF4"), (b"version https://git-lfs.", "Git LFS")]
)
def test_an_intact_file_of_another_format_is_not_called_damaged(start, said, cli, tmp_path):
    (tmp_path / "d.hdf").write_bytes(start + bytes(100))
    status, _, error = cli("data", "inspect", "d.hdf")
    assert status == 2 and said in error and "damaged" not in error


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_a_matrix_of_text_without_a_header(separator, tmp_path, family, holds, pair):
    for key, values in pair.items():
        np.savetxt(tmp_path / f"{key}.txt", values, delimiter=separator)
    u = {"path": tmp_path / "f.txt", "axes": "sample x"}
    holds(family(tmp_path / "p.txt", u=u, y={"axes": "sample x"}), pair["p"])


def test_a_first_row_with_fortrans_exponents_is_no_header(opened, tmp_path):
    (tmp_path / "d.csv").write_text("1.0D+00,2.5D-01\n3.0D+00,4.0D+00\n")
    assert opened(tmp_path / "d.csv").values("data").tolist() == [[1, 0.25], [3, 4]]


@pytest.mark.parametrize(("header", "target"), [("# x,y,p", "p"), ("% x,y,p", "p"), ("x,y,z", "z")])
def test_a_snapshots_points_have_each_coordinate_and_no_target(
    header, target, tmp_path, family, drawn, rng
):
    xy = rng.normal(size=(6, 2))
    for i in range(1, 6):
        rows = np.c_[xy, rng.normal(size=6)]
        np.savetxt(tmp_path / f"v{i}.csv", rows, delimiter=",", header=header, comments="")
    read = family(tmp_path / "v*.csv", u={"key": "name/v"}, y={"key": target, "axes": "point"})
    np.testing.assert_allclose(drawn(read).inputs.x[0, 0], xy, atol=1e-6)


def test_hidden_files_match_no_pattern(tmp_path, save, family, holds, pair):
    save("d.npz", pair)
    (tmp_path / "._d.npz").write_bytes(b"\0\5\26\7")
    holds(family(tmp_path / "*.npz", **PAIR), pair["p"])
