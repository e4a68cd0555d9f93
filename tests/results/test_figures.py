"""Figures are drawn by the library, read back from their SVG and set against their numbers."""

import math
import re
from collections import namedtuple
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import LABELS, bound, cell, course, example, folder_of, labelled, ring, study
from mnobench.results.boards import make_boards
from mnobench.results.figures.chart import RED, styles
from mnobench.results.figures.save import drawn, named_figures
from mnobench.results.figures.tradeoff import pareto_front
from mnobench.storage.record_parts import Resolution, Swept
from mnobench.storage.records import Packed

Mark = namedtuple("Mark", "kind role x y element")
SVG = "{http://www.w3.org/2000/svg}"


def figures_of(records):
    return dict(named_figures(make_boards(records)))


class Picture:
    """The marks of a figure, each at its place in the whole."""

    def __init__(self, figure):
        self.marks = list(self._walk(ElementTree.fromstring(drawn(figure)), 0, 0, ""))

    def _walk(self, element, x, y, classes):
        shift = re.match(r"translate\(([^,]+),([^)]+)\)", element.get("transform", ""))
        x, y = (x + float(shift[1]), y + float(shift[2])) if shift else (x, y)
        found = re.match(r"mark-(\w+) role-([\w-]+)", classes)
        if found and element.tag != f"{SVG}g" and element.get("opacity") != "0":
            yield Mark(found[1], found[2], x, y, element)
        for child in element:
            yield from self._walk(child, x, y, element.get("class", ""))

    def of(self, kind, role="mark"):
        return [mark for mark in self.marks if (mark.kind, mark.role) == (kind, role)]

    @property
    def names(self):
        return [mark.element.text for mark in self.of("text")]

    def reader(self, side, log=True):
        """From a pixel to its value, by the axis' own labels, which must lie on one scale."""
        labels = self.of("text", "axis-label")
        labels = [m for m in labels if (m.y == max(n.y for n in labels)) == (side == "x")]
        values = [float(m.element.text.replace(",", "").replace("\u2212", "-")) for m in labels]
        pixels = [m.x if side == "x" else m.y - 3 for m in labels]  # text stands on its baseline
        values = np.log(values) if log else values
        line = np.polyfit(pixels, values, 1)
        assert len(labels) > 1 and (values - line[1]) / line[0] == pytest.approx(pixels, abs=1)
        return lambda pixel: (np.exp if log else float)(np.polyval(line, pixel))

    def dots(self, log_x=True):
        """The value of each, without those that stand beside a name."""
        x, y = self.reader("x", log_x), self.reader("y")
        return np.array([(x(m.x), y(m.y)) for m in self.of("symbol")[: -len(self.names)]])


def vertices(mark):
    return np.array(re.findall(r"[ML](-?[\d.e-]+),(-?[\d.e-]+)", mark.element.get("d")), float)


def lightness(mark):
    return sum(map(int, re.findall(r"\d+", mark.element.get("fill"))[1:2]))  # viridis' green rises


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_the_pareto_front_is_what_nothing_dominates(points):
    beaten = {p for p in points for q in points if q != p and q[0] <= p[0] and q[1] <= p[1]}
    assert pareto_front(points) == sorted(set(points) - beaten)


def test_only_models_on_the_front_are_filled_and_one_that_lost_a_seed_is_left_out():
    costs = {"small": (0.3, 10), "wasteful": (0.4, 100), "large": (0.1, 1000), "lucky": (0.01, 1)}
    records = [cell(name, error, parameters=n) for name, (error, n) in costs.items()]
    records.append(cell("lucky", seed=1, status="failed", metrics={}))
    picture = Picture(figures_of(records)["d.parameters"])
    filled = [mark.element.get("fill") is not None for mark in picture.of("symbol")[:3]]
    assert dict(zip(picture.names, filled, strict=True)) == {
        "large": True,
        "small": True,
        "wasteful": False,
    }
    assert picture.dots() == pytest.approx(np.array([(1000, 0.1), (10, 0.3), (100, 0.4)]), rel=0.03)


