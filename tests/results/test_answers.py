"""What a page answers first, and how it explains laws, bounds, bands and costs."""

import csv
import html
import io
import math
import re
import shutil

import numpy as np
import pytest

import mnobench
from made_up import bound, cell
from mnobench.results.boards import make_boards
from mnobench.results.bounds.explanations import findings, meaning
from mnobench.results.report import Format, render
from mnobench.results.scaling.fitted import fitted_sweeps, law_table, slope_table
from mnobench.results.studies.choosing import choosing_table
from mnobench.results.studies.payback import payback_table, solver_overview
from mnobench.results.tables.layout import Table, Value, as_csv
from mnobench.storage.record_parts import Costs


def text_of(records):
    body = render(records, Format.html).rpartition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def texts(table):
    return [[*map(str, row)] for row in table.rows]


def test_a_page_opens_with_the_question_of_the_suite_that_its_folder_keeps(cli, tmp_path):
    card = {"name": "green", "n_alpha": 4, "n_validation": 4, "n_test": 4}
    suite = {"summary": "Is <b>mean</b> enough?", "datasets": [card], "models": ["mean"]}
    mnobench.run(suite | {"bounds": []}, out=tmp_path / "out", workers=0)
    asked = '<p class="question">Is &lt;b&gt;mean&lt;/b&gt; enough?</p>'
    assert asked in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    shutil.rmtree(tmp_path / "out/suites")
    assert '<p class="question">' not in cli("report", "out", "--format", "html")[1]


def test_chosen_operators_stand_beside_as_many_random_ones_and_twice_as_many():
    def entry(name, error, n, **card):
        return cell("m", error, dataset=name, n_alpha=n, settings={"dataset": card})

    records = [
        entry("d[choose=random]", 0.4, 8),
        entry("d[choose=spread]", 0.1, 8, choose="spread"),
        entry("d-twice", 0.125, 16),
        entry("d-large", 0.01, 64),
        entry("other", 0.9, 12, settings={"time": 2}),
    ]
    (table,) = choosing_table(make_boards(records))
    ratios = ["0.250 lower", "0.800 within noise"]
    assert texts(table) == [["d", "spread", *ratios, "8", "16", "0.100", "0.400", "0.125", "m"]]
    assert "spread: the operators are picked from a pool" in text_of(records)


def timed(name, error, query, **keys):
    return cell(name, error, costs=Costs(solver=1, query=query), fit_cpu_seconds=6, **keys)


def test_a_model_that_learnt_nothing_never_repays():
    records = [
        timed("good", 0.1, 0.1),
        timed("idle", 0.49, 1e-3),
        timed("still", 0.5, 1e-4, architecture="persistence"),
        timed("zero", 1.2, 1e-4, dataset="e"),
    ]
    first, second = make_boards(records)
    (table,) = payback_table(first)
    assert [row[0] for row in table.rows] == ["good"] and "idle and still" in table.notes[-1]
    assert not list(payback_table(second))


def test_solvers_are_set_against_the_fastest_model_and_win_no_overview():
    levels = {"exact": (1e-8, 0.9), "coarse": (0.01, 0.1), "crude": (0.9, 0.001)}
    records = [timed(name, *own, architecture="solver") for name, own in levels.items()]
    records += [timed("good", 0.02, 0.2), timed("fast", 0.3, 0.043), timed("idle", 1, 1e-9)]
    (table,) = solver_overview(make_boards(records))
    assert pytest.approx(1228, abs=1) == 70 / (0.1 - 0.043)
    assert texts(table) == [["d", "2.33", "fast", "0.300", "coarse", "0.0100", "1,300"]]
    text = text_of(records)
    assert "2.33 times is the greatest speed-up" in text and "good has the least rel_l2" in text


