import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import rel_entr

from mnobench.betting import log_wealth
from mnobench_bounds.formulas.logs import Ledger, grid_cost, ln_count
from mnobench_bounds.formulas.means import Sample, holdout, kl_inverse
from mnobench_bounds.formulas.pac_bayes import ln_confidence, pac_bayes_draw, pac_bayes_gibbs

METHODS = ["betting", "kl", "bernstein"]
losses = st.lists(st.floats(0, 1), min_size=1, max_size=30)


def test_without_errors_the_kl_limit_has_a_closed_form():
    assert Sample.of([0.0] * 50).kl(0.05) == pytest.approx(1 - 0.05 ** (1 / 50))


@pytest.mark.parametrize("method", METHODS)
def test_exact_failure_rates_on_coin_flips_stay_below_delta(method):
    n, delta = 40, 0.1
    ones = np.arange(n + 1)
    limits = np.array([getattr(Sample.of([1] * k + [0] * (n - k)), method)(delta) for k in ones])
    # The rate of failure peaks where the true mean is just above a limit.
    rates = [stats.binom.pmf(ones, n, p)[limits < p].sum() for p in limits[limits < 0.999] + 1e-9]
    assert 0 < max(rates) <= delta


@pytest.mark.parametrize("method", ["betting", "kl"])
@given(values=losses)
def test_a_limit_is_above_the_mean_and_rises_with_the_confidence(method, values):
    limit = getattr(Sample.of(values), method)
    assert np.mean(values) - 1e-12 <= limit(0.2) <= limit(0.01) <= 1


def test_counts_stand_for_repeated_values():
    assert holdout(values=[0.1, 0.4], counts=[3, 2]) == pytest.approx(
        holdout(values=[0.1, 0.4, 0.1, 0.4, 0.1])
    )


@pytest.mark.parametrize("seed", range(3))
def test_4096_operators_certify_an_error_of_one_percent_within_15_percent(seed):
    values = np.random.default_rng(seed).lognormal(0, 0.47, 4096)
    values *= 0.01 / values.mean()
    assert Sample.of(values).betting(0.05) < 0.011


@given(q=st.floats(0, 0.9), budget=st.floats(1e-6, 1))
def test_kl_inverse_spends_the_budget(q, budget):
    p = kl_inverse(q, budget)
    assert p > q
    assert rel_entr(q, p) + rel_entr(1 - q, 1 - p) == pytest.approx(budget, rel=1e-6)


@pytest.mark.parametrize("n", [1, 2, 7, 100])
def test_the_pac_bayes_moment_is_at_most_twice_the_root_of_n(n):
    ones, p = np.arange(n + 1), 0.3
    divergence = rel_entr(ones / n, p) + rel_entr(1 - ones / n, 1 - p)
    moment = stats.binom.pmf(ones, n, p) @ np.exp(n * divergence)
    assert math.log(moment) <= ln_confidence(n, 1.0) + 1e-12


def test_the_density_ratio_and_its_mean_agree_with_scipy():
    w0, mean, sigma, w = [1.0, -2.0], [1.3, -2.1], [0.1, 0.4], [1.2, -1.5]
    got = pac_bayes_draw(w0=w0, sigma0=0.3, mean=mean, sigma=sigma, w=w, train_loss=0.1, n=99)
    posterior, prior = stats.norm(mean, sigma), stats.norm(w0, 0.3)
    assert got["ln_density_ratio"] == pytest.approx((posterior.logpdf(w) - prior.logpdf(w)).sum())
    draws = posterior.rvs((100_000, 2), random_state=0)
    ratios = (posterior.logpdf(draws) - prior.logpdf(draws)).sum(1)
    assert got["KL"] == pytest.approx(ratios.mean(), abs=4 * stats.sem(ratios))


def test_with_endless_draws_the_randomised_bound_is_that_of_maurer():
    risk = pac_bayes_gibbs(mc_loss=0, draws=10**15, KL=3, n=100, delta=0.1)["risk"]
    assert risk == pytest.approx(1 - math.exp(-(3 + math.log(400)) / 100))


def test_the_costs_of_all_roundings_are_a_union_bound():
    assert sum(math.exp(-grid_cost(j)) for j in range(-5000, 5001)) == pytest.approx(0.75, 1e-3)


@given(st.lists(st.floats(-15, 2000), max_size=5))
def test_a_ledger_rounds_up_by_less_than_a_step_and_charges_for_each_norm(logs):
    ledger = Ledger()
    assert all(-1e-12 <= ledger(value) - value < math.log(2) / 4 + 1e-12 for value in logs)
    steps = [math.ceil(value / (math.log(2) / 4)) for value in logs]
    assert ledger.cost == pytest.approx(sum(map(grid_cost, steps)))
    assert math.isfinite(ledger(-math.inf))


@given(st.floats(1e-3, 1e30))
def test_a_count_is_never_below_what_it_counts(x):
    assert math.log(max(1, x)) - 1e-12 <= ln_count(math.log(x)) <= math.log1p(x) + 1e-12


@given(st.lists(st.tuples(st.floats(-1, 3), st.integers(1, 4)), max_size=8))
def test_the_wealth_is_that_of_eight_bettors_who_play_in_turn(rounds):
    gains = [gain for gain, count in rounds for _ in range(count)]
    wealth = sum(math.prod(1 + 0.99 / 2**k * g for g in gains) / 2 ** (k + 1) for k in range(8))
    assert log_wealth(gains) == pytest.approx(math.log(wealth))
    assert log_wealth([g for g, _ in rounds], [n for _, n in rounds]) == pytest.approx(
        math.log(wealth)
    )
