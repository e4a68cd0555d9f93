"""Figures are read back from their SVG, and set against the numbers that they should show."""

import base64
import io
import math
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import LABELS, bound, cell, example, folder_of, labelled
from mnobench.formats.records import Packed
from mnobench.results.figures.axes import Scale
from mnobench.results.figures.curves import training_curves
from mnobench.results.figures.examples import example_figures
from mnobench.results.figures.raster import nearest_points
from mnobench.results.figures.save import model_colours
from mnobench.results.figures.strips import bound_figures
from mnobench.results.figures.svg import RED
from mnobench.results.figures.sweeps import sweep_figures
from mnobench.results.figures.tradeoff import pareto_front, tradeoffs
from mnobench.results.leaderboard import make_boards


def parsed(figure):
    return ElementTree.fromstring(re.sub(' xmlns="[^"]*"', "", figure.svg()))


def drawn(function, records):
    boards = make_boards(records)
    subject = boards if function is sweep_figures else boards[0]
    return list(function(subject, model_colours(boards)))


def vertices(path):
    return np.array([pair.split(",") for pair in re.split("[M ]", path.get("d"))[1:]], float)


def value_of(label):
    digits, times, exponent = label.replace(",", "").partition("10^")
    return float(digits.rstrip("\u00d7") or 1) * 10.0 ** int(exponent) if times else float(digits)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_the_pareto_front_is_what_nothing_dominates(points):
    beaten = {p for p in points for q in points if q != p and q[0] <= p[0] and q[1] <= p[1]}
    assert pareto_front(points) == sorted(set(points) - beaten)


def test_only_models_on_the_front_are_filled_and_one_that_lost_a_seed_is_left_out():
    costs = {"small": (0.3, 10), "wasteful": (0.4, 100), "large": (0.1, 1000), "lucky": (0.01, 1)}
    records = [cell(name, error, parameters=n) for name, (error, n) in costs.items()]
    records.append(cell("lucky", seed=1, status="failed", metrics={}))
    groups = parsed(drawn(tradeoffs, records)[0]).findall("g")
    filled = {g.get("data-model"): g.find("circle").get("fill") != "none" for g in groups}
    assert filled == {"large": True, "small": True, "wasteful": False}


@given(
    st.lists(st.floats(-1e64, 1e64).filter(lambda v: abs(v) > 1e-64), min_size=1, max_size=3),
    st.booleans(),
)
def test_every_tick_stands_where_its_label_says(values, positive):
    scale = Scale.around([abs(v) if positive else v for v in values], (0, 300))
    ticks = scale.ticks()
    assert 1 <= len(ticks) <= 9
    if scale.high - scale.low > 1e-4 * abs(scale.high):  # labels have six digits
        for pixel, label in ticks:
            assert scale(value_of(label)) == pytest.approx(pixel, abs=0.5)


def test_bounds_stand_on_a_log_axis_with_the_vacuous_line_at_their_ceiling():
    logs = {"best": 64, "next": -1, "last": 600}
    records = [
        cell(name, i + 1, bounds=[bound(log10=log, measured=1e-6)])
        for i, (name, log) in enumerate(logs.items())
    ]
    (figure,) = map(parsed, bound_figures(make_boards(records)[0]))
    groups = figure.findall("g[@data-model]")
    assert [group.get("data-model") for group in groups] == list(logs)  # not by tightness
    (measured, far), (_, near), (_,) = (
        [float(circle.get("cx")) for circle in group.findall("circle")] for group in groups
    )
    decade = (far - measured) / 70
    line = vertices(figure.find(f"path[@stroke='{RED}'][@stroke-dasharray]"))[:, 0]
    assert near == pytest.approx(measured + 5 * decade, abs=0.2)
    assert line == pytest.approx(measured + 6 * decade, abs=0.2)
    assert "".join(groups[2].findall("text")[-1].itertext()) == "10600.0"  # beside an arrow


def test_stages_of_training_follow_one_another():
    history = [{"step": step, "validation": 1 / (i + 1)} for i, step in enumerate([5, 10, 5, 10])]
    (figure,) = drawn(training_curves, [cell(history=history)])
    across, down = vertices(parsed(figure).find("g/path")).T
    assert np.diff(across) == pytest.approx(across[1] - across[0], abs=0.2)
    assert (np.diff(down) > 0).all()


