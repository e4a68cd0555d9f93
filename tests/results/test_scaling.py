"""Planted laws, whose exponents and best designs are known."""

import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnobench import NotApplicable
from mnobench.results.scaling.advice import MAX_EXTRAPOLATION, Costs, advise
from mnobench.results.scaling.law import Design, Law
from mnobench.results.scaling.sweeps import find_sweeps
from mnobench.results.store import write_cell
from mnobench.storage.records import Record
from mnobench_bounds.formulas.covers import ws_theorem
from support import SMALL, run, small_suite

EXPONENTS = {"operators": 1.5, "inputs": 1.0, "points": 0.7, "noise": 0.9}
GRID = [
    *(Design(*n, 0.1) for n in itertools.product([4, 12, 36, 108], [4, 16, 64], [4, 16, 64])),
    *(Design(*n) for n in itertools.product([12, 108], [16], [4, 64], [0, 0.3])),
]
COSTS = ("--cost-operator", 100, "--cost-input", 10, "--cost-point", 1)


def truth(n_alpha, n_u, n_x, noise):
    total = n_alpha * n_u * n_x
    sampling = 0.3 * n_alpha**-1.5 + 0.5 / (n_alpha * n_u) + 0.4 * total**-0.7
    return 2e-4 + sampling + 100 * noise**2 * total**-0.9


def planted(seed=0, *, seeds=4, scatter=0.15, luck=0.0, designs=GRID, law=truth):
    """`luck` is shared by all designs with the same seed and operators, as in a real sweep."""
    rng, errors = np.random.default_rng(seed), {design: {} for design in designs}
    for s in range(seeds):
        shared = {n: rng.normal(0, luck) for n in sorted({d.n_alpha for d in designs})}
        for d in designs:
            errors[d][s] = law(*d) * math.exp(rng.normal(0, scatter) + shared[d.n_alpha])
    return errors


def records(errors, name="toy", model="net", **card):
    return [
        Record(
            dataset=f"{name}[{','.join(f'{k}={v}' for k, v in design._asdict().items())}]",
            model=model,
            seed=seed,
            metrics={"mse": error, "rel_l2": math.sqrt(error)},
            settings={"dataset": {"points": "iid", **card}},
            **design._asdict(),
        )
        for design, by_seed in errors.items()
        for seed, error in by_seed.items()
    ]


def folder(path, cells):
    for cell in cells:
        write_cell(path, cell, None)
    return path


@pytest.fixture(scope="module")
def exact():
    return Law(planted(scatter=0))


def coverage(repeats, **keys):
    """How often each interval holds the truth, and how often all of them are given."""
    beyond, hits = Design(400, 100, 100, 0.1), []
    for seed in range(repeats):
        law = Law(planted(seed, **keys))
        pairs = [(law.exponent(term), EXPONENTS[term.name]) for term in law.terms]
        pairs += [(law.predict(beyond), truth(*beyond)), (law.limit(4), 2e-4 + 0.3 / 8)]
        hits.append([e.low <= true <= e.high if e else np.nan for e, true in pairs])
    return np.nanmean(hits, axis=0), np.isfinite(hits).all(1).mean()


def test_exact_errors_give_the_exact_law(exact):
    found = {term.name: exact.exponent(term).value for term in exact.terms}
    assert found == pytest.approx(EXPONENTS, rel=1e-4)
    assert exact.predict(Design(999, 3, 500, 0.2)).value == pytest.approx(truth(999, 3, 500, 0.2))
    assert exact.limit(16).value == pytest.approx(2e-4 + 0.3 / 64)
    assert exact.unreliable is None


SETTINGS = [{"seeds": 1}, {"seeds": 4}, {"seeds": 4, "scatter": 0.05, "luck": 0.1}]


@pytest.mark.parametrize("keys", SETTINGS, ids=str)
def test_intervals_hold_planted_exponents(keys):
    rates, given = coverage(40, **keys)
    assert rates.mean() >= 0.9
    assert rates.min() >= 0.8  # 40 repeats are few; the slow test is the sharp one
    assert given >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("keys", SETTINGS, ids=str)
def test_coverage_is_near_the_stated_confidence(keys):
    rates, given = coverage(400, **keys)
    print(keys, rates, given)
    assert rates.min() >= 0.91
    assert given >= 0.9


