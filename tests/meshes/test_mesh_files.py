"""Reading and exporting files in which each sample has its own mesh."""

import json

import meshio
import numpy as np
import pytest
import torch

import mnobench
from ellipses import ellipse
from meshes.ellipse_files import MESHES, QUICK, U, Y, card, meshes_of, saved_as
from mnobench import InputError
from mnobench.api import Samples, node_areas
from mnobench.api.data import counts
from mnobench.cli.plot import figure_of
from support import narrow, run


@pytest.mark.parametrize("form", ["groups", "list", "files", "masked"])
def test_each_sample_keeps_its_own_nodes(tmp_path, form):
    data = mnobench.dataset(card(tmp_path, form))
    found = []
    for split in ("train", "validation", "holdout", "test"):
        samples = data.samples(split)
        for row, mesh in enumerate(meshes_of(samples)):
            size, inputs = len(mesh["xy"]), samples.inputs
            assert counts(samples.weights)[row] == counts(inputs.sensor_mask)[row] == size
            for got, key in (
                (samples.y, "p"),
                (inputs.u, "f"),
                (inputs.x, "xy"),
                (inputs.sensors, "xy"),
            ):
                assert np.array_equal(got[row, 0, :size].squeeze(), mesh[key].astype("f4"))
            found.append(id(mesh))
    assert len(set(found)) == len(found) == len(MESHES)
    assert data.problem.iid_operators, data.problem.scope


@pytest.mark.parametrize("cells", [None, "*/cells"])
def test_an_export_holds_the_meshes_and_its_predictions_are_scored(tmp_path, cli, cells):
    entry = card(tmp_path, y=Y | {"cells": cells})
    (tmp_path / "c.yaml").write_text(json.dumps(entry, default=str))
    assert cli("data", "export", "c.yaml", "e.npz")[0] == 0
    first = mnobench.dataset(entry).samples("test")
    again = mnobench.dataset({"family": "file", "settings": {"path": tmp_path / "e.npz"}}).samples(
        "test"
    )
    for name in ("u", "x", "sensors", "sensor_mask"):
        assert torch.equal(getattr(again.inputs, name), getattr(first.inputs, name))
    assert torch.equal(again.y, first.y) and torch.equal(again.weights, first.weights)
    np.savez(tmp_path / "p.npz", **{"test/y": (first.y * 1.25 + 9 * (first.weights == 0)).numpy()})
    assert (
        cli("score", "c.yaml", "p.npz", "--name", "p", "--out", "out", "--trained-on", "train")[0]
        == 0
    )
    assert mnobench.load(tmp_path / "out").rel_l2[0] == pytest.approx(0.25)


def test_mesh_files_give_their_nodes_and_cells(tmp_path):
    for i, mesh in enumerate(MESHES[:30]):
        points, fields = np.pad(mesh["xy"], ((0, 0), (0, 1))), {"f": mesh["f"], "p": mesh["p"]}
        meshio.Mesh(points, [("triangle", mesh["cells"])], fields).write(tmp_path / f"m{i}.vtu")
    y = {"key": "p", "axes": "point", "cells": "cells"}
    entry = {
        "family": "file",
        "settings": {"path": tmp_path / "m*.vtu", "u": {"key": "f", "axes": "point"}, "y": y},
    }
    test = mnobench.dataset(entry).samples("test")
    expected = [
        node_areas(*(torch.tensor(m[k]) for k in ("xy", "cells"))).sum() for m in meshes_of(test)
    ]
    torch.testing.assert_close(
        test.weights.sum(2).flatten().double(), torch.stack(expected), rtol=1e-5, atol=0
    )
    suite = {"datasets": [entry], "models": ["mno", "transolver"], "training": QUICK, "bounds": []}
    assert all(record.examples[0].triangles for record in run(suite, tmp_path / "out"))


def test_cells_give_no_areas_to_a_field_on_the_cells(tmp_path):
    for i, mesh in enumerate(MESHES[:4]):
        points, p = np.pad(mesh["xy"], ((0, 0), (0, 1))), mesh["p"][mesh["cells"]].mean(1)
        cells = [("triangle", mesh["cells"])]
        meshio.Mesh(points, cells, {"f": mesh["f"]}, {"p": [p]}).write(tmp_path / f"m{i}.vtu")
    u = {"key": "f", "axes": "point", "points": "points"}
    y = {"key": "cells/p", "axes": "point", "cells": "cells"}
    with pytest.raises(InputError, match="lies on the cells"):
        mnobench.dataset({"family": "file", "settings": {"path": tmp_path / "m*", "u": u, "y": y}})


