"""Cross-validation, against fits and bands that are made by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from mnobench import InputError
from mnobench.api import folded_band
from mnobench.data.folds import Folds
from mnobench.suite.exam import plan_exam
from support import run

ARRAYS = {
    "alpha": {"key": "alpha", "axes": "sample channel", "names": ["height", "rate"]},
    "y": {"key": "y", "axes": "sample x"},
}


def curves(count, seed=0):
    alpha = np.random.default_rng(seed).uniform(1, 2, (count, 2))
    return alpha, alpha[:, :1] * np.exp(-alpha[:, 1:] * np.linspace(0, 1, 12))


def card(folder, alpha, y, settings=(), arrays=(), **keys):
    np.savez(path := folder / "runs.npz", alpha=alpha, y=y, **dict(arrays))
    settings = {"path": str(path), "independent": True, **ARRAYS, **dict(settings)}
    return {"name": "runs", "family": "file", "settings": settings, "folds": 5, **keys}


def folds_of(entry, y):
    """The fold of each sample of the file, which is recognised by its target."""
    spec = plan_exam(entry, 0).dataset
    drawn = spec.family.component.draw(spec.requests["train"]).y[:, :, :, 0].double().numpy()
    rows = np.abs(drawn[None] - y[:, None, None]).max(3).min(2).argmin(1)
    return Folds.of(spec).of_rows.numpy()[rows]


def test_each_sample_is_scored_once_by_a_fit_without_its_fold(tmp_path):
    alpha, y = curves(43)
    entry = card(tmp_path, alpha, y, test_noise=[0.01])
    (record,) = run({"datasets": [entry], "models": ["mean"]}, tmp_path / "out")

    folds = folds_of(entry, y)
    means = np.stack([y[folds != fold].mean(0) for fold in folds])
    errors = np.linalg.norm(means - y, axis=1) / np.linalg.norm(y, axis=1)
    assert sorted(np.bincount(folds)) == [8, 8, 9, 9, 9]
    assert record.metrics["rel_l2"] == pytest.approx(errors.mean(), rel=1e-5)
    assert record.stderr["rel_l2"] == pytest.approx(1.5 * errors.std(ddof=1) / 43**0.5, rel=1e-4)
    assert record.noisy[0].metrics["rel_l2"] == pytest.approx(errors.mean(), rel=1e-5)
    assert (record.folds, record.n_test, record.n_alpha, record.certificate) == (5, 43, 43, None)
    assert [b.name for b in record.bounds if b.status != "skipped"] == ["band"]

    saved = mnobench.load_model(record.model_path)
    assert saved.predict(alpha=alpha[:1]).flatten().numpy() == pytest.approx(y.mean(0), rel=1e-5)
    peaks = means.max(1, keepdims=True)
    reach = np.abs(means - y).max(1, keepdims=True) / peaks * peaks
    low, high = (end.flatten().numpy() for end in saved.band(alpha=alpha[:1]))
    assert high == pytest.approx(np.sort(means + reach, 0)[39], rel=1e-4)  # 0.9 x 44 = 39.6
    assert low == pytest.approx(np.sort(means - reach, 0)[-40], rel=1e-4)
    with pytest.raises(InputError, match=r"43 samples support at most 0\.977"):
        saved.band(alpha=alpha[:1], coverage=0.99)


@pytest.mark.parametrize("model", ["gp", "kernel", {"name": "mlp", "trials": 2}], ids=str)
def test_targets_that_cannot_be_learnt_are_not_flattered_by_their_near_copies(tmp_path, model):
    rng, groups = np.random.default_rng(0), np.arange(60) % 20
    alpha = rng.uniform(1, 2, (20, 2))[groups] + rng.normal(0, 1e-3, (60, 2))
    y = rng.normal(size=(20, 12))[groups] + rng.normal(0, 1e-3, (60, 12))
    entry = card(tmp_path, alpha, y, {"group": "run"}, {"run": groups}, folds=4)
    keys = {"trials": model.pop("trials")} if isinstance(model, dict) else {}
    suite = {"datasets": [entry], "models": [model], "training": {"steps": 100}, **keys}
    (record,) = run(suite, tmp_path / "out")

    assert len({*zip(groups, folds_of(entry, y), strict=True)}) == 20
    assert record.metrics["rel_l2"] > 0.9
    assert record.n_test == 20
    assert next(b for b in record.bounds if b.name == "band").terms["n"] == 20
    low, high = mnobench.load_model(record.model_path).band(alpha=alpha)
    assert (low < high).all()


def test_a_generated_family_has_the_same_folds_for_every_seed(tmp_path):
    suite = {"datasets": [{"name": "green", "n_alpha": 20, "n_u": 2, "folds": 2}], "seeds": [0, 1]}
    first, second = run(suite | {"models": ["mean"]}, tmp_path)
    assert first.metrics == second.metrics
    assert (first.n_test, first.n_u) == (20, 2)


def test_the_report_calls_it_an_estimate_from_one_seed(tmp_path, cli):
    entry = card(tmp_path, *curves(30))
    run(
        {"datasets": [entry], "models": ["mean", "pca-net"], "training": {"steps": 5}},
        tmp_path / "o",
    )
    assert "estimated from 5 folds, 1 seed" in cli("report", "o")[1]
    assert "and not certificates" in " ".join(cli("report", "o", "--methods")[1].split())
    assert cli("report", "o", "--bounds")[0] == 0


@pytest.mark.parametrize(
    ("settings", "keys", "message"),
    [
        ({"test": 0.3}, {}, "test: it has no effect with `folds`"),
        ({"rows": {"test": [0, 5]}}, {}, "rows: it has no effect with `folds`"),
        ({}, {"n_test": 5}, "leave out `n_test`"),
        ({}, {"folds": 20}, "needs 40 separate draws, and there are 30"),
        ({}, {"folds": 1}, "folds"),
    ],
)
def test_keys_that_contradict_folds_are_refused(tmp_path, settings, keys, message):
    entry = card(tmp_path, *curves(30), settings, **keys)
    with pytest.raises(InputError, match=message):
        run({"datasets": [entry], "models": ["mean"]}, tmp_path / "out")


def test_no_model_from_elsewhere_is_scored_on_samples_that_also_train(tmp_path):
    entry = card(tmp_path, *curves(30))
    with pytest.raises(InputError, match="both trains and tests"):
        mnobench.dataset(entry)
    models = ["mlp", {"name": "child", "architecture": "mlp", "start_from": {"model": "mlp"}}]
    plain = {key: value for key, value in entry.items() if key != "folds"}
    (parent,) = run(
        {"datasets": [plain], "models": models[:1], "training": {"steps": 2}}, tmp_path / "a"
    )
    models[1]["start_from"] = str(parent.model_path)
    (child,) = run({"datasets": [entry], "models": models[1:]}, tmp_path / "b")
    assert child.status == "skipped"


def test_inspect_suggests_a_card_with_folds_that_runs(tmp_path, cli):
    alpha, y = curves(40)
    np.savez(tmp_path / "small.npz", inputs=alpha[:, :1] * np.arange(8) + alpha[:, 1:], outputs=y)
    suite = cli("data", "inspect", "small.npz")[1].partition("`mnobench run`:")[2]
    assert "folds: 5" in suite
    (tmp_path / "s.yaml").write_text(suite)
    status, out, _ = cli("run", "s.yaml", "--model", "gp", "--workers", 0)
    assert (status, "estimated from 5 folds" in out) == (0, True)


@given(st.lists(st.integers(1, 4), min_size=10, max_size=40), st.integers(2, 5), st.booleans())
def test_no_draw_is_on_two_sides_of_a_fit(sizes, count, validates):
    folds = Folds(count, torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes)))
    for fold in range(count):
        train, validation = folds.learnt(fold, validates=validates)
        sides = [
            {*folds.draws[rows].tolist()} for rows in (train, validation, folds.of_rows == fold)
        ]
        assert all(sides)
        assert len(set.union(*sides)) == len(sizes)
        assert not sides[2] & (sides[0] | sides[1])
        assert bool(sides[0] & sides[1]) != validates


@given(st.integers(0, 10**6), st.sampled_from([0.5, 0.8]))
def test_a_function_outside_the_band_beats_the_rank_that_the_proof_assumes(seed, coverage):
    rng = np.random.default_rng(seed)
    scores = [rng.random(size).tolist() for size in (3, 4, 4)]
    predictions, y = (
        torch.tensor(rng.normal(2, s, (n, 1, 50, 3, 1))) for n, s in ((3, 0.3), (1, 1))
    )
    low, high = folded_band.ends(scores, predictions, coverage)
    own = ((y - predictions).abs() / predictions.abs().amax(3, keepdim=True)).amax((1, 3, 4))
    beaten = sum(own[fold] > score for fold, some in enumerate(scores) for score in some)
    outside = ((y[0] < low) | (y[0] > high)).any((0, 2, 3))
    assert (beaten[outside] >= (rank := math.ceil(coverage * 12))).all()
    assert folded_band.proven_miss(scores, coverage) == pytest.approx(2 * (14 - rank) / 14)


def test_draws_with_the_same_inputs_are_each_scored_by_their_own_fold(tmp_path):
    alpha, y = curves(40)
    alpha[::5] = 1
    entry = card(tmp_path, alpha, y)
    (record,) = run({"datasets": [entry], "models": ["mean"], "bounds": []}, tmp_path / "out")

    folds = folds_of(entry, y)
    means = np.stack([y[folds != fold].mean(0) for fold in folds])
    errors = np.linalg.norm(means - y, axis=1) / np.linalg.norm(y, axis=1)
    assert len({*folds[::5]}) > 1
    assert record.metrics["rel_l2"] == pytest.approx(errors.mean(), rel=1e-5)