def test_intervals_are_narrow_enough_to_tell_the_exponents_apart():
    law = Law(planted())
    operators, inputs, points, _ = map(law.exponent, law.terms)
    assert points.high < inputs.value < operators.low


def test_a_size_without_effect_has_no_exponent():
    law = Law(planted(law=lambda a, u, x, s: 1e-3 + 1 / a))
    operators, *others = map(law.exponent, law.terms)
    assert operators.low < 1 < operators.high
    assert others == [None] * 3


def test_shared_points_leave_an_error_that_more_functions_do_not_remove():
    designs = [d for d in GRID if d.noise == 0.1 and d.n_u == 4]
    errors = planted(scatter=0, designs=designs, law=lambda a, u, x, s: 1 / a + x**-2.0)
    (sweep,) = find_sweeps(records(errors, points="shared"))
    law = sweep.fit()
    found = {term.name: law.exponent(term).value for term in law.terms}
    assert found == pytest.approx({"operators": 1, "nodes": 2}, rel=1e-3)
    advice = advise(law, Costs(operator=1, input=0, point=0), noise=0.1)
    assert (advice.best.design, advice.capped) == (Design(216, 4, 64, 0.1), ["n_x"])


@given(
    costs=st.tuples(st.integers(1, 300), st.integers(0, 30), st.sampled_from([0, 0.1, 1])),
    budget=st.integers(2000, 30000),
)
def test_the_advice_is_the_best_design_by_brute_force(exact, costs, budget):
    costs = Costs(operator=costs[0], input=costs[1], point=costs[2])
    advice = advise(exact, costs, noise=0.1, budget=budget)
    least = math.inf
    n_u, n_x = np.meshgrid(*[np.arange(4.0, 64 * MAX_EXTRAPOLATION + 1)] * 2)
    for n_alpha in range(4, 108 * MAX_EXTRAPOLATION + 1):
        if (within := costs.of((n_alpha, n_u, n_x)) <= budget + 1e-9).any():
            n_u, n_x = n_u[within], n_x[within]
            least = min(least, truth(n_alpha, n_u, n_x, 0.1).min())
    assert truth(*advice.best.design) == pytest.approx(least, rel=1e-4)
    assert all(plan.cost <= budget + 1e-6 for plan in (advice.best, *advice.others))


def test_even_splits_are_even(exact):
    advice = advise(exact, Costs(operator=100, input=10, point=1), noise=0.1, budget=39000)
    assert {plan.name: plan.design[:3] for plan in advice.others} == {
        "equal spending": (130, 10, 10),
        "equal counts": (30, 30, 30),
    }


def test_advice_keeps_what_one_has(exact):
    costs, have = Costs(operator=100, input=10, point=1), (8, 64, 16)
    advice = advise(exact, costs, noise=0.1, have=have)
    assert advice.budget == 2 * 8 * (100 + 64 * 26)
    assert all(a >= b for a, b in zip(advice.best.design[:3], have, strict=True))
    only = {plan.name: plan.design[:3] for plan in advice.others}
    assert (only["only n_alpha"], only["only n_x"]) == ((16, 64, 16), (8, 64, 43))


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"law": lambda a, u, x, s: 1.0}, "explains"),
        ({"law": lambda a, u, x, s: 1.0, "scatter": 0}, "explains"),
        ({"law": lambda a, u, x, s: a * u}, "explains"),
        ({"law": lambda a, u, x, s: (a * u * x) ** -1.5, "scatter": 1.6}, "scatter"),
        (
            {"law": lambda a, u, x, s: 1 / (a * u * x) + a * u * x / 1e10},
            "without the largest designs",
        ),
    ],
)
def test_a_poor_fit_is_not_extrapolated(keys, reason):
    with pytest.raises(NotApplicable, match=reason):
        advise(Law(planted(**keys)), Costs(operator=1, input=1, point=1), noise=0.1)


