"""A folder loses nothing silently, and no table or frame mixes what differs."""

import json
from dataclasses import dataclass

import pytest

import mnobench
from made_up import cell, folder_of
from mnobench.errors import NumericalError
from mnobench.results.boards import make_boards
from mnobench.results.store import read_folders
from mnobench_families.green import Green
from mnobench_models.mean import Mean
from processes import write_suite
from support import SMALL, run, small_suite


def suite(*models, **keys):
    return small_suite(**{"models": list(models), "bounds": []} | keys)


def mno(width):
    return {"name": "mno", "settings": {"width": width}}


def offset_by(offset):
    @dataclass(frozen=True, kw_only=True)
    class Edited(Mean):
        def fit(self, model, training):
            training.samples.y.add_(offset)
            super().fit(model, training)

    return Edited


def test_seeds_from_before_and_after_an_edit_are_not_averaged(cli, tmp_path):
    run(suite(offset_by(0), seeds=[0, 1]), tmp_path / "out")
    run(suite(offset_by(9), seeds=[2]), tmp_path / "out")
    (board,) = make_boards(read_folders([tmp_path / "out"]))
    assert [len(row.cells) for row in board.rows] == [2, 1]
    means = mnobench.load(tmp_path / "out").groupby(["dataset", "model"]).rel_l2.mean()
    assert sorted(means) == pytest.approx([row.error for row in board.rows])
    assert "differs in its code" in " ".join(cli("report", "out")[1].split())
    assert all(row.model in cli("report", "out", "--format", "csv")[1] for row in board.rows)
    assert "differ in its code" in cli("compare", "out", "out")[2]


@pytest.mark.parametrize("edit", [lambda y: y / 2, lambda y: -y, lambda y: y.flip(2)])
def test_models_on_different_equations_get_tables_of_their_own(cli, tmp_path, edit):
    def family(change):
        @dataclass(frozen=True, kw_only=True)
        class Solver(Green):
            def solve(self, alpha, u, x):
                return change(super().solve(alpha, u, x))

        return [{"family": Solver, **SMALL}]

    run(suite("mean", datasets=family(lambda y: y)), tmp_path / "out")
    run(suite("kernel", datasets=family(lambda y: 1 * y)), tmp_path / "out")
    run(suite(mno(4), datasets=family(edit)), tmp_path / "out")
    boards = make_boards(read_folders([tmp_path / "out"]))
    assert sorted(len(board.rows) for board in boards) == [1, 2]
    assert mnobench.load(tmp_path / "out").dataset.nunique() == 2


def test_the_settings_of_a_metric_are_recorded_and_never_mixed(cli, tmp_path):
    for out, eps in (("base", 1e-7), ("new", 0.01)):
        keys = {"metrics": [{"name": "vrmse", "settings": {"eps": eps}}], "rank_by": "vrmse"}
        (record,) = run(suite("mean", **keys), tmp_path / out)
        assert record.settings["metrics"]["vrmse"]["settings"]["eps"] == eps
    status, _, errors = cli("compare", "base", "new")
    assert status == 2 and "1e-07" in errors and "0.01" in errors
    assert cli("compare", "base", "new", "--metric", "rel_l2")[0] == 0
    run(suite("kernel", **keys), tmp_path / "base")
    assert len(make_boards(read_folders([tmp_path / "base"]))) == 2


@pytest.mark.parametrize("form", ["table", "markdown", "json"])
def test_compare_notes_other_versions_and_sources(cli, tmp_path, form):
    for out, torch, source in (("base", "2.10", "a"), ("new", "2.13", "b")):
        provenance = {"versions": {"torch": torch}, "sources": {"family": source}}
        folder_of([cell(provenance=provenance)], tmp_path / out)
    status, output, _ = cli("compare", "base", "new", "--format", form)
    assert status == 0 and "torch: 2.10 and 2.13" in output and "digest of the family" in output
    assert "differ in" not in cli("compare", "base", "base", "--format", form)[1]


