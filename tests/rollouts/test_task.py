"""Cards with `rollout`, against trajectories whose step is known in closed form."""

import json
import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import mnobench
from mnobench import InputError
from mnobench.api import Architecture, Inputs, Model, Recipe, Samples
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.trainer import Trainer
from mnobench.tasks.rollout.blowups import blown_up, contained
from mnobench.tasks.rollout.framing import Framing
from mnobench_models.resnet import ResNet
from support import BASELINES, WITHOUT_EXAMPLES, narrow, run

NODES = 16
SMALL = {"name": "resnet", "settings": {"width": 6, "dilations": [1]}}


def shifted(count=60, frames=9, seed=0):
    """[count, frames, NODES]: each step moves a state by one node and scales it by its `rate`."""
    rng = np.random.default_rng(seed)
    x, rate = np.arange(NODES) / NODES, rng.uniform(0.8, 1, count)
    start = sum(
        rng.normal(size=(count, 1)) * np.sin(2 * np.pi * (k * x + rng.random((count, 1))))
        for k in (1, 2)
    )
    steps = [np.roll(start, t, 1) * rate[:, None] ** t for t in range(frames)]
    return np.stack(steps, 1).astype("f4"), rate.astype("f4")


def card(folder, rollout=None, arrays=None, **settings):
    y, rate = shifted()
    np.savez(folder / "d.npz", **{"y": y, "rate": rate, **(arrays or {})})
    usual = {
        "path": folder / "d.npz",
        "y": {"key": "y", "axes": "sample t x"},
        "alpha": {"key": "rate", "axes": "sample"},
        "grid": {"x": {"periodic": True}},
        "independent": True,
    }
    return {"name": "d", "family": "file", "settings": usual | settings, "rollout": rollout or {}}


class _Exact(Model):
    def __init__(self, gain):
        super().__init__()
        self.gain = gain

    def forward(self, inputs):
        return self.gain * inputs.alpha[:, None] * inputs.u[..., :1].roll(1, 2)


@dataclass(frozen=True, kw_only=True)
class Exact(Architecture):
    """The true next frame, times a gain."""

    gain: float = 1.0

    def build(self, problem):
        assert problem.step == "state" and problem.v.size == NODES
        return _Exact(self.gain)

    def fit(self, model, training):
        pass


def exact(folder, gain, rollout=None, **keys):
    suite = {
        "datasets": [card(folder, {"target": "state", **(rollout or {})})],
        "models": [{"name": "exact", "settings": {"gain": gain}}],
        **keys,
    }
    return run(suite, folder / "out", classes={"exact": Exact})[0]


@pytest.mark.parametrize("history", [1, 3])
def test_every_figure_is_that_of_the_closed_form(tmp_path, history):
    record = exact(tmp_path, 1.02, {"history": history})
    errors = 1.02 ** np.arange(1, 10 - history) - 1
    assert record.rollout.errors == pytest.approx(errors, rel=1e-3)
    assert record.metrics["rollout"] == pytest.approx(np.exp(np.log(errors).mean()), rel=1e-3)
    assert record.rollout.correlations == pytest.approx([1] * len(errors))
    assert (record.rollout.correlation_time, record.rollout.blow_ups) == (None, {})
    assert record.rank_by == "rollout"


def test_the_certificate_is_about_whole_rollouts_and_the_bounds_on_steps_decline(tmp_path):
    record = exact(tmp_path, 1.02)
    assert record.certificate.measured == pytest.approx(record.metrics["rel_l2"])
    assert record.certificate.terms["mean"] == pytest.approx(record.metrics["rel_l2"], rel=0.3)
    assert record.certificate.measured_train is None
    for bound in record.bounds:
        assert bound.status == "skipped" or bound.holdout_operators, bound
    reasons = {bound.name: bound.reason for bound in record.bounds}
    assert all("one step" in reasons[name] for name in ("covering", "compression"))


def test_a_hold_out_that_is_shorter_than_the_horizon_certifies_nothing(tmp_path):
    y, rate = shifted(12, 15, seed=1)
    np.savez(tmp_path / "test.npz", y=y, rate=rate)
    entry = card(tmp_path, test_path=tmp_path / "test.npz", holdout=0.2)
    entries = [entry, entry | {"name": "short", "rollout": {"horizon": 8}}]
    suite = {"datasets": entries, "models": ["persistence"], "bounds": ["holdout"]}
    long, short = run(suite, tmp_path / "out")
    assert (len(long.rollout.errors), long.certificate) == (14, None)
    assert "would not cover the test" in long.bounds[0].reason
    assert (len(short.rollout.errors), short.certificate.holdout_operators) == (8, 12)