def test_a_line_leads_from_each_crowded_dot_to_its_own_name():
    sizes = {f"m{i}": 1000 + 40 * (i * 7 % 12) for i in range(12)}
    records = [cell(m, 0.1 + i / 1e4, parameters=n) for i, (m, n) in enumerate(sizes.items())]
    picture = Picture(figures_of([*records, cell("far", 1, parameters=2000)])["d.parameters"])
    x, names, found = picture.reader("x"), picture.of("text"), {}
    for line in (m for m in picture.of("rule") if m.element.get("stroke-dasharray")):
        end = line.y + float(line.element.get("y2"))
        found[min(names, key=lambda name: abs(name.y - 3 - end)).element.text] = x(line.x)
    assert found == pytest.approx(sizes | {"far": 2000}, rel=0.01)
    assert min(np.diff(sorted(name.y for name in names))) > 11


def test_no_two_of_many_models_look_alike():
    assert len(set(styles(map(str, range(42))).values())) == 42


@given(st.floats(-60, 60), st.floats(0, 30))
def test_every_tick_stands_where_its_label_says(log10, decades):
    errors = [10**log10, 10 ** (log10 + decades)]
    bare = {"bounds": [], "ood_metrics": {}, "examples": []}
    figures = figures_of([cell(m, error, **bare) for m, error in zip("ab", errors, strict=True)])
    picture = Picture(figures["d.errors"])
    read = [math.log10(picture.reader("x")(mark.x)) for mark in picture.of("symbol")]
    assert read == pytest.approx(np.log10(errors), abs=0.01 * max(decades, 0.2))


def test_bounds_stand_on_a_log_axis_with_the_vacuous_line_at_their_ceiling():
    logs = {"best": 64, "next": -1, "last": 600}
    records = [
        cell(name, i + 1, bounds=[bound(log10=log, measured=1e-6)])
        for i, (name, log) in enumerate(logs.items())
    ]
    picture = Picture(figures_of(records)["d.bound.holdout"])
    assert picture.names == ["10^64.0", "0.100", "10^600.0", *logs]  # not by tightness
    x = picture.reader("x")
    read = [math.log10(x(mark.x)) for mark in picture.of("symbol")]
    assert read[:5] == pytest.approx([-6, 64, -6, -1, -6], abs=0.4) and read[5] > 64
    edges = [mark for mark in picture.of("rule") if mark.element.get("stroke") == RED]
    assert [math.log10(x(mark.x)) for mark in edges] == pytest.approx([0] * 3, abs=0.4)


def test_a_bounds_terms_take_their_shares_of_its_bar():
    terms = {"train": 0.02, "log10_complexity": math.log10(0.07), "confidence": 0.01, "n": 9}
    bars = Picture(figures_of([cell(bounds=[bound(terms=terms)])])["d.bound.holdout.terms"])
    widths = [float(re.search(r"h([\d.]+)", m.element.get("d"))[1]) for m in bars.of("rect")]
    assert np.array(widths) / sum(widths) == pytest.approx([0.2, 0.7, 0.1], abs=1e-3)
    wrong = bound(terms=terms | {"train": 0.03})
    assert "d.bound.holdout.terms" not in figures_of([cell(bounds=[wrong])])


