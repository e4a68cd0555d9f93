"""The padding of meshes reaches no batch, loss, metric or certificate."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import mnobench
from meshes.ellipse_files import Y, card, meshes_of
from mnobench.api import Metric, Recipe
from mnobench.api.data import counts
from mnobench.fitting.batches import Batches


@dataclass(frozen=True, kw_only=True)
class Nodes(Metric):
    """Counts the points that it is given. Like a plugin of the first release, it ignores masks."""

    def per_function(self, prediction, y, space):
        return torch.full(y.shape[:2], float(y.shape[2]))


def test_no_padding_reaches_a_metric_or_a_certificate_and_areas_weigh_the_nodes(tmp_path):
    entry = card(tmp_path, y=Y | {"cells": "*/cells"})

    def guess(inputs):
        return 0.1 + 0.05 * inputs.x[..., :1].expand(*inputs.u.shape[:2], -1, -1)

    row = mnobench.evaluate(
        guess, entry, name="m", trained_on="nothing", out=tmp_path / "out", metrics=[Nodes]
    ).iloc[0]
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
    loss = Recipe(loss=name).loss.component.prepared(data.train, data.problem.v)
    batch = data.train[:6]
    prediction = torch.randn_like(batch.y)
    alone = []
    for i, n in enumerate(counts(batch.weights)[:, 0].tolist()):
        real = replace(batch[i : i + 1], y=batch.y[i, None, :, :n], weights=None)
        alone.append(loss.per_batch(prediction[i, None, :, :n], real, None))
    torch.testing.assert_close(loss.per_batch(prediction, batch, None), torch.cat(alone))


def test_a_batch_takes_its_points_from_the_real_nodes_of_each_mesh(tmp_path):
    train = mnobench.dataset(card(tmp_path)).train
    batch = next(Batches(train, Recipe(batch=32, batch_n_x=25), 0))
    by_id = dict(zip(train.ids.flatten().tolist(), meshes_of(train), strict=True))
    for i, mesh in enumerate(by_id[key] for key in batch.ids.flatten().tolist()):
        y = batch.y[i][batch.weights[i] > 0].numpy()
        assert len(y) == min(25, len(mesh["p"]))
        assert np.isin(y, mesh["p"].astype("f4")).all()