def test_persistence_and_the_time_of_correlation_are_those_of_numpy(tmp_path):
    entry = card(tmp_path, grid={"x": {"periodic": True}, "t": {"extent": [0, 4]}})
    (record,) = run({"datasets": [entry], "models": ["persistence"], "bounds": []}, tmp_path / "o")
    test = mnobench.dataset(entry).samples("test")
    u, y = test.inputs.u.numpy()[:, 0, None, :, 0], test.y.numpy().reshape(len(test), 8, NODES)
    norm = lambda values: np.linalg.norm(values, axis=2)  # noqa: E731
    errors = (norm(u - y) / norm(y)).mean(0)
    assert record.rollout.errors == record.rollout.persistence == pytest.approx(errors, rel=1e-4)
    cosines = ((u * y).sum(2) / norm(u) / norm(y)).mean(0)
    assert record.rollout.correlation_time == pytest.approx(0.5 * (1 + (cosines < 0.8).argmax()))
    amplitudes = [np.sqrt((np.abs(np.fft.rfft(v)) ** 2).mean(1)) for v in (u, y)]
    distance = np.linalg.norm(amplitudes[0] - amplitudes[1], axis=1)
    expected = (distance / np.linalg.norm(amplitudes[1], axis=1)).mean()
    assert record.metrics["spectrum"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("gain", "step"), [(50.0, 2), (1e30, 1)])
def test_a_blow_up_is_a_result(tmp_path, gain, step):
    record = exact(tmp_path, gain)
    assert not record.failed
    assert record.rollout.blow_ups == {step: record.rollout.trajectories}
    assert min(record.rollout.errors[step - 1 :]) > 1000
    assert record.certificate.vacuous
    saved = mnobench.load_model(record.model_path, architecture=Exact)
    with pytest.warns(UserWarning) as caught:
        frames = saved.rollout(alpha=[0.9], u=shifted(1)[0][None, :, 0], steps=30)
    assert frames[0, 0, -1].isnan().all()
    said = " ".join(str(warning.message) for warning in caught)
    assert "cover 8 steps" in said and "blew up" in said


@given(st.integers(0, 2**31), st.floats(0, 8))
def test_a_blow_up_never_scores_better_than_a_trajectory_that_lasts(seed, exponent):
    torch.manual_seed(seed)
    y, u = torch.randn(3, 2, 20, 2), torch.randn(3, 2, 4, 2)
    samples = Samples(inputs=Inputs(alpha=u[:, 0], u=u, x=u), y=y, ids=torch.zeros(3, 2))
    prediction = contained(torch.randn_like(y) * 10**exponent, samples, Framing(4))
    lost = contained(torch.full_like(y, math.nan), samples, Framing(4))
    assert ((prediction - y).abs() <= (lost - y).abs()).all()
    assert blown_up(lost, samples, Framing(4)).all()


def test_numpy_gets_the_recorded_score_from_the_saved_model(tmp_path):
    entry = card(tmp_path, {"history": 2, "horizon": 6})
    training = {"steps": 150, "batch": 32, "unroll": 2, "input_noise": 0.01}
    suite = {"datasets": [entry], "models": [SMALL], "training": training, "bounds": []}
    (record,) = run(suite, tmp_path / "out")
    assert record.metrics["rollout"] < 0.1
    test, saved = mnobench.dataset(entry).samples("test"), mnobench.load_model(record.model_path)
    u, alpha = test.inputs.u.numpy().reshape(-1, 1, 2, NODES), test.inputs.alpha.numpy()
    frames = saved.rollout(alpha=alpha, u=u).numpy()
    assert frames.shape == (len(test), 1, 6, NODES, 1)
    y = test.y.numpy().reshape(frames.shape)
    errors = (np.linalg.norm(frames - y, axis=3) / np.linalg.norm(y, axis=3)).mean(0)
    assert np.exp(np.log(errors).mean()) == pytest.approx(record.metrics["rollout"], rel=1e-4)
    # The card's times count from its first frame, and the model is given frames 0 and 1.
    between = saved.predict(alpha=alpha, u=u, x=[[2.5, 0.0], [3.0, 0.25]]).numpy()
    assert between[:, 0, 0] == pytest.approx(frames[:, 0, :2, 0].mean(1), abs=1e-5)
    assert between[:, 0, 1] == pytest.approx(frames[:, 0, 1, 4], abs=1e-5)
    with pytest.raises(InputError, match="steps: expected a whole number"):
        saved.rollout(alpha=alpha, u=u, steps=0)


class _Scale(Model):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(0.1))

    def forward(self, inputs):
        return self.weight * inputs.u


