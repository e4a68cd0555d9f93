"""Samples with sensors, query points and numbers of each of their own."""

import json
from dataclasses import dataclass, replace

import h5py
import meshio
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay

import mnobench
from ellipses import ellipse
from mnobench import InputError
from mnobench.api import Metric, Recipe, Samples, from_scattered, node_areas
from mnobench.api.data import counts
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.batches import Batches
from mnobench.fitting.losses import TrainingLoss
from mnobench_models.gino import GINO
from mnobench_models.mno import MNO
from mnobench_models.pca_net import PCANet
from mnobench_models.transolver import PhysicsAttention, Transolver
from support import run

RNG = np.random.default_rng(0)
MESHES = [ellipse(RNG, 20, 40) for _ in range(120)]
U = {"key": "*/f", "axes": "sample point", "points": "*/xy"}
Y = {"key": "*/p", "axes": "sample point", "points": "*/xy"}
QUICK = {"steps": 10, "batch": 8, "checks": 1}


def saved_as(form, folder, meshes=MESHES):
    """The settings of a card for the same meshes in one of the forms that users keep them in."""
    if form == "groups":
        with h5py.File(folder / "d.h5", "w") as file:
            for i, mesh in enumerate(meshes):
                file.create_group(f"{i:04}").update(mesh)
        return {"path": folder / "d.h5", "u": U, "y": Y}
    if form == "list":
        torch.save(
            [{k: torch.tensor(v) for k, v in mesh.items()} for mesh in meshes], folder / "d.pt"
        )
        return {"path": folder / "d.pt", "u": {"key": "*/f", "axes": "sample point"}, "y": Y}
    if form == "files":
        for i, mesh in enumerate(meshes):
            np.savez(folder / f"m{i:04}.npz", **mesh)
        u, y = ({"key": key, "axes": "point", "points": "xy"} for key in "fp")
        return {"path": folder / "m*.npz", "u": u, "y": y}
    arrays = {
        key: np.full((len(meshes), 45, *meshes[0][key].shape[1:]), np.nan)
        for key in ("xy", "f", "p")
    }
    for i, mesh in enumerate(meshes):
        for key, padded in arrays.items():
            padded[i, -len(mesh["xy"]) :] = mesh[key]
    np.savez(folder / "d.npz", real=np.isfinite(arrays["p"]), **arrays)
    u, y = ({"key": key, "axes": "sample point", "points": "xy", "mask": "real"} for key in "fp")
    return {"path": folder / "d.npz", "u": u, "y": y}


def card(folder, form="groups", **settings):
    return {"name": "d", "family": "file", "settings": saved_as(form, folder) | settings}


def meshes_of(samples):
    """Those of `MESHES` in the rows of some samples."""
    starts = {np.float32(mesh["xy"][0, 0]): mesh for mesh in MESHES}
    return [starts[np.float32(x)] for x in samples.inputs.x[:, 0, 0, 0].tolist()]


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


@dataclass(frozen=True, kw_only=True)
class Nodes(Metric):
    """As a plugin of the first release: it knows of no mask."""

    def per_function(self, prediction, y, space):
        return torch.full(y.shape[:2], float(y.shape[2]))


def test_no_padding_reaches_a_metric_or_a_certificate_and_areas_weigh_the_nodes(tmp_path):
    entry = card(tmp_path, y=Y | {"cells": "*/cells"})

    def guess(inputs):
        return 0.1 + 0.05 * inputs.x[..., :1].expand(*inputs.u.shape[:2], -1, -1)

    row = mnobench.evaluate(guess, entry, name="m", out=tmp_path / "out", metrics=[Nodes]).iloc[0]
    data = mnobench.dataset(entry)

    def error(mesh, weights=1.0):
        squares = (0.1 + 0.05 * mesh["xy"][:, 0] - mesh["p"]) ** 2
        return np.sqrt((weights * squares).sum() / (weights * mesh["p"] ** 2).sum())

    def areas(mesh):
        (a, b), (c, d) = (
            mesh["xy"][mesh["cells"][:, 1:]] - mesh["xy"][mesh["cells"][:, :1]]
        ).transpose(1, 2, 0)
        return np.bincount(mesh["cells"].ravel(), np.abs(a * d - b * c).repeat(3) / 6)

    test, held = (meshes_of(data.samples(split)) for split in ("test", "holdout"))
    assert row.nodes == pytest.approx(np.mean([len(mesh["p"]) for mesh in test]))
    assert row.rel_l2 == pytest.approx(np.mean([error(mesh) for mesh in test]), rel=1e-5)
    assert row.area_l2 == pytest.approx(np.mean([error(m, areas(m)) for m in test]), rel=1e-5)
    expected = np.mean([min(1, error(mesh)) for mesh in held])
    assert row.bounds[0]["terms"]["mean"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["rel_l2", "mse", "channel_rel_l2"])
