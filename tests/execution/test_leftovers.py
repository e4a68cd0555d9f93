"""A record is marked as left over when its cell has left the suite, and at no other time."""

import pytest

import mnobench
from mnobench.execution.leftovers import mark_leftovers
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.stages import bare_record
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.results.store import read_folders, write_cell
from mnobench.results.unfinished import begin_curve, curve_path, unfinished
from mnobench.suite.overrides import Overrides
from mnobench.suite.plan import make_plan
from processes import write_suite
from support import small_suite


@pytest.fixture
def run(tmp_path):
    """Does to the folder `out` what a run does, without fitting. Returns the cells left over."""

    def call(*models, file="a.yaml", keys=None, shard="1/1", stopped=False, **options):
        suite, out = small_suite(models=list(models), **keys or {}), tmp_path / "out"
        source = write_suite(tmp_path, suite, file) if file else suite
        plan = make_plan(source, Registry.installed(), Overrides(**options))
        mark_leftovers(out, plan)
        for job in make_jobs(plan, Options(shard=shard), Cache(tmp_path / "cache")):
            record = bare_record(job, status="ok")
            if stopped:
                begin_curve(curve_path(out, record), record)
            else:
                write_cell(out, record, None)
        records = [] if stopped else read_folders([out])
        return {f"{record.model} {record.seed}" for record in records if record.stale}

    return call


def mno(*widths):
    return {"name": "mno", "settings": {"width": list(widths)}}


def test_options_add_cells_and_take_none_away(run, tmp_path):
    for options in (
        {},
        {"seeds": 2},
        {"models": ["mlp"]},
        {"seeds": [5], "models": ["mean"]},
        {"assignments": ["models.mno.settings.width=[2, 3]"]},
        {"assignments": ["models.mno.settings.width=2"]},
        {"assignments": ["parameters=[900, 2000]"]},
        {"shard": "2/2"},
        {},
    ):
        assert not run("mean", mno(4, 8), **options), options
    assert not run("mean", mno(4, 8), "kernel")


@pytest.mark.parametrize("later", [{}, {"seeds": 2}, {"models": ["mean"]}, {"shard": "1/2"}])
def test_a_model_that_has_left_is_marked_whatever_the_options(run, later):
    run("mean", "kernel", seeds=2)
    assert run("mean", **later) == {"kernel 0", "kernel 1"}
    assert run("mean", "kernel") == {"kernel 1"}


@pytest.mark.parametrize(
    "first", [{}, {"assignments": ["training.steps=3"]}, {"bounds": ["holdout"]}]
)
def test_a_point_that_has_left_a_sweep_is_marked(run, first):
    run(mno(2, 4), **first)
    assert run(mno(4, 8)) == {"mno[width=2] 0"}


def test_a_seed_that_has_left_is_marked_but_not_one_that_an_option_added(run):
    run("mean", keys={"seeds": [0, 1]}, seeds=3)
    assert run("mean") == {"mean 1"}


def test_a_model_that_has_left_can_be_added_by_an_option(run):
    run("mean", "kernel", seeds=2)
    run("mean")
    run("mean", models=["kernel"], seeds=2)
    assert not run("mean")


def test_suites_in_one_folder_mark_only_their_own_records(run):
    run("mean", "kernel", "mlp")
    run("kernel", "mno", file="b.yaml")
    assert run("mean") == {"mlp 0"}


def test_a_suite_is_known_by_its_file_or_by_its_name_and_cells(run, tmp_path):
    run("mlp")
    assert run("mean", "kernel") == {"mlp 0"}
    (tmp_path / "moved").mkdir()
    assert run("mean", file="moved/a.yaml") == {"mlp 0", "kernel 0"}


def test_dicts_without_a_cell_in_common_are_different_suites(run):
    for models in (["mean", "kernel"], ["mlp"], ["mno"]):
        assert not run(*models, file=None)
    assert run("mean", file=None) == {"kernel 0"}


@pytest.mark.parametrize("content", [None, "", "[{}]", '{"a": 1}'])
def test_a_folder_without_a_readable_list_loses_no_mark(run, tmp_path, content):
    run("mean", "kernel")
    run("mlp", file="b.yaml")
    runs = tmp_path / "out" / ".runs"
    runs.unlink() if content is None else runs.write_text(content)
    assert not run("mean", models=["mno"])
    assert run("mean") == {"kernel 0"}


def test_a_model_from_outside_is_never_left_over(run, tmp_path):
    run("mean", "kernel")
    data = mnobench.dataset(small_suite()["datasets"][0])
    mnobench.evaluate(lambda inputs: inputs.u, data, name="kernel", out=tmp_path / "out")
    assert not run("mean")


def test_only_the_curves_of_cells_that_have_left_are_removed(run, tmp_path):
    run("mean", "kernel", stopped=True)
    run("mean", "kernel", models=["mlp"], stopped=True)  # it may still be running
    run("mean", stopped=True)
    assert {record.model for record in unfinished(tmp_path / "out")} == {"mean", "mlp"}
