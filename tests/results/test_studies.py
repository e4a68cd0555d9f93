"""What reports say of rollouts, resolutions, transfers, costs, sweeps, searches and bounds."""

import csv
import html
import io
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import bound, cell, course, folder_of, study
from mnobench.results.boards import make_boards
from mnobench.results.bounds.explanations import claim, factors, findings, meaning, shares
from mnobench.results.figures.chart import styles
from mnobench.results.figures.tradeoff import tradeoffs
from mnobench.results.frame import cell_rows
from mnobench.results.report import Format, render
from mnobench.results.store import read_folders
from mnobench.results.studies.payback import payback_table, repaid_after
from mnobench.results.studies.transfer import samples_needed
from mnobench.storage.record_parts import Costs, Parent, Resolution
from mnobench.tasks.rollout.blowups import LIMIT

REFERENCE = Path(__file__).parents[2] / "results" / "reference"


def words(records, form=Format.table):
    """Without the markup of the format."""
    text = render(records, form)
    if form is Format.html:
        text = html.unescape(re.sub("<[^>]*>", " ", text.rpartition("<body>")[2]))
    if form is Format.latex:
        text = re.sub(r"\\textasciitilde|\\sim", "~", text).replace(r"\textsuperscript", "")
        text = re.sub(r"\$(?:\\,\\pm\\,)\$", " +/- ", text)
    return " ".join(re.sub(r"[\\{}$]", "", re.sub("[|&]", " ", text)).split())


@pytest.mark.parametrize("form", [Format.table, Format.markdown, Format.latex, Format.html])
def test_every_format_says_what_is_new(form):
    text = words(study(), form)
    said = [
        "steady: correlated to the end, at t = 10; no test rollout blew up",
        "wild: correlation time 0.5; 9 of 90 test rollouts blew up (3 seeds together), the first "
        "at step 4",
        f"blew up: a prediction reached {LIMIT:,.0f} times the largest value",
        "rel_l2@128 rel_l2@256",
        "0.112 0.224~",
        "~: the input was interpolated",
        "1! net[parameters=32000]",
        "! net[parameters=32000]: 32,490 parameters, over the budget of 32,000",
        "tuned: started from net, which took 4,096 functions, 500 steps, 8.0 CPU s and 9.0 s of "
        "wall time",
        "2000 net 1,990 0.224 +/- 0.010 - - control",
        "7,990 0.112 +/- 0.005 -50%",  # the error falls with the root of the size
        "rough 1,000 0.301 +/- 0.014 +200%",
        "16 0.301 0.502 44 28",  # 16 / 0.6^2 = 44.4
        "256 0.0752 0.125 more than 256 -",
    ]
    assert [part for part in said if part not in text.replace("-- --", "- -")] == []
    assert "! net[parameters=8000]" not in text


def test_programs_see_which_cells_are_over_budget():
    sizes = {"at": 100, "over": 101, "unknown": None}
    records = [cell(model, parameters=n, parameter_budget=100) for model, n in sizes.items()]
    rows = csv.DictReader(io.StringIO(render([*records, cell("free")], Format.csv)))
    assert [row["over_budget"] for row in rows] == ["False", "True", "False", "False"]
    marks = [found.get("over_budget") for found in json.loads(render(records, Format.json))]
    assert marks == [None, True, None]


def test_seeds_that_stay_correlated_are_not_averaged_with_those_that_do_not():
    times = [None, 2.0, 4.5]
    records = [cell(seed=i, rollout=course(correlation_time=t)) for i, t in enumerate(times)]
    assert "time 2 to 4.5 on 2 of 3 seeds, and otherwise correlated to the end" in words(records)


def test_a_note_on_one_seeds_certificate_names_the_seed():
    below = bound(log10=-1, measured=0.101, measured_least=0.05)
    assert "m: on seed 1, a certified error is below" in words(
        [cell(), cell(seed=1, bounds=[below])]
    )


def test_many_resolutions_fit_a_terminal_and_one_that_a_seed_lacks_is_not_averaged():
    grids = [Resolution(grid=2**n, metrics={"rel_l2": n}, interpolated=False) for n in range(4, 12)]
    records = [cell("sketched-kernel", resolutions=grids[seed:], seed=seed) for seed in (0, 1)]
    lines = render(records, Format.table).splitlines()
    assert max(map(len, lines)) <= 100
    shown = {}
    headers, rows = ([line for line in lines if line.startswith(s)] for s in ("# ", "1 "))
    for header, row in zip(headers, rows, strict=True):
        shown |= dict(zip(re.split(r"\s{2,}", header), re.split(r"\s{2,}", row), strict=True))
    assert [shown.get(f"rel_l2@{n}") for n in (16, 32, 2048)] == [None, "5.00", "11.0"]


@given(st.lists(st.floats(1e-6, 1), min_size=2, max_size=6), st.floats(1e-7, 2))
def test_the_samples_needed_are_where_the_curve_first_reaches_the_error(values, target):
    sizes = [4**i for i in range(1, len(values) + 1)]
    needed = samples_needed(dict(zip(sizes, values, strict=True)), target)
    assert (needed is None) == (not min(values) <= target <= values[0])
    if needed is not None:
        assert sizes[0] <= needed <= sizes[-1] * (1 + 1e-9)
        found = np.interp(math.log(needed), np.log(sizes), np.log(values))
        assert found == pytest.approx(math.log(target), abs=1e-6)
        assert all(v >= target for n, v in zip(sizes, values, strict=True) if n < needed * 0.999)


