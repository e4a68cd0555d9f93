"""What the cache reuses, and what makes it compute again."""

import os
import shutil
import sys
from dataclasses import dataclass

import numpy as np
import psutil
import pytest

import mnobench
from mnobench.execution.options import Options, make_jobs
from mnobench.fitting.search import Search
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan
from mnobench_families.green import Green
from processes import write_suite
from support import SMALL, run, small_suite


@pytest.fixture
def fits(monkeypatch):
    """The labels of the models that are really fitted."""
    fitted, original = [], Search._fit

    def spy(search, *args):
        fitted.append(search.entrant.label)
        return original(search, *args)

    monkeypatch.setattr(Search, "_fit", spy)
    return fitted


def test_a_cached_run_gives_the_same_records_and_models_in_a_new_folder(tmp_path, fits):
    suite = small_suite(models=["mean", "mno"], bounds=["holdout"])
    first, second = (run(suite, tmp_path / name) for name in ("first", "second"))
    assert fits == ["mean", "mno"]
    assert [r.model_dump() for r in first] == [r.model_dump() for r in second]
    assert first[1].model_path.read_bytes() == second[1].model_path.read_bytes()


def test_order_labels_and_spelled_out_defaults_do_not_miss(tmp_path, fits):
    run(small_suite(models=["mean", "mno"], bounds=[]), tmp_path)
    renamed = {"settings": {"skip": "true"}, "architecture": "mno", "name": "other"}
    records = run(small_suite(bounds=[], models=[renamed, "mean"]), tmp_path)
    assert fits == ["mean", "mno"]
    assert [record.model for record in records] == ["other", "mean"]


def test_a_new_bound_or_metric_retrains_nothing(tmp_path, fits):
    run(small_suite(models=["mno"], bounds=[]), tmp_path)
    again = {"name": "again", "metric": "mse"}
    (record,) = run(small_suite(models=["mno"], bounds=["holdout"], metrics=[again]), tmp_path)
    assert fits == ["mno"]
    assert record.certificate.status == "ok"
    assert record.metrics["again"] == record.metrics["mse"]


@pytest.mark.parametrize(
    "change",
    [
        {"seeds": [1]},
        {"training": {"steps": 20, "lr": "1e-3"}},
        {"models": [{"name": "mno", "settings": {"width": 8}}]},
        {"datasets": [{"name": "green", **SMALL, "noise": 0.001}]},
        {"datasets": [{"name": "green", **SMALL, "seed": 1}]},
        {"datasets": [{"name": "green", **SMALL, "n_x": 16}]},
        {"datasets": [{"name": "green", **SMALL, "points": "iid"}]},
        {"datasets": [{"name": "green", **SMALL, "settings": {"lengths": [0.6, 1]}}]},
    ],
)
def test_every_setting_misses_the_cache_and_has_an_effect(tmp_path, change):
    suite = small_suite(models=["mno"], bounds=[])
    (before,), (after,) = run(suite, tmp_path), run(suite | change, tmp_path)
    assert after.metrics["rel_l2"] != before.metrics["rel_l2"]


