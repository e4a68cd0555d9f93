import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mnobench.results.compare.gate import Gate, compare
from mnobench.results.compare.pairs import Pair
from mnobench.results.store import write_cell
from mnobench.results.uncertainty.seeds import rise
from mnobench.storage.records import BoundRecord, Record
from support import run, small_suite

ERRORS = (0.010, 0.011, 0.009, 0.0105, 0.0095)


def seeds(errors=ERRORS, *, times=1.0, certified=0.02, delta=0.05, first=0, **fields):
    def certificate(value):
        keys = {"kind": "certificate", "quantity": "risk", "loss": "clipped_rel_l2"}
        return BoundRecord(name="holdout", log10_value=math.log10(value), delta=delta, **keys)

    limits = np.broadcast_to(certified or 0, len(errors))
    defaults = {"dataset": "d", "model": "m", "parameters": 1000, "test_fingerprint": [1.0, 2.0]}
    return [
        Record(
            seed=seed,
            **defaults
            | {"metrics": {"rel_l2": error * times}, "bounds": [certificate(c)] if c else []}
            | fields,
        )
        for seed, (error, c) in enumerate(zip(errors, limits, strict=True), start=first)
    ]


@pytest.fixture
def gate(cli, tmp_path):
    def call(base, new, *options):
        for name, records in (("base", base), ("new", new)):
            (tmp_path / name / "records").mkdir(parents=True, exist_ok=True)
            for record in records:
                write_cell(tmp_path / name, record, None)
        status, output, errors = cli("compare", "base", "new", *options)
        return status, " ".join((output or errors).split())

    return call


def trip_rate(runs, *, rises=(1.0,) * 10, spreads=(0.1,) * 10, n=5, correlation=0.0, collapsed=0):
    """The share of simulated pairs of runs on which the default gate trips."""
    rng, trips, records = np.random.default_rng(0), 0, seeds([1.0] * n)

    def copies(errors, certified):
        """As `seeds` gives them, without the time that validation takes."""
        bounds = (
            records[0].bounds[0].model_copy(update={"log10_value": math.log10(c)})
            for c in certified
        )
        return [
            record.model_copy(update={"metrics": {"rel_l2": error}, "bounds": [bound]})
            for record, error, bound in zip(records, errors.tolist(), bounds, strict=True)
        ]

    for _ in range(runs):
        pairs = []
        for factor, spread in zip(rises, spreads, strict=True):
            first, other = rng.normal(size=(2, n))
            second = correlation * first + math.sqrt(1 - correlation**2) * other
            errors = [0.01 * np.exp(spread * first), 0.01 * factor * np.exp(spread * second)]
            errors[1][: collapsed * (not pairs)] = 1
            # Certificates have noise of their own, so that they are further chances of an alarm.
            base, new = (copies(e, 0.1 * np.exp(spread * rng.normal(size=n))) for e in errors)
            pairs.append(Pair(dataset="d", model="m", base=base, new=new))
        trips += bool(compare(pairs, Gate()).tripping)
    return trips / runs


ONE_RISE = (1.5,) + (1.0,) * 9
SCENARIOS = {
    "no change": ({}, 0, 0.05),
    "one cell up 50%": ({"rises": ONE_RISE}, 0.9, 1),
    "6 seeds": ({"n": 6}, 0, 0.05),
    **{f"{k} of 6 seeds collapsed": ({"n": 6, "collapsed": k}, 0.99, 1) for k in (1, 2, 3)},
    "6 seeds, 50% spread": ({"n": 6, "spreads": (0.5,) * 10}, 0, 0.05),
    "one cell up 50%, related seeds": ({"rises": ONE_RISE, "correlation": 0.9}, 0.9, 1),
    "every cell at the tolerance": ({"rises": (1.05,) * 10}, 0, 0.05),
    "one noisy cell among constant ones": ({"spreads": (0.5,) + (1e-6,) * 9}, 0, 0.05),
    "3 seeds": ({"n": 3}, 0, 0.05),
    "1 seed, 25% spread": ({"n": 1, "spreads": (0.25,) * 10}, 0, 0.05),
}


