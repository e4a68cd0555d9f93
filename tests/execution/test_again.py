"""A result folder keeps its suites, and runs again from them."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import yaml

import mnobench
from mnobench import InputError
from mnobench.execution import stages
from mnobench.execution.keeping import add_suite
from mnobench.registry import Registry
from mnobench.results.store import read_folders
from mnobench.suite.plan import SharedSuite, make_plan
from mnobench.suite.portable import Portable
from support import ARCHITECTURES, SMALL, narrow, run, small_suite

HERE = ("--workers", 0)
PLUGIN = """
from dataclasses import dataclass
from pathlib import Path

from mnobench_models.baselines import Mean

Path(__import__("os").environ["TRACE"]).touch()

@dataclass(frozen=True, kw_only=True)
class Level(Mean):
    label: str = "{}"
    flag: bool | str = "unset"
"""


@dataclass(frozen=True, kw_only=True)
class Level(ARCHITECTURES["mean"]):
    label: Any = "one"


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def results(folder):
    records = read_folders([Path(folder)])
    return {(r.dataset_id, r.model, r.model_id, r.seed): (r.metrics, r.stale) for r in records}


def edit(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def save_samples(path, seed=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    u = np.random.default_rng(seed).normal(size=(40, 8))
    np.savez(path, u=u, y=u.cumsum(1))


def file_card(**settings):
    arrays = {key: {"key": key, "axes": "sample x"} for key in ("u", "y")}
    return {"name": "own", "family": "file", "settings": {"alpha": [], **arrays, **settings}}


@pytest.fixture
def first(cli):
    """The folder `old`, with the model `mean` on two seeds."""
    run(small_suite(seeds=[0, 1], bounds=["holdout"]), Path("old"))
    return Path("old")


@pytest.fixture
def trace(tmp_path, monkeypatch):
    """A file that exists once `PLUGIN` has been run."""
    monkeypatch.setenv("TRACE", str(tmp_path / "trace"))
    return tmp_path / "trace"


def plugin_text(label):
    mean = ARCHITECTURES["mean"]
    return PLUGIN.format(label).replace("mnobench_models.baselines", mean.__module__)


def test_a_moved_folder_runs_again_without_its_suite_and_card(cli, tmp_path, monkeypatch):
    write("study/cards/tiny.yaml", {"family": "green", **SMALL})
    models = ["mean", narrow("mno", 8), {"name": "deeponet", "datasets": ["heat-burgers"]}]
    datasets = ["cards/tiny.yaml", "heat-burgers"]
    suite = small_suite(datasets=datasets, models=models, bounds=["holdout"], summary="Tiny.")
    write("study/study.yaml", suite)
    command = ("run", "study/study.yaml", "--out", "study/out", "--dataset", datasets[0], *HERE)
    for shard in ("1/2", "2/2"):
        assert cli(*command, "--seeds", 2, "--shard", shard)[0] == 0
    assert cli(*command, "--model", "mno", "--set", "training.lr=1e-3")[0] == 0  # only seed 0
    mnobench.run(small_suite(bounds=[]), out="study/out", workers=0)
    shutil.move("study/out", "moved")
    shutil.rmtree("study")
    before, fits, fit = contents("moved"), [], stages._search
    monkeypatch.setattr(stages, "_search", lambda *a, **k: fits.append(1) or fit(*a, **k))

    status, output, errors = cli("run", "moved", "--out", "new", *HERE)
    assert (status, output.splitlines()[-1]) == (0, "Reproduced: 5 results, to the same figures.")
    assert len(fits) == 5, errors  # although the cache holds them all
    assert results("new") == results("moved") and contents("moved") == before
    assert not any(str(tmp_path).encode() in content for content in before.values())
    records = read_folders([Path("new")])
    assert {r.suite: r.question for r in records} == {"study": "Tiny.", "suite": ""}


@pytest.mark.parametrize("factor", [0.8, 1.25])
def test_a_figure_that_moved_either_way_fails_and_versions_are_named(cli, first, factor):
    def change(record):
        record["metrics"]["rel_l2"] *= factor
        record["provenance"]["versions"]["torch"] = "1.0"

    edit(first / "records/green.mean.0.json", change)
    status, output, _ = cli("run", first, "--out", "new", *HERE)
    (row,) = [line.split() for line in output.splitlines() if line.startswith("green")]
    assert (status, row[2:4], row[-2:]) == (
        1,
        ["rel_l2", "0"],
        [f"{1 / factor - 1:+.1%}", "DIFFERS"],
    )
    assert "differ in torch: 1.0 and " in output
    status, output, _ = cli("run", first, "--out", "new", "--tolerance", "30%", *HERE)
    assert status == 0 and "within the tolerance" in output


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (lambda record: record["metrics"].update(mse=1e-9), "mse"),
        (lambda record: record["metrics"].update(other=1.0), "MISSING"),
        (lambda record: record["bounds"][0].update(log10_value=-3.0), "certified"),
        (lambda record: record.update(parameters=1), "parameter count"),
        (lambda record: record.update(model_id="other"), "1 cell not run again"),
    ],
)
def test_every_stored_figure_is_checked(cli, first, change, shown):
    edit(first / "records/green.mean.1.json", change)
    status, output, _ = cli("run", first, "--out", "new", *HERE)
    assert status == 1 and shown in output.partition("Each")[0] + output.splitlines()[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "expected --out NEW"),
        (["--out", "old"], "apart from"),
        (["--out", "old/again"], "apart from"),
        (["--out", "link"], "apart from"),
        (["--out", "new", "--seeds", "3"], "runs again as it was"),
        (["--out", "new", "--model", "meen"], 'Did you mean "mean"'),
        (["--out", "new", "--data", "absent"], "no such folder"),
    ],
    ids=str,
)
def test_bad_options_change_nothing(cli, first, options, message):
    Path("link").symlink_to(first)
    before = contents(".")
    status, _, errors = cli("run", first, *options)
    assert (status, message in errors) == (2, True) and contents(".") == before


def test_a_folder_named_like_an_installed_suite_does_not_hide_it(cli, first):
    first.rename("quick")
    assert "heat-burgers" in cli("run", "quick", "--model", "mean", "--dry-run")[1]
    assert "2 cells, 0 cached" in cli("run", "./quick", "--out", "new", "--dry-run")[1]
    with pytest.raises(InputError, match="this is a result folder"):
        mnobench.run("./quick")


def test_a_folders_code_runs_only_if_it_is_named(cli, trace):
    write("study/level.py", plugin_text("one"))
    suite = yaml.safe_dump(small_suite(models=None, plugins=["level.py"], bounds=[]))
    models = "models: [{name: level, settings: {flag: yes, label: no}}]"
    write("study/s.yaml", suite.replace("models: null", models))
    assert cli("run", "study/s.yaml", "--out", "old", *HERE)[0] == 0
    shutil.rmtree("study")
    trace.unlink()
    (kept,), (stored,) = Path("old").glob("plugins/*/level.py"), Path("old").glob("suites/*.yaml")
    command, text = ("run", "old", "--out", "new", *HERE), stored.read_text()

    for options in ([], ["--dry-run"]):
        status, _, errors = cli(*command, *options)
        assert status == 2 and f"add --plugin {kept}" in errors
    stored.write_text(f"{text}Plugins: [level.py]\n")
    write("old/data/level.py", kept.read_text())
    status, _, errors = cli(*command, "--plugin", kept)
    assert status == 2 and "plugins: a result folder's code runs only if" in errors
    stored.write_text(text)
    write(neighbour := kept.with_name("triton.py"), "")
    status, _, errors = cli(*command, "--plugin", kept)
    assert status == 2 and f"could import {neighbour}" in errors and not trace.exists()
    neighbour.unlink()
    assert cli(*command, "--plugin", kept)[0] == 0 and trace.exists()
    assert results("new") == results("old")


def test_each_cell_runs_with_its_own_version_of_a_plugin(cli, trace):
    for seed, label in enumerate(["one", "two"]):
        write("level.py", plugin_text(label))
        suite = small_suite(name=label, models=["level"], plugins=["level.py"], seeds=[seed])
        run(suite | {"bounds": []}, Path("old"))
    one, two = (("--plugin", file) for file in Path("old").glob("plugins/*/level.py"))
    status, _, errors = cli("run", "old", "--out", "new", *one, *HERE)
    assert status == 2 and f"add --plugin {two[1]}" in errors
    assert cli("run", "old", "--out", "new", *one, *two, *HERE)[0] == 0
    assert results("new") == results("old")


def test_classes_and_instances_from_python(cli, trace):
    mno = ARCHITECTURES["mno"](width=8)
    ensemble = {"name": "ensemble", "settings": {"member": mno, "count": np.int64(2)}}
    models = [mno, ensemble, Level(label="two")]
    run(small_suite(models=models, seeds=range(1), bounds=[]), Path("old"))
    status, _, errors = cli("run", "old", "--out", "new")
    assert status == 2 and "the architecture level as a class" in errors
    write("mine.py", plugin_text("one").replace('    flag: bool | str = "unset"\n', ""))
    assert cli("run", "old", "--out", "new", "--plugin", "mine.py", *HERE)[0] == 0
    assert results("new") == results("old")


def test_a_function_as_a_setting_cannot_be_kept(cli):
    run(small_suite(models=[Level(label=lambda: 1)], bounds=[]), Path("old"))
    status, _, errors = cli("run", "old", "--out", "new")
    assert status == 2 and "Python gave models[0].settings.label a value" in errors


def test_data_files_are_named_without_their_place_and_must_not_differ(cli, tmp_path):
    save_samples("attic/train/a.npz")
    save_samples("attic/test/a.npz", seed=1)
    card = file_card(path=str(tmp_path / "attic/train/a.npz"), test_path="../attic/test/a.npz")
    write("study/s.yaml", small_suite(datasets=[card], bounds=[]))
    assert cli("run", "study/s.yaml", "--out", "old", *HERE)[0] == 0
    assert not any(b"attic" in content for content in contents("old").values())
    command = ("run", "old", "--out", "new", *HERE)

    status, _, errors = cli(*command)
    assert status == 2 and "lacks test/a.npz and train/a.npz" in errors and "--data DIR" in errors
    Path("old/data").symlink_to(tmp_path / "attic")
    status, _, errors = cli(*command)
    assert status == 2 and "leads out of old" in errors
    assert cli(*command, "--data", "attic")[0] == 0 and results("new") == results("old")
    save_samples("attic/test/a.npz", seed=2)
    status, _, errors = cli("run", "old", "--out", "other", "--data", "attic")
    assert status == 2 and "the data files differ" in errors and not Path("other").exists()


def test_an_address_is_not_kept(cli, monkeypatch):
    save_samples("store/a.npz")
    monkeypatch.setenv("MNOBENCH_DATA", "store")
    card = file_card(url="https://me:secret@example.invalid/secret/a.npz?token=secret")
    run(small_suite(datasets=[card], bounds=[]), Path("old"))
    assert not any(b"secret" in content for content in contents("old").values())
    Path("old/data").mkdir()
    shutil.move("store", "old/data")
    assert cli("run", "old", "--out", "new", *HERE)[0] == 0 and results("new") == results("old")


@pytest.mark.parametrize("path", ["../../a.npz", "ABSOLUTE", "~/a.npz"])
@pytest.mark.parametrize("in_card", [False, True])
def test_a_kept_suite_cannot_name_a_file_outside(cli, first, tmp_path, path, in_card):
    save_samples("a.npz")
    card = file_card(path=path.replace("ABSOLUTE", str(tmp_path / "a.npz")))
    write("old/data/card.yaml", card)
    write(
        next(first.glob("suites/*.yaml")), small_suite(datasets=["card.yaml" if in_card else card])
    )
    status, _, errors = cli("run", first, "--out", "new")
    assert status == 2 and "it leads out of old/data" in errors.replace(f"{tmp_path}/", "")


def test_start_from_a_cell_and_from_a_file(cli, tmp_path):
    (parent,) = run(small_suite(models=[narrow("mno", 8)], bounds=[]), tmp_path / "parent")
    saved = shutil.copy(parent.model_path, tmp_path / "parent.safetensors")
    starts = {"child": str(saved), "grandchild": "green/child"}
    models = [{"name": n, "architecture": "mno", "start_from": s} for n, s in starts.items()]
    run(small_suite(models=models, bounds=[]), Path("old"))
    assert "lacks parent.safetensors" in cli("run", "old", "--out", "new")[2]
    assert cli("run", "old", "--out", "new", "--data", ".", "--model", "grandchild", *HERE)[0] == 0
    assert len(again := results("new")) == 1 and again.items() <= results("old").items()


def test_an_entry_from_outside_is_not_called_reproduced(cli, first):
    card = {"name": "green", **SMALL}
    model = mnobench.load_model(read_folders([first])[0].model_path)
    mnobench.evaluate(model, card, name="mine", out=first)
    status, output, _ = cli("run", first, "--out", "new", *HERE)
    assert status == 1 and "mine cannot be run again: `evaluate` or `score`" in output
    assert cli("run", first, "--out", "new", "--model", "mean", *HERE)[0] == 0


def test_a_folder_without_its_suite_says_what_to_run_and_can_be_given_it(cli, first):
    shutil.rmtree(first / "suites")
    status, _, errors = cli("run", first, "--out", "new")
    assert status == 2 and 'does not keep the suite "suite"' in errors
    with pytest.raises(InputError, match="no record has the ids"):
        add_suite(small_suite(training={"steps": 21}), first)
    assert add_suite(small_suite(seeds=[0, 1, 2], bounds=["holdout"]), first) == 2
    assert cli("run", first, "--out", "new", *HERE)[0] == 0 and results("new") == results(first)

    edit(first / "records/green.mean.0.json", lambda record: record.update(suite="quick"))
    shutil.rmtree(first / "suites")
    assert "`mnobench run quick --no-cache --out NEW`" in cli("run", first, "--out", "new")[2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"format": 2}, "format: "),
        ({"plugins": ["../../x.py"]}, "plugins.0: "),
        ({"files": ["../x"]}, "leads out of"),
    ],
    ids=str,
)
def test_a_damaged_description_is_refused(cli, first, keys, message):
    edit(next(first.glob("suites/*.json")), lambda kept: kept.update(keys))
    status, _, errors = cli("run", first, "--out", "new")
    assert (status, message in errors) == (2, True)


@pytest.mark.parametrize("name", ["amortisation", "few-shot", "robust", "scaling", "unsolved"])
def test_a_kept_suite_has_the_cells_of_its_original(name, tmp_path):
    registry = Registry.installed()
    plans = [make_plan(name, registry)]
    write(file := tmp_path / "kept.yaml", Portable(plans[0].written).text)
    plans.append(make_plan(SharedSuite(file, tmp_path), registry))
    first, second = ([(str(c), c.dataset.id(()), c.model.id) for c in p.cells] for p in plans)
    assert first == second
