"""Files that other projects wrote."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
import pyvista
import scipy.io
import torch
import xarray
import yaml

import mnobench
from files.solver_output import persistence

APE = {"key": "train", "test_key": "test", "axes": "sample t channel x"}
VECTOR = {"key": "testdouble", "axes": "_ sample"}
# The settings of a card for each data set. Paths start at the folder of data.
SETS = {
    "apebench": {"path": "apebench/*_train.npy", "test_path": "apebench/*_test.npy"},
    **{
        name: {"path": f"apebench/default/{name}.npz", "y": APE, "slice": {"t": [0, 51]}}
        for name in ("burgers", "dispersion", "kdv", "ks")
    },
    "antiderivative": {"path": "deepxde/*_train.npz", "test_path": "deepxde/*_test.npz"},
    "reaction": {
        "path": "matlab/reaction_diffusion.mat",
        "u": {"key": "f_train", "test_key": "f_test", "axes": "sample x t"},
        "y": {"key": "u_train", "test_key": "u_test", "axes": "sample x t"},
    },
    "v7.3": {"path": "matlab/testhdf5_7.4_GLNX86.mat", "u": VECTOR, "y": VECTOR},
    **{
        f"{name}-16": {
            "path": f"neuraloperator/{name}_train_16.pt",
            "test_path": f"neuraloperator/{name}_test_16.pt",
        }
        for name in ("burgers", "darcy")
    },
    "poisson": {"path": "poisson/*.npz"},
    "well": {"path": "the_well/dummy.hdf5"},
    "airfoil": {
        "alpha": {"path": "smithers/params.npy", "axes": "sample channel"},
        "y": {
            "path": "smithers/snapshots_p_airfoil.npy",
            "axes": "sample point",
            "points": {"path": "smithers/coords_airfoil.npy"},
        },
    },
    "advection": {
        "u": {"path": "pina/advection_input_training.pt", "axes": "sample x channel"},
        "y": {"path": "pina/advection_output_training.pt", "axes": "sample x channel"},
    },
    "vtk": {
        "path": "ezyrb/matlab_*.vtk",
        "u": {"key": "Velocity", "axes": "point channel"},
        "y": {"key": "Pressure", "axes": "point"},
    },
    "two-tables": {
        "alpha": {"path": "autoemulate/parameters.csv", "axes": "sample channel"},
        "y": {"path": "autoemulate/outputs.csv", "axes": "sample x y"},
    },
    "snapshots": {
        "path": "pydmd/velocity*.csv",
        "u": {"key": "name/velocity"},
        "y": {"key": "p", "axes": "point"},
    },
}
# The training operators, functions and points, and whether a certificate is given.
SPLITS = {
    "apebench": ((3, 14, 20 * 160), False),
    "antiderivative": ((1, 120, 100), True),
    "reaction": ((1, 160, 800), False),
    "v7.3": ((1, 5, 1), True),
    "burgers-16": ((1, 640, 256), True),
    "darcy-16": ((1, 800, 256), True),
    "poisson": ((1, 60, 5082), True),
    "well": ((1, 1, 9 * 32 * 32), False),
}


def each(folder, pattern, read):
    return [read(path) for path in sorted(folder.glob(pattern))]


def raw_targets(name, folder):
    """Every target of a data set, read without mnobench, as [sample, ...]."""

    def pt(path):
        return torch.load(path, weights_only=True)

    if name in ("burgers", "dispersion", "kdv", "ks"):
        return [v[:, 1:51] for v in np.load(folder / f"apebench/default/{name}.npz").values()]
    mat = scipy.io.loadmat(folder / "matlab/reaction_diffusion.mat")
    return {
        "apebench": lambda: each(folder, "apebench/*.npy", lambda p: np.load(p)[:, 1:21]),
        "antiderivative": lambda: each(folder, "deepxde/*.npz", lambda p: np.load(p)["y"]),
        "reaction": lambda: [mat[key].transpose(0, 2, 1) for key in ("u_train", "u_test")],
        "v7.3": lambda: [h5py.File(folder / SETS[name]["path"])["testdouble"][:]],
        "burgers-16": lambda: each(folder, "neu*/burgers*.pt", lambda p: pt(p)["y"][:, 1:]),
        "darcy-16": lambda: each(folder, "neu*/darcy*.pt", lambda p: pt(p)["y"]),
        "poisson": lambda: each(folder, "poisson/*.npz", lambda p: np.load(p)["y_test"]),
        "well": lambda: [h5py.File(folder / SETS[name]["path"])["t1_fields/field"][:, 1:]],
        "airfoil": lambda: each(folder, "smithers/snapshots*", np.load),
        "advection": lambda: each(folder, "pina/*output*", pt),
        "vtk": lambda: [
            each(folder, "ezyrb/*.vtk", lambda p: pyvista.read(p).point_data["Pressure"])
        ],
        "two-tables": lambda: each(folder, "autoemulate/outputs.csv", pd.read_csv),
        "snapshots": lambda: [each(folder, "pydmd/*.csv", lambda p: pd.read_csv(p)["p"])],
    }[name]()


@pytest.fixture
def settings(shared):
    def rooted(card):
        return {
            key: str(shared / "data" / value)
            if key.endswith("path")
            else (rooted(value) if isinstance(value, dict) else value)
            for key, value in card.items()
        }

    return lambda name: rooted(SETS[name])


@pytest.mark.parametrize("name", SETS)
def test_mean_scores_what_numpy_gives(cli, tmp_path, shared, settings, family, drawn, name):
    datasets = [
        {"name": name, "family": "file", "settings": settings(name) | {"independent": True}}
    ]
    suite = {"datasets": datasets, "models": ["mean"], "bounds": ["holdout"]}
    (tmp_path / "s.yaml").write_text(yaml.dump(suite))
    status, table, _ = cli("run", "s.yaml", "--workers", 0, "--out", "out")
    assert status == 0
    (cell,) = json.loads(cli("report", "out", "--format", "json")[1])
    if name in SPLITS:
        sizes, certified = SPLITS[name]
        assert "split by function" in table
        assert (cell["n_alpha"], cell["n_u"], cell["n_x"]) == sizes
        assert (cell["bounds"][0]["status"] == "ok") == certified

    raw = np.concatenate([np.reshape(v, (len(v), -1)) for v in raw_targets(name, shared / "data")])
    read = family(**{"path": None} | datasets[0]["settings"])

    def rows(split):
        """The raw rows of a split. Only which ones they are is taken from mnobench."""
        y = drawn(read, split).y.flatten(0, 1).flatten(1).double()
        found = raw[torch.cdist(y, torch.tensor(raw).double()).argmin(1).numpy()]
        np.testing.assert_array_equal(y, found.astype(np.float32))
        return found.astype(float)

    train, test = rows("train"), rows("test")
    mean = train.mean() if name == "vtk" else train.mean(0)  # those meshes share no nodes
    errors = np.linalg.norm(test - mean, axis=1) / np.linalg.norm(test, axis=1)
    assert cell["metrics"]["rel_l2"] == pytest.approx(errors.mean(), rel=1e-4)


def test_the_v73_sample_is_a_row_as_in_matlab(cli, family, drawn, settings):
    assert "testdouble    [1, 9]" in cli("data", "inspect", settings("v7.3")["path"])[1]
    values = drawn(family(**settings("v7.3"))).y.flatten().sort().values
    np.testing.assert_allclose(values, np.linspace(0, 2 * np.pi, 9), rtol=1e-6)


def test_the_antiderivative_is_that_of_the_input(family, drawn, settings):
    test = drawn(family(**settings("antiderivative")), "test")
    integral = torch.cumulative_trapezoid(test.inputs.u, test.inputs.x, dim=2)
    assert (integral - test.y[:, :, 1:]).norm() / test.y.norm() < 0.02


def test_the_burgers_test_file_holds_no_training_sample(family, drawn, settings):
    read = family(**settings("burgers-16"))
    assert not torch.isin(drawn(read, "test").ids, drawn(read, "train").ids).any()


def test_apebench_decays_faster_with_more_diffusion(family, drawn, settings):
    read = family(**settings("apebench"))
    test = drawn(read, "test")
    gamma, last = test.inputs.alpha[:, 0, -1].view(3, 4), test.y[:, 0, -160:, 0].view(3, 4, -1)
    assert gamma[:, 0].tolist() == [1, 1.5, 2.5] and (last.std(-1).diff(dim=0) < 0).all()
    assert "have the same input stay in one split" in "".join(read.caveats())
    assert read.test_shift() is None and "the test is cut" in "".join(read.caveats())
    longer = family(**settings("apebench"), slice={"t": [0, 41]})
    assert "t from 1 to 40, beyond 1 to 20" in "".join(longer.caveats())


def scored(card, model, folder):
    suite = {"datasets": [{"name": "own", **card}], "models": [model], "bounds": []}
    return mnobench.run(suite, out=folder, workers=0, debug=True).iloc[0]


def test_snapshots_are_frames_at_the_times_in_their_names(shared, family):
    paths = sorted((shared / "data/pydmd").glob("velocity*.csv"))
    frames = np.array([pd.read_csv(path).iloc[:, :3] for path in paths])
    pool = family(paths[::-1], y={"key": "U", "axes": "t point channel"}, input_frames=2).pools[0]
    np.testing.assert_allclose(pool.read("y", np.zeros(1, int)).ravel(), frames[2:].ravel(), 1e-6)
    assert pool.spaces["y"].axes[0].extent == pytest.approx((0.22, 0.24))


def test_a_netcdf_series_scores_what_numpy_gives(shared, tmp_path):
    path = shared / "data/pydmd/mrcosts-real-data-example.nc"
    with xarray.open_dataset(path, engine="h5netcdf", decode_times=False) as data:
        key = max(data.data_vars, key=lambda name: data[name].size)
        axes = " ".join("t" if name == "time" else "x" for name in data[key].dims)
        frames = data[key].transpose("time", ...).values
    own = {"path": path, "y": {"key": key, "axes": axes}}
    row = scored({"family": "file", "settings": own, "rollout": {}}, "persistence", tmp_path)
    assert row.rollout == pytest.approx(persistence([frames[-round(0.2 * len(frames)) :]]), 1e-4)


def test_an_opengeosys_result_is_read_as_vtk_reads_it(shared, opened):
    (path,) = (shared / "data/vtuinterface").glob("*.vtu")
    file, mesh = opened(path), pyvista.read(path)
    for name, values in mesh.point_data.items():
        np.testing.assert_array_equal(file.values(name), values)
    assert len(mesh.point_data) > 1 and file["points"].shape == (76, 3)


def test_the_fan_study_scores_what_numpy_gives(shared, tmp_path):
    path, inputs = shared / "data/centrifugal-fan/fan_responses.csv", ["x1", "x2", "x3", "x4"]
    table = pd.read_csv(path, sep=None, engine="python")
    target = table.columns[-1]
    card = {"family": "table", "settings": {"path": path, "inputs": inputs, "outputs": [target]}}
    data = mnobench.dataset(card)
    train, test = (
        table[target][np.isin(table[target].astype("f4"), data.samples(split).y)]
        for split in ("train", "test")
    )
    expected = (abs(test - train.mean()) / abs(test)).mean()
    assert scored(card, "mean", tmp_path).rel_l2 == pytest.approx(expected, 1e-4)
