"""A plugin's citations and the meanings of its terms reach the report, as the shipped ones do."""

import html
import subprocess
import sys

import pytest

from made_up import bound, cell, folder_of
from mnobench import Citation, Component, hookimpl
from mnobench.registry import Registry
from mnobench.results import components
from mnobench.results.boards import make_boards
from mnobench.results.bounds.explanations import factors, meaning, shares
from mnobench.results.frame import tidy_rows
from mnobench.results.methods import methods
from mnobench.results.report import Format, render
from mnobench.results.store import read_folders
from mnobench.results.tables.published import matches
from support import run, small_suite


def offer(kind, name, **fields):
    work = Citation(key=name, authors="A. Smith, R&D {van Lab}", title=f"On {name}", year=2030)
    return Component(kind=kind, name=name, target="mine:X", **{"citations": [work]} | fields)


@pytest.fixture
def install(monkeypatch):
    def install(*offered):
        class Plugin:
            @hookimpl
            def mnobench_components(self):
                return offered

        registry = Registry.installed()
        registry.add(Plugin(), package="mine")
        monkeypatch.setattr(components, "_installed", lambda: registry)

    return install


def paragraph(*records):
    return methods(make_boards(records))


def test_each_kind_of_component_is_cited_after_its_name(install):
    install(
        offer("family", "waves"),
        offer("architecture", "net"),
        offer("metric", "energy", terms={"energy": "the lost energy"}),
        offer("bound", "hoeffding"),
        offer("bound", "margin"),
        offer("bound", "unused"),
    )
    bounds = [bound("tight", estimator="hoeffding"), bound("margin", kind="diagnostic")]
    scores = {"rank_by": "energy", "metrics": {"energy": 1.0}}
    text = paragraph(cell(family="waves", architecture="net", bounds=bounds, **scores))
    said = ["(from waves [1])", "architecture is net [2].", "energy (the lost energy) [3]."]
    said += ["from the bound tight [4].", "We also evaluated margin [5]."]
    assert [words for words in said if words not in text.paragraph] == []
    assert [work.key for work in text.works] == ["waves", "net", "energy", "hoeffding", "margin"]
    assert text.references[1] == "[2] A. Smith, R&D van Lab. On net. 2030."
    assert r"author = {A. Smith and R{\&}D {van Lab}}" in text.as_bibtex()


def test_an_optimizer_and_a_loss_are_cited_also_if_they_have_settings(install):
    install(offer("optimizer", "lion"), offer("loss", "huber"))
    recipe = {"optimizer": "lion", "loss": {"name": "huber", "settings": {"width": 2}}}
    text = paragraph(cell(steps=5, settings={"training": recipe}, bounds=[])).paragraph
    assert "the optimizer lion [1]" in text and "the loss huber (width=2) [2], and kept" in text


@pytest.mark.parametrize(
    ("optimizer", "cited"),
    [("soap", True), ({"name": "soap", "settings": {"every": 5}}, True), ("adamw", False)],
)
def test_soap_is_cited_only_where_it_was_used(optimizer, cited):
    text = paragraph(cell(steps=5, settings={"training": {"optimizer": optimizer}}, bounds=[]))
    assert ("arXiv:2409.11321" in text.as_text()) == cited


@pytest.mark.parametrize(
    ("settings", "label"), [({"width": 2, "norm": "l1"}, "huber (width=2, norm=l1)"), ({}, "huber")]
)
def test_a_curve_names_a_loss_with_its_settings(settings, label):
    record = cell(settings={"training": {"loss": {"name": "huber", "settings": settings}}})
    rows = tidy_rows([record], "curves")
    assert {(row["train_quantity"], row["validation_quantity"]) for row in rows} == {(label, label)}


def test_a_work_that_two_components_cite_is_listed_once():
    text = paragraph(*(cell(name, architecture=name) for name in ("deeponet", "deeponet-blind")))
    assert "deeponet [1] and deeponet-blind [1]." in text.paragraph
    assert text.as_bibtex().count("lu2021learning") == 1