@pytest.mark.parametrize("name", list(SCENARIOS)[:4])
def test_false_alarms_and_power(name):
    options, low, high = SCENARIOS[name]
    assert low <= trip_rate(300, **options) <= high


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_false_alarms_and_power_in_many_runs(name):
    options, low, high = SCENARIOS[name]
    rate = trip_rate(2000, **options)
    print(f"{name}: {rate:.1%}")
    assert low <= rate <= high


figures = st.lists(st.floats(1e-3, 1e3), min_size=3, max_size=8, unique_by=lambda v: round(v, 1))


@given(figures, figures, st.floats(1e-3, 0.2))
def test_the_margin_for_other_seeds_is_welchs(base, new, alpha):
    found = rise(dict(enumerate(base)), dict(enumerate(new, start=100)), alpha)
    test = stats.ttest_ind(np.log(new), np.log(base), equal_var=False, alternative="greater")
    low = test.confidence_interval(1 - alpha).low
    assert found.estimate - found.margin == pytest.approx(low, abs=1e-7)


@given(st.lists(st.floats(0, 1e300), min_size=1, max_size=6), st.floats(0, 10))
def test_a_run_never_trips_against_itself_or_a_better_one(errors, gain):
    pair = Pair(dataset="d", model="m", base=seeds(errors), new=seeds(errors, times=1 / (1 + gain)))
    assert not compare([pair], Gate(strict=True)).tripping


@pytest.mark.parametrize("count", [2, 6])
@pytest.mark.parametrize("collapsed", [1, 2, 3])
def test_seeds_that_collapse_do_not_excuse_themselves(gate, count, collapsed):
    base = [0.156, 0.19, 0.14, 0.171, 0.15, 0.18][:count]
    status, output = gate(seeds(base), seeds(([1.0] * collapsed + base[collapsed:])[:count]))
    assert (status, "WORSE" in output) == (1, True)


def test_a_rise_in_step_with_widely_spread_seeds_is_caught(gate):
    wide = (0.01, 0.02, 0.04, 0.08, 0.16)
    new = [e * f for e, f in zip(wide, (1.5, 1.52, 1.48, 1.51, 1.49), strict=True)]
    assert gate(seeds(wide), seeds(new))[0] == 1


