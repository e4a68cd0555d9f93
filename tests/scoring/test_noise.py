"""A card's `test_noise`."""

import numpy as np
import pytest

import mnobench
from mnobench.api import InputError
from mnobench.results.frame import cell_rows
from mnobench.results.report import Format, render
from support import SMALL, run, small_suite


def test_the_noise_is_a_share_of_each_channels_spread(tmp_path):
    u = 5 + np.random.default_rng(0).normal(size=(400, 50, 2)) * [1, 100]
    np.savez(tmp_path / "same.npz", u=u, y=u + 1)
    arrays = {key: {"key": key, "axes": "sample x channel"} for key in "uy"}
    card = {"family": "file", "settings": {"path": str(tmp_path / "same.npz"), **arrays}}
    card["test_noise"] = [0.1, 0.01]
    row = mnobench.evaluate(lambda i: i.u + 1, card, bounds=[], trained_on="nothing").iloc[0]
    assert [row["mse@noise=0.01"], row["mse@noise=0.1"]] == pytest.approx([0.5, 50], rel=0.15)
    assert row["mse"] < 1e-9


def test_it_scores_the_same_fit_and_every_model_gets_the_same_noise(tmp_path):
    models = ["mean", "kernel", {"name": "twin", "architecture": "kernel"}]
    clean = run(small_suite(models=models, bounds=[]), tmp_path / "clean")
    card = {"name": "green", **SMALL, "test_noise": [0.5]}
    mean, kernel, twin = records = run(
        small_suite(datasets=[card], models=models, bounds=[]), tmp_path
    )
    assert [(r.dataset_id, r.metrics, r.fit_seconds) for r in records] == [
        (r.dataset_id, r.metrics, r.fit_seconds) for r in clean
    ]
    assert mean.noisy[0].metrics == mean.metrics
    assert kernel.noisy == twin.noisy
    noisy = cell_rows(records)[1][1]["rel_l2@noise=0.5"]
    assert noisy == kernel.noisy[0].metrics["rel_l2"] > kernel.metrics["rel_l2"]
    growth = render(records, Format.table).partition("how many times the error grows")[2]
    assert f"{noisy / kernel.metrics['rel_l2']:.2f}" in growth
    assert "Error against noise" in render(records, Format.html)


def test_without_an_input_function_the_parameters_get_the_noise(tmp_path):
    alpha = np.random.default_rng(0).normal(size=(2000, 2)) * [1, 10]
    np.savez(tmp_path / "study.npz", alpha=alpha, y=3 * alpha[:, :1])
    arrays = {key: {"key": key, "axes": "sample channel"} for key in ("alpha", "y")}
    settings = {"path": str(tmp_path / "study.npz"), **arrays}
    card = {"family": "file", "settings": settings, "test_noise": 0.1}
    keys = {"bounds": [], "trained_on": "nothing"}
    frame = mnobench.evaluate(lambda inputs: 3 * inputs.alpha[:, None, :, :1], card, **keys)
    assert frame["mse@noise=0.1"].item() == pytest.approx(0.09, rel=0.3)


@pytest.mark.parametrize("level", [0, -0.1, "much", [0.1] * 17])
def test_a_level_that_is_no_share_is_refused(tmp_path, level):
    with pytest.raises(InputError, match="test_noise"):
        run(small_suite(datasets=[{"name": "green", "test_noise": level}]), tmp_path)