def test_a_plane_has_its_first_axis_across_and_its_second_upwards():
    pillow = pytest.importorskip("PIL.Image")
    (figure,) = example_figures(make_boards([cell(examples=[example(nodes=(3, 4))])])[0].rows[0])
    address = parsed(figure).find("image").get("href")
    picture = pillow.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    assert picture.size == (3, 4)
    # Viridis gets lighter as values rise.
    low_left, low_right, top_left, top_right = (
        picture.convert("L").getpixel(corner) for corner in ((0, 3), (2, 3), (0, 0), (2, 0))
    )
    assert low_left < low_right < top_left < top_right


def test_uneven_nodes_get_their_share_of_pixels_and_holes_stay_blank():
    plane = example(nodes=(3, 4))
    uneven = plane.model_copy(update={"points": [Packed.of([0, 0.1, 1], 16), plane.points[1]]})
    shares = np.bincount(nearest_points(uneven)[0] // 4) / 48
    assert shares == pytest.approx([0.05, 0.5, 0.45], abs=1.5 / 48)

    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    ring = [Packed.of(f(angles).tolist(), 16) for f in (np.cos, np.sin)]
    index = nearest_points(plane.model_copy(update={"points": ring, "grid": False}))
    assert (index[24, 24], index[23, 47], index[0, 24]) == (-1, 0, 16)


def sweep(error, models=("m",), n_us=(4,)):
    return [
        cell(model, error(n, n_u), dataset=f"d[{n},{n_u}]", n_alpha=n, n_u=n_u)
        for model in models
        for n in (4, 8, 16, 32, 64, 128)
        for n_u in n_us
    ]


def test_a_power_law_is_drawn_straight_with_its_fit_through_the_dots():
    (figure,) = drawn(sweep_figures, sweep(lambda n, _: n**-0.5, models="ab"))
    assert figure.title.endswith("error against n_alpha") and "Dashed" in figure.caption
    groups = parsed(figure).findall("g")
    assert len(groups) == 2
    dots = np.array([(c.get("cx"), c.get("cy")) for c in groups[0].findall("circle")], float)
    fit = vertices(groups[0].find("path[@stroke-dasharray='5 3']"))
    assert np.diff(dots, 2, axis=0) == pytest.approx(0, abs=0.3)
    assert np.interp(dots[:, 0], *fit.T) == pytest.approx(dots[:, 1], abs=0.5)


def test_a_poor_fit_is_not_drawn_and_two_sizes_get_a_figure_each():
    figures = drawn(sweep_figures, sweep(lambda n, n_u: 1.1 + math.sin(n * n_u), n_us=(2, 8)))
    assert [len(parsed(figure).findall("g")) for figure in figures] == [2, 6]
    assert not any('"5 3"' in figure.svg() or "Dashed" in figure.caption for figure in figures)
    assert drawn(sweep_figures, [cell(), cell(dataset="e")]) == []


def test_saved_figures_stay_inside_their_folder_and_keep_labels_as_text(cli, tmp_path):
    folder_of([*map(labelled, LABELS)], tmp_path / "out")
    status, _, said = cli("report", "out", "--figures", "paper/figures")
    files = sorted((tmp_path / "paper").rglob("*.*"))
    assert (status, said) == (0, f"{6 * len(LABELS)} figures in paper/figures\n")
    assert len(files) == 6 * len(LABELS) and {file.parent.name for file in files} == {"figures"}
    assert {path.name for path in tmp_path.iterdir()} == {"out", "paper"}
    elements = [e for file in files for e in ElementTree.parse(file).iter()]
    assert {e.get("data-model") for e in elements} == {None, *LABELS}
    assert not any(e.tag.endswith(("script", "img")) for e in elements)


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG")])
def test_the_plot_extra_converts_figures(cli, tmp_path, suffix, start):
    pytest.importorskip("vl_convert")
    folder_of([cell(bounds=[], history=[], examples=[])], tmp_path / "out")
    assert cli("report", "out", "--figures", "f", "--figure-format", suffix)[0] == 0
    assert (tmp_path / "f" / f"d.errors.{suffix.lower()}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--figures", "f", "--figure-format", "pdf"], "mnobench[plot]"),
        (["--figure-format", "pdf"], "--figures DIR"),
        (["--figures", "out/.lock/f"], "out/.lock/f: Not a directory"),
    ],
)
def test_figures_that_cannot_be_saved_give_one_line(cli, tmp_path, monkeypatch, options, message):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    (folder_of([cell()], tmp_path / "out") / ".lock").touch()
    status, output, error = cli("report", "out", *options)
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert message in error and not (tmp_path / "f").exists()