def test_matlabs_row_of_subdomains_is_no_corner(tmp_path):
    meshes = [m | {"cells": np.r_[m["cells"].T + 1, np.ones((1, len(m["cells"])))]} for m in MESHES]
    settings = saved_as("groups", tmp_path, meshes[:10]) | {"y": Y | {"cells": "*/cells"}}
    with pytest.raises(InputError, match="subdomain"):
        mnobench.dataset({"family": "file", "settings": settings}).samples("test")


def test_a_picture_shows_the_input_on_its_mesh(tmp_path):
    data = mnobench.dataset(card(tmp_path))
    rows = figure_of(data).spec["concat"][0]["data"]["values"]
    inputs = data.train.inputs
    expected = np.hstack([inputs.sensors[0, 0], inputs.u[0, 0, :, :1]]).tolist()
    assert sorted([row["x"], row["y"], row["value"]] for row in rows) == sorted(expected)


def test_a_test_file_may_have_larger_meshes(tmp_path):
    (tmp_path / "t").mkdir()
    rng = np.random.default_rng(1)
    larger = saved_as("groups", tmp_path / "t", [ellipse(rng, 50, 60) for _ in range(5)])
    suite = {"datasets": [card(tmp_path, test_path=larger["path"])], "models": ["transolver"]}
    assert run(suite | {"training": QUICK, "bounds": []}, tmp_path / "out")[0].status == "ok"
    test = mnobench.dataset(suite["datasets"][0]).samples("test")
    assert counts(test.weights).min() >= 50
    assert Samples.join([test[:1].padded(70, 70), test[1:]]).y.shape == (5, 1, 70, 1)


@pytest.mark.parametrize(
    ("spoil", "keys", "message"),
    [
        ({"p": np.ones(7)}, {}, "7 points in sample 3"),
        ({"cells": np.full((4, 3), 99)}, {"y": Y | {"cells": "*/cells"}}, "numbers of the"),
        ({}, {"alpha": U}, "belongs in `u`"),
        ({}, {"slice": {"point": [-5, None]}}, "from the start"),
        ({"p": np.full(len(MESHES[3]["p"]), np.nan)}, {}, "NaN or infinity at sample 3"),
    ],
)
def test_faulty_meshes_are_refused(tmp_path, spoil, keys, message):
    meshes = [mesh | spoil if i == 3 else mesh for i, mesh in enumerate(MESHES)]
    entry = {"family": "file", "settings": saved_as("groups", tmp_path, meshes) | keys}
    with pytest.raises(InputError, match=message):
        run({"datasets": [entry], "models": ["mean"]}, tmp_path / "out")


@pytest.mark.parametrize(
    "case", ["meshes-of-different-sizes", "sensors-for-each-sample", "pt-list-of-samples"]
)
def test_the_cases_run(shared, tmp_path, case):
    records = run(shared / "cases" / case / "suite.yaml", tmp_path)
    assert {record.status for record in records} == {"ok"}
    errors = {record.model: record.metrics["rel_l2"] for record in records}
    assert errors.pop("mean") > 2 * max(errors.values())


def test_real_files_with_a_mesh_for_each_sample(shared, tmp_path):
    nodes = {"axes": "sample point channel", "points": "*/vertices"}
    car = {
        "path": shared / "data/neuraloperator/mini_car.pt",
        "u": {"key": "*/vertex_normals", **nodes},
        "y": {"key": "*/press", "axes": "sample _ point", "points": "*/vertices"},
    }
    square = {
        "path": shared / "data/pina/holed_poisson.pt",
        "alpha": {"key": "mu", "axes": "sample channel"},
        "u": {"key": "x", "axes": "point sample", "points": ["x", "y"]},
        "y": {"key": "u", "axes": "point sample", "points": ["x", "y"]},
    }
    datasets = [
        {"name": "car", "family": "file", "settings": car},
        {"name": "square", "family": "file", "settings": square, "n_alpha": 16, "n_test": 4},
    ]
    suite = {
        "datasets": datasets,
        "models": [narrow("transolver"), narrow("pca-net")],
        "training": QUICK | {"steps": 16, "batch": 4, "checks": 2, "lr": 0.03},
        "bounds": [],
    }
    records = run(suite, tmp_path)
    assert [(r.status, r.n_x) for r in records] == [("ok", 3586)] * 2 + [("ok", 1352)] * 2
    del records[1]  # too few cars to have principal components, or for a test error to show it
    for record in records:
        first, last = (point["train"] for point in record.history)
        assert last < 0.9 * first, (record.dataset, record.model)