def test_sizes_that_only_moved_together_are_not_traded_against_each_other():
    designs = [Design(n, n, 8) for n in (4, 6, 8, 12, 16, 24, 32, 48, 64)]
    law = Law(planted(designs=designs, scatter=0.1, law=lambda a, u, x, s: 1 / (a * u)))
    with pytest.raises(NotApplicable, match="do not vary independently"):
        advise(law, Costs(operator=100, input=1, point=0), noise=0)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"noise": 0.5}, "outside the sweep"),
        ({"noise": 0.1, "budget": 10}, "4 x 4 x 4 costs 84"),
        ({"noise": 0.1, "have": (1000, 4, 4)}, "covers 4 to 432"),
    ],
)
def test_no_advice_beyond_the_sweep(exact, keys, reason):
    with pytest.raises(NotApplicable, match=reason):
        advise(exact, Costs(operator=1, input=1, point=1), **keys)


def test_sweeps_join_entries_but_not_models_or_other_data():
    parts = [planted(seeds=1, designs=designs) for designs in (GRID[:20], GRID[20:])]
    cells = records(parts[0], "a") + records(parts[1], "b") + records(parts[0], "a", model="other")
    cells += records(parts[1], "c", outliers=0.1)
    cells.append(cells[0].model_copy(update={"seed": 1, "status": "failed", "metrics": {}}))
    found = [(s.dataset, s.model, len(s.cells), s.failed) for s in find_sweeps(cells)]
    assert found == [("a, b", "net", 44, 1), ("a", "other", 20, 0), ("c", "net", 24, 0)]


def test_the_command_on_a_planted_law(cli, tmp_path):
    out = folder(tmp_path / "out", records(planted(seeds=3, scatter=0.02))[1:])  # one is missing
    status, text, _ = cli("scaling", out, *COSTS, "--have", "8 x 16 x 16")
    assert status == 0
    assert "only n_u" in text
    assert max(map(len, text.splitlines())) <= 100
    for metric, power in (("mse", 1), ("REL_L2", 2)):
        (found,) = json.loads(cli("scaling", out, *COSTS, "--metric", metric, "--json")[1])
        exponents = {t["name"]: t["exponent"]["value"] for t in found["fit"]["terms"][1:]}
        assert exponents == pytest.approx(EXPONENTS, rel=0.05)
        best = found["advice"]["best"]
        assert best["error"]["value"] ** power == pytest.approx(truth(**best["design"]), rel=0.1)


def test_the_command_sets_a_run_beside_the_theorem(cli, tmp_path):
    card = {"name": "green", **SMALL, "n_alpha": [16, 32], "n_x": 8, "noise": 0.01}
    model = {"name": "mno", "settings": {"width": 4}}
    suite = small_suite(datasets=[card], models=[model], bounds=["covering"])
    cell = run(suite, tmp_path / "out")[0]
    (found,) = json.loads(cli("scaling", tmp_path / "out", "--json")[1])
    assert (found["fit"], found["declined"][:19]) == (None, "needs three or more")
    trends = {trend["name"]: trend for trend in found["trends"]}
    assert trends["measured mse"]["first"] == cell.metrics["mse"]
    assert trends["covering:floor resolution"]["slopes"] == {"n_alpha": pytest.approx(-1)}
    terms = cell.bounds[0].terms
    expected = ws_theorem(
        D=terms["D"],
        ln_kappa_Lambda=terms["ln_kappa"] + terms["ln_Lambda"],
        beta=math.sqrt(cell.bounds[0].ceiling) / 2,
        sigma=0.01,
        eps=0,
        n_alpha=16,
        n_u=4,
        n_x=8,
    )
    assert trends["covering:floor"]["first"] == pytest.approx(expected["repaired"])
    assert "No law was fitted" in cli("scaling", tmp_path / "out")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "Expected a sweep"),
        (("--budget", 5, "--cost-input", 1), "needs --cost-operator, --cost-point"),
        ((*COSTS, "--budget", "nan"), "--budget: expected"),
        ((*COSTS, "--noise", -1), "--noise: expected"),
        ((*COSTS, "--have", "4,4"), "--have: expected three sizes"),
        (("--cost-operator", 0, "--cost-input", 0, "--cost-point", 0), "one cost above 0"),
    ],
)
def test_bad_input(cli, tmp_path, options, message):
    out = folder(tmp_path / "out", records(planted(designs=GRID[:1])))
    status, text, errors = cli("scaling", out, *options)
    assert (status, text, errors.count("\n")) == (2, "", 1)
    assert message in errors
