"""The shipped rows of the suite `standard` join a user's results on the same data."""

import json
from pathlib import Path

import pytest

from mnobench.execution.keeping import tag_of
from mnobench.execution.options import Options, make_jobs
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.results.report import write_page
from mnobench.results.shipped import shipped_records, with_shipped
from mnobench.results.store import write_cell
from mnobench.storage.kept import cell_tag, makers, read_kept
from mnobench.suite.plan import make_plan

STANDARD = Path(__file__).parents[2] / "results" / "reference" / "standard"


@pytest.fixture(scope="module")
def shipped():
    return shipped_records()


@pytest.fixture
def mine(shipped):
    (record,) = [r for r in shipped if (r.dataset, r.model) == ("fno-darcy", "mno")]
    return record.model_copy(update={"model": "mine", "model_id": "own"})


def test_they_are_the_cells_of_todays_suites_and_keep_them(shipped, cache_folder):
    plans = [make_plan(name, Registry.installed()) for name in ("standard", "standard-best")]
    jobs = [job for plan in plans for job in make_jobs(plan, Options(), Cache(cache_folder))]
    assert set(map(tag_of, jobs)) == set(map(cell_tag, shipped))
    assert None not in makers(read_kept(STANDARD), shipped)


def test_the_leaderboard_and_the_page_mark_them(cli, mine):
    write_cell(Path("out"), mine, None)
    output = " ".join(cli("report", "out")[1].split())
    assert "fno (shipped)" in output and "fno-burgers" not in output
    assert "on another machine, with a budget of 30 seconds" in output
    assert "multigrid-ensemble" not in output
    assert "multigrid-ensemble (shipped)" in cli("report", "out", "--shipped")[1]
    assert "shipped" not in cli("report", "out", "--no-shipped")[1]
    assert len(json.loads(cli("report", "out", "--format", "json")[1])) == 1
    page = write_page(Path("out")).read_text(encoding="utf-8")
    assert "fno (shipped)" in page and "on another machine" in page


def test_against_finds_a_shipped_row_by_its_models_name(cli, mine):
    write_cell(Path("out"), mine, None)
    plain, marked = (
        cli("report", "out", "--pivot", "--against", name)[:2] for name in ("fno", "fno (shipped)")
    )
    assert plain == marked and plain[0] == 0


def test_a_run_prints_them(cli, mine, monkeypatch):
    monkeypatch.setattr("mnobench.execution.run.run_suite", lambda *_: [mine])
    assert "fno (shipped)" in cli("run", "standard")[1]


@pytest.mark.parametrize("change", [{"dataset_id": "other"}, {"test_fingerprint": [1.0, 1.0]}])
def test_they_never_join_results_on_other_data(mine, change, caplog):
    other = [mine.model_copy(update=change)]
    assert with_shipped(other) == with_shipped(other, True) == other
    assert "fno-darcy: the shipped rows are left out" in caplog.text


def test_results_of_other_suites_are_joined_only_on_request(mine):
    scored = [mine.model_copy(update={"suite": ""})]
    assert with_shipped(scored) == scored and len(with_shipped(scored, True)) == 24


def test_a_users_own_run_of_a_model_replaces_the_shipped_row(shipped):
    assert with_shipped(shipped, True) == shipped
