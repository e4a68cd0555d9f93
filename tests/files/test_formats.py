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


def test_a_dimension_without_coordinates_has_no_nodes(tmp_path, family, pair):
    data = xarray.Dataset({key: (("n", "x"), values) for key, values in pair.items()})
    data.to_netcdf(tmp_path / "d.h5", engine="h5netcdf")
    nodes = family(tmp_path / "d.h5", **PAIR).problem().v.points.flatten()
    np.testing.assert_allclose(nodes, np.linspace(0, 1, 6))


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
    assert read.problem().v.points.tolist() == [[1, 1, 0], [2, 2, 0]]
    assert len(list(read.files())) == (40 if ending == "xdmf" else 20)


@pytest.mark.parametrize("ending", ["vtk", "vtu", "msh", "ply", "xdmf", "nc", "pkl"])
def test_a_damaged_file_is_one_line(ending, cli, tmp_path):
    (tmp_path / f"d.{ending}").write_text("something else\n")
    status, _, error = cli("data", "inspect", f"d.{ending}")
    assert status == 2 and "truncated or damaged" in error and error.count("\n") == 1


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_a_matrix_of_text_without_a_header(separator, tmp_path, family, holds, pair):
    for key, values in pair.items():
        np.savetxt(tmp_path / f"{key}.txt", values, delimiter=separator)
    u = {"path": tmp_path / "f.txt", "axes": "sample x"}
    holds(family(tmp_path / "p.txt", u=u, y={"axes": "sample x"}), pair["p"])


def test_hidden_files_match_no_pattern(tmp_path, save, family, holds, pair):
    save("d.npz", pair)
    (tmp_path / "._d.npz").write_bytes(b"\0\5\26\7")
    holds(family(tmp_path / "*.npz", **PAIR), pair["p"])
