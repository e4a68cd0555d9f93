"""The page as a reader uses it. A browser starts once for each test, which has several steps."""

import csv
import io
import re
import subprocess

import pytest

from browsers import chromium, firefox, program
from made_up import LABELS, bound, cell, labelled, study
from mnobench.results.report import Format, render

BOARD = ".dataset.shown .board"
SIZES = {"best": (0.01, 900), "close": (0.0101, 10_000), "small": (0.5, 20)}


def page_of(records, folder):
    file = folder / "report.html"
    file.write_text(render(records, Format.html))
    return file.as_uri()


def three_data_sets():
    return [
        *(
            cell(model, error * scale * luck, dataset=name, parameters=size, seed=seed)
            for name, scale in (("d", 1), ("heat-burgers", 2), ("overview", 3))
            for model, (error, size) in SIZES.items()
            for seed, luck in enumerate((1, 1.1, 0.9))
        ),
        cell("broken", status="failed", reason="diverged", metrics={}, examples=[]),
    ]


def column(browser, number):
    return browser.texts(f"{BOARD} tbody tr > :nth-child({number})")


def saved(browser, selector):
    with browser.page.expect_download() as download:
        browser.click(selector)
    return download.value.suggested_filename, download.value.path().read_text("utf-8")


def sorting(browser):
    params = f"{BOARD} th:nth-child(6) [role=button]"
    assert browser.texts(params) == ["params"]
    assert column(browser, 2) == ["best", "close", "small", "broken"]
    browser.click(params)
    assert column(browser, 2) == ["small", "best", "close", "broken"]
    assert column(browser, 1) == ["3", "1", "2", "-"]
    browser.press("Enter")
    assert column(browser, 2) == ["close", "best", "small", "broken"]
    assert not [name for name in browser.texts(f"{BOARD} [role=button]") if "tight" in name]


def copying(browser):
    select = f"getSelection().selectAllChildren(document.querySelector('{BOARD}'))"
    copied = browser.js(f"({select}, getSelection().toString())").strip().splitlines()
    header, first, *_ = ([text.strip() for text in line.split("\t")] for line in copied if line)
    row = dict(zip(header, first, strict=True))
    assert (row["model"], row["rel_l2"], row["params"]) == ("best", "0.0100", "900")
    assert row["tightness (adapted)"] == "10^66.0 vacuous"


def choosing_a_model(browser):
    def opacity(figure, model):
        texts = f"all('.shown [data-name=\"d.{figure}\"] text')"
        return browser.js(f"{texts}.find(e => e.textContent === '{model}').getAttribute('opacity')")

    assert browser.texts(".shown .example figcaption")[0].startswith("best")
    browser.click(".shown .picker [value=small]")
    assert browser.drawn() == {"drawn"}
    assert browser.texts(".shown .example figcaption")[0].startswith("small")
    assert browser.js("document.querySelector('.models').value") == "small"
    assert browser.texts("tr.chosen .name") == ["small"]
    for figure in ("validation", "parameters", "errors"):
        assert (opacity(figure, "small"), opacity(figure, "best")) == ("1", "0.25")
    assert browser.texts("#versus thead th")[1:3] == ["small", "close"]
    assert browser.texts("#versus tbody td")[2:5:2] == ["49.5", "higher"]
    browser.click(".shown .picker [value=best]")
    browser.until("document.querySelector('#versus th:nth-child(2)').textContent === 'best'")
    assert "lower on 0, within noise on 3 and higher on 0" in browser.texts("[role=status]")[0]