def test_no_padding_reaches_the_training_loss(tmp_path, name):
    data = mnobench.dataset(card(tmp_path))
    loss, batch = TrainingLoss(name, data.train, data.problem.v), data.train[:6]
    prediction = torch.randn_like(batch.y)
    sizes = counts(batch.weights)[:, 0].tolist()
    alone = [loss(prediction[i, None, :, :n], batch.y[i, None, :, :n]) for i, n in enumerate(sizes)]
    torch.testing.assert_close(loss(prediction, batch.y, batch.weights), torch.cat(alone))


def test_a_batch_takes_its_points_from_the_real_nodes_of_each_mesh(tmp_path):
    train = mnobench.dataset(card(tmp_path)).train
    batch = next(Batches(train, Recipe(batch=32, batch_n_x=25), 0))
    by_id = dict(zip(train.ids.flatten().tolist(), meshes_of(train), strict=True))
    for i, mesh in enumerate(by_id[key] for key in batch.ids.flatten().tolist()):
        y = batch.y[i][batch.weights[i] > 0].numpy()
        assert len(y) == min(25, len(mesh["p"]))
        assert np.isin(y, mesh["p"].astype("f4")).all()


@pytest.mark.parametrize(
    "architecture", [Transolver(width=8), GINO(width=4), MNO(width=8), PCANet(width=8)]
)
def test_order_padding_and_company_change_no_prediction(tmp_path, architecture):
    data = mnobench.dataset(card(tmp_path))
    torch.manual_seed(0)
    model, batch = Assembly(architecture, data.problem).build(data.train).eval(), data.train[:4]
    if isinstance(architecture, PCANet):
        model.inner.basis.normal_()
    size = int(counts(batch.weights)[1])
    whole = model(batch.inputs)[1:2, :, :size]
    alone = batch[1:2].padded(size, size).inputs
    order = torch.randperm(size)
    shuffled = replace(alone, u=alone.u[:, :, order], sensors=alone.sensors[:, :, order])
    junk = batch[1:2].padded(size + 9, size).inputs
    junk = replace(
        junk, u=junk.u + 50 * (1 - junk.sensor_mask), sensors=junk.sensors * junk.sensor_mask
    )
    close = {"atol": 2e-4 * whole.abs().max().item(), "rtol": 0}
    for inputs in (alone, shuffled, junk):
        torch.testing.assert_close(model(inputs), whole, **close)
    torch.testing.assert_close(
        model(replace(alone, x=alone.x[:, :, 3:5])), whole[:, :, 3:5], **close
    )
    assert not torch.allclose(model(replace(alone, sensors=alone.sensors / 2)), whole, **close)


def test_gino_gives_what_the_package_gives_unchanged(tmp_path, monkeypatch):
    data, found = mnobench.dataset(card(tmp_path)), []
    for _ in range(2):
        torch.manual_seed(0)
        found.append(GINO(width=4).build(data.problem)(data.train.inputs[:2]))
        monkeypatch.setattr("mnobench_models.gino._Integral", lambda theirs: theirs)
    torch.testing.assert_close(*found)


def test_physics_attention_is_that_of_the_formulas():
    torch.manual_seed(0)
    layer, points = PhysicsAttention(6, 2, 4), torch.randn(1, 9, 6)
    torch.nn.init.normal_(layer.log_temperature)
    heads = []
    for head in range(2):
        p, f = (part(points[0])[:, 3 * head : 3 * head + 3] for part in (layer.place, layer.value))
        w = (layer.assign(p) / layer.log_temperature[head].exp()).softmax(1)
        q, k, v = layer.mixing(w.T @ f / (w.sum(0)[:, None] + 1e-5)).chunk(3, 1)
        heads.append(w @ (q @ k.T / 3**0.5).softmax(1) @ v)
    shares = layer.shares(points)
    got = layer.read(shares, layer.tokens(points, shares, torch.ones(1, 9, 1)))
    torch.testing.assert_close(got[0], layer.out(torch.cat(heads, 1)))


