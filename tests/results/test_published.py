import re

import pytest

from made_up import cell
from mnobench import InputError
from mnobench.registry import Registry
from mnobench.results.boards import make_boards
from mnobench.results.report import Format, render
from mnobench.results.store import read_folders
from mnobench.results.tables.published import Match, published_overview
from mnobench.results.uncertainty.differences import difference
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
        assert re.search(r"not run here.*best\W+0\.0100.*theirs\W+0\.0329", text, re.DOTALL)
        assert "source: A paper." in text
    assert "theirs & 0.0329 & " in render([after], Format.latex)
    assert re.search(r">theirs</th>\s*<td>0\.0329<", render([after], Format.html))
    assert all("A paper." in render([after], form) for form in (Format.latex, Format.html))
    assert "A paper" not in render([after], Format.table, rank_by="mse")


def compared(records):
    block = render(records, Format.table).split("\n\n")[1]
    return [re.split(r"\s{2,}", line) for line in block.splitlines()[3:]], " ".join(block.split())


def test_ours_stand_beside_theirs_with_the_ratio_and_a_count():
    theirs = {"MNO": 0.2, "Deep_ONet": 0.21, "DeepONet without alpha": 0.25, "Other": 0.9}
    card = {"dataset": {"published": {"source": "S", "metrics": {"rel_l2": theirs}}}}
    ours = {"mno": 0.05, "wide": 0.2, "deeponet-blind": 1.0}
    rows, text = compared(
        [
            cell(m, e, architecture=m.replace("wide", "deeponet"), settings=card)
            for m, e in ours.items()
        ]
    )
    assert rows[:4] == [
        ["MNO", "0.200", "mno", "0.0500", "0.250", "lower"],
        ["Deep_ONet", "0.210", "wide", "0.200", "0.952", "within noise"],
        ["DeepONet without alpha", "0.250", "deeponet-blind", "1.00", "4.00", "higher"],
        ["Other", "0.900", "-", "-", "-", "not run"],
    ]
    assert "Of 3 pairs, ours is lower in 1, within noise in 1 and higher in 1." in text


def test_a_rollout_is_compared_by_its_median_and_a_lost_seed_by_nothing():
    quoted = {
        "source": "S",
        "note": "From a chart.",
        "metrics": {"rollout": {"Dil": 0.04, "FNO": 1, "Res": 2}},
    }
    own = {"rank_by": "rollout", "settings": {"dataset": {"published": quoted}}}
    own["stderr"] = {"rollout": 0.001}
    records = [
        cell("resnet", seed=seed, metrics={"rollout": error}, **own)
        for seed, error in enumerate((0.01, 0.02, 0.6))
    ]
    records.append(cell("fno", metrics={"rollout": 0.001}, **own))
    records.append(cell("fno", seed=1, metrics={}, status="failed", **own))
    rows, text = compared(records)
    assert rows[0] == ["Dil", "0.0400", "resnet", "0.210", "0.0200", "0.500", "within noise"]
    assert rows[1] == ["FNO", "1.00", "fno", "-", "-", "-", "failed"]
    assert rows[2] == ["Res", "2.00", "-", "-", "-", "-", "not run"]  # ours is dilated
    assert "our mean our median" in text and "From a chart." in text
    # However many seeds agree, they share a test whose noise is unknown.
    alike = [records[0].model_copy(update={"seed": seed, "stderr": {}}) for seed in range(5)]
    assert compared(alike)[0][0][-2:] == ["0.250", "not tested"]


@pytest.mark.parametrize("lucks", [(1,), (1, 1.1, 0.9)])
def test_a_published_figure_is_judged_as_one_seed_of_ours_would_be(lucks):
    ours = [cell("ours", 0.1 * luck, seed=seed) for seed, luck in enumerate(lucks)]
    verdicts = []
    for figure in (0.02 * 1.1**power for power in range(35)):
        rows = {row.model: row for row in make_boards([*ours, cell("theirs", figure)])[0].rows}
        verdicts.append(Match("theirs", figure, rows["ours"]).verdict)
        assert verdicts[-1] == difference(rows["ours"], rows["theirs"]).verdict
    assert list(dict.fromkeys(verdicts)) == ["higher", "within noise", "lower"]


def test_one_table_sets_best_against_best_and_says_what_differs():
    def entry(model, error, dataset, theirs, **training):
        quoted = {"source": "S", "note": "On a GPU.", "metrics": {"rel_l2": theirs}}
        settings = {"dataset": {"published": quoted}, "training": {"optimizer": "soap", **training}}
        return cell(model, error, dataset=dataset, settings=settings)

    first, second = {"Big": 0.01, "MNO": 0.4}, {"FNO": 0.9}
    records = [entry("mno", 0.1, "a", first), entry("mlp", 0.05, "a", first)]
    records += [entry("mno", 0.1, "b", second), entry("moved", 0.001, "b", second, augment=True)]
    records.append(cell(dataset="unpublished"))
    (table,) = published_overview(make_boards(records))
    assert table.header[6:] == ["mno / MNO", "how they differ"]
    assert [[*map(str, row[:-1])] for row in table.rows] == [
        ["a", "5.00 higher", "0.0500", "mlp", "0.0100", "Big", "0.250 lower"],
        ["b", "0.111 lower", "0.100", "mno", "0.900", "FNO", "-"],
    ]
    assert table.rows[1][-1] == (
        "source: S. On a GPU. Ours: trained on 64 functions generated here, the optimizer soap, "
        "1 seed; mno, 1,000 parameters, 30 steps."
    )
    page = render(records, Format.html)
    assert "<b>1 of 2</b> data sets have our best error below" in page
    assert page.index("On a GPU. Ours") < page.index('id="overview"')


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
