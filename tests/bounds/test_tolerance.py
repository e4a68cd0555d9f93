"""`tolerance`, sampling until tight, and the certificates for shift and groups."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import mnobench
from known import native, operators
from mnobench import InputError, NumericalError
from mnobench.scoring.function import Function
from mnobench.scoring.trial import BoundView
from mnobench_bounds.formulas.means import Sample
from mnobench_bounds.formulas.quantiles import greatest_share, rows_needed, tolerance_limit
from mnobench_bounds.holdout import Holdout, HoldoutOOD, WorstGroup
from scaled import CARD, Scaled, solver

DELTA = 0.1


def off_by(size):
    """Its relative error is size x (factor - 1): uniform on [0, size], or twice that for ood."""
    return lambda inputs: solver(inputs) * (1 + size * (inputs.alpha[:, None] - 1))


def bounds_of(tmp_path, model, *bounds, delta=0.05, **card):
    frame = mnobench.evaluate(
        model, CARD | card, name="m", out=tmp_path, bounds=bounds, delta=delta
    )
    return {bound["name"]: bound for bound in frame.bounds[0]}


def value(bound):
    return 10 ** bound["log10_value"]


def tight(name="holdout", **settings):
    return {"name": name, "settings": {"tightness": 1.25, **settings}}


@pytest.mark.parametrize(("share", "k"), [(0.5, 2102), (0.9, 3719), (0.95, 3915), (0.999, 4096)])
def test_the_limit_is_the_binomial_order_statistic(share, k):
    values = np.random.default_rng(0).permutation(np.arange(1.0, 4097))[:, None]
    assert tolerance_limit(values, share, 0.05) == k == binom.ppf(0.95, 4096, share) + 1


@given(st.floats(0.3, 0.995), st.integers(1, 3), st.floats(0.005, 0.3))
def test_the_rows_needed_are_just_enough(share, width, delta):
    n = rows_needed(share, width, delta)
    assert tolerance_limit(np.ones((n, width)), share, delta) == 1
    assert n == 1 or tolerance_limit(np.ones((n - 1, width)), share, delta) is None
    assert greatest_share(n, width, delta) >= share - 1e-12


@pytest.mark.parametrize("width", [1, 8])
def test_it_fails_no_more_often_than_delta_unlike_wrong_versions(width):
    """All functions of an operator share one uniform error, so a limit t covers the share t."""
    rng, failures = np.random.default_rng(width), np.zeros(3)
    for _ in range(400):
        errors = rng.random((80, 1)).repeat(width, 1)
        pooled = tolerance_limit(errors.reshape(-1, 1), 0.9, DELTA)
        limits = tolerance_limit(errors, 0.9, DELTA), np.quantile(errors, 0.9), pooled
        failures += np.array(limits) < 0.9
    right, plain_quantile, pooled = failures / 400
    assert right <= DELTA and plain_quantile > 3 * DELTA
    assert width == 1 or pooled > 2 * DELTA


def test_tolerance_is_of_the_uncapped_error(tmp_path):
    bound = bounds_of(tmp_path, off_by(5), "tolerance", n_test=400)["tolerance"]
    errors = 5 * (mnobench.dataset(CARD).samples("holdout").inputs.alpha.flatten().sort()[0] - 1)
    assert value(bound) == pytest.approx(errors[int(binom.ppf(0.95, 300, 0.95))].item(), rel=1e-5)
    assert bound["measured_least"] < 4.75 == pytest.approx(bound["measured"], abs=0.15)
    assert (bound["quantity"], bound["loss"], bound["share"]) == ("quantile", "rel_l2", 0.95)


def test_tolerance_declines_with_the_number_that_it_needs(tmp_path):
    bound = bounds_of(tmp_path, off_by(1), "tolerance", n_holdout=58)["tolerance"]
    assert bound["reason"] == "needs 59 held-out operators to cover 95%, and there are 58"


def test_a_perfect_model_has_a_tolerance(tmp_path):
    assert value(bounds_of(tmp_path, solver, "tolerance")["tolerance"]) < 1e-6


def test_sampling_goes_on_until_it_is_tight_and_leaves_the_others_their_number(tmp_path):
    found = bounds_of(tmp_path, off_by(0.01), tight(), "tolerance")
    bound, n = found["holdout"], found["holdout"]["holdout_operators"]
    assert 0.005 <= value(bound) <= 1.25 * bound["terms"]["mean"]
    assert n == bound["terms"]["n"] == 4800 and found["tolerance"]["holdout_operators"] == 300
    # The blocks are the operators of one larger hold-out, and half of them would not do.
    at_once, half = (
        bounds_of(tmp_path, off_by(0.01), "holdout", n_holdout=count)["holdout"]
        for count in (n, n // 2)
    )
    assert value(at_once) == pytest.approx(value(bound), rel=1e-9)
    assert value(half) > 1.25 * half["terms"]["mean"]


def test_it_says_where_it_gave_up(tmp_path):
    bound = bounds_of(tmp_path, solver, tight(max_operators=1000))["holdout"]
    assert bound["holdout_operators"] == 1000
    assert any("`max_operators` is reached" in line for line in bound["assumptions"])


class Fragile(Scaled):
    def draw(self, request):
        if request.start or (request.split == "ood" and request.seed):
            raise NumericalError("the solver blew up")
        return super().draw(request)


def test_an_operator_that_the_card_never_asked_for_fails_no_run(tmp_path):
    found = bounds_of(tmp_path, solver, tight(), "holdout-ood", family=Fragile)
    assert found["holdout"]["holdout_operators"] == 300
    assert "blew up" in found["holdout"]["assumptions"][-2]
    assert found["holdout-ood"]["status"] == "skipped"


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"method": "kl"}, "needs `method: betting`"), ({"tightness": 1}, "greater than 1")],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        bounds_of(tmp_path, solver, tight(**settings))


def test_betting_holds_however_often_one_looks_and_a_fixed_limit_does_not():
    rng, failures = np.random.default_rng(0), np.zeros(2)
    counts = np.arange(20, 3000, 20)
    for _ in range(200):
        ones = (rng.random(3000) < 0.2).cumsum()[counts - 1]
        looks = [Sample(np.arange(2.0), np.array([n - k, k])) for n, k in np.c_[counts, ones][::3]]
        fixed = binom.cdf(ones, counts, 0.2) <= DELTA  # exact for one look
        failures += any(s.mean < 0.2 and s.refutes(0.2, DELTA) for s in looks), fixed.any()
    assert failures[0] <= 200 * DELTA and failures[1] > 200 * 3 * DELTA


def test_the_shifted_distribution_has_a_stream_of_its_own(tmp_path):
    data = mnobench.dataset(CARD)
    held = [mnobench.dataset(CARD, seed).held_out(ood=True).read() for seed in (0, 1, 2**32 - 1)]
    assert all(samples.inputs.alpha.min() >= 2 for samples in held)
    assert not any(torch.isin(s.ids, data.samples("ood").ids).any() for s in held)
    assert not torch.isin(held[0].ids, held[1].ids).any()

    frame = mnobench.evaluate(off_by(0.1), data, name="m", out=tmp_path, bounds=["holdout-ood"])
    (bound,) = frame.bounds[0]
    assert 0.15 <= value(bound) < 0.17 and bound["loss"] == "clipped_rel_l2@ood"
    assert bound["measured"] == pytest.approx(frame.ood_rel_l2[0])
    assert frame.certified[0] is None  # it is no limit for the test


GROUPS = {"low": {"factor": [1, 1.5]}, "high": {"factor": ["1.9", "2"]}}


def test_the_worst_group(tmp_path):
    found = bounds_of(tmp_path, off_by(0.2), tight("worst-group"), groups=GROUPS, n_test=400)
    bound, terms = found["worst-group"], found["worst-group"]["terms"]
    assert 0.19 <= value(bound) <= 1.25 * 0.195 and 0.05 <= terms["limit[low]"] < 0.08
    assert value(bound) == pytest.approx(terms["limit[high]"])
    assert bound["measured"] == terms["test[high]"] == pytest.approx(0.19, abs=0.005)
    assert terms["n[high]"] / terms["n"] == pytest.approx(0.1, abs=0.04)


def test_a_group_that_was_never_drawn_is_vacuous_and_other_groups_are_another_result(tmp_path):
    def run(groups):
        suite = {"datasets": [CARD | {"groups": groups}], "models": ["mean"]}
        frame = mnobench.run(suite | {"bounds": ["worst-group"]}, out=tmp_path, workers=0)
        return frame.bounds[0][0]

    assert run(None)["status"] == "skipped"
    bound = run(GROUPS | {"none": {"factor": 7}})
    assert bound["vacuous"] and bound["terms"]["n[none]"] == 0


@pytest.mark.parametrize(
    ("groups", "message"),
    [({"a": {"nu": 1}}, 'no parameter "nu". It has factor'), ({"a": {"factor": [2, 1]}}, "rising")],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        mnobench.dataset(CARD | {"groups": groups})


def test_limits_for_shift_and_groups_hold_and_the_usual_limit_would_not():
    """The estimators themselves, on a model that is wholly wrong above a factor."""

    def model(inputs):
        return solver(inputs) * (
            inputs.alpha[:, None] % 1 < 1 - 0.1 * inputs.alpha[:, None].floor()
        )

    groups = {"low": {"factor": [1, 1.5]}, "high": {"factor": [1.5, 2]}}
    first = mnobench.dataset(CARD | {"groups": groups, "n_test": 2, "n_holdout": 200})
    failures = np.zeros(3)
    for seed in range(30):
        data = type(first)(first.spec, seed, None)
        trial = BoundView(Function(model, data), data, DELTA)
        limits = [kind().estimate(trial).log10 for kind in (HoldoutOOD, WorstGroup, Holdout)]
        failures += np.array(limits) < math.log10(0.2)  # in ood and in the high group alike
    assert max(failures[:2]) <= 30 * DELTA and failures[2] > 15


def test_a_file_needs_samples_of_the_shifted_distribution(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "train.npz", **native(*operators(rng, 200)))
    np.savez(tmp_path / "ood.npz", **native(*operators(rng, 400, nu=(0.5, 1))))

    def run(**settings):
        settings |= {"path": tmp_path / "train.npz", "independent": True}
        card = {"family": "file", "settings": settings}
        frame = mnobench.evaluate(
            lambda inputs: inputs.u.tanh() / 2,
            card | {"n_test": 1000},
            name="m",
            trained_on="nothing",
            out=tmp_path,
            bounds=["holdout", "holdout-ood"],
        )
        return frame, *frame.bounds[0]

    plain, usual, absent = run()
    assert "`ood_path`" in absent["reason"]
    frame, same, bound = run(ood_path=tmp_path / "ood.npz")
    _, u, y = operators(rng, 20_000, nu=(0.5, 1))
    errors = np.linalg.norm(np.tanh(u) / 2 - y, axis=2) / np.linalg.norm(y, axis=2)
    assert 1 <= value(bound) / np.minimum(errors, 1).mean() < 1.15
    assert bound["holdout_operators"] == 200 and frame.ood_rel_l2[0] > frame.rel_l2[0]
    assert value(same) == value(usual) and plain.rel_l2[0] == frame.rel_l2[0]
    # Of the card's own file, only the 40 operators of its test count, and half are held out.
    assert run(ood_path=tmp_path / "train.npz")[2]["holdout_operators"] == 20
