"""The recipes of docs/data.md, each on a file written by that format's own library."""

import pickle
import re
from pathlib import Path

import meshio
import numpy as np
import pytest
import torch
import xarray
import yaml

import mnobench

MANUAL = (Path(__file__).parents[2] / "docs/data.md").read_text()
SECTION = MANUAL.partition("\n## Recipes\n")[2].partition("\n## ")[0]
RECIPES = dict(re.findall(r"### (.+)\n\n```yaml\n((?s:.+?))```", SECTION))


def product(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


# Each writes its files, and gives the inputs, the targets and the points that they hold.
def functions_on_a_grid(save, new):
    f, u, x = new(50, 8, 5), new(50, 8, 5), np.sort(new(8))
    save("grid.mat", f_train=f[:40], u_train=u[:40], f_test=f[40:], u_test=u[40:], x=x)
    return f.swapaxes(1, 2), u.swapaxes(1, 2), product(np.linspace(0, 1, 5), x)


def trajectories(save, new):
    w, time, x = new(40, 5, 8), np.arange(5) / 4, np.sort(new(8))
    data = xarray.Dataset({"w": (("run", "time", "x"), w)}, {"time": time, "x": x})
    data.to_netcdf("flow.nc", engine="h5netcdf")
    return w[:, :2], w[:, 2:], product(time[2:], x)


def arrays_in_separate_files(save, new):
    arrays = {"inputs": new(40, 8), "targets": new(40, 6), "nodes": new(2, 6)}
    for name, values in arrays.items():
        save(f"{name}.npy", data=values)
    return arrays["inputs"], arrays["targets"], arrays["nodes"].T


def parameters_and_no_input_function(save, new):
    mu, p, xy = new(40, 2), new(40, 6), new(6, 2)
    save("wing.npz", mu=mu, p=p, px=xy[:, 0], py=xy[:, 1])
    return mu, p, xy


def a_grid_stored_as_a_flat_vector(save, new):
    a, sol = new(40, 3, 4), new(40, 3, 4)
    save("flat.npz", a=a.reshape(40, 12), sol=sol.reshape(40, 12))
    return a, sol, product(np.linspace(0, 1, 3), np.linspace(0, 1, 4))


def several_inputs(save, new):
    f, g, sol, x = new(40, 9), new(40, 5), new(40, 9), np.linspace(0, 1, 9)
    save("two.npz", f=f, g=g, sol=sol)
    return np.stack([f, [np.interp(x, x[::2], row) for row in g]], -1), sol, x[:, None]


def complex_values(save, new):
    first, last = new(40, 8, 2), new(40, 8, 2)
    save("wave.h5", psi0=first @ [1, 1j], psi=last @ [1, 1j])
    return first, last, np.linspace(0, 1, 8)[:, None]


def land_or_an_obstacle(save, new):
    wind, height, sea = new(40, 4, 3), new(40, 4, 3), np.ones((4, 3), bool)
    sea[1, 1] = sea[3, 0] = False
    axes, nodes = ("day", "lon", "lat"), {"lon": np.arange(4.0), "lat": np.arange(3.0) + 5}
    data = xarray.Dataset({"wind": (axes, wind), "height": (axes, height)}, nodes)
    data.where(xarray.DataArray(sea, dims=axes[1:])).to_zarr("sea.zarr", consolidated=False)
    return wind[:, sea], height[:, sea], product(*nodes.values())[sea.ravel()]


def one_mesh_file_for_each_sample(save, new):
    f, p, nodes = new(20, 6), new(20, 6), new(20, 6, 3)
    for i in range(20):
        cells = [("triangle", [[0, 1, 2], [3, 4, 5]])]
        meshio.Mesh(nodes[i], cells, {"f": f[i], "p": p[i]}).write(f"run_{i}.vtu")
    return f, p, nodes


def one_csv_file_for_each_snapshot(save, new):
    speeds, p, xy = np.arange(1, 21) / 4, new(20, 6), new(6, 2)
    for speed, values in zip(speeds, p, strict=True):
        np.savetxt(
            f"speed_{speed}.csv", np.c_[xy, values], "%.9g", ",", header="x,y,p", comments=""
        )
    return speeds, p, xy


def a_file_for_each_time_step(save, new):
    p, nodes = new(20, 11, 6), new(6, 3)
    for run, step in np.ndindex(20, 11):
        Path(f"Re_{run + 1}").mkdir(exist_ok=True)
        mesh = meshio.Mesh(nodes, [("triangle", [[0, 1, 2], [3, 4, 5]])], {"p": p[run, step]})
        mesh.write(f"Re_{run + 1}/step_{step}.vtu")
    return p[:, 0], p[:, 1:], np.c_[np.arange(1, 11).repeat(6), np.tile(nodes, (10, 1))]


def a_table_of_parameters_beside_the_files(save, new):
    load, p, nodes, oak = new(20), new(20, 6), new(6, 3), np.arange(20) % 2
    rows = [f"{i + 1},{load[i]},{'oak' if oak[i] else 'ash'}" for i in reversed(range(20))]
    Path("design.csv").write_text("\n".join(["run,load,material", *rows]))
    for i in range(20):
        meshio.Mesh(nodes, [("triangle", [[0, 1, 2], [3, 4, 5]])], {"p": p[i]}).write(
            f"run_{i + 1}.vtu"
        )
    return np.c_[load, 1 - oak, oak], p, nodes


def trajectories_on_their_own_meshes(save, new):
    w, xy = new(20, 3, 6), new(20, 6, 2)
    save("flags.h5", {f"{i}/{key}": v[i] for i in range(20) for key, v in (("w", w), ("xy", xy))})
    times = np.broadcast_to(np.repeat([1, 2], 6)[:, None], (20, 12, 1))
    return w[:, 0], w[:, 1:], np.concatenate([times, np.tile(xy, (2, 1))], 2)


def trajectories_of_unequal_length(save, new):
    w = new(20, 5, 8)
    for i in range(20):
        save(f"run_{i}.npy", data=w[i, : 3 + i % 3])
    return w[:, 0], w[:, 1:3], product([1, 2], np.linspace(0, 1, 8))


def a_list_of_samples(save, new):
    arrays = {"mu": new(40, 2), "p": new(40, 6), "xy": new(40, 6, 2)}
    torch.save(
        [{k: torch.tensor(v[i]) for k, v in arrays.items()} for i in range(40)], "samples.pt"
    )
    return tuple(arrays.values())


def a_row_for_each_function_and_point(save, new):
    f, p, xy = new(40, 8), new(40, 6), new(40, 6, 2)
    rows = {"f": f.repeat(6, 0), "xy": xy.reshape(240, 2), "p": p.ravel()}
    Path("rows.pkl").write_bytes(pickle.dumps(rows))
    return f, p, xy


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_reads_what_the_file_holds(title, cli, save, rng, family, drawn):
    write = globals()[title.lower().replace(" ", "_")]
    u, y, x = write(save, lambda *shape: rng.normal(size=shape))
    u, y = (values.reshape(len(y), -1) for values in (u, y))
    settings = yaml.safe_load(RECIPES[title])
    samples = drawn(family(**{"path": [], **settings}))

    found = samples.y.flatten(0, 1).flatten(1).numpy()
    order = np.abs(found[:, :1] - y[:, 0]).argmin(1)
    assert sorted(order) == list(range(len(y)))
    np.testing.assert_allclose(found, y[order], atol=1e-6)
    np.testing.assert_allclose(samples.inputs.u.reshape(len(y), -1), u[order], atol=1e-6)
    points = samples.inputs.x.expand(*samples.y.shape[:2], -1, -1).flatten(0, 1)
    expected = np.broadcast_to(x, (len(y), *x.shape[-2:]))[order]
    np.testing.assert_allclose(points, expected, atol=1e-6)

    card = {"name": "own", "family": "file", "settings": settings}
    suite = {"datasets": [card], "models": ["mean", "mno"], "training": {"steps": 2}, "bounds": []}
    Path("s.yaml").write_text(yaml.dump(suite))
    assert cli("run", "s.yaml", "--workers", 0, "--out", "out")[0] == 0
    assert set(mnobench.load("out").status) == {"ok"}


def test_the_manual_has_its_recipes():
    assert len(RECIPES) == SECTION.count("```yaml") > 10