def going_back(browser, address):
    def shown(name):
        return browser.until(f"document.querySelector('.dataset.shown h2').innerText === '{name}'")

    browser.open(f"{address}#heat-burgers")
    assert shown("heat-burgers")
    browser.open(address)
    browser.click(".matrix tr:nth-child(3) a")  # a data set may have the name of a section
    assert shown("overview") and browser.texts("#overview h2") == ["Overview"]
    browser.back()
    assert shown("d")
    browser.js("document.querySelector('.datasets').focus()")
    for name in ("heat-burgers", "overview"):
        browser.press("ArrowDown")
        assert shown(name) and browser.js("document.activeElement.className") == "datasets"
    top = browser.js("scrollY")
    browser.press("Tab")
    browser.press("Tab")
    assert browser.js("document.activeElement.closest('.shown') && scrollY") == top > 0
    browser.back()  # the arrow keys were one step
    assert shown("d") and browser.js("location.hash") == ""


def staying_in_sight(browser):
    """Backwards from the table's end, on a phone, nothing covers what has the focus."""
    on_top = """(() => {
        const focus = document.activeElement, box = focus.getClientRects()[0];
        return focus.contains(document.elementFromPoint(box.left + 4, box.top + 8));
    })()"""
    browser.js("document.querySelector('.shown .takeaway button').focus()")
    for _ in range(14):
        browser.press("Shift", "Tab")
        assert browser.js(on_top), browser.js("document.activeElement.outerHTML")[:200]
    covered = f"""(() => {{
        const name = document.querySelector('{BOARD} thead .name');
        name.scrollIntoView({{block: 'center'}});
        const covered = [];
        for (let left = 0; left < 900; left += 15) {{
            name.closest('.scroll').scrollLeft = left;
            const box = name.getBoundingClientRect();
            for (let x = box.left + 2; x < box.right - 1; x += 3) {{
                if (!name.contains(document.elementFromPoint(x, box.top + 15))) covered.push(left);
            }}
        }}
        return covered;
    }})()"""
    assert browser.js(covered) == []


@pytest.mark.parametrize("start", [chromium, pytest.param(firefox, marks=pytest.mark.slow)])
def test_the_main_interactions(start, tmp_path):
    address = page_of(three_data_sets(), tmp_path)
    with start() as browser:
        browser.open(address)
        assert browser.drawn() == {"drawn"}
        copying(browser)
        sorting(browser)
        choosing_a_model(browser)
        going_back(browser, address)
        browser.open(address, width=390)
        browser.drawn()
        staying_in_sight(browser)
        assert not browser.events


def test_every_kind_of_figure_is_drawn_with_hostile_labels_and_fits_a_phone(tmp_path):
    label = LABELS[1] + LABELS[5]
    records = [*study(label), *(labelled(text, dataset="x" * 200) for text in LABELS)]
    with chromium() as browser:
        browser.open(page_of(records, tmp_path), width=360)
        browser.js("all('details').forEach(details => details.open = true)")
        for name in ("rollouts", "sizes", "x" * 200):
            browser.page.select_option(".datasets", label=name)
            assert browser.drawn() == {"drawn"}
            assert browser.js("document.documentElement.scrollWidth") <= 360
        assert column(browser, 2) == LABELS
        browser.page.locator(".shown [data-name$=errors] .mark-symbol.role-mark path").last.hover()
        assert browser.until("document.querySelector('#vg-tooltip-element')?.innerText").startswith(
            LABELS[-1]
        )
        assert browser.js("document.images.length") == 0
        assert browser.events == []


def test_a_figure_and_a_table_can_be_taken_away(tmp_path):
    with chromium() as browser:
        browser.open(page_of(three_data_sets(), tmp_path))
        browser.click(".shown .picker [value=small]")
        browser.drawn()
        name, text = saved(browser, ".shown .example.shown .save")
        assert name == "d.typical.small.svg" and ">prediction</text>" in text
        name, text = saved(browser, ".shown [data-file$=csv]")
        rows = list(csv.DictReader(io.StringIO(text)))
        assert name == "d.csv" and [row["rel_l2"] for row in rows] == column(browser, 3)
        assert "0.0100 &" in saved(browser, ".shown [data-file$=tex]")[1]
        assert r"\bfseries\boldmath 0.0200" in saved(browser, "#overview [data-file$=tex]")[1]


