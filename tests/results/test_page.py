import html
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import LABELS, bound, cell, example, folder_of, labelled
from mnobench.formats.records import BoundRecord
from mnobench.results.leaderboard import Row
from mnobench.results.report import Format, render
from support import run, small_suite


class Skeleton(HTMLParser):
    """The elements of a page, with the names of their attributes."""

    def __init__(self, page):
        super().__init__()
        self.elements = set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.elements.add((tag, *(name for name, _ in attributes)))


def page_of(label):
    lost = labelled(label, seed=1, status="failed", reason=label, metrics={})
    others = [labelled(label, dataset=f"{label}2", n_alpha=8), cell(dataset=label)]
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
    assert re.search(r"Only \S*holdout-ood\S* covers it", page)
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
    markup = re.sub('href="[^"]*"', "", render(records, Format.html).partition("<body>")[2])
    assert not re.search(r'[",M ]-?(nan|inf)\b', "".join(re.findall("<[^>]*>", markup)))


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


def test_the_page_needs_neither_torch_nor_a_plotting_library(tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv[2:]))\n"
        "from mnobench.cli import main; main(['report', sys.argv[1], '--format', 'html'])"
    )
    absent = ["torch", "pandas", "matplotlib", "PIL", "vl_convert"]
    command = [sys.executable, "-c", script, folder_of([cell()], tmp_path), *absent]
    assert b"data:image/png" in subprocess.check_output(command)


def test_the_page_works_in_a_browser(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    records = [
        cell("best", 0.01, parameters=900),
        cell("middle", 0.1, parameters=10_000),
        cell("small", 0.5, parameters=20),
        cell("broken", status="failed", reason="diverged", metrics={}),
        *(labelled(label, dataset="x" * 200) for label in LABELS),
    ]
    file = tmp_path / "report.html"
    file.write_text(render(records, Format.html))

    with playwright.sync_playwright() as driver:
        page, events = driver.chromium.launch(executable_path=chromium).new_page(), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or events.append(r.url))
        page.goto(file.as_uri())
        board = page.locator(".board:visible")

        def column(number):
            return board.locator(f"tr[data-model] > :nth-child({number})").all_inner_texts()

        assert column(2) == ["best", "middle", "small", "broken"]
        board.get_by_role("button", name="params").click()
        assert column(2) == ["small", "best", "middle", "broken"]
        assert column(1) == ["3", "1", "2", "-"]
        board.get_by_role("button", name="params").click()
        assert column(2) == ["middle", "best", "small", "broken"]
        assert not board.get_by_role("button", name=re.compile("tight|bound")).count()

        page.get_by_role("button", name="small").click()
        assert page.locator(".example:visible figcaption").first.inner_text().startswith("small")
        with page.expect_download() as saved:
            page.locator(".example:visible figure button").first.click()
        assert saved.value.suggested_filename == "d.typical.small.svg"

        page.select_option("nav select", "d2")
        playwright.expect(page.locator("#d2")).to_be_visible()
        assert column(2) == LABELS
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        for width in (1360, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert events == []