def test_the_printed_law_gives_the_errors_and_the_slope_is_that_of_the_curves():
    def square(n, noise):
        return 1e-4 + 0.5 * n**-1.2 + 300 * noise**2 * (36 * n) ** -0.5

    sizes = 2 ** np.arange(2, 10)
    records = [
        cell(error=square(n, noise) ** 0.5, dataset=f"d[n_alpha={n},noise={noise}]", **own)
        for n in sizes.tolist()
        for noise in (0.01, 0.03, 0.1)
        for own in [{"n_alpha": n, "noise": noise}]
    ]
    fits = fitted_sweeps(make_boards(records))
    (table,) = law_table(fits)
    form = (
        r"rel_l2\^2 = (\S+) \+ (\S+) n_alpha\^-(\S+) \+ (\S+) noise\^2 \(n_alpha n_u n_x\)\^-(\S+)"
    )
    constants = [*map(float, re.search(form, table.notes[0]).groups())]
    assert constants == pytest.approx([1e-4, 0.5, 1.2, 300, 0.5], rel=0.02)
    shares = [f"{0.5 * n**-1.2 / square(n, 0.01):.0%}" for n in (4, 512)]
    assert texts(table)[1][2:] == ["operators", "n_alpha", "1.20", "1.20 to 1.20", *shares]
    (slopes,) = slope_table(fits)
    slope = np.polyfit(np.log(sizes), np.log(square(sizes, 0.01) ** 0.5), 1)[0]
    assert texts(slopes) == [["d", "m", f"{slope:.2f}"]]


def test_a_bound_above_the_loss_of_predicting_zero_is_weak():
    def entry(name, value):
        terms = {"zero_predictor": 0.11}
        found = bound("covering", math.log10(value), terms=terms, source="[WS]", loss="clipped_mse")
        return cell(name, bounds=[found])

    records = [entry("poor", 0.12), entry("fair", 0.1), entry("void", 2)]
    said = [
        "weak: predicting zero already gives 0.110" in " ".join(findings(r.bounds[0]))
        for r in records
    ]
    assert said == [True, False, False]
    text = text_of(records)
    assert "vacuous for 1, weak for 1" in text and "for 1 more, the tightest is no better" in text
    assert "is at most 0.120. That is for poor" in text
    table = render(records, Format.table)
    assert re.findall(r"(\S+) weak\n", table) == ["12.0"] and "A weak bound is" in " ".join(
        table.split()
    )


def test_a_bands_width_is_said_in_words_and_each_of_its_terms_explained():
    terms = {"test_half_width": 0.02, "test_mean_peak_error": 0.005, "test_coverage[heat]": 0.9}
    band = bound("band", quantity="miss", loss=None, terms=terms)
    assert list(findings(band)) == [
        "On average over the test, the band reaches 0.0200 to each side, and a function's largest "
        "error is 0.00500, in the data's own units."
    ]
    assert meaning(band, "test_coverage[heat]").endswith("the band contained, in that group")
    folded = bound("band", quantity="miss", loss=None, terms={"share_of_peak": 0.031})
    text = text_of([cell(folds=5, bounds=[folded])])
    assert "reaches 3.10% of a prediction's largest value" in text
    assert "With folds, the interval is widened" in text and "folds : equal parts" in text


def test_a_bounds_jargon_is_explained_beside_it_and_nowhere_else():
    said = ["there are no inner layers, so pf is 1", "the sketch is not satisfiable"]
    text = text_of([cell(bounds=[bound("sketch:printed", assumptions=said)])])
    explained = ["pf : the factor", "satisfiable : a sketch", "sketch, exactly as the paper prints"]
    assert [words for words in explained if words not in text] == []
    assert "rho : a limit" not in text_of([cell("m[rho=1]")])


def test_a_tables_csv_holds_numbers_that_a_program_can_read():
    rows = [["1,000", Value("12,599,296", " !"), Value("-")], ["=b", Value("7"), Value("0.5")]]
    table = Table(name="t", title="", header=["model", "params", "error"], rows=rows)
    assert list(csv.reader(io.StringIO(as_csv(table)))) == [
        ["model", "params", "params mark", "error"],
        ["1,000", "12599296", "!", ""],
        ["'=b", "7", "", "0.5"],
    ]
