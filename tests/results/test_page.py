import base64
import html
import re
import subprocess
import sys
import zlib
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import LABELS, bound, cell, example, folder_of, labelled, study
from mnobench.results.boards import Row
from mnobench.results.page import library
from mnobench.results.report import Format, render
from mnobench.results.store import read_folders
from mnobench.storage.records import BoundRecord
from support import run, small_suite


class Skeleton(HTMLParser):
    """The elements of a page, with the names of their attributes."""

    def __init__(self, page):
        super().__init__()
        self.elements = set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.elements.add((tag, *(name for name, _ in attributes)))


def specs(page):
    """The chart specifications of a page as text, by name."""
    found = re.findall(r'<figure data-name="([^"]*)" data-spec="([^"]*)"', page)
    return {name: zlib.decompress(base64.b64decode(spec)).decode() for name, spec in found}


def page_of(label):
    lost = labelled(label, seed=1, status="failed", reason=label, metrics={})
    others = [labelled(label, dataset=f"{label}2", n_alpha=8), cell(dataset=label)]
    others += study(label)
    return render([labelled(label), *others, lost.model_copy(update={"model": "z"})], Format.html)


@pytest.mark.parametrize("label", [*LABELS, "na\u00efve \u6a21\u578b"])
def test_a_label_adds_no_element_or_attribute(label):
    page = page_of(label)
    assert Skeleton(page).elements == Skeleton(page_of("plain")).elements
    assert html.unescape(re.search("<h1>(.*)</h1>", page)[1]) == label
    assert page.isascii()


def test_the_page_says_what_is_missing_and_what_is_not_covered():
    broken = BoundRecord(name="spectral", status="failed", reason="no SVD")
    unfit = BoundRecord(name="sketch", status="skipped", reason="needs a sketch")
    records = [
        cell("a", warnings=["samples leak"], bounds=[bound(log10=-5), broken, unfit]),
        cell("b", status="failed", reason="diverged", metrics={}),
        cell("c", status="skipped", reason="needs a grid", metrics={}),
    ]
    page = render(records, Format.html)
    problems = re.findall(r'<summary><span class="flag \w+">(\w+)</span> (.*?) <', page)
    assert problems == [
        ("failed", "bound spectral: no SVD"),
        ("failed", "diverged"),
        ("contradicted", "bound holdout is below its measured value"),
        ("warning", "samples leak"),
        ("skipped", "needs a grid"),
    ]
    assert all(s in page for s in ("needs a sketch", "certified error does not cover", "1 of 3"))
    assert "outside the training range. The certified error does not cover it." in page
    assert "diverged" in render(records[1:], Format.html)


numbers = st.floats(-1e150, 1e150) | st.floats(0, 1)


@given(st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=3))
def test_any_finite_figures_give_finite_coordinates(figures):
    records = [
        cell(
            f"m{i % 2}",
            error,
            seed=i,
            fit_seconds=seconds,
            bounds=[bound(log10=log10, measured=abs(error) or 1)],
            history=[{"step": seconds, "validation": error}],
            examples=[example(error=error), example("worst", (2, 2), log10)],
        )
        for i, (error, seconds, log10) in enumerate(figures)
    ]
    for name, spec in specs(render(records, Format.html)).items():
        assert not re.search(
            r'"(x|y|end|low|high|place)":null|\[null|null\]|\((nan|-?inf)', spec
        ), name


@pytest.mark.parametrize("seeds", [1, 3, 8])
def test_the_interval_covers_the_true_mean_95_times_in_100(seeds):
    rng, covered, blank = np.random.default_rng(seeds), 0, cell(stderr={"rel_l2": 0.03})
    for _ in range(600):
        errors = 1 + rng.normal(0, 0.03) + rng.normal(0, 0.1 * (seeds > 1), seeds)
        cells = [blank.model_copy(update={"metrics": {"rel_l2": e}}) for e in errors]
        low, high = Row(model="m", cells=cells, metric="rel_l2").interval
        covered += low <= 1 <= high
    assert 0.925 <= covered / 600 <= 0.99


