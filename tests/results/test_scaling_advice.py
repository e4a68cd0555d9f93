"""The advice from the recorded sweep, against the recorded runs that followed it."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from mnobench.results.scaling.advice import Costs, advise
from mnobench.results.scaling.sweeps import find_sweeps
from mnobench.results.store import read_folders

REFERENCE = Path(__file__).parents[2] / "results" / "reference"


@pytest.mark.parametrize("operator", [100, 1000])
def test_the_advice_had_less_error_than_even_splits_on_fresh_data(operator):
    (sweep,) = find_sweeps(read_folders([REFERENCE / "scaling"]))
    costs = Costs(operator=operator, input=10, point=1)
    advice = advise(sweep.fit(), costs, noise=sweep.usual_noise, budget=40000)
    trials = read_folders([REFERENCE / "scaling-advice"])

    logs = {}
    for plan in (advice.best, *advice.others):
        cells = [c for c in trials if c.dataset == f"{operator}-{plan.name.replace(' ', '-')}"]
        assert {(c.n_alpha, c.n_u, c.n_x, c.noise) for c in cells} == {plan.design}
        logs[plan.name] = np.log([c.metrics["mse"] for c in sorted(cells, key=lambda c: c.seed)])
        print(f"\n{plan.name}: {plan.error.value:.3g} predicted", end=", ")
        print(f"{np.exp(logs[plan.name].mean()):.3g} measured", end="")
    for plan in advice.others:
        test = stats.ttest_rel(logs["advice"], logs[plan.name])
        print(f"\nadvice / {plan.name}: {np.exp((logs['advice'] - logs[plan.name]).mean()):.2f}")
        print(f"  95% interval {np.exp(test.confidence_interval()).round(2)}")
        assert test.statistic < 0