@given(st.integers(0, 2**31), st.integers(1, 3))
def test_scattered_values_are_kept_at_their_nodes_and_within_their_range(seed, dimensions):
    torch.manual_seed(seed)
    nodes, values = torch.rand(1, 30, dimensions), torch.randn(1, 30, 2)
    x = torch.cat([nodes[0], 3 * torch.randn(20, dimensions)])
    found, distance = from_scattered(values, nodes, torch.ones(1, 30, 1), x)
    apart = torch.cdist(nodes, nodes)[0].sort().values[:, 1] > 1e-2
    torch.testing.assert_close(found[0, :30][apart], values[0][apart], atol=1e-2, rtol=0)
    assert values.min() <= found.min() <= found.max() <= values.max()
    torch.testing.assert_close(
        distance[..., 0], torch.cdist(x[None].double(), nodes.double()).amin(2).float()
    )


def test_scattered_values_on_a_plane_are_interpolated_on_it():
    torch.manual_seed(0)
    nodes, x, slope = (
        torch.rand(1, 400, 2),
        0.2 + 0.6 * torch.rand(50, 2),
        torch.tensor([[2.0], [-1.0]]),
    )
    found = from_scattered(nodes @ slope, nodes, torch.ones(1, 400, 1), x)[0]
    assert (found[0] - x @ slope).abs().median() < 1e-3


def test_the_areas_of_nodes_add_up_to_that_of_the_domain():
    corners = torch.cartesian_prod(*[torch.tensor([0.0, 2.0])] * 3)
    tetrahedra = torch.tensor(Delaunay(corners.numpy()).simplices).long()
    assert node_areas(corners, tetrahedra).sum().item() == pytest.approx(8)
    assert node_areas(corners, torch.tensor([[0, 1, 3, 2]])).tolist() == [1] * 4 + [0] * 4
    assert node_areas(corners, torch.tensor([[0, 3]])).sum().item() == pytest.approx(8**0.5)


@pytest.mark.parametrize(
    "model", ["mean", "mno", "fno", "unet", "mlp", "prose", "kernel", "pca-net", "transolver"]
)
def test_every_architecture_runs_and_the_record_says_who_was_interpolated(tmp_path, model):
    suite = {"datasets": [card(tmp_path)], "models": [model], "training": QUICK}
    (record,) = run(suite | {"bounds": ["holdout"]}, tmp_path / "out")
    assert record.status == "ok" and record.certificate, record.reason
    assert any("interpolated from each mesh" in w for w in record.warnings) == (
        model != "transolver"
    )
    assert 20 <= record.n_x <= 40


@pytest.mark.parametrize("model", ["mno", "transolver"])
def test_a_saved_model_gives_the_recorded_error_and_band_on_each_mesh(tmp_path, model):
    entry = card(tmp_path, y=Y | {"cells": "*/cells"}, holdout=0.4)
    bounds = [{"name": "band", "settings": {"coverage": 0.7}}]
    suite = {"datasets": [entry], "models": [model], "training": QUICK, "bounds": bounds}
    (record,) = run(suite, tmp_path / "out")
    saved, errors, held = mnobench.load_model(record.model_path), [], []
    for mesh in meshes_of(mnobench.dataset(entry).samples("test")):
        given = {"u": mesh["f"][None, None], "sensors": mesh["xy"]}
        prediction, low, high = (
            t.flatten().numpy() for t in (saved.predict(**given), *saved.band(**given))
        )
        errors.append(np.linalg.norm(prediction - mesh["p"]) / np.linalg.norm(mesh["p"]))
        held.append(((low <= mesh["p"]) & (mesh["p"] <= high)).all())
    assert np.mean(errors) == pytest.approx(record.metrics["rel_l2"], rel=1e-4)
    assert np.mean(held) == pytest.approx(record.bounds[0].terms["test_coverage"])
    typical = record.examples[0]
    shown = meshes_of(mnobench.dataset(entry).samples("test"))[typical.row]
    assert np.array_equal(typical.triangles, shown["cells"])
    with pytest.raises(InputError, match="sensors: this model needs"):
        saved.predict(u=mesh["f"][None, None])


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
    assert cli("score", "c.yaml", "p.npz", "--name", "p", "--out", "out")[0] == 0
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


def test_a_test_file_may_have_larger_meshes(tmp_path):
    (tmp_path / "t").mkdir()
    larger = saved_as("groups", tmp_path / "t", [ellipse(RNG, 50, 60) for _ in range(5)])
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
        {"name": n, "family": "file", "settings": s} for n, s in (("car", car), ("square", square))
    ]
    suite = {
        "datasets": datasets,
        "models": ["transolver", "pca-net"],
        "training": QUICK,
        "bounds": [],
    }
    assert [(r.status, r.n_x) for r in run(suite, tmp_path)] == [("ok", 3586)] * 2 + [
        ("ok", 1352)
    ] * 2
