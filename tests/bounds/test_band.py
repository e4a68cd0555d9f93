"""Bands reach their stated coverage, in records and in saved models."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch

import mnobench
from known import native, operators
from mnobench import InputError
from mnobench.api import Band, Draw, Inputs, Streams
from mnobench.api.width import Width
from mnobench.scoring.function import Function
from mnobench.scoring.trial import BoundView
from mnobench_bounds import band as estimator
from scaled import CARD, Scaled, solver

DELTA = 0.1
FRESH = Scaled().draw(Draw(n_alpha=2000, n_u=1, seed=99))
HALVES = {"low": {"factor": [1, 1.7]}, "high": {"factor": [1.7001, 2]}}


def noisy_model(inputs):
    """Its error is a hundred times as large at one end of alpha as at the other."""
    jitter = (1000 * inputs.u).sin() * (1000 * inputs.u[:, :, :1]).cos()
    return solver(inputs) + jitter * 100 ** (inputs.alpha[:, None] - 2) / 10


def held(low, high, y):
    return ((low <= y) & (y <= high)).flatten(2).all(2).double()


def band_of(data, model=noisy_model):
    return estimator.Bands().estimate(BoundView(Function(model, data), data, DELTA)).band


@pytest.mark.parametrize("groups", [None, HALVES])
def test_it_fails_no_more_often_than_delta_unlike_a_plain_quantile(groups, monkeypatch):
    first = mnobench.dataset(CARD | {"n_holdout": 200, "groups": groups})
    prediction = noisy_model(FRESH.inputs)
    parts = [slice(None), *first.problem.members(FRESH.inputs).values()]

    def failures(seeds):
        bands = (band_of(type(first)(first.spec, seed, None)) for seed in range(seeds))
        found = (held(*band.around(FRESH.inputs, prediction), FRESH.y) for band in bands)
        return np.mean([min(each[part].mean() for part in parts) < 0.9 for each in found])

    assert failures(20) <= DELTA
    monkeypatch.setattr(estimator, "tolerance_limit", lambda v, share, _: np.quantile(v, share))
    assert failures(8) > 3 * DELTA


def test_the_width_follows_the_input_and_the_record_says_what_the_test_found(tmp_path):
    card = CARD | {"n_holdout": 2000, "n_validation": 64, "n_test": 500, "groups": HALVES}
    (bound,) = mnobench.evaluate(noisy_model, card, out=tmp_path, bounds=["band"]).bounds[0]
    band, test = Band(**bound["band"]), mnobench.dataset(card).samples("test")
    low, high = band.around(test.inputs, noisy_model(test.inputs))
    inside, half = held(low, high, test.y), (high - low).mean((2, 3)) / 2
    upper, terms = test.inputs.alpha.flatten() > 1.7, bound["terms"]
    assert terms["test_coverage"] == pytest.approx(inside.mean().item()) == 1 - bound["measured"]
    assert terms["test_coverage[high]"] == pytest.approx(inside[upper].mean().item())
    assert terms["test_half_width[low]"] == pytest.approx(half[~upper].mean().item())
    assert 0.885 < terms["test_coverage"] < 0.95
    assert terms["test_half_width[high]"] > 4 * terms["test_half_width[low]"]
    errors = (noisy_model(test.inputs) - test.y).abs().amax((2, 3))
    assert terms["test_half_width"] < 0.7 * errors.quantile(0.9)  # of a band with one width


@pytest.mark.parametrize("unit", [1e-20, 1e15])
def test_units_do_not_matter(unit):
    samples, space = FRESH[:100], Scaled().problem().v
    prediction = noisy_model(samples.inputs).double()
    other = replace(samples, y=samples.y.double() * unit)
    first = Width.fit(samples, prediction, space)(samples.inputs, prediction)
    second = Width.fit(other, prediction * unit, space)(samples.inputs, prediction * unit)
    assert torch.allclose(first, second / unit, rtol=1e-3)


def test_stored_widths_keep_their_meaning():
    """Saved models hold these numbers, so the features behind them may never change."""
    rng = Streams.seeded("width")
    x = torch.cartesian_prod(torch.arange(3.0), torch.arange(4.0))[None, None]
    inputs = Inputs(alpha=rng.uniform(1, 1, 2), u=rng.normal(1, 1, 20, 1), x=x)
    width = Width(
        grid=[3, 4],
        periodic=[True, False],
        sizes=[2],
        errors=[0.1],
        logs=[i % 3 == 0 for i in range(12)],
        centres=[0.1] * 21,
        spreads=[2] * 21,
        weights=(rng.normal(21) / 4).tolist(),
    )
    found = width(inputs, rng.normal(1, 1, 12, 1)).flatten()[[0, 5, 11]]
    assert found.tolist() == pytest.approx([0.0629831, 0.05896375, 0.06448485], rel=1e-6)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("band")
    card = {"name": "green", "n_alpha": 32, "n_u": 4, "n_holdout": 1000, "n_test": 8, "n_x": 16}
    suite = {"datasets": [card], "models": ["mno"], "training": {"steps": 40}, "bounds": ["band"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MNOBENCH_CACHE", str(folder / "cache"))
        mnobench.run(suite, out=folder / "first", workers=0)
        path = mnobench.run(suite, out=folder, workers=0).model_path[0]  # from the cache
        bare = mnobench.run(suite | {"bounds": []}, out=folder, workers=0).model_path[0]
        fresh = mnobench.dataset(card | {"n_holdout": 8000}, seed=5).samples("holdout")
    return mnobench.load_model(path), mnobench.load_model(bare), fresh


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.973])
def test_a_saved_model_has_every_coverage(saved, coverage):
    model, _, fresh = saved
    arrays = {"alpha": fresh.inputs.alpha, "u": fresh.inputs.u}
    with warnings.catch_warnings(action="error"):
        low, high = model.band(**arrays, x=fresh.inputs.x[0, 0], coverage=coverage)
    assert coverage - 0.015 < held(low, high, fresh.y).mean() < coverage + 0.06
    assert (low.shape, low.dtype) == (fresh.y.shape, torch.float32)


def test_other_points_get_the_width_of_the_nearest_node(saved):
    model, _, fresh = saved
    arrays, nodes = {"alpha": fresh.inputs.alpha[:3], "u": fresh.inputs.u[:3]}, fresh.inputs.x[0, 0]
    low, high = model.band(**arrays, x=nodes)
    with pytest.warns(UserWarning, match="at the nodes of the test only"):
        near = model.band(**arrays, x=nodes[[9, 4]] + 1e-3)
    assert torch.allclose(near[1] - near[0], (high - low)[:, :, [9, 4]], atol=1e-6)
    with warnings.catch_warnings(action="ignore"):
        assert model.band(**arrays)[0].shape == model.predict(**arrays).shape


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"coverage": 0.999}, "supports at most 0.997"),
        ({"coverage": 90}, "between 0 and 1"),
        ({"name": "own"}, "expected one of band"),
    ],
)
def test_what_it_cannot_give_is_refused(saved, keys, message):
    model, bare, fresh = saved
    arrays = {"alpha": fresh.inputs.alpha[:1], "u": fresh.inputs.u[:1], "x": fresh.inputs.x[0, 0]}
    with pytest.raises(InputError, match=message):
        model.band(**arrays, **keys)
    with pytest.raises(InputError, match="has no band"):
        bare.band(**arrays)


def test_an_alpha_out_of_range_gets_a_warning(saved, tmp_path):
    model, _, fresh = saved
    with pytest.warns(UserWarning, match="a is outside the range"):
        model.predict(alpha=[[1.5]], u=fresh.inputs.u[:1])

    alpha, u, y = operators(np.random.default_rng(0), 100)
    np.savez(tmp_path / "f.npz", **native(alpha, u, y))
    suite = {"datasets": [{"family": "file", "settings": {"path": tmp_path / "f.npz"}}]}
    frame = mnobench.run(suite | {"models": ["mean"], "bounds": []}, out=tmp_path, workers=0)
    from_file = mnobench.load_model(frame.model_path[0])
    with warnings.catch_warnings(action="error"):
        from_file.predict(alpha=[0.05, 0.3], u=u[:2])
    with pytest.warns(UserWarning, match="alpha0 is outside"):
        from_file.predict(alpha=[0.01, 0.2], u=u[:2])


def test_a_file_of_predictions_shapes_its_band_on_part_of_the_hold_out(cli, tmp_path):
    card = ["green", "--set=n_holdout=400", "--set=n_test=200", "--set=n_alpha=2"]
    cli("data", "export", card[0], "all.npz", *card[1:])
    rng = np.random.default_rng(0)
    with np.load("all.npz") as file:
        answers = {k: file[k] * rng.normal(1, 0.01, file[k].shape) for k in ("test/y", "holdout/y")}
    np.savez("p.npz", **answers)
    status, _, errors = cli("score", card[0], "p.npz", *card[1:], "--bound=band", "--out=o")
    assert status == 0, errors
    (bound,) = json.loads(next((tmp_path / "o/records").glob("*.json")).read_text())["bounds"]
    assert (bound["terms"]["n"], bound["holdout_operators"]) == (300, 400)
    assert 0.87 < bound["terms"]["test_coverage"] < 0.97


def test_too_few_operators_are_a_skip_with_the_number(tmp_path):
    frame = mnobench.evaluate(solver, CARD | {"n_holdout": 28}, out=tmp_path, bounds=["band"])
    assert frame.bounds[0][0]["reason"].startswith("needs 29 held-out operators to cover 90%")


def test_a_quantile_model_gets_its_own_interval_calibrated(tmp_path):
    settings = {"sensors": 16, "nodes": 16, "ood_nu": None, "burgers_share": 0}
    card = {"name": "heat-burgers", "settings": settings, "n_alpha": 48, "n_u": 1, "noise": 0.05}
    card |= {"n_validation": 16, "n_holdout": 1000, "n_test": 300}
    model = {"name": "sketched-kernel", "settings": {"loss": "pinball", "size": 48}}
    suite = {"datasets": [card], "models": [model], "bounds": ["band"]}
    row = mnobench.run(suite, out=tmp_path, workers=0).iloc[0]
    own = row.bounds[1]
    assert own["name"] == "band:own" and row["coverage_0.9"] - row["coverage_0.1"] < 0.7
    assert 0.785 < own["terms"]["test_coverage"] < 0.85

    fresh = mnobench.dataset(card | {"n_alpha": 1000}, seed=3).samples("train")
    saved = mnobench.load_model(row.model_path)
    low, high = saved.band(alpha=fresh.inputs.alpha, u=fresh.inputs.u, name="band:own")
    assert 0.79 < ((low <= fresh.y) & (fresh.y <= high)).double().mean() < 0.85
    one = fresh.inputs[:1]
    assert torch.autograd.gradcheck(
        lambda u: saved.band(alpha=one.alpha, u=u, name="band:own"),
        one.u.double().requires_grad_(),
        fast_mode=True,
    )
