"""mnobench's own plugins pass the checks that anyone's must."""

import pickle

import h5py
import meshio
import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
import xarray

from files import solver_output as out
from mnobench.testing import checks


def write_formats(folder, u):
    """A file for each reader but those of .npz and .csv."""
    np.save(folder / "data_train.npy", u)
    (folder / "data.json").write_text('{"info": {"nu": 0.1}}')
    with h5py.File(folder / "data.h5", "w") as file:
        file["u"], file.attrs["nu"] = u, 0.1
    scipy.io.savemat(folder / "data.mat", {"u": u})
    torch.save({"u": torch.tensor(u)}, folder / "data.pt")
    (folder / "data.pkl").write_bytes(pickle.dumps({"u": u}))
    labelled = xarray.Dataset({"u": (("run", "t", "x"), u)})
    labelled.to_netcdf(folder / "data.nc")
    labelled.to_zarr(folder / "data.zarr", consolidated=False)
    mesh = meshio.Mesh(np.eye(3), [("triangle", [[0, 1, 2]])], {"u": u[0, :, 0]})
    mesh.write(folder / "data.vtu")
    (folder / "data.arff").write_text("@relation r\n@attribute a numeric\n@data\n1\n2\n3\n")
    mesh.write(folder / "data.ply")
    table = pd.DataFrame(u[0].T, columns=[*"abc"])
    table.to_parquet(folder / "data.parquet")
    table.to_excel(folder / "data.xlsx", index=False)
    plate = out.plate()
    frames = np.array([out.wave(plate.points, time) for time in (0, 1)])
    for name in ("dolfinx.xdmf", "run.exo", "run.msh"):
        out.SERIES[name](folder / name, plate, frames, [0, 1])
    out.write_tecplot(folder / "plate.dat", plate, frames[0])
    out.write_cgns(folder / "plate.cgns", plate, frames[0])
    out.write_openfoam(folder, frames, [0, 1])


def own_checks(folder, operators):
    rng = np.random.default_rng(0)
    shapes = {"alpha": (24, 2), "u": (24, 3, 8), "y": (24, 3, 8)}
    arrays = {name: rng.normal(size=shape).astype("f4") for name, shape in shapes.items()}
    np.savez(folder / "data.npz", x=np.linspace(0, 1, 8)[:, None], **arrays)
    rows = "".join(f"{a:.5f},{b:.5f},{c:.5f}\n" for a, b, c in rng.normal(size=(40, 3)))
    (folder / "data.csv").write_text(f"a,b,c\n{rows}")
    settings = {
        "file": {"path": folder / "data.npz"},
        "table": {"path": folder / "data.csv", "outputs": ["c"]},
        **{name: {"steps": 2} for name in ("spectral", "frobenius", "koopman-split")},
        "scaled_l1": {"minimum": -1},
        "gino": {"width": 4, "depth": 1, "nodes": 4, "modes": 2},
        "mixture": {"cards": ["conservation", "reaction-advection"]},
    }
    write_formats(folder, arrays["u"])
    found = checks("mnobench", settings=settings, operators=operators, files=[*folder.iterdir()])
    card = {"name": "conservation", "n_u": 3, "settings": {"snapshots": 4, "nodes": 16}}
    found += [
        check
        for check in checks("mnobench", settings={"solver": {"coarsen": 2}}, dataset=card)
        if check.component in ("solver", "residual", "conservation") and check.kind != "family"
    ]
    return {str(check): check for check in found}


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return own_checks(tmp_path_factory.mktemp("data"), operators=2)


NOT_EXPORTED = {
    **dict.fromkeys(["in-context", "example-regression"], "reads example pairs"),
    **dict.fromkeys(["gino", "solver"], "from the values of its inputs"),
    "prose": "reads a symbolic description",
}


def components():
    return list(dict.fromkeys(f"{c.kind} {c.component}" for c in checks("mnobench")))


@pytest.mark.parametrize("component", components())
def test_conforms(quick, component):
    for label, check in quick.items():
        if label.startswith(f"{component}:"):
            verdict = check.verdict()
            # Only these two may have nothing to look at.
            optional = check.name in ("structures", "sup")
            if check.name == "export" and check.component in NOT_EXPORTED:
                assert NOT_EXPORTED[check.component] in verdict.reason
                optional = True
            assert verdict.status in (("ok", "skipped") if optional else ("ok",)), (label, verdict)


@pytest.mark.slow
def test_declared_bounds_hold_on_many_operators(tmp_path):
    for check in own_checks(tmp_path, operators=64).values():
        assert check.name != "sup" or check.verdict().status != "failed", str(check)