def test_each_curve_stands_under_its_true_quantity():
    marked = [{"step": step, "train": 1 / step, "own_train": 1} for step in (1, 2)]
    records = [
        cell("plain"),
        cell("squared", 0.2, settings={"training": {"loss": "mse"}}),
        cell("deep", 0.3, history=[c | {"own_train": 1} for c in cell().history]),
        cell("physics", 0.4, history=marked),
        cell("stepper", dataset="r", rollout=course()),
    ]
    shown = {}
    for name, figure in figures_of(records).items():
        if name.split(".")[1] in ("train", "validation"):
            picture = Picture(figure)
            shown[name] = picture.of("text", "axis-title")[1].element.text, picture.names
    assert shown == {
        "d.validation": ("rel_l2", ["plain", "deep"]),
        "d.validation.mse": ("mse", ["squared"]),
        "d.train": ("rel_l2", ["plain"]),
        "d.train.mse": ("mse", ["squared"]),
        "d.train.own": ("the model's own objective", ["deep", "physics"]),
        "r.validation": ("rollout error, capped at 1", ["stepper"]),
        "r.train": ("rel_l2 of one step", ["stepper"]),
    }


def pictured(shown):
    return figures_of([cell(examples=[shown])])[f"d.{shown.kind}.m"]


def box(mark):
    """Left, top, width and height."""
    found = re.match(r"M([^,]+),([^h]+)h([^v]+)v([^h]+)", mark.element.get("d"))
    return np.array(found.groups(), float)


def test_a_plane_has_its_first_axis_across_its_second_upwards_and_colour_bars():
    picture = Picture(pictured(example(nodes=(3, 4))))
    cells = picture.of("rect")
    assert len(cells) == 3 * 12 and len(picture.of("rect", "legend-gradient")) == 3
    places = sorted(cells[:12], key=lambda mark: (-round(box(mark)[1]), box(mark)[0]))
    low_left, low_right, top_left, top_right = (lightness(places[i]) for i in (0, 2, 9, 11))
    assert low_left < low_right < top_left < top_right


def test_uneven_nodes_get_their_share_of_the_width_and_holes_stay_blank():
    plane = example(nodes=(3, 4))
    uneven = plane.model_copy(update={"points": [Packed.of([0, 0.1, 1], 16), plane.points[1]]})
    widths = np.array([box(mark)[2] for mark in Picture(pictured(uneven)).of("rect")[:12:4]])
    assert widths / widths.sum() == pytest.approx([0.05, 0.5, 0.45], abs=0.01)

    dots = Picture(pictured(ring().model_copy(update={"triangles": []}))).of("symbol")[:24]
    places = np.array([(mark.x, mark.y) for mark in dots])
    radii = np.linalg.norm(places - places.mean(0), axis=1)
    assert radii / radii.max() == pytest.approx([0.5] * 12 + [1] * 12, abs=0.01)
    assert places[:, 0].argmax() == 12 and places[:, 1].argmin() == 15


def test_a_mesh_is_covered_by_its_triangles_and_keeps_its_hole():
    shapes = Picture(pictured(ring())).of("shape")
    assert len(shapes) == 3 * 24
    corners = np.array([vertices(mark)[:3] for mark in shapes[:24]])
    area = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() / 2
    radius = np.ptp(corners[..., 0]) / 2
    assert area / radius**2 == pytest.approx(3 * (1 - 0.5**2), rel=0.01)  # of two 12-gons
    assert np.corrcoef(corners[..., 0].mean(1), [*map(lightness, shapes[:24])])[0, 1] > 0.95


@pytest.mark.parametrize("size", [3e-9, 1e-4, 0.02, 7e5])
def test_an_error_panel_has_a_scale_and_the_title_describes_the_picture(size):
    shown = example("worst", error=size).model_copy(update={"rel_l2": 1.85})
    figure = pictured(shown)
    truth = np.linspace(0, 1, 9)
    expected = np.linalg.norm(size * np.sin(40 * truth)) / np.linalg.norm(truth)
    assert float(figure.title.split()[-1]) == pytest.approx(expected, rel=0.05)
    assert "1.85, as a mean" in figure.caption
    picture = Picture(figure)
    top = picture.of("line")[-1].y
    ticks = [m for m in picture.of("text", "axis-label") if m.y > top - 5]
    ticks = [m.element.text.replace("\u2212", "-") for m in ticks if m.x == min(n.x for n in ticks)]
    values = [float(tick.replace(",", "")) / size for tick in ticks]
    assert sorted(values) == pytest.approx([-1, 0, 1], abs=0.05)