def test_a_run_leaves_the_page_of_its_whole_folder(tmp_path, caplog):
    run(small_suite(models=[{"name": "first", "architecture": "mean"}], bounds=[]), tmp_path)
    later = small_suite(bounds=["holdout"])
    run(later, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert all(s in page for s in ("2 models", "Worst operator", "vacuous line", "torch"))

    (tmp_path / "records" / "torn.json").write_text("{")
    assert run(later, tmp_path)[0].status == "ok"
    assert "report.html was not updated" in caplog.text and "torn.json" in caplog.text


def test_the_page_needs_no_torch_and_no_extra(tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv[2:]))\n"
        "from mnobench.cli import main; main(['report', sys.argv[1], '--format', 'html'])"
    )
    absent = ["torch", "pandas", "matplotlib", "PIL"]
    command = [
        sys.executable,
        "-c",
        script,
        folder_of([cell(architecture="mno")], tmp_path),
        *absent,
    ]
    page = subprocess.check_output(command, text=True)
    assert "d.worst.m" in specs(page) and "window.vegaEmbed" in page
    assert "The multiple neural operator" in page


def test_the_chart_library_is_bundled_once_and_again_if_its_copy_is_damaged(tmp_path, monkeypatch):
    bundles = iter(["first('\xb5</script>')", "second()"])
    monkeypatch.setattr(library.vl_convert, "javascript_bundle", lambda _: next(bundles))
    monkeypatch.setattr(library, "__file__", str(tmp_path / "library.py"))
    monkeypatch.setattr(library, "user_cache_path", lambda _: tmp_path / "user")
    (tmp_path / "__pycache__").touch()  # so that it cannot be written
    fresh = library.chart_library.__wrapped__
    assert fresh() == fresh() == r"first('\u{b5}<\/script>')"
    (copy,) = (tmp_path / "user").iterdir()
    copy.write_text(copy.read_text()[:-1])
    assert fresh() == "second()"


def text_of(records):
    body = render(records, Format.html).rpartition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_a_winner_within_noise_is_a_tie_and_the_count_says_what_it_is_of():
    errors = {"clear": (0.1, 0.5), "close": (0.1, 0.101), "lost": (0.5, 0.1)}
    records = [
        cell(model, error * luck, dataset=name, seed=seed)
        for name, pair in errors.items()
        for model, error in zip("ab", pair, strict=True)
        for seed, luck in enumerate((1, 1.1, 0.9))
        if (name, model) != ("lost", "b")
    ]
    text = text_of(records)
    assert (
        "a is best beyond noise on 1, and tied for best on 1, of the 2 data sets with two" in text
    )
    assert "clear 0.100 0.500 close 0.100 = 0.101 = lost 0.500 -" in text


def test_words_are_explained_where_they_stand_and_a_changed_card_loses_its_summary():
    card = {"family": "darcy", "revision": 1, "n_alpha": 1024, "n_u": 8, "n_test": 1024}
    darcy = {"dataset": "darcy", "family": "darcy", "architecture": "mean"}
    text = text_of(
        [cell("mean", settings={"dataset": card}, **darcy), cell(dataset="d[n_alpha=4]")]
    )
    said = ["n_alpha : the number of", "[WS] : Adrien Weihs", "mean (baseline)", "-: not available"]
    assert [words for words in said if words not in text] == []
    assert "darcy 2D Darcy flow with a smooth" in text and "The mean training target" in text
    assert not re.search(r"\bcells?\b", text)
    changed = text_of([cell(settings={"dataset": card | {"n_u": 2}}, **darcy)])
    assert "darcy From the family darcy." in changed


def test_a_failed_fit_shows_its_traceback_and_its_curve():
    page = render(study("<net>"), Format.html).rpartition("<body>")[2]
    trace = html.unescape(re.search("<pre[^>]*>(.*?)</pre>", page, re.DOTALL)[1])
    assert trace.splitlines()[1:] == ['  File "net.py", line 7', "ValueError: <net>"]
    assert '"x":30.0,"y":0.0666' in specs(page)["sizes.failed.broken.0"]


def test_the_laws_exponents_are_given_with_their_intervals():
    rng = np.random.default_rng(0)
    records = [
        cell(
            error=n**-0.4 * rng.lognormal(0, 0.01), dataset=f"d[n_alpha={n}]", n_alpha=n, seed=seed
        )
        for n in (4, 8, 16, 32, 64, 128, 256)
        for seed in range(3)
    ]
    found = re.search(r"operators n_alpha (\S+) (\S+) to (\S+)", text_of(records))
    value, low, high = map(float, found.groups())
    assert 0.7 < low < 0.8 < high < 0.9 and low < value < high  # of the squared error


def test_the_page_of_the_full_suite_is_under_5_megabytes():
    full = Path(__file__).parents[2] / "results" / "reference" / "full"
    assert len(render(read_folders([full]), Format.html)) < 5e6
