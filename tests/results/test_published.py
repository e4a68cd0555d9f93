import re

import pytest

from mnobench import InputError
from mnobench.registry import Registry
from mnobench.results.report import Format, render
from mnobench.results.store import read_folders
from mnobench.suite.plan import make_plan
from support import SMALL, run, small_suite

QUOTED = {"source": "A paper", "metrics": {"rel_l2": {"theirs": "3.29e-2", "best": 0.01}}}


def suite(published):
    return small_suite(datasets=[{"name": "green", **SMALL, "published": published}], bounds=[])


def test_quoted_figures_reach_a_cached_record_and_change_no_id(tmp_path, cache_folder):
    (before,) = run(suite(None), tmp_path)
    cached = sorted(cache_folder.rglob("*"))
    run(suite(QUOTED), tmp_path)
    (after,) = read_folders([tmp_path])
    assert sorted(cache_folder.rglob("*")) == cached
    assert (after.dataset_id, after.fit_seconds) == (before.dataset_id, before.fit_seconds)
    assert "published" not in render([before], Format.table)
    for form in (Format.table, Format.markdown):
        text = render([after], form)
        assert "not run here: best 0.0100, theirs 0.0329" in text and "source: A paper." in text
    assert " & theirs & 0.0329 & " in render([after], Format.latex)
    assert re.search(r">theirs</th><td>0\.0329<", render([after], Format.html))
    assert all("A paper." in render([after], form) for form in (Format.latex, Format.html))
    assert "A paper" not in render([after], Format.table, rank_by="mse")


@pytest.mark.parametrize(
    ("published", "message"),
    [
        ({"metrics": QUOTED["metrics"]}, 'published: the key "source" is required'),
        (
            QUOTED | {"metrics": {"rel_l2": {"a": "3 %"}}},
            r"published\.metrics\.rel_l2\.a: expected",
        ),
        (QUOTED | {"metrics": {"a": 0.1}}, r"published\.metrics\.a: expected keys"),
    ],
)
def test_a_bad_quotation_is_refused(published, message):
    with pytest.raises(InputError, match=message):
        make_plan(suite(published), Registry.installed())


def test_the_cards_quote_the_published_table(shared):
    text = (shared / "reference" / "published.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([a-z-]+)` ((?:\| [\d.]+ ){5})\|$", text, re.MULTILINE)
    assert len(rows) == 5
    for family, percentages in rows:
        keys = {"datasets": [f"{family}-published"], "models": ["mean"], "bounds": []}
        card = make_plan(keys, Registry.installed()).cells[0].dataset.card
        expected = [float(value) / 100 for value in percentages.split("|")[1:]]
        assert list(card.published.metrics["rel_l2"].values()) == pytest.approx(expected)
