import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnobench.results.bounds.ranking import rank_bounds
from mnobench.storage.records import BoundRecord, Record
from support import run, small_suite


def cell(model, log10, gap, *, seed=0, train=0.0, architecture="net", others=()):
    bound = BoundRecord(
        name="b", loss="l", log10_value=log10, measured=train + gap, measured_train=train
    )
    return Record(
        dataset="d",
        model=str(model),
        architecture=architecture,
        seed=seed,
        parameters=10,
        bounds=[bound, *others],
    )


def ranked(cells, bound="b"):
    return next(ranking for ranking in rank_bounds(cells) if ranking.bound == bound)


def concordance(first, second):
    pairs = itertools.combinations(zip(first, second, strict=True), 2)
    return np.mean([np.sign((a - c) * (b - d)) for (a, b), (c, d) in pairs])


@given(order=st.permutations(range(5)), log10=st.sampled_from([-3, 298, 1e5]))
def test_tau_and_p_by_brute_force_at_any_magnitude(order, log10):
    found = ranked([cell(i, log10 + i, gap, train=2.0**-20) for i, gap in enumerate(order)])
    tau = concordance(range(5), order)
    null = [abs(concordance(range(5), other)) for other in itertools.permutations(range(5))]
    assert found.tau == found.tau_cells == pytest.approx(tau)
    assert found.p == pytest.approx(np.mean(np.array(null) >= abs(tau) - 1e-9))


def test_a_bound_gets_no_credit_for_its_training_loss():
    slacks, gaps, trains = (0.03, 0.01, -0.01), (0.01, 0.02, 0.03), (0.1, 0.2, 0.3)
    cells = [cell(i, math.log10(trains[i] + slacks[i]), gaps[i], train=trains[i]) for i in range(3)]
    assert ranked(cells).tau == -1


def test_seeds_are_ranked_apart_and_do_not_count_as_models():
    cells = [cell(i, i - s / 10, i + s / 10, seed=s) for i in range(4) for s in range(5)]
    found = ranked(cells)
    assert (found.models, found.tau, found.tau_seeds) == pytest.approx((4, 1, -1))
    assert found.p == pytest.approx(2 / 24)
    assert found.tau_cells == pytest.approx((150 - 40) / 190)


def test_complexities_count_but_calculators_and_constants_do_not():
    def others(i):
        floor = BoundRecord(name="floor", kind="calculator", log10_value=i)
        signs = BoundRecord(name="signs", quantity="rademacher", log10_value=-i, measured=-i)
        return floor, signs, BoundRecord(name="skipped", status="skipped")

    found = rank_bounds([cell(i, i, i, others=others(i)) for i in range(3)])
    assert {r.bound: r.tau for r in found} == {"b": 1, "signs": -1, "(parameters)": None}


def test_architectures_are_ranked_apart_and_together():
    cells = [cell(i, i, i % 3 - 10 * (i // 3), architecture="ab"[i // 3]) for i in range(6)]
    found = {r.architecture: r.tau for r in rank_bounds(cells) if r.bound == "b"}
    assert found == pytest.approx({"a": 1, "b": 1, "all": (6 - 9) / 15})


def test_the_command_on_a_run(cli, tmp_path):
    models = [{"name": f"w{w}", "architecture": "mno", "settings": {"width": w}} for w in (2, 4, 8)]
    cells = run(small_suite(models=models, bounds=["covering"]), tmp_path / "out")
    bounds = [c.bounds[0] for c in cells]
    assert [2 * b.measured_train for b in bounds] == [b.terms["train"] for b in bounds]
    gaps = [b.measured - b.measured_train for b in bounds]
    found = json.loads(cli("ranking", tmp_path / "out", "--json")[1])[0]
    assert found["tau"] == pytest.approx(concordance([b.log10_value for b in bounds], gaps))
    assert "covering:expectation" in cli("ranking", tmp_path / "out")[1]

    run(small_suite(), tmp_path / "one")
    status, _, errors = cli("ranking", tmp_path / "one")
    assert status == 2
    assert "3 or more models" in errors
