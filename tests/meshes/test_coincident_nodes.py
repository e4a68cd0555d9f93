"""Two nodes at one place, as on a crack, keep values of their own."""

import numpy as np
import pytest
import torch

import mnobench
from mnobench.api import Axis, Interpolator, Space
from mnobench.scoring.predict import predict
from mnobench_models.mean import MeanModel
from support import run

POINTS = torch.tensor([[0, 0], [0.5, 0.3], [1, 0.1], [0.5, 0.3], [0.2, 1], [0.9, 0.8]])
CRACKED = Space(axes=(Axis(), Axis(name="y")), points=POINTS)


def card(folder, points=POINTS, **keys):
    """The nodes 1 and 3 have opposite signs."""
    u = np.random.default_rng(0).uniform(1, 2, (100, 1))
    np.savez(folder / "d.npz", u=u, y=u * [1, 3, 1, -3, 2, 1], xy=points.numpy())
    y = {"key": "y", "axes": "sample point", "points": "xy"}
    settings = {"path": folder / "d.npz", "u": {"key": "u", "axes": "sample channel"}, "y": y}
    return {"family": "file", "settings": settings, **keys}


@pytest.mark.parametrize("points", [POINTS, torch.tensor([[0], [0.2], [0.5], [0.5], [0.7], [1]])])
def test_mean_is_the_mean_at_each_node(tmp_path, points):
    entry = card(tmp_path, points)
    (record,) = run({"datasets": [entry], "models": ["mean"], "bounds": []}, tmp_path / "out")
    train, test = (mnobench.dataset(entry).samples(s).y.flatten(0, 1) for s in ("train", "test"))
    expected = ((train.mean(0) - test).norm(dim=1) / test.norm(dim=1)).mean().item()
    assert record.metrics["rel_l2"] == pytest.approx(expected, rel=1e-5)


def test_mean_pools_them_where_targets_at_random_points_cannot_tell_them_apart(tmp_path):
    entry = card(tmp_path, n_x=3, points=POINTS) | {"points": "iid"}
    (record,) = run({"datasets": [entry], "models": ["mean"], "bounds": []}, tmp_path / "out")
    train = mnobench.dataset(entry).samples("train")
    expected = train.y[(train.inputs.x == POINTS[1]).all(3)].mean().item()
    field = mnobench.load_model(record.model_path).model.field
    assert field[[1, 3], 0].tolist() == pytest.approx([expected] * 2, rel=1e-5)


def test_models_on_nodes_learn_both_sides_though_steps_take_few_points(tmp_path):
    models = [{"name": name, "settings": {"width": 16}} for name in ("mlp", "pca-net", "koopman")]
    suite = {"datasets": [card(tmp_path)], "models": [*models, "kernel"], "bounds": []}
    records = run(suite | {"training": {"steps": 60, "batch_n_x": 4}}, tmp_path / "out")
    # One value for both sides would leave an error of 0.85.
    assert max(record.metrics["rel_l2"] for record in records) < 0.45


def test_each_function_may_have_its_own_copy_of_the_nodes():
    values = torch.randn(2, 3, 6, 1)
    assert torch.equal(Interpolator(CRACKED)(values, POINTS.expand(2, 3, -1, -1)), values)


def test_a_large_mesh_is_not_predicted_in_pieces(monkeypatch):
    monkeypatch.setattr("mnobench.scoring.predict._POINTS_PER_CALL", 2)
    model, nothing = MeanModel(CRACKED), torch.zeros(1, 1, 1, 0)
    model.field.copy_(torch.arange(6)[:, None])
    inputs = mnobench.api.Inputs(alpha=nothing[0], u=nothing, x=POINTS[None, None])
    assert predict(model, inputs).flatten().tolist() == list(range(6))
