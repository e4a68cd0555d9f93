"""The page of the suite `full`: its size, and how soon it can be used in Chromium."""

import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from mnobench.results.report import Format, render
from mnobench.results.store import read_folders

FULL = Path(__file__).parents[2] / "results" / "reference" / "full"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
# Milliseconds since the address was opened.
WHEN = """async () => {
    const until = async (done) => {
        while (!done()) await new Promise(requestAnimationFrame);
        return performance.now();
    };
    const header = document.querySelector(".dataset.shown th:nth-child(2)");
    header.firstChild.click();
    const state = "[data-state=drawn]";
    const usable = await until(() => header.ariaSort && document.querySelector(state));
    return [usable, await until(() => !document.body.hasAttribute("data-drawing"))];
}"""


def full():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        file, times = Path(folder) / "full.html", []
        size = file.write_text(render(read_folders([FULL]), Format.html))
        for _ in range(5):
            with driver.chromium.launch(executable_path=chromium, args=QUIET) as browser:
                page = browser.new_page()
                page.goto(f"{file.as_uri()}#darcy")
                times.append(page.evaluate(WHEN))
    usable, drawn = (statistics.median(column) / 1000 for column in zip(*times, strict=True))
    yield "The page of `full`: size", f"{size / 1e6:.1f} MB", "468 fits, with the chart library"
    yield (
        "The page of `full`: a sorted table and a first figure",
        f"{usable:.1f} s",
        f"Wall time in a new Chromium, the median of 5; all figures of `darcy` take {drawn:.1f} s",
    )