def test_a_frames_models_stay_its_own(tmp_path, caplog):
    frames = [mnobench.run(suite(mno(width)), out=tmp_path, workers=0) for width in (32, 4)]
    for frame in (*frames, mnobench.load(tmp_path), mnobench.load(tmp_path / "replaced")):
        assert (
            mnobench.load_model(frame.model_path[0]).model.count_parameters() == frame.parameters[0]
        )
    assert mnobench.load(tmp_path / "replaced").parameters[0] == frames[0].parameters[0]
    latest = mnobench.load_model(tmp_path / "models" / "green.mno.0.safetensors")
    assert latest.model.count_parameters() == frames[1].parameters[0]
    assert "an earlier result with other settings is moved" in caplog.text


def test_a_repeat_or_a_further_bound_replaces_nothing(tmp_path, caplog):
    for bounds in ([], [], ["holdout"]):
        run(suite("mean", bounds=bounds), tmp_path, cache=False)
    assert not caplog.text and len(list((tmp_path / "versions").iterdir())) == 1
    run(suite("mean"), tmp_path)
    assert mnobench.load(tmp_path / "replaced").certified.notna().all()


def test_a_failed_rerun_keeps_the_good_result_and_still_trips_the_gate(cli, tmp_path, monkeypatch):
    for out in ("base", "new"):
        (good,) = run(suite("mean"), tmp_path / out)
    with monkeypatch.context() as patch:
        patch.setattr(Mean, "fit", lambda *_: (_ for _ in ()).throw(NumericalError("diverged")))
        assert run(suite("mean"), tmp_path / "new", cache=False)[0].status == "failed"
    (kept,) = read_folders([tmp_path / "new"])
    assert kept.model_dump() == good.model_dump() and mnobench.load_model(kept.model_path)
    assert "in the last run it failed: diverged" in " ".join(cli("report", "new")[1].split())
    assert cli("compare", "base", "new")[0] == 1
    run(suite("mean"), tmp_path / "new")
    assert cli("compare", "base", "new")[0] == 0


def test_a_record_that_cannot_be_read_is_set_aside(tmp_path):
    run(suite("mean"), tmp_path)
    (tmp_path / "records" / "green.mean.0.json").write_text('{"schema_version": 9}')
    (tmp_path / "records" / "._green.mean.0.json").write_bytes(b"\0\5")
    run(suite("mean"), tmp_path)
    (aside,) = (tmp_path / "replaced").glob("*.json")
    assert json.loads(aside.read_text()) == {"schema_version": 9}
    assert len(mnobench.load(tmp_path)) == 1


@pytest.mark.parametrize("models", [["mean"], [{"name": "renamed", "architecture": "kernel"}]])
def test_the_gate_misses_a_model_that_has_left_the_suite(cli, tmp_path, models):
    file = write_suite(tmp_path, suite("mean", "kernel"))
    for out in ("base", "new"):
        cli("run", file, "--out", out, "--workers", 0)
    write_suite(tmp_path, suite(*models))
    cli("run", file, "--out", "new", "--workers", 0)
    status, output, _ = cli("compare", "base", "new")
    assert status == 1 and "green / kernel missing" in output
    assert "no longer in the suite" in " ".join(cli("report", "new")[1].split())
    write_suite(tmp_path, suite("mean", "kernel"))
    cli("run", file, "--out", "new", "--workers", 0)
    assert cli("compare", "base", "new")[0] == 0


def test_cells_can_be_added_run_by_run(cli, tmp_path):
    file = write_suite(tmp_path, suite("mean", "kernel"))
    runs = [("--model", "kernel"), ("--model", "mlp"), ("--seeds", 2), ("--shard", "1/2"), ()]
    for options in runs:
        cli("run", file, "--out", "out", "--workers", 0, *options)
    for model in (mno(4), "deeponet"):
        run(suite(model, name="suite"), tmp_path / "out")
    cells = mnobench.load(tmp_path / "out")
    assert len(cells) == 7 and cells.stale.isna().all()