def test_exports_follow_the_screen_and_a_saved_figure_fades_no_model(tmp_path):
    names = [f'model "{i}",{chr(10) * (i % 2)}{"x" * 30}' for i in range(60)]  # for LaTeX to cut
    records = [cell(name, 1 + i, parameters=9000 - i, examples=[]) for i, name in enumerate(names)]
    with chromium() as browser:
        browser.open(page_of(records, tmp_path))
        browser.page.select_option(".models", index=1)
        browser.click(f"{BOARD} th:nth-child(6) [role=button]")
        browser.drawn()
        rows = csv.DictReader(io.StringIO(saved(browser, ".shown [data-file$=csv]")[1]))
        expected = [(name, 9000 - i) for i, name in enumerate(names)][::-1]
        assert [(row["model"], int(row["params"])) for row in rows] == expected
        ranks = re.findall(r"^(\d+) & ", saved(browser, ".shown [data-file$=tex]")[1], re.MULTILINE)
        assert ranks[60:] and [*map(int, ranks)] == [*range(60, 0, -1)] * (len(ranks) // 60)
        faded = "all('[data-name$=errors] [opacity=\"0.25\"]').length"
        assert browser.until(faded)
        assert 'opacity="0.25"' not in saved(browser, "[data-name$=errors] .save")[1]
        assert browser.until(faded)


def test_a_pair_is_two_models_and_can_be_linked_and_saved(tmp_path):
    def pair(*models):
        headers = "all('#versus thead th').slice(1, 3).map(e => e.textContent).join()"
        return browser.until(f"{headers} === '{','.join(models)}'")

    with chromium() as browser:
        browser.open(page_of(three_data_sets(), tmp_path))
        first, second = (browser.page.locator("#versus select").nth(i) for i in (0, 1))
        first.select_option("close")
        assert pair("close", "best")
        second.select_option("close")
        assert pair("best", "close")
        first.select_option("small")
        browser.open(browser.js("location.href"))
        assert pair("small", "close") and browser.js("scrollY") > 0
        row = next(csv.DictReader(io.StringIO(saved(browser, "#versus .takeaway button")[1])))
        assert (row["small"], row["close"], row["ratio"]) == ("0.500", "0.0101", "49.5")
        assert not browser.events


def test_on_a_phone_the_bar_stays_put_and_verdicts_and_further_columns_show(tmp_path):
    with chromium() as browser:
        browser.open(page_of(three_data_sets(), tmp_path), width=390)
        browser.drawn()
        browser.js("scrollTo(0, 1200)")
        browser.js("document.querySelector('.models').focus()")
        assert browser.js("scrollY") == 1200
        box = f"document.querySelector('{BOARD}').parentElement"
        hint = f"getComputedStyle({box}.nextElementSibling, '::before').content.includes('More')"
        assert browser.until(hint)
        browser.js(f"{box}.scrollLeft = 9999")
        assert browser.until(f"!{hint}")
        assert browser.js("all('#versus td.verdict')[0].getBoundingClientRect().right") < 390
        browser.click(".brand")
        assert browser.until("scrollY < 50")


def test_a_wide_overview_is_printed_whole(tmp_path):
    pdftotext = program("pdftotext")
    bare = {"examples": [], "history": [], "bounds": [bound()]}
    records = [
        cell(f"architecture{i}", (start + i) / 1000, dataset=name, position=i, **bare)
        for name, start in (("first", 100), ("second", 700))
        for i in range(16)
    ]
    with chromium() as browser:
        browser.open(page_of(records, tmp_path))
        browser.page.pdf(path=tmp_path / "page.pdf", format="A4")
    text = subprocess.check_output([pdftotext, "-layout", tmp_path / "page.pdf", "-"], text=True)
    line = next(line for line in text.splitlines() if line.split()[:2] == ["second", "0.700"])
    assert line.replace("=", "").split()[1:] == [f"0.{700 + i}" for i in range(16)]