def test_a_meshs_largest_error_has_the_colour_at_the_end_of_its_bar():
    peak = ring().model_copy(update={"error": Packed.of([1, -1] + [0] * 22, 16)})
    picture = Picture(pictured(peak))
    stops = [
        e.get("stop-color")
        for e in ElementTree.fromstring(drawn(pictured(peak))).iter(f"{SVG}stop")
    ]
    assert stops[-1] in {mark.element.get("fill") for mark in picture.of("shape")[48:]}


def test_a_band_is_shaded_around_the_prediction_and_its_misses_are_counted():
    line = example().model_copy(
        update={"error": Packed.of([0.1] * 7 + [0.4] * 2, 16), "reach": Packed.of([0.25] * 9, 16)}
    )
    figure = pictured(line)
    assert "reaches 0.250 to each side" in figure.caption and "at 2 of the 9" in figure.caption
    picture = Picture(figure)
    truth, prediction, _ = (vertices(mark)[:, 1] for mark in picture.of("line"))
    edges = vertices(picture.of("area")[0])[:, 1]
    unit = truth[0] - truth[-1]  # the truth rises from 0 to 1
    reaches = np.array([edges[:9] - prediction, edges[:8:-1] - prediction]) / unit
    assert np.sort(reaches, 0) == pytest.approx(np.array([[-0.25] * 9, [0.25] * 9]), abs=0.005)


@pytest.mark.parametrize("shown", [example(nodes=(3, 4)), ring()])
def test_a_plane_shows_its_band_and_says_which_slice_and_field_it_is(shown):
    reach = Packed.of(np.linspace(0.2, 0.7, len(shown.truth.values())).tolist(), 8)
    figure = pictured(shown.model_copy(update={"reach": reach, "at": {"z": 0.5}, "channel": "p"}))
    said = ["a slice, at z = 0.5", "The field p", "reaches 0.200 to 0.700", "the truth at none"]
    assert [words for words in said if words not in figure.caption] == []
    labels = [mark.element.text for mark in Picture(figure).of("text", "legend-label")]
    assert labels[-2:] == ["0", "0.7"]


def test_the_loss_of_predicting_zero_is_a_line():
    found = bound(log10=-0.3, terms={"zero_predictor": 0.11})
    picture = Picture(figures_of([cell(bounds=[found])])["d.bound.holdout"])
    (line,) = [mark for mark in picture.of("rule") if mark.element.get("stroke") == "#000"]
    assert picture.reader("x")(line.x) == pytest.approx(0.11, rel=0.03)
    assert "weak" in [mark.element.text for mark in picture.of("text", "legend-label")]


def test_a_residual_is_drawn_beside_that_of_the_true_solution():
    records = [
        cell(name, metrics={"rel_l2": error, "residual": residual, "residual_true": 0.01})
        for name, error, residual in (("a", 0.1, 0.5), ("b", 0.2, 0.03))
    ]
    picture = Picture(figures_of(records)["d.physics.residual"])
    places = [picture.reader("x")(mark.x) for mark in picture.of("symbol") + picture.of("rule")]
    assert places == pytest.approx([0.5, 0.03, 0.01], rel=0.03)


def test_curves_of_one_colour_carry_their_shapes_and_a_missing_one_is_explained():
    records = [cell(f"m{i}", 0.1 + i, position=i) for i in range(8)]
    figure = figures_of([*records, cell("kernel", history=[], position=8)])["d.validation"]
    along = Picture(figure).of("symbol")[:-8]
    assert len(along) == 6 and len({mark.element.get("fill") for mark in along}) == 1
    assert len({mark.element.get("d") for mark in along}) == 2
    assert "No such loss was recorded for kernel" in figure.caption


