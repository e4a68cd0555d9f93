"""What u is in a rollout, and when its frames are."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import mnobench
from mnobench import InputError
from mnobench.api import Architecture, Model
from support import run

Y = {"key": "w", "axes": "sample t x"}
FIELD, FORCE = {"key": "f", "axes": "sample x"}, {"key": "f", "axes": "sample t x"}


def card(folder, arrays, rollout=None, **settings):
    np.savez(folder / "d.npz", **arrays)
    settings = {"path": folder / "d.npz", "y": Y, "independent": True} | settings
    return {"name": "d", "family": "file", "settings": settings, "rollout": rollout or {}}


def first_test(entry, w):
    """The first test sample, and its number in the file."""
    test = mnobench.dataset(entry).samples("test")
    return test[:1], int(np.abs(w[:, -1] - test.y[0, 0, -8:, 0].numpy()).sum(1).argmin())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("unit", [1e-4, 1, 10, 1e4])
def test_a_source_is_never_taken_for_a_frame_whatever_its_units(tmp_path, rng, unit):
    f = rng.normal(size=(30, 8))
    w = f[:, None] * (1 - np.exp(-0.1 * np.arange(6)))[:, None]
    arrays = {"w": w, "f": unit * f}
    with pytest.raises(InputError, match="say what it is"):
        mnobench.dataset(card(tmp_path, arrays, u=FIELD))
    test, row = first_test(card(tmp_path, arrays, {"input": "field"}, u=FIELD), w)
    np.testing.assert_allclose(test.inputs.u[0, 0].T, [w[row, 0], unit * f[row]], 1e-5)
    np.testing.assert_allclose(test.y[0, 0].view(5, 8), w[row, 1:], 1e-5)


def test_frames_need_no_word_if_y_starts_with_them_or_they_are_cut_from_it(tmp_path, rng):
    w = rng.normal(size=(30, 6, 8))
    cut = {"u": Y | {"slice": {"t": [0, 1]}}, "y": Y | {"slice": {"t": [1, None]}}}
    for arrays, rollout, settings in (
        ({"w": w, "f": w[:, 0]}, {}, {"u": FIELD}),
        ({"w": w}, {}, cut),
        ({"w": w[:, 1:], "f": w[:, 0]}, {"input": "frames"}, {"u": FIELD}),
    ):
        test, row = first_test(card(tmp_path, arrays, rollout, **settings), w)
        np.testing.assert_allclose(torch.cat([test.inputs.u, test.y], 2).view(6, 8), w[row], 1e-5)
    with pytest.raises(InputError, match="say what it is"):
        mnobench.dataset(card(tmp_path, {"w": w[:, 1:], "f": w[:, 0]}, u=FIELD))


class _Trapezoid(Model):
    def forward(self, inputs):
        return 0.5 * inputs.u[..., :1] + inputs.u[..., -2:-1] + 2 * inputs.u[..., -1:]


@dataclass(frozen=True, kw_only=True)
class Trapezoid(Architecture):
    """The exact step of `forced`. It checks that the training steps are the same."""

    def build(self, problem):
        return _Trapezoid()

    def fit(self, model, training):
        torch.testing.assert_close(model(training.samples.inputs), training.samples.y)


def forced(rng, count=40):
    f, w = rng.normal(size=(2, count, 7, 8))
    for t in range(6):
        w[:, t + 1] = 0.5 * w[:, t] + f[:, t] + 2 * f[:, t + 1]
    return {"w": w, "f": f}


@pytest.mark.parametrize("u", [FORCE, [Y, FORCE]])
@pytest.mark.parametrize("keys", [{}, {"history": 2, "horizon": 3}, {"training_horizon": 2}])
def test_a_forcing_reaches_the_model_at_both_ends_of_each_step(tmp_path, rng, cli, keys, u):
    arrays = forced(rng)
    with pytest.raises(InputError, match="input: forcing"):
        mnobench.dataset(card(tmp_path, arrays, keys, u=u))
    entry = card(tmp_path, arrays, keys | {"input": "forcing", "target": "state"}, u=u)
    (tmp_path / "c.yaml").write_text(json.dumps(entry, default=str))
    (tmp_path / "again.yaml").write_text(cli("data", "export", "c.yaml", "e.npz")[1])
    datasets = [entry, {"card": str(tmp_path / "again.yaml"), "name": "again"}]
    suite = {"datasets": datasets, "models": [{"architecture": Trapezoid}], "bounds": []}
    records = run(suite, tmp_path / "out")
    assert [record.metrics["rel_l2"] for record in records] == pytest.approx([0, 0], abs=1e-6)
    saved, new = mnobench.load_model(records[0].model_path), forced(rng, 3)
    history, steps = keys.get("history", 1), keys.get("horizon", 6)
    given = {
        "u": new["w"][:, None, :history],
        "forcing": new["f"][:, None, history - 1 :][:, :, : steps + 1],
    }
    expected = new["w"][:, history : history + steps]
    np.testing.assert_allclose(saved.rollout(**given)[:, 0, ..., 0], expected, atol=1e-5)


def test_a_network_learns_a_forcing_through_several_steps(tmp_path, rng):
    entry = card(tmp_path, forced(rng, 100), {"input": "forcing"}, u=FORCE)
    training = {"steps": 60, "batch": 32, "unroll": 2}
    models = ["persistence", {"name": "resnet", "settings": {"width": 8}}]
    still, learnt = run(
        {"datasets": [entry], "models": models, "training": training, "bounds": []}, tmp_path
    )
    assert learnt.metrics["rel_l2"] < 0.3 < 0.8 < still.metrics["rel_l2"]


@pytest.mark.parametrize("name", ["t", "time", "Times", "t_values", "mesh/time", "clock"])
def test_uneven_times_are_refused_under_any_name(tmp_path, rng, name):
    w = rng.normal(size=(30, 6, 8))
    with pytest.raises(InputError, match=r"one spacing in time|clock could be the times"):
        mnobench.dataset(card(tmp_path, {"w": w, name: np.arange(6.0) ** 2}))
    even = mnobench.dataset(card(tmp_path, {"w": w, name: 0.5 * np.arange(6)}))
    assert even.problem.v.axes[0].extent == (0, 5 if name == "clock" else 2.5)
    stated = card(tmp_path, {"w": w, name: np.arange(6.0) ** 2}, grid={"t": {"extent": [0, 1]}})
    assert mnobench.dataset(stated).problem.v.axes[0].extent == (0, 1)


def test_times_that_differ_between_samples_are_refused(tmp_path, rng):
    arrays = {"w": rng.normal(size=(30, 6, 8)), "time": rng.random((30, 6)).cumsum(1)}
    with pytest.raises(InputError, match="time: expected one vector"):
        mnobench.dataset(card(tmp_path, arrays))