def test_the_unrolled_loss_follows_each_trajectory_to_its_end(tmp_path):
    data = mnobench.dataset(card(tmp_path))
    model = Assembly(ResNet(), data.problem).build(data.train)
    keys = {"samples": data.train, "validation": data.validation, "seed": 0, "device": "cpu"}
    trainer = model.trainer(Trainer(problem=data.problem, recipe=Recipe(unroll=3), **keys))
    got = trainer._objective(_Scale(), None)(trainer.samples[:2])

    frames = torch.cat([data.train.inputs.u, data.train.y], 2)[:2].view(2, 9, NODES)
    growth, losses = 1 + 0.1 * model.scale.item(), []
    for first in range(8):
        for ahead in range(1, min(3, 8 - first) + 1):
            true, before = frames[:, first + ahead], frames[:, first + ahead - 1]
            error = frames[:, first] * growth**ahead - true
            losses.append(error.norm(dim=1) / (true - before).norm(dim=1))
    assert got.item() == pytest.approx(torch.cat(losses).mean().item(), rel=1e-4)


def test_noisy_inputs_keep_the_true_next_frame_as_their_target(tmp_path):
    data = mnobench.dataset(card(tmp_path))
    model = Assembly(ResNet(), data.problem).build(data.train)
    keys = {"samples": data.train, "validation": data.validation, "seed": 0, "device": "cpu"}
    trainer = model.trainer(Trainer(problem=data.problem, recipe=Recipe(input_noise=0.1), **keys))
    torch.manual_seed(0)
    clean, noisy = trainer.samples, trainer._disturbed(trainer.samples)
    torch.testing.assert_close(*(model.following(s.inputs.u, s.y) for s in (clean, noisy)))
    sizes = (noisy.inputs.u - clean.inputs.u).square().mean((2, 3)).sqrt() / model.spread
    assert (sizes > 0).double().mean() == pytest.approx(0.5, abs=0.1)
    assert sizes[sizes > 0].mean() == pytest.approx(0.1, rel=0.1)


def test_no_frame_of_a_trajectory_is_in_two_splits(tmp_path):
    data = mnobench.dataset(card(tmp_path, {"horizon": 3}))
    rates = [
        set(data.samples(s).inputs.alpha.flatten().tolist())
        for s in ("train", "validation", "holdout", "test")
    ]
    assert sum(map(len, rates)) == len(set.union(*rates)) == 60


def test_one_trajectory_is_split_in_time_with_gaps_and_no_certificate(tmp_path):
    v = np.sin(2 * np.pi * (np.arange(NODES)[:, None] / NODES - np.arange(100) / 47)).astype("f4")
    np.savez(tmp_path / "d.npz", v=v)
    settings = {"path": tmp_path / "d.npz", "y": {"key": "v", "axes": "x t"}}
    entry = {"family": "file", "settings": settings, "rollout": {"horizon": 9}}
    data = mnobench.dataset(entry)
    for split, starts, steps in (
        ("train", [0], 65),
        ("validation", [68], 9),
        ("test", [80, 90], 9),
    ):
        expected = [v[:, start + 1 : start + 1 + steps].T.ravel() for start in starts]
        assert np.array_equal(data.samples(split).y[:, 0, :, 0], expected)
    suite = {"datasets": [entry], "models": ["kernel"], "bounds": ["holdout"]}
    (record,) = run(suite, tmp_path / "out", workers=1)
    assert record.metrics["rollout"] < 0.05 * record.rollout.persistence[-1]
    assert "stretches of a single one" in record.bounds[0].reason
    with pytest.raises(InputError, match="leave none to train on"):
        mnobench.dataset(entry | {"rollout": {"horizon": 95}})


@pytest.fixture(scope="module")
def every_architecture(tmp_path_factory):
    """The records on one shape that fades, which a few steps learn."""
    folder, rng = tmp_path_factory.mktemp("every"), np.random.default_rng(0)
    rate, shape = rng.uniform(0.8, 0.9, 60), 2 + np.sin(2 * np.pi * np.arange(NODES) / NODES)
    y = rng.uniform(1, 2, (60, 1, 1)) * shape * rate[:, None, None] ** np.arange(9)[:, None]
    own = {
        "deep-vvrkhs": {"training": {"unroll": 1}},  # its own loss cannot be unrolled
        "ensemble": {"training": {"steps": 120}},  # 30 for each member
    }
    suite = {
        "datasets": [card(folder, arrays={"y": y, "rate": rate})],
        "models": [narrow(name) | own.get(name, {}) for name in WITHOUT_EXAMPLES],
        "training": {"steps": 30, "lr": 0.02, "batch": 16, "checks": 1}
        | {"input_noise": 0.01, "unroll": 2},
        "bounds": ["holdout"],
    }
    return {record.model: record for record in run(suite, folder, cache=False)}


@pytest.mark.parametrize("model", WITHOUT_EXAMPLES)
def test_architectures_enter_unchanged(every_architecture, model):
    record = every_architecture[model]
    if model == "transformed":  # its steps could not be unrolled
        assert record.status == "skipped" and "does not suit a rollout" in record.reason
        return
    assert record.status == "ok" and len(record.rollout.errors) == 8, record.reason
    baseline = min(every_architecture[name].metrics["rollout"] for name in BASELINES)
    assert model in BASELINES or record.metrics["rollout"] < 0.7 * baseline