@pytest.mark.parametrize(
    "known", [{"grid": 17}, {"settings": {"dataset": {"settings": {"nodes": 17}}}}]
)
def test_the_usual_test_is_the_first_point_of_error_against_resolution(known):
    finer = [Resolution(grid=33, metrics={"rel_l2": 0.2}, interpolated=True)]
    picture = Picture(figures_of([cell(resolutions=finer, **known)])["d.resolutions"])
    assert picture.dots() == pytest.approx(np.array([(17, 0.1), (33, 0.2)]), rel=0.02)
    assert [m.element.get("fill") is None for m in picture.of("symbol")[:2]] == [False, True]
    assert "is not drawn" in figures_of([cell(resolutions=finer)])["d.resolutions"].caption


def test_a_prediction_that_blew_up_leaves_the_truth_its_colours():
    figure = pictured(example(nodes=(3, 4), error=1e6))
    greens = [lightness(mark) for mark in Picture(figure).of("rect")[:12]]
    assert max(greens) - min(greens) > 200 and "beyond its colour bar" in figure.caption


def sweep(error, models=("m",), n_us=(4,)):
    records = [
        cell(model, error(n, n_u), dataset=f"d[{n},{n_u}]", n_alpha=n, n_u=n_u, examples=[])
        for model in models
        for n in (4, 8, 16, 32, 64, 128)
        for n_u in n_us
    ]
    return [figure for name, figure in figures_of(records).items() if name.startswith("scaling")]


def dashed(picture):
    return [line for line in picture.of("line") if line.element.get("stroke-dasharray")]


def test_a_power_law_is_drawn_straight_with_its_fit_through_the_dots():
    (figure,) = sweep(lambda n, _: n**-0.5, models="ab")
    assert figure.title.endswith("error against n_alpha") and "Dashed" in figure.caption
    picture = Picture(figure)
    assert picture.names == ["a", "b"]
    line = dashed(picture)[0]
    dots = np.array([(mark.x - line.x, mark.y - line.y) for mark in picture.of("symbol")[:6]])
    assert np.diff(dots, 2, axis=0) == pytest.approx(0, abs=0.3)
    assert np.interp(dots[:, 0], *vertices(line).T) == pytest.approx(dots[:, 1], abs=0.5)


def test_a_poor_fit_is_not_drawn_and_two_sizes_get_a_figure_each():
    figures = sweep(lambda n, n_u: 1.1 + math.sin(n * n_u), n_us=(2, 8))
    pictures = [*map(Picture, figures)]
    assert [len(picture.names) for picture in pictures] == [2, 6]
    assert not any(map(dashed, pictures)) and not any("Dashed" in f.caption for f in figures)
    assert not [name for name in figures_of([cell(), cell(dataset="e")]) if "scaling" in name]


LUCK = np.mean([1, 1.05, 0.96])  # of the seeds of `study`


def test_a_swept_budget_is_drawn_at_the_real_sizes_with_the_spread_of_the_seeds():
    picture = Picture(figures_of(study())["sizes.sweep.parameters"])
    errors = 10 / np.sqrt([2000, 8000, 32000])
    expected = np.column_stack([[1990, 7990, 32490], LUCK * errors])
    assert picture.dots() == pytest.approx(expected, rel=0.012)
    y, bars = picture.reader("y"), picture.of("rule")[1:]
    ends = [(y(bar.y), y(bar.y + float(bar.element.get("y2")))) for bar in bars]
    assert np.array(ends) == pytest.approx(errors[:, None] * [0.96, 1.05], rel=0.012)


def test_swept_words_are_categories_and_a_variant_that_lost_a_seed_is_left_out():
    def variant(kind, error, **fields):
        swept = Swept(name="m", values={"settings.kind": kind})
        return cell(f"m[kind={kind}]", error, model_sweep=swept, **fields)

    records = [variant("relu", 0.1), variant(None, 0.2, position=1), variant("tanh", 0.01)]
    records.append(variant("tanh", 0, seed=1, status="failed", metrics={}))
    figure = figures_of(records)["d.sweep.settings-kind"]
    assert Picture(figure).names == ["m", "relu", "null"] and "missing seed" in figure.caption


