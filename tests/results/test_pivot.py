"""The table for a paper, the test behind its marks, and the paragraph of methods."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind

import mnobench
import support
from made_up import LABELS, cell, folder_of, labelled, study
from mnobench.results.boards import Row
from mnobench.results.report import Format, render_pivot
from mnobench.results.tables.leaderboard import with_spread
from mnobench.results.tables.pivot import make_pivot
from mnobench.results.uncertainty.differences import difference
from mnobench_models.mean import Mean

REFERENCE = Path(__file__).parents[2] / "results" / "reference"
BLANK = cell(stderr={})


def row(errors, stderr=0.0, first=0):
    update = [{"seed": first + i, "metrics": {"rel_l2": e}} for i, e in enumerate(errors)]
    cells = [BLANK.model_copy(update=u | {"stderr": {"rel_l2": stderr}}) for u in update]
    return Row(model="m", cells=cells, metric="rel_l2")


def seeds(model, error, lucks=(1, 1.1, 0.9), **fields):
    own = {"stderr": {}, "steps": 500, "settings": {"training": {"steps": 500}}} | fields
    return [cell(model, error * luck, seed=i, **own) for i, luck in enumerate(lucks)]


RECORDS = [
    *seeds("best", 0.1),
    *seeds("close", 0.104, (0.9, 1, 1.1)),
    *seeds("poor", 0.5),
    *seeds("best", 0.3, dataset="e"),
    *seeds("close", 0.02, dataset="e"),
    *seeds("poor", 0.3, dataset="e"),
    *seeds("lucky", 0.001)[:2],
    cell("lucky", seed=2, status="failed", reason="diverged", metrics={}),
]


def test_on_other_seeds_and_an_exact_test_set_the_interval_is_welchs():
    new, old = [0.1, 0.12, 0.11, 0.105], [0.2, 0.22, 0.21, 0.21]
    found = difference(row(new, first=10), row(old))
    expected = np.exp(ttest_ind(np.log(new), np.log(old), equal_var=False).confidence_interval())
    assert found.ratio == pytest.approx(np.mean(new) / np.mean(old))
    assert (found.low, found.high) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_equal_models_differ_by_chance_in_5_of_100_at_most_and_a_tenfold_gap_is_found(count):
    rng = np.random.default_rng(count)

    def side(scale=1.0):
        return row(scale * rng.lognormal(rng.normal(0, 0.05), 0.2, count), 0.05 * scale)

    assert sum(difference(side(), side()).verdict != "within noise" for _ in range(600)) <= 36
    assert sum(difference(side(0.1), side()).verdict == "lower" for _ in range(100)) >= 99


def test_a_noisy_test_set_hides_what_the_seeds_alone_would_show():
    errors = np.array([1, 1.001, 0.999])
    assert difference(row(errors), row(1.1 * errors)).verdict == "lower"
    assert difference(row(errors, 0.05), row(1.1 * errors, 0.05)).verdict == "within noise"


errors = st.lists(st.floats(1e-9, 1e9), min_size=1, max_size=5)


@given(errors, errors)
def test_a_difference_is_the_same_from_both_sides_and_never_against_the_means(first, second):
    there, back = difference(row(first), row(second)), difference(row(second), row(first))
    assert there.low <= there.ratio <= there.high
    assert (there.low * back.high, there.ratio * back.ratio) == pytest.approx((1, 1))


def test_the_best_and_its_ties_are_marked_and_a_lost_seed_leaves_no_figure():
    caption, table = render_pivot(make_pivot(RECORDS, against="best"), Format.table).split(
        "\nmodel"
    )
    assert [re.split(r"\s{2,}", line) for line in table.splitlines()[2:6]] == [
        ["best", "[0.100 +/- 0.010]", "0.300 +/- 0.030", "1.75"],
        ["close", "[0.104 +/- 0.010]", "[0.0200 +/- 0.0020] <", "1.50"],
        ["poor", "0.500 +/- 0.050 >", "0.300 +/- 0.030", "2.75"],
        ["lucky", "failed 1 of 3", "-", "-"],
    ]
    caption = " ".join(caption.split())
    said = ["over 3 seeds", "16 operators x 4 functions x 9 points", "500 steps", "t-test", "95%"]
    assert [words for words in said if words not in caption] == []


@pytest.mark.parametrize(
    ("form", "bold"),
    [
        ("markdown", r"**0.0200 +/- 0.0020** \<"),
        ("latex", r"{\bfseries\boldmath 0.0200$\,\pm\,$0.0020}\textsuperscript{\textless{}}"),
        ("html", "<b>0.0200 +/- 0.0020 &lt;</b>"),
    ],
)
def test_each_format_has_its_bold_and_its_marks(form, bold):
    text = render_pivot(make_pivot(RECORDS, against="best"), Format(form))
    assert bold in text and text.count(bold[: bold.index("0") + 1]) == 3


def test_means_spreads_and_ranks_are_those_of_pandas(cli):
    options = ["--pivot", "--metrics", "mse, ood_rel_l2", "--against", "mno"]
    rows = json.loads(cli("report", REFERENCE / "full", *options, "--format", "json")[1])
    groups = mnobench.load(REFERENCE / "full").groupby(["model", "dataset"])
    for metric in ("mse", "ood_rel_l2"):
        means, spreads = groups[metric].mean(), groups[metric].std()
        ranks = means.unstack().dropna().rank().mean(axis=1)
        own = [found for found in rows if found["metric"] == metric and found["mean"]]
        assert len(own) == means.count()
        for found in own:
            key = found["model"], found["dataset"]
            ratio = means[key] / means["mno", key[1]]
            expected = (means[key], spreads[key], ranks.get(key[0]), ratio)
            figures = (found["mean"], found["sd"], found["mean_rank"], found.get("ratio", 1))
            assert figures == pytest.approx(expected)


def test_another_resolution_is_a_metric_and_keeps_its_mark():
    text = render_pivot(make_pivot(study(), ["rel_l2@256"]), Format.markdown)
    assert r"**0.224 +/- 0.010** \~ \!" in text and "interpolated back" in text


def test_labels_stay_text_and_the_terminal_gets_100_columns():
    pivot = make_pivot([labelled(m, dataset=d * 9) for m in LABELS for d in LABELS], against="=1+1")
    assert max(map(len, render_pivot(pivot, Format.table).splitlines())) <= 100
    assert "<script>a" not in render_pivot(pivot, Format.html)
    rows = csv.DictReader(io.StringIO(render_pivot(pivot, Format.csv)))
    assert {(r["model"], r["against"]) for r in rows} == {
        (label.replace("=1", "'=1"), "'=1+1") for label in LABELS
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--pivot", "--against", "bets"], 'Did you mean "best"'),
        (["--pivot", "--metrics", "rel_l3"], 'Did you mean "rel_l2"'),
        (["--pivot", "--metrics", "rel_l2,"], "names separated by commas"),
        (["--against", "best"], "--against: expected --pivot"),
        (["--metrics", "mse"], "--metrics: expected --pivot"),
        (["--pivot", "--trials"], "--pivot and --trials: expected one"),
        (["--trials"], "no record has trials"),
        (["--methods", "--format", "csv"], "table, markdown or latex"),
    ],
)
def test_bad_options_give_one_line(cli, tmp_path, options, message):
    status, output, error = cli("report", folder_of(RECORDS, tmp_path / "out"), *options)
    assert (status, output, error.count("\n")) == (2, "", 1) and message in error


def test_the_methods_cite_what_the_run_used_and_nothing_else(cli):
    def methods(suite):
        text = cli("report", REFERENCE / suite, "--methods", "--format", "latex")[1]
        cited, listed = (set(re.findall(rf"\\{c}{{(.*?)}}", text)) for c in ("cite", "bibitem"))
        assert cited == listed
        return text

    published, robust = methods("published"), methods("robust")
    said = ["7 models on 5 data sets", "1 seed each", "3,000 steps", r"200 operators $\times$ 50"]
    said += ["MIONet", "DeepONet", "SOAP", "by betting", "arXiv 2608.11831"]
    assert [words for words in said if words not in published] == []
    assert "Fourier" not in published
    assert not re.search("SOAP|steps|certified|DeepONet", robust)  # it has only kernel machines


@pytest.mark.parametrize("classes", [{}, {"unet": Mean}])
def test_a_users_own_model_is_not_credited_to_the_authors_of_its_namesake(classes, cli, tmp_path):
    suite = support.small_suite(models=["unet"], training={"steps": 1})
    support.run(suite, tmp_path / "out", classes=classes)
    text = cli("report", "out", "--methods")[1]
    assert "The architecture is unet" in " ".join(text.split())
    assert ("Ronneberger" in text) == (not classes)


def test_a_caption_does_not_claim_a_budget_that_a_model_exceeds():
    records = [cell("large", parameter_budget=999), cell("fits", parameter_budget=1000), cell()]
    said = "at most 999 to 1,000 parameters for 2 of 3 models, exceeded by large."
    assert said in make_pivot(records).caption("Bold")


@pytest.mark.parametrize(
    ("errors", "shown"),
    [
        ([0.0111, 0.0118, 0.0125], "0.0118 +/- 0.0007"),
        ([1.0, 1.0], "1.00 +/- 0.00"),
        ([100, 250, 400], "250 +/- 150"),
        ([1e-5, 2e-5, 3e-5], "2.00e-05 +/- 1.0e-05"),
    ],
)
def test_a_spread_ends_at_the_same_decimal_place_as_its_mean(errors, shown):
    assert with_spread(row(errors)) == shown


def test_a_number_of_examples_is_a_metric():
    figures = make_pivot(study(), ["rel_l2@5-shot"]).figures()
    mean = next(f["mean"] for f in figures if f["model"] == "net[parameters=2000]")
    assert mean == pytest.approx(np.mean([1, 1.05, 0.96]) * 10 / 2000**0.5 / 5)