@pytest.mark.parametrize(("method", "cited"), [("betting", True), ("kl", False)])
def test_a_bound_cites_a_work_only_with_the_settings_that_use_it(method, cited):
    record = cell(bounds=[bound()], settings={"bounds": {"holdout": {"method": method}}})
    assert ("Ramdas" in paragraph(record).as_text()) == cited


def test_namesakes_never_get_each_others_citations(install):
    ours = cell(architecture="unet", bounds=[])
    theirs = ours.model_copy(update={"provenance": {"plugins": ["architecture unet"]}})
    assert [work.key for work in paragraph(ours).works] == ["ronneberger2015u"]
    assert paragraph(theirs).works == []
    install(offer("architecture", "unet"))
    assert [work.key for work in paragraph(theirs).works] == ["unet"]
    assert paragraph(ours).works == []


def test_a_plugin_explains_its_terms_and_says_which_make_up_its_value(install):
    terms = {"k": "the number of folds", "drift": "the shift", "ln_w_*": "that layer's norm"}
    install(offer("bound", "folds", terms=terms, parts=["drift", "ln_w_0"]))
    added = bound("folds", terms={"train": 0.025, "drift": 0.075, "k": 5}, dominant="drift")
    assert shares(added) == pytest.approx({"train": 0.25, "drift": 0.75})
    assert meaning(added, "ln_w_3") == "the natural logarithm of that layer's norm"
    multiplied = bound("folds:raw", log10=1, terms={"ln_w_0": 2.302585, "ln_w_max": 9})
    assert factors(multiplied) == pytest.approx({"w_0": 1})
    page = html.unescape(render([cell(bounds=[added])], Format.html))
    assert "the number of folds" in page and "is drift: the shift. It is 75% of the value" in page


def test_a_plugins_bound_is_not_explained_as_the_shipped_one_of_its_name():
    assert meaning(bound("covering"), "D") == "the number of parameters"
    assert "own documentation" in meaning(bound("covering", from_plugin=True), "D")


def test_a_bound_under_another_label_keeps_its_explanations(tmp_path):
    bounds = [{"name": "spectral", "bound": "covering"}]
    run(small_suite(models=["mno"], bounds=bounds, training={"steps": 1}), tmp_path)
    (record,) = read_folders([tmp_path])
    assert record.bounds[1:] and {each.estimator for each in record.bounds} == {"covering"}
    assert meaning(record.bounds[0], "D") == "the number of parameters"


def test_a_published_result_finds_an_architecture_by_its_other_name(install):
    install(offer("architecture", "net", published_as=["Big Net"]))
    quoted = {"source": "s", "metrics": {"rel_l2": {"big-net": 0.1, "Other": 0.2}}}
    record = cell(architecture="net", settings={"dataset": {"published": quoted}})
    assert [bool(match.row) for match in matches(make_boards([record])[0])] == [True, False]


@pytest.mark.parametrize(
    "fields",
    [{"citations": ["Smith 2020"]}, {"terms": ["k"]}, {"terms": {"k": 1}}, {"parts": "slack"}],
)
def test_a_malformed_description_is_refused_by_name(fields):
    with pytest.raises(TypeError, match=f"{next(iter(fields))}: expected a"):
        offer("bound", "b", **fields)


def test_a_key_that_latex_would_not_take_is_refused():
    with pytest.raises(ValueError, match="key: expected a BibTeX key"):
        Citation(key="a}\\input{b", authors="A", title="T")


def test_show_gives_the_citations(cli):
    assert "Cite: Olaf Ronneberger" in cli("show", "unet")[1]


def test_the_page_is_written_without_torch(tmp_path):
    folder = folder_of([cell(architecture="mno")], tmp_path / "out")
    script = "import sys; sys.modules['torch'] = None; from mnobench.cli import main; main()"
    command = [sys.executable, "-c", script, "report", folder, "--format", "html"]
    assert "Multi-Operator Learning" in subprocess.check_output(command, text=True)