def test_changed_bytes_in_a_data_file_miss_the_cache(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {"alpha": rng.random((20, 1)), "u": rng.random((20, 2, 4)), "x": np.c_[0:4]}
    y, file = rng.random((20, 2, 4)), tmp_path / "data.npz"
    suite = small_suite(datasets=[{"family": "file", "settings": {"path": file}}], bounds=[])
    errors = []
    for scale in (1, 3):
        np.savez(file, **arrays, y=scale * y)
        os.utime(file, (0, 0))  # same name, size and date
        errors.append(run(suite, tmp_path)[0].metrics["mse"])
    assert errors[1] == pytest.approx(9 * errors[0], rel=1e-4)


@pytest.mark.parametrize("model", ["fno", "gino"])
def test_another_neuraloperator_misses_the_cache(tmp_path, monkeypatch, model):
    def job(release):
        for name, text in (
            ("neuralop/__init__.py", f"# {release}"),
            ("neuraloperator-0.dist-info/METADATA", f"Name: neuraloperator\nVersion: {release}"),
            ("neuraloperator-0.dist-info/top_level.txt", "neuralop"),
        ):
            (file := tmp_path / release / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        monkeypatch.syspath_prepend(tmp_path / release)
        plan = make_plan(small_suite(models=[model]), Registry.installed())
        (found,) = make_jobs(plan, Options(), Cache(tmp_path / "cache"))
        assert found.needs.usage(found.cell.model.part).versions == {"neuraloperator": release}
        return found

    monkeypatch.delitem(sys.modules, "neuralop", raising=False)
    assert job("2.0").fit_key != job("2.1").fit_key


def test_a_data_set_is_drawn_once_for_all_models(tmp_path):
    requests, solved = [], []

    @dataclass(frozen=True, kw_only=True)
    class Counted(Green):
        def draw(self, request):
            requests.append(request.split)
            return super().draw(request)

        def solve(self, alpha, u, x):
            solved.append((y := super().solve(alpha, u, x)).shape[:2].numel())
            return y

    datasets = [{"family": "counted", **SMALL, "n_u_test": 2}]
    suite = small_suite(datasets=datasets, models=["mean", "mno"], bounds=["holdout", "covering"])
    run(suite, tmp_path, classes={"counted": Counted}, cache=False)
    # The second request for the test looks up what its solves took.
    assert sorted(requests) == ["holdout", "ood", "test", "test", "train", "validation"]
    assert sum(solved) == 64 + 2 * 32 * 2 + 2 * 16 * 4


def test_no_cache_leaves_the_cache_alone(tmp_path, cache_folder):
    run(small_suite(bounds=[]), tmp_path, cache=False)
    assert not list(cache_folder.iterdir())


def test_the_cache_command_drops_old_entries_and_nothing_else(cli, cache_folder):
    cache = Cache(cache_folder)
    for age, digit in enumerate("abc"):
        cache.put("fits", digit * 32, bytes(996))
        os.utime(cache.path("fits", digit * 32), (0, 1000 - age))
    (cache_folder / "fits" / "mine.bin").write_text("not an entry")
    cache.get("fits", "c" * 32)
    assert "3 entries     3.0 KB" in cli("cache")[1]
    assert "expected a unit, as in 2GB" in cli("cache", "--limit", "2")[2]
    cli("cache", "--limit", "2.5kB")
    assert [digit for digit in "abc" if cache.get("fits", digit * 32)] == ["a", "c"]
    cli("cache", "--clear")
    assert [path.name for path in (cache_folder / "fits").iterdir()] == ["mine.bin"]
    assert cli("cache", "--limit", "lots")[0] == 2


def test_a_dry_run_lists_what_is_cached_and_writes_no_results(cli, tmp_path):
    suite = write_suite(tmp_path, small_suite(models=["mean", "mno", "deeponet"], bounds=[]))
    cli("run", suite, "--model", "mean", "--workers", 0)
    cli("run", suite, "--model", "mno", "--bound", "holdout", "--workers", 0)
    status, output, _ = cli("run", suite, "--dry-run", "--out", "dry")
    rows = [line.split()[1:4] for line in output.splitlines()[2:5]]
    assert (status, rows) == (
        0,
        [["mean", "0", "all"], ["mno", "0", "fit"], ["deeponet", "0", "no"]],
    )
    assert not (tmp_path / "dry").exists()


@pytest.mark.parametrize("change", ["n_alpha=1e8", "models.mno.settings.width=1e7"])
def test_a_suite_that_cannot_fit_is_refused(cli, tmp_path, monkeypatch, change):
    # A model is built until it fills the free memory, which takes seconds on a large machine.
    free = psutil.virtual_memory()._replace(available=2**31)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: free)
    suite = write_suite(tmp_path, small_suite(models=["mno"]))
    status, _, errors = cli("run", suite, "--set", change)
    assert status == 2
    assert "green / mno / seed 0 needs at least" in errors
    assert not (tmp_path / "results").exists()


def test_clearing_the_cache_leaves_no_stage_behind(cli, tmp_path, cache_folder):
    run(small_suite(bounds=["holdout"]), tmp_path)
    assert list(cache_folder.rglob("*.bin"))
    cli("cache", "--clear")
    assert not list(cache_folder.rglob("*.bin"))


def test_the_scores_of_an_earlier_fit_are_not_given_to_a_later_one(tmp_path, cache_folder):
    model = {"name": "mlp", "settings": {"width": 4}, "training": {"seconds": 0.05}}
    suite = small_suite(models=[model], bounds=["holdout"])
    test = mnobench.dataset(suite["datasets"][0]).samples("test")
    for _ in range(2):
        (record,) = run(suite, tmp_path)
        found = mnobench.load_model(record.model_path)(test.inputs)
        error = ((found - test.y).norm(dim=(2, 3)) / test.y.norm(dim=(2, 3))).mean().item()
        assert record.metrics["rel_l2"] == pytest.approx(error, rel=1e-5)
        assert record.certificate.measured <= error + 1e-6
        shutil.rmtree(cache_folder / "fits")
        (cache_folder / "fits").mkdir()