@pytest.mark.parametrize(
    ("new", "options", "status", "text"),
    [
        (seeds(), (), 0, "Gate passed."),
        (seeds(first=5), (), 0, "Gate passed."),
        (seeds(times=1.5), (), 1, "rel_l2 0.00997 0.0150 +50.0%"),
        (seeds(times=0.5), (), 0, "better"),
        (seeds(times=1.5), ("--tolerance", "60%"), 0, "error 60%"),
        (seeds(times=1.5), ("--tolerance", "error=0.6", "--tolerance", "0"), 0, "certified 0%"),
        (seeds(), ("--tolerance", "error=-20%"), 1, "WORSE"),
        (seeds(ERRORS[::-1], times=1.1), (), 0, "too few seeds to tell"),
        (seeds(ERRORS[::-1], times=1.1), ("--strict",), 1, "UNCLEAR"),
        (seeds(ERRORS[::-1], times=1.1), ("--false-alarms", "0.5"), 1, "WORSE"),
        (seeds(parameters=1050), (), 0, "Gate passed."),
        (seeds(parameters=1051), (), 1, "parameters 1,000 1,051 +5.1% +5.0% 5 WORSE"),
        (seeds(parameters=2000), ("--tolerance", "parameters=off"), 0, "parameters off"),
        (seeds(certified=0.03), (), 1, "certified (capped) 0.0200 0.0300"),
        (seeds(certified=0.03), ("--tolerance", "certified=60%"), 0, "Gate passed."),
        (seeds(certified=None), (), 1, "no certified figure"),
        (seeds(metrics={"mse": 1.0}), (), 1, "no rel_l2 figure"),
        (seeds()[:4], (), 1, "4 of 5 seeds have a result"),
        (seeds(model="other"), (), 1, "d / m missing: it has no result"),
        (seeds() + seeds(model="other"), (), 0, "d / other new"),
        (seeds(status="skipped", reason="needs a grid"), (), 1, "now skipped: needs a grid"),
        (seeds(status="failed", reason="diverged"), (), 1, "failed: seed 0: diverged"),
        (seeds(bounds=[BoundRecord(name="b", status="failed", reason="NaN")]), (), 1, "b: NaN"),
        (seeds(test_fingerprint=[1.00001, 2.0]), (), 0, "Gate passed."),
        (seeds(test_fingerprint=[1.001, 2.0]), (), 2, "the test targets are not"),
        (seeds(dataset_id="other"), (), 2, "on different data"),
        (seeds(dataset="other"), (), 2, "on different data: d against other"),
        (seeds(delta=0.2), (), 2, "different `delta`"),
        (seeds()[:2] + seeds(model_id="other")[2:], (), 2, "mix runs of d / m"),
        (seeds(), ("--metric", "rel-l2"), 2, 'Did you mean "rel_l2"'),
        (seeds(), ("--tolerance", "eror=1"), 2, 'Did you mean "error"'),
        (seeds(), ("--tolerance", "10"), 2, "write 10% or, if meant, 1000%"),
        (seeds(), ("--tolerance", "nan"), 2, "expected a share"),
        (seeds(), ("--tolerance", "off"), 2, "nothing can be compared"),
        (seeds(), ("--false-alarms", "5"), 2, "--false-alarms"),
        (seeds(), ("--baseline", "m"), 2, "expected two folders"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_verdicts(gate, new, options, status, text):
    got, output = gate(seeds(), new, *options)
    assert (got, text in output) == (status, True), output


@pytest.mark.parametrize("count", [1, 2])
def test_few_seeds_are_said_to_be_too_few_and_trip_only_on_a_gross_rise(gate, count):
    base = seeds(ERRORS[:count])
    for times, status in ((1, 0), (1.3, 0), (4, 1)):
        got, output = gate(base, seeds(ERRORS[:count], times=times))
        assert (got, "too few seeds" in output) == (status, True)


def test_markdown_puts_findings_first_and_keeps_labels_as_text(gate):
    label = "a|b <script>"
    base, new = seeds() + seeds(model=label), seeds() + seeds(model=label, times=2)
    status, output = gate(base, new, "--format", "markdown")
    shown, folded = output.split("<details>")
    assert status == 1
    assert shown.startswith("### Gate tripped: 1 worse")
    assert r"a\|b \<script\>" in shown and "WORSE" in shown and "WORSE" not in folded


def test_json_has_every_figure(gate):
    report = json.loads(gate(seeds(), seeds(times=2), "--format", "json")[1])
    error = report["findings"][0]
    assert report["tripped"] and (error["quantity"], error["verdict"]) == ("error", "worse")
    assert error["base"] == pytest.approx(stats.gmean(ERRORS))
    assert error["change"] == pytest.approx(1)


def test_real_runs(cli, tmp_path):
    def suite(lr, **keys):
        small = {"architecture": "mno", "settings": {"width": 16, "P": 4, "H": 4}}
        models = [
            {"name": "mno", **small, "training": {"lr": lr}},
            {"name": "crippled", **small, "training": {"lr": 1e-7}},
        ]
        keys |= {"training": {"steps": 40}}
        return small_suite(seeds=[0, 1, 2], models=models, bounds=["holdout"], **keys)

    run(suite(1e-2), tmp_path / "base")
    run(suite(1e-2), tmp_path / "repeat", cache=False)
    run(suite(1e-7), tmp_path / "crippled")
    assert cli("compare", "base", "repeat")[0] == 0
    status, output, _ = cli("compare", "base", "crippled")
    assert (status, "WORSE" in output) == (1, True)
    assert max(map(len, output.splitlines())) <= 100
    assert cli("compare", "base", "--baseline", "mno", "--candidate", "crippled")[0] == 1
    assert cli("compare", "base", "--baseline", "crippled", "--candidate", "mno")[0] == 0
    status, _, errors = cli("compare", "base", "--baseline", "mno", "--candidate", "cripled")
    assert (status, 'Did you mean "crippled"' in errors) == (2, True)

    noisy = small_suite(bounds=[])
    noisy["datasets"][0]["noise"] = 0.1
    run(noisy, tmp_path / "noisy")
    status, _, errors = cli("compare", "base", "noisy")
    assert (status, "noise is 0.0 and 0.1" in errors) == (2, True)
