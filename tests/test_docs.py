"""The manual names what exists: its links, its commands and the public interface."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
import typer

from mnobench.cli import app
from mnobench.errors import MissingData
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "results/README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    text = re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", read(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\](?:\(|: )(?!http)([^)#\s]*)#?([^)\s]*)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("folder", ["mnobench", "plugins", "datasets", "tests", "docs"])
def test_the_code_names_only_pages_that_exist(folder):
    files = [file for ending in ("py", "yaml") for file in (ROOT / folder).rglob(f"*.{ending}")]
    named = {page for file in files for page in re.findall(r"docs/[\w-]+\.md", read(file))}
    assert files and {page for page in named if not (ROOT / page).exists()} == set()


@each_page
def test_commands_parse(page):
    code = "".join(re.findall(r"```.*?```", read(page), re.DOTALL)).replace("\\\n", "")
    for line in re.findall(r"^mnobench (.*)", code, re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line.split(" > ")[0], True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("mnobench", words).params is not None


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", read(ROOT / "README.md")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


@pytest.mark.parametrize("module", ["mnobench", "mnobench.api", "mnobench.testing"])
def test_the_public_names_are_those_listed(module):
    section = read(ROOT / "docs/api.md").split(f"## `{module}`\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == set(import_module(module).__all__)


def test_every_commands_help_has_an_example():
    waiting = [typer.main.get_command(app)]
    while waiting:
        command = waiting.pop()
        waiting += getattr(command, "commands", {}).values()
        assert "mnobench " in (command.epilog or ""), command.name


@pytest.mark.parametrize("name", [entry.name for entry in Registry.installed().entries("suite")])
def test_a_shipped_suite_is_valid(name):
    try:
        assert make_plan(name, Registry.installed()).cells
    except MissingData:  # raised once the names and settings of its cards and models are checked
        assert name.endswith("-original")