def test_resolutions_shots_and_a_transfer_are_drawn_at_their_values():
    figures, least = figures_of(study()), 10 * LUCK / math.sqrt(32000)
    grids = Picture(figures["sizes.resolutions"])
    assert grids.dots()[:2] == pytest.approx(
        np.array([(128, 2 * least), (256, 4 * least)]), rel=0.02
    )
    assert [m.element.get("fill") is None for m in grids.of("symbol")[:2]] == [False, True]
    shots = Picture(figures["sizes.shots"]).dots(log_x=False)[:3]
    assert shots == pytest.approx(np.array([(n, least / n) for n in (1, 2, 5)]), rel=0.02)
    expected = [(4 * n, k * LUCK / n**0.5) for k in (0.6, 1) for n in (4, 16, 64)]
    transfer = Picture(figures["transfer.new.tuned.scratch"])
    assert transfer.dots() == pytest.approx(np.array(expected), rel=0.02)


def test_a_rollout_is_drawn_against_time_beside_persistence():
    picture = Picture(figures_of(study())["rollouts.rollout"])
    assert picture.names == ["steady", "wild", "persistence"]
    y, (steady, wild, still) = picture.reader("y"), picture.of("line")
    assert y(steady.y + vertices(steady)[:, 1]) == pytest.approx(np.arange(1, 21) / 100, rel=0.03)
    assert y(still.y + vertices(still)[[0, -1], 1]) == pytest.approx([0.2, 1.4], rel=0.03)
    assert vertices(wild)[-1, 1] == pytest.approx(0, abs=0.1)  # it runs along the top
    assert vertices(steady)[[0, -1], 0] / vertices(steady)[-1, 0] == pytest.approx([1 / 20, 1])


def test_saved_figures_stay_inside_their_folder_and_keep_labels_as_text(cli, tmp_path):
    labels = [*LABELS, "'); alert(1); ('", "__proto__", "a.b[0]\\"]
    folder_of([*map(labelled, labels)], tmp_path / "out")
    status, _, said = cli("report", "out", "--figures", "paper/figures")
    files = sorted((tmp_path / "paper").rglob("*.*"))
    assert (status, said) == (0, f"{6 * len(labels)} figures in paper/figures\n")
    assert len(files) == 6 * len(labels) and {file.parent.name for file in files} == {"figures"}
    assert {path.name for path in tmp_path.iterdir()} == {"out", "paper"}
    elements = [e for file in files for e in ElementTree.parse(file).iter()]
    assert {e.text for e in elements} >= set(labels)
    assert not any(e.tag.endswith(("script", "img", "image")) for e in elements)


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG")])
def test_figures_are_converted(cli, tmp_path, suffix, start):
    folder_of([cell(bounds=[], history=[], examples=[])], tmp_path / "out")
    assert cli("report", "out", "--figures", "f", "--figure-format", suffix)[0] == 0
    assert (tmp_path / "f" / f"d.errors.{suffix.lower()}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--figure-format", "pdf"], "--figures DIR"),
        (["--figures", "out/.lock/f"], "out/.lock/f: Not a directory"),
    ],
)
def test_figures_that_cannot_be_saved_give_one_line(cli, tmp_path, options, message):
    (folder_of([cell()], tmp_path / "out") / ".lock").touch()
    status, output, error = cli("report", "out", *options)
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert message in error and not (tmp_path / "f").exists()


def test_persistence_is_drawn_once_where_it_is_also_a_model():
    scores = {"rank_by": "rollout", "metrics": {"rollout": 1.0}, "rollout": course()}
    assert Picture(figures_of([cell("persistence", **scores)])["d.rollout"]).names == [
        "persistence"
    ]
