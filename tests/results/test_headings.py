"""A number means what its heading says: the cap, the clock, the test's size and the source."""

import html
import json
import re

import numpy as np
import pytest

import mnobench
from made_up import bound, cell, folder_of
from mnobench.registry import Registry
from mnobench.results.boards import make_boards
from mnobench.results.figures.save import named_figures
from mnobench.results.methods import methods
from mnobench.results.report import Format, render, render_trials
from mnobench.results.tables.leaderboard import columns
from mnobench.storage.record_parts import Tried

TEXTS = [Format.table, Format.markdown, Format.latex, Format.html]


def table(*records):
    return {name: [*map(str, texts)] for name, texts in columns(make_boards(records)[0]).items()}


def words(records, form=Format.table):
    return " ".join(html.unescape(render(records, form)).replace("\\_", "_").split())


def drawn(records, name):
    """The data of all marks of a figure."""
    figure = dict(named_figures(make_boards(records)))[f"d.{name}"]
    return [row for layer in json.loads(figure.json())["layer"] for row in layer["data"]["values"]]


def test_a_target_that_crosses_zero_shows_the_capped_error_beside_its_certificate(cli, tmp_path):
    x = np.random.default_rng(0).normal(size=(1000, 1, 1))
    np.savez(path := tmp_path / "line.npz", u=x.repeat(2, 1), y=x.repeat(2, 1))
    arrays = {key: {"key": key, "axes": "sample x channel"} for key in ("u", "y")}
    card = {"family": "file", "settings": {"path": path, "independent": True, **arrays}}
    data = mnobench.dataset(card)
    data.samples("train")
    errors = 0.1 / data.samples("test").y[:, 0, 0, 0].abs().double().numpy()
    row = mnobench.evaluate(lambda inputs: inputs.u + 0.1, data, name="m", out="out").iloc[0]
    assert row.n_test == len(errors) == 200
    expected = errors.mean(), errors.clip(max=1).mean()
    assert (row.rel_l2, row.capped_rel_l2) == pytest.approx(expected, rel=1e-3)
    assert row.capped_rel_l2 < row.certified < row.rel_l2
    text = " ".join(cli("report", "out")[1].split())
    assert f"{row.capped_rel_l2:#.3g}" in text and "test size 200" in text
    for view in ([], ["--bounds"], ["--methods"], ["--format", "html"]):
        text = " ".join(html.unescape(cli("report", "out", *view)[1]).split())
        assert "on samples drawn like this file's" in text and "on new samples" not in text


@pytest.mark.parametrize("form", TEXTS)
def test_every_format_names_the_cap_and_the_size_of_the_test(form):
    text = words([cell(error=0.381, bounds=[bound(log10=-0.7, measured=0.177)])], form)
    said = ["certified (capped)", "capped rel_l2", "0.177", "test size 2,048", "on new samples"]
    assert [part for part in said if part not in text] == []


def test_the_capped_error_is_shown_only_where_it_is_another_number():
    plain = cell("plain", 0.05, bounds=[bound(measured=0.05)])
    wild = [
        cell("wild", 3, seed=s, bounds=[bound(log10=-0.1, measured=0.4 + s / 5)]) for s in (0, 1)
    ]
    assert "capped rel_l2" not in table(plain)
    assert table(plain, *wild)["capped rel_l2"] == ["0.0500", "0.500"]
    by_mse = plain.model_copy(update={"rank_by": "mse", "metrics": {"mse": 7.0}})
    assert table(by_mse)["capped rel_l2"] == ["0.0500"]
    marks = drawn([plain, *wild], "errors")
    assert [(m["model"], m["x"]) for m in marks if m.get("kind") == "capped rel_l2"] == [
        ("wild", 0.5)
    ]


def test_tests_of_different_sizes_are_shown_row_by_row(cli, tmp_path):
    records = [cell("all", n_test=200)]
    records += [cell("child", 0.2, seed=seed, n_test=12 + seed) for seed in (0, 1)]
    assert table(*records)["test size"] == ["200", "12 to 13"]
    assert "test size" not in table(*records[1:])
    assert "test size 12 to 200" in words(records)
    said = methods(make_boards(records)).paragraph
    assert "Test data: 12 to 200 operators" in said and "share each test" not in said
    assert "share each test" in methods(make_boards(records[:1])).paragraph
    assert list(mnobench.load(folder_of(records, tmp_path)).n_test) == [200, 12, 13]
    assert "child on d: test size 12 to 13" in cli("report", tmp_path, "--pivot")[1]


TIMED = [
    cell("busy", 0.1, fit_seconds=16.8, fit_cpu_seconds=6.0, provenance={"device": "cpu"}),
    cell("idle", 0.2, fit_seconds=6.7, fit_cpu_seconds=6.6),
    cell("gpu", 0.3, fit_seconds=90, fit_cpu_seconds=2, provenance={"device": "cuda"}),
    cell("outside", 0.4, fit_seconds=3, fit_cpu_seconds=None, brought=True),
    cell("untimed", 0.5, fit_seconds=None, fit_cpu_seconds=None, brought=True),
]


def test_times_from_different_clocks_never_share_a_column_or_an_axis(tmp_path):
    shown = table(*TIMED)
    assert shown["CPU s"] == ["6.0", "6.6", "-", "-", "unknown"]
    assert shown["wall s"] == ["-", "-", "90.0", "-", "unknown"]
    assert shown["stated s"] == ["-", "-", "-", "3.0", "unknown"]
    assert [name for name in table(*TIMED[:2]) if name.endswith(" s")] == ["CPU s"]
    marks = {m["model"]: m["x"] for m in drawn(TIMED, "fit_cpu_seconds") if "model" in m}
    assert marks == {"busy": 6.0, "idle": 6.6}
    frame = mnobench.load(folder_of(TIMED, tmp_path)).set_index("model")
    assert list(frame.loc["gpu", ["fit_seconds", "fit_cpu_seconds", "device"]]) == [90, 2, "cuda"]


@pytest.mark.parametrize(
    ("device", "cpu", "shown"),
    [("cpu", 2.0, ("CPU", "2.0")), ("cpu", None, ("wall", "5.0")), ("cuda", 2.0, ("wall", "5.0"))],
)
def test_a_trial_is_timed_by_the_clock_in_its_heading(device, cpu, shown):
    record = cell(trials=[Tried(seconds=5, cpu_seconds=cpu)], provenance={"device": device})
    text = render_trials([record], Format.table)
    assert re.search(r"(\w+) s .*(\d\.\d)", text, re.DOTALL).groups() == shown


def test_a_budget_in_seconds_is_called_wall_time():
    record = cell(settings={"training": {"seconds": 30}})
    assert "Budget: 30 wall-clock seconds" in methods(make_boards([record])).paragraph


@pytest.mark.parametrize("form", TEXTS)
def test_an_adapted_bound_is_not_called_the_papers(form):
    text = words([cell()], form)
    assert "(adapted)" in text and "differ from the printed ones" in text and "papers' " not in text


def test_no_shipped_bound_is_described_as_a_printed_result():
    entries = {entry.name: entry for entry in Registry.installed().entries("bound")}
    assert entries["koopman-split"].load().source is None
    credited = [entry for entry in entries.values() if entry.load().source]
    assert len(credited) == 5 and all(e.summary.startswith("Adapted from") for e in credited)
