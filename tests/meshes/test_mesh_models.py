"""Architectures and saved models on samples that each have their own mesh."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import mnobench
from meshes.ellipse_files import MESHES, QUICK, Y, card, meshes_of, saved_as
from mnobench import InputError
from mnobench.api import NotApplicable
from mnobench.api.data import counts
from mnobench.fitting.assembly import Assembly
from mnobench_models.gino import GINO
from mnobench_models.mno import MNO
from mnobench_models.pca_net import PCANet
from mnobench_models.transolver import PhysicsAttention, Transolver
from support import ARCHITECTURES, BASELINES, WITHOUT_EXAMPLES, narrow, run


@pytest.mark.parametrize(
    "architecture", [Transolver(width=8), GINO(width=4), MNO(width=8), PCANet(width=8)]
)
def test_order_padding_and_company_change_no_prediction(tmp_path, architecture):
    data = mnobench.dataset(card(tmp_path, "masked"))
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
    data, found = mnobench.dataset(card(tmp_path, "masked")), []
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


@pytest.fixture(scope="module")
def every_architecture(tmp_path_factory):
    """The records on a target in proportion to a constant input, which a few steps learn."""
    folder, sizes = tmp_path_factory.mktemp("every"), np.random.default_rng(0).uniform(0.3, 2, 60)
    meshes = [
        mesh | {"f": size * mesh["f"], "p": size * (4 + mesh["xy"][:, 0])}
        for mesh, size in zip(MESHES, sizes, strict=False)
    ]
    settings = saved_as("masked", folder, meshes) | {"independent": True}
    coarse = GINO(width=8, depth=1, nodes=4, modes=2)
    suite = {
        "datasets": [{"family": "file", "settings": settings}],
        "models": [coarse if name == "gino" else narrow(name) for name in WITHOUT_EXAMPLES],
        "training": QUICK | {"steps": 30, "lr": 0.02},
        "bounds": ["holdout"],
    }
    return {record.model: record for record in run(suite, folder, cache=False)}


@pytest.mark.parametrize("model", WITHOUT_EXAMPLES)
def test_every_architecture_learns_and_the_record_says_who_was_interpolated(
    every_architecture, model
):
    record = every_architecture[model]
    assert record.status == "ok" and record.certificate, record.reason
    baseline = every_architecture["mean"].metrics["rel_l2"]
    assert model in BASELINES or record.metrics["rel_l2"] < 0.7 * baseline
    interpolated = any("interpolated from each mesh" in w for w in record.warnings)
    assert interpolated != (ARCHITECTURES[model].own_sensors or model == "mean")
    moved = any("fitted to targets that are interpolated" in w for w in record.warnings)
    assert moved == ARCHITECTURES[model].shared_points
    assert 20 <= record.n_x <= 40


def test_a_fit_that_declines_is_not_started_again(tmp_path):
    calls = []

    @dataclass(frozen=True, kw_only=True)
    class Declining(MNO):
        def fit(self, model, training):
            calls.append(training.samples.inputs.shared)
            raise NotApplicable("not today")

    suite = {"datasets": [card(tmp_path)], "models": ["declining"], "bounds": []}
    (record,) = run(suite, tmp_path / "out", classes={"declining": Declining})
    assert (record.status, record.reason, calls) == ("skipped", "not today", [False])


@pytest.mark.parametrize("model", ["mno", "transolver"])
def test_a_saved_model_gives_the_recorded_error_and_band_on_each_mesh(tmp_path, model):
    entry = card(tmp_path, y=Y | {"cells": "*/cells"}, holdout=0.4)
    bounds = [{"name": "band", "settings": {"coverage": 0.7}}]
    suite = {"datasets": [entry], "models": [model], "training": QUICK, "bounds": bounds}
    (record,) = run(suite, tmp_path / "out")
    saved, errors, held = mnobench.load_model(record.model_path), [], []
    for mesh in (tested := meshes_of(mnobench.dataset(entry).samples("test"))):
        given = {"u": mesh["f"][None, None], "sensors": mesh["xy"]}
        prediction, low, high = (
            t.flatten().numpy() for t in (saved.predict(**given), *saved.band(**given))
        )
        errors.append(np.linalg.norm(prediction - mesh["p"]) / np.linalg.norm(mesh["p"]))
        held.append(((low <= mesh["p"]) & (mesh["p"] <= high)).all())
    assert np.mean(errors) == pytest.approx(record.metrics["rel_l2"], rel=1e-4)
    assert np.mean(held) == pytest.approx(record.bounds[0].terms["test_coverage"])
    typical = record.examples[0]
    assert np.array_equal(typical.triangles, tested[typical.row]["cells"])
    with pytest.raises(InputError, match="sensors: this model needs"):
        saved.predict(u=mesh["f"][None, None])