@pytest.mark.parametrize("name", ["conservation", "variable-wave"])
def test_generated_families_that_evolve_can_be_rolled_out(tmp_path, name):
    sizes = {"n_alpha": 8, "n_u": 2, "n_validation": 4, "n_holdout": 8, "n_test": 4}
    whole = mnobench.dataset({"name": name, **sizes}).samples("test")
    entry = {"name": name, **sizes, "rollout": {"history": 2, "horizon": 5}}
    test = mnobench.dataset(entry).samples("test")
    assert torch.equal(torch.cat([test.inputs.u, test.y], 2), whole.y[:, :, : 7 * 32])
    torch.testing.assert_close(test.inputs.x, whole.inputs.x[:, :, 2 * 32 : 7 * 32])
    suite = {
        "datasets": [entry],
        "models": [SMALL],
        "training": {"steps": 5},
        "bounds": ["holdout"],
    }
    assert run(suite, tmp_path)[0].certificate


def test_a_system_of_ordinary_equations_is_rolled_out(tmp_path):
    angles = np.random.default_rng(0).uniform(0, 7, (50, 1)) + 0.3 * np.arange(12)
    np.savez(tmp_path / "d.npz", y=np.stack([np.cos(angles), np.sin(angles)], 2))
    settings = {"path": tmp_path / "d.npz", "y": {"key": "y", "axes": "sample t channel"}}
    suite = {"datasets": [{"family": "file", "settings": settings, "rollout": {}}]}
    (record,) = run(suite | {"models": ["kernel"], "bounds": []}, tmp_path / "out")
    assert record.metrics["rollout"] < 1e-2


def test_a_brought_stepper_and_an_export_are_scored_alike(tmp_path, cli):
    def predict(inputs):
        steps = [inputs.u.roll(t, 2) * (1.02 * inputs.alpha[:, None]) ** t for t in range(1, 9)]
        return torch.cat(steps, 2)

    own = exact(tmp_path, 1.02).metrics["rollout"]
    entry = card(tmp_path)
    row = mnobench.evaluate(predict, entry, name="p", trained_on="nothing")
    assert row.rollout[0] == pytest.approx(own, rel=1e-3)
    (tmp_path / "c.yaml").write_text(json.dumps(entry, default=str))
    assert cli("data", "export", "c.yaml", "e.npz")[0] == 0
    again = {"family": "file", "settings": {"path": tmp_path / "e.npz"}, "rollout": {}}
    assert mnobench.evaluate(predict, again, name="q").rollout[0] == pytest.approx(own, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rollout": {"horizon": 9}}, "1 given and 9 more frames are needed, but the test .* 9"),
        ({"rollout": {"history": 9}}, "9 given and 1 more"),
        ({"rollout": {"horizon": 0}}, "rollout.horizon"),
        ({"rollout": {"horizont": 3}}, "horizon"),
        ({"n_x": 5}, "whole frames"),
        ({"settings": {"input_frames": 2}}, "`history` says"),
        ({"settings": {"u": {"key": "force", "axes": "sample t x"}}}, "say what it is"),
        ({"settings": {"y": {"key": "y", "axes": "sample y x"}}}, 'axis "t"'),
    ],
)
def test_what_cannot_be_rolled_out_is_refused(tmp_path, change, message):
    arrays = {"force": 5 * shifted(seed=3)[0]}
    entry = card(tmp_path, arrays=arrays, **change.get("settings", {}))
    with pytest.raises(InputError, match=message):
        mnobench.dataset(entry | {key: v for key, v in change.items() if key != "settings"})


def test_the_keys_for_steppers_are_refused_on_other_cards(tmp_path):
    with pytest.raises(InputError, match="for cards with `rollout`"):
        run({"datasets": ["green"], "models": ["mno"], "training": {"unroll": 2}}, tmp_path)


def test_apebench_files_are_scored_beyond_their_training_horizon(shared, tmp_path):
    folder = shared / "data" / "apebench"
    settings = {"path": folder / "*_train.npy", "test_path": folder / "*_test.npy"}
    suite = {"datasets": [{"family": "file", "settings": settings, "rollout": {}}]}
    (record,) = run(suite | {"models": ["persistence"], "bounds": []}, tmp_path)
    y = np.concatenate([np.load(file)[:, :, 0] for file in sorted(folder.glob("*_test.npy"))])
    errors = np.linalg.norm(y[:, 1:] - y[:, :1], axis=2) / np.linalg.norm(y[:, 1:], axis=2)
    assert record.rollout.errors == pytest.approx(errors.mean(0), rel=1e-4)
