"""Intervals cover the true mean error, also on a small test of skewed errors."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import mnobench
from made_up import cell, folder_of
from mnobench.results.boards import Row
from mnobench.results.report import Format, render
from mnobench.results.scaling.law import Design
from mnobench.results.scaling.sweeps import find_sweeps
from mnobench.results.store import read_record
from mnobench.results.uncertainty.differences import difference

REFERENCE = Path(__file__).parents[2] / "results" / "reference"
BLANK = cell(bounds=[], examples=[], history=[])
DRAWS = {
    "lognormal, sigma 0.5": lambda rng, size: rng.lognormal(0, 0.5, size),
    "lognormal, sigma 1": lambda rng, size: rng.lognormal(0, 1, size),
    "lognormal, sigma 1.5": lambda rng, size: rng.lognormal(0, 1.5, size),
    "Pareto, index 3": lambda rng, size: 1 + rng.pareto(3, size),
    "Pareto, index 2": lambda rng, size: 1 + rng.pareto(2, size),
}


@cache
def real_errors(pattern):
    """Each model's errors on its held-out operators, where there are many and few are capped."""
    bounds = (read_record(file).certificate for file in sorted(REFERENCE.glob(pattern)))
    errors = (bound.losses.limits()[1] for bound in bounds if bound and bound.losses)
    return [each for each in errors if len(each) >= 256 and (each >= 1).mean() < 0.01]


def row(errors, **fields):
    figures = {
        "metrics": {"rel_l2": errors.mean()},
        "stderr": {"rel_l2": errors.std(ddof=1) / len(errors) ** 0.5} if errors[1:].size else {},
        "n_test": len(errors),
    }
    return Row(model="m", cells=[BLANK.model_copy(update=figures | fields)], metric="rel_l2")


def coverage(populations, size, tests):
    """The share of tests whose interval holds the mean of the population that they came from."""
    rng, held = np.random.default_rng(size), []
    for errors in populations:
        low, high = np.array([row(test).interval for test in rng.choice(errors, (tests, size))]).T
        held.append(((low <= errors.mean()) & (errors.mean() <= high)).mean())
    return np.array(held)


def population(name):
    return DRAWS[name](np.random.default_rng(0), 200_000)


@pytest.mark.parametrize("size", [2, 12, 24])
def test_the_interval_covers_about_95_in_100_on_a_small_test(size):
    skewed = coverage([*map(population, DRAWS)], size, 500)
    assert skewed.min() > 0.89 and 0.94 < skewed.mean() < 0.985
    assert 0.95 < coverage(real_errors("full/records/*.mno.0.json"), size, 100).mean() < 0.985


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 12, 24, 100])
def test_the_manuals_table_of_coverage(size):
    found = {name: coverage([population(name)], size, 20_000)[0] for name in DRAWS}
    real = real_errors("*/records/*.0.json")
    for name, each in (("real", real), ("real, squared", [errors**2 for errors in real])):
        shares = coverage(each, size, 400)
        found |= {name: shares.mean(), f"{name}, worst tenth": np.quantile(shares, 0.1)}
    print(size, len(real), {name: f"{share:.1%}" for name, share in found.items()})
    assert found["real"] > 0.95 and found["real, squared"] > 0.92


def test_a_large_test_has_the_usual_interval():
    errors = np.random.default_rng(0).lognormal(0, 0.5, 20_000)
    half = 1.96 * errors.std() / len(errors) ** 0.5
    assert np.abs(row(errors).interval - errors.mean()) == pytest.approx([half, half], rel=0.05)


def test_a_metric_with_both_signs_gets_students_interval():
    low, high = row(np.array([-1, 1.2])).interval
    assert (low, high) == pytest.approx((0.1 - 12.706 * 1.1, 0.1 + 12.706 * 1.1), rel=1e-3)


def seeded(errors, **fields):
    cells = [row(errors, seed=seed, **fields).cells[0] for seed in range(3)]
    return Row(model="m", cells=cells, metric="rel_l2")


@pytest.mark.parametrize("sizes", [(2, 2), (12, 12), (12, 200)])
def test_models_with_one_true_error_seldom_differ_beyond_noise(sizes):
    rng, errors = np.random.default_rng(0), population("lognormal, sigma 1")
    pairs = ([seeded(rng.choice(errors, size)) for size in sizes] for _ in range(400))
    assert sum(difference(*pair).verdict != "within noise" for pair in pairs) <= 20


def test_no_interval_is_drawn_where_the_noise_of_the_test_is_unknown():
    single, other = seeded(np.array([0.1])), seeded(np.array([0.5]))
    assert single.interval is None and "95% interval:" not in render(single.cells, Format.html)
    found = difference(single, other)
    assert (found.verdict, found.interval) == ("within noise", "-")
    low, high, shorter = (seeded(np.full(n, e), stderr={}) for n, e in ((9, 1), (9, 5), (8, 5)))
    assert low.interval is None
    assert [difference(low, base).verdict for base in (high, shorter)] == ["lower", "within noise"]


@pytest.mark.parametrize(
    ("fields", "status"), [({}, 1), ({"n_test": 12}, 0), ({"n_test": 12, "stderr": {}}, 2)]
)
def test_the_gate_counts_the_noise_of_tests_that_differ(cli, tmp_path, fields, status):
    for name, error, own in (("base", 0.1, {}), ("new", 0.12, fields)):
        folder_of([cell(error=error, seed=seed, **own) for seed in range(3)], tmp_path / name)
    assert cli("compare", "base", "new")[0] == status


def test_a_scaling_law_is_no_surer_of_its_level_than_the_test():
    errors = np.random.default_rng(0).lognormal(0, 1, 12)
    rows = [row(errors / n**0.5, n_alpha=n) for n in (4, 8, 16, 32, 64, 128)]
    (sweep,) = find_sweeps([each.cells[0] for each in rows], "rel_l2")
    law = sweep.fit()  # it fits exactly, so only the test is in doubt
    for found in (law.predict(Design(128, 4, 9)), law.limit(128)):
        assert (found.low, found.high) == pytest.approx(rows[-1].interval, rel=1e-2)


def test_the_jackknife_of_a_smooth_metric_agrees_with_the_delta_method(tmp_path):
    data = mnobench.dataset({"name": "heat-burgers", "n_alpha": 4, "n_test": 48})
    metrics = ["fourier", "max_error"]
    mnobench.evaluate(lambda i: 0 * i.u, data, name="m", out=tmp_path, metrics=metrics, bounds=[])
    stderr = read_record(next(tmp_path.glob("records/*.json"))).stderr
    squares = data.samples("test").y.double().square().mean((1, 2, 3)).numpy()
    expected = squares.std(ddof=1) / 48**0.5 / (2 * squares.mean() ** 0.5)
    assert stderr["fourier"] == pytest.approx(expected, rel=0.02) and "max_error" not in stderr