def test_a_transfer_is_set_only_against_its_own_architecture_on_its_own_data():
    def others(**changes):
        return [r.model_copy(update=changes) if r.model == "scratch" else r for r in study()]

    assert "saves over scratch" in words(others())
    assert "saves over" not in words(others(architecture="other"))
    assert "saves over" not in words(others(dataset_id="x", settings={"dataset": {"noise": 1}}))


def test_a_model_is_repaid_at_the_first_query_after_which_it_has_cost_less():
    parent = Parent(name="p", functions=1000, fit_cpu_seconds=30)
    costs = Costs(solver=0.25, query=0.06, choosing=3)
    tuned = cell("tuned", costs=costs, fit_cpu_seconds=7, parent=parent)
    slow = cell("slow", 0.2, costs=Costs(solver=0.25, query=0.25), fit_cpu_seconds=1)
    brought = cell("brought", 0.3, costs=costs, brought=True)

    def counted(outlay):
        return next(n for n in range(10**5) if outlay + 0.06 * n <= 0.25 * n)

    own = 16 * 4 * 0.25 + 3 + 7
    (table,) = payback_table(make_boards([tuned, slow, brought])[0])
    assert (counted(own), counted(own + 250 + 30)) == (137, 1611)
    assert [[str(entry) for entry in row[-2:]] for row in table.rows] == [
        ["at least 130", "at least 1,600"],  # two digits, rounded down so that they hold
        ["never", "never"],
        ["-", "-"],
    ]
    assert repaid_after([cell()], None) is None
    assert "26.0 at least 130" in words([tuned], Format.html)


def test_a_model_is_set_against_the_cheapest_solver_that_is_as_accurate():
    def entry(name, error, query, **keys):
        return cell(name, error, costs=Costs(solver=1, query=query), fit_cpu_seconds=6, **keys)

    levels = {"fine": (0.0, 1.1), "middle": (0.01, 0.1), "slow": (0.02, 0.2), "coarse": (0.1, 0.01)}
    records = [entry(name, *own, architecture="solver") for name, own in levels.items()]
    models = {
        "exact": (0.001, 0.5),
        "good": (0.05, 0.03),
        "dear": (0.06, 0.1),
        "poor": (0.5, 0.005),
    }
    records += [entry(name, *own) for name, own in models.items()]
    (board,) = make_boards(records)
    (table,) = payback_table(board)
    assert [(row[0], row[2], str(row[5]), str(row[7])) for row in table.rows] == [
        ("exact", "the data's", "2.00", "140"),
        ("good", "middle", "3.33", "1,000"),
        ("dear", "middle", "1.00", "never"),
        ("poor", "coarse", "2.00", "at least 14,000"),
    ]
    counts = [row["repaid_after"] for row in cell_rows(records)[1]]
    assert counts == [*[None] * 4, *map(pytest.approx, (140, 1000, float("inf"), 14000))]
    assert "when a model pays for itself" in words(records)
    figures = {figure.name: figure for figure in tradeoffs(board, styles(models))}
    lines = (row for layer in figures["query"].spec["layer"] for row in layer["data"]["values"])
    drawn = [(row["x"], row["y"]) for row in lines if row.get("tip") == "solvers"]
    assert sorted(set(drawn)) == [(0.01, 0.1), (0.1, 0.01), (1.1, 1e-6)]
    assert "solvers" not in str(figures["fit_cpu_seconds"].spec)


def test_trials_are_listed_in_every_format(cli, tmp_path):
    folder = folder_of(study(), tmp_path / "out")
    lines = cli("report", folder, "--trials")[1].splitlines()
    assert lines[1].split()[:4] == ["seed", "trial", "settings.net", "training.lr"]
    assert lines[3].split() == ["0", "0", "net", "0.01", "0.200", "-", "chosen"]
    assert lines[4].split() == ["0", "1", "default", "1.0", "-", "-", "diverged"]
    for form in Format:
        text = cli("report", folder, "--trials", "--format", form)[1]
        assert text.count("diverged") == 9, form


def test_every_shipped_bound_is_explained_and_its_parts_make_its_value():
    records = read_folders(
        [REFERENCE / name for name in ("nonvacuous", "bound-ranking", "geometry")]
    )
    bounds = [b for record in records for b in record.bounds if b.status == "ok"]
    assert not {t for b in bounds for t in b.terms if "own documentation" in meaning(b, t)}
    for each in (b for b in bounds if b.dominant and b.dominant != "pf_norm"):
        name = re.sub("^(log10|ln)_", "", each.dominant)
        assert name in (shares(each) or factors(each)), each.name
        assert f"loosens it most is {name}: " in " ".join(findings(each))


def test_a_bound_in_words():
    terms = {"train": 0.02, "complexity": 0.08, "k": 3}
    found = bound(loss="clipped_mse@train", terms=terms, dominant="complexity", own_model=False)
    assert claim(found) == (
        "With 95% confidence, the mean squared error on new samples, at points like those of "
        "training, is at most 0.100. It is about another predictor than the one scored."
    )
    first, second = findings(found)
    assert first == "The value is 0.100, or 10.0 times the measured 0.0100."
    assert second.endswith("It is 80% of the value.")
    assert "own documentation" in meaning(found, "k")  # a plugin's k need not be the papers'


def test_a_bands_promise_stands_beside_its_coverage_on_the_test():
    assert "promised on the test standard error net[parameters=2000] 90% 92%" in words(
        study(), Format.html
    )
