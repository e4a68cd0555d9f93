"""No plugin affects another's result, and a cached result depends on nothing outside its key."""

import os
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import torch

import mnobench
from known import PAIRS, flat, functions
from mnobench import InputError
from mnobench.api import BoundEstimator, Metric
from mnobench_bounds.holdout import Holdout
from mnobench_families.green import Green
from mnobench_models.mean import Mean
from processes import is_gone, wait_until, write_suite
from support import SMALL, run, small_suite

MNO = {"name": "mno", "settings": {"width": 8}}


@dataclass(frozen=True, kw_only=True)
class Rude(Mean):
    """Runs a line of Python in `build` or `fit`."""

    in_build: str = ""
    in_fit: str = ""

    def build(self, problem):
        exec(self.in_build, {"problem": problem, "os": os, "sys": sys, "time": time})
        return super().build(problem)

    def fit(self, model, training):
        super().fit(model, training)
        exec(self.in_fit, {"training": training, "torch": torch, "np": np, "sys": sys, "os": os})


def figures(record):
    return record.metrics, record.ood_metrics, [bound.log10_value for bound in record.bounds]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    suite = small_suite(models=[MNO, "kernel"], bounds=["holdout", "covering"])
    return [*map(figures, run(suite, tmp_path_factory.mktemp("alone"), cache=False))]


def test_an_architecture_leaves_the_others_alone(tmp_path, alone):
    rude = [
        Rude(in_fit="torch.set_default_dtype(torch.float64)"),
        Rude(in_fit="torch.set_grad_enabled(False); torch.set_default_device('meta')"),
        Rude(in_fit="torch.set_autocast_enabled('cpu', True); np.seterr('raise'); os.chdir('/')"),
        Rude(in_fit="training.problem.u.points.zero_(); training.samples.y.zero_()"),
        Rude(in_fit="sys.exit(0)"),
        Rude(in_build="problem.v.points.mul_(2)"),
        Rude(in_build="sys.exit(0)"),
    ]
    models = [{"name": a.in_build or f"{a.in_fit} in fit", "architecture": a} for a in rude]
    folder = Path.cwd()
    suite = small_suite(models=[*models, MNO, "kernel"], bounds=["holdout", "covering"])
    *firsts, mno, kernel = run(suite, tmp_path)
    assert [figures(mno), figures(kernel)] == alone
    for record in firsts:
        assert record.status == ("failed" if "exit" in record.model else "ok"), record.model
    assert (torch.get_default_dtype(), Path.cwd()) == (torch.float32, folder)


def test_a_metric_or_a_bound_leaves_the_others_alone(tmp_path, alone):
    @dataclass(frozen=True, kw_only=True)
    class InPlace(Metric):
        def per_function(self, prediction, y, space):
            torch.set_default_dtype(torch.float64)
            space.points.zero_()
            return prediction.sub_(y.mul_(2)).abs().mean((2, 3))

    @dataclass(frozen=True, kw_only=True)
    class Shrinks(Holdout):
        def estimate(self, trial):
            for values in (*trial.model.state_dict().values(), trial.train.y):
                values.data.mul_(0)
            return super().estimate(trial)

    @dataclass(frozen=True, kw_only=True)
    class Exits(BoundEstimator):
        def estimate(self, trial):
            sys.exit()

    bounds = [Shrinks, Exits, "holdout", "covering"]
    suite = small_suite(models=[MNO], metrics=[InPlace, "rel_l2", "mse"], bounds=bounds)
    (record,) = run(suite, tmp_path)
    assert [bound.status for bound in record.bounds[:2]] == ["failed"] * 2
    assert "Work on a copy" in record.bounds[0].reason
    del record.bounds[:2], record.metrics["in-place"], record.ood_metrics["in-place"]
    assert figures(record) == alone[0]


def test_a_file_that_sets_torch_up_changes_no_result(tmp_path, alone):
    lines = ["import torch", "from mnobench_models.mean import Mean", "class Own(Mean): pass"]
    lines += ["torch.set_default_dtype(torch.float64)", "torch.set_grad_enabled(False)"]
    (file := tmp_path / "setup_torch.py").write_text("\n".join(lines))
    suite = small_suite(plugins=[file], models=[MNO], bounds=["holdout", "covering"])
    assert figures(run(suite, tmp_path)[0]) == alone[0]


@dataclass(frozen=True, kw_only=True)
class Orphans(Rude):
    def fit(self, model, training):
        pool = ProcessPoolExecutor(1, get_context("fork"))
        Path(os.environ["CHILD"]).write_text(str(pool.submit(os.getpid).result()))
        os.kill(os.getpid(), signal.SIGSEGV)


def test_in_workers_no_crash_or_patch_reaches_another_cell(tmp_path, alone, monkeypatch):
    monkeypatch.setenv("CHILD", str(tmp_path / "child"))
    monkeypatch.setattr("mnobench.execution.building._BUILD_SECONDS", 0.5)
    # Models are also built for the memory estimate, before the output folder is made.
    only_in_the_estimate = f"os.path.isdir({str(tmp_path / 'out')!r}) or "
    rude = {
        "crashes": Orphans(in_build=only_in_the_estimate + "os.abort()"),
        "hangs, then patches": Rude(
            in_build=only_in_the_estimate + "time.sleep(600)",
            in_fit="torch.nn.Linear.reset_parameters = lambda self: None",
        ),
    }
    models = [*({"name": name, "architecture": a} for name, a in rude.items()), MNO]
    suite = small_suite(models=models, bounds=["holdout", "covering"])
    records = run(suite, tmp_path / "out", workers=1)
    assert [record.status for record in records] == ["failed", "ok", "ok"]
    assert "signal 11" in records[0].reason and figures(records[2]) == alone[0]
    wait_until(lambda: is_gone(int((tmp_path / "child").read_text())))


@dataclass(frozen=True, kw_only=True)
class Offset(Mean):
    """Adds the number in a file to the targets."""

    text: str = ""
    path: Path | None = None

    def source(self):
        named = Path(self.text or self.path or os.environ["OFFSET"])
        return named / "offset.txt" if named.is_dir() else named

    def fit(self, model, training):
        training.samples.y.add_(float(self.source().read_text()))
        super().fit(model, training)


@dataclass(frozen=True, kw_only=True)
class Listed(Offset):
    def files(self):
        return [self.source()]


@pytest.mark.parametrize("how", ["text", "path", "folder", "listed", "unnamed"])
def test_a_file_that_an_architecture_reads_is_never_stale(tmp_path, monkeypatch, capsys, how):
    (file := tmp_path / "start" / "offset.txt").parent.mkdir()
    monkeypatch.setenv("OFFSET", str(file))
    model = {
        "text": Offset(text=str(file)),
        "path": Offset(path=file),
        "folder": Offset(path=file.parent),
        "listed": Listed(),
        "unnamed": Offset(),
    }[how]
    for offset, cached in ((10, False), (20, False), (10, how != "unnamed")):
        file.write_text(str(offset))
        (record,) = run(small_suite(models=[model], bounds=[]), tmp_path / "out")
        assert record.metrics["mse"] == pytest.approx(offset**2, rel=0.02)
        assert ("(cached)" in capsys.readouterr().err) == cached
    assert any("reads offset.txt" in warning for warning in record.warnings) == (how == "unnamed")


def test_a_file_that_a_generated_family_reads_is_never_stale(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Scaled(Green):
        gain: Path

        def solve(self, alpha, u, x):
            return float(self.gain.read_text()) * super().solve(alpha, u, x)

    errors, suite = [], small_suite(datasets=[{"family": Scaled(gain=tmp_path / "gain"), **SMALL}])
    for gain in (1, 0.5):
        (tmp_path / "gain").write_text(str(gain))
        errors.append(run(suite | {"bounds": []}, tmp_path / "out")[0].metrics["mse"])
    assert errors[1] == pytest.approx(errors[0] / 4, rel=1e-4)


def test_a_data_file_that_is_replaced_during_a_run_is_an_error(tmp_path):
    arrays, live = flat(*functions(np.random.default_rng(0), 200)), tmp_path / "live.npz"
    np.savez(live, **arrays)
    np.savez(tmp_path / "noisy.npz", **arrays | {"y": arrays["y"][::-1]})
    original, datasets = (
        live.read_bytes(),
        [{"family": "file", "settings": {"path": live, **PAIRS}}],
    )
    replaces = Rude(in_fit=f"os.replace({str(tmp_path / 'noisy.npz')!r}, {str(live)!r})")
    with pytest.raises(InputError, match=r"live\.npz: it changed during the run"):
        run({"datasets": datasets, "models": [replaces, "kernel"]}, tmp_path / "out", workers=1)
    live.write_bytes(original)
    (record,) = run({"datasets": datasets, "models": ["kernel"], "bounds": []}, tmp_path / "out")
    assert record.metrics["rel_l2"] < 0.3


PACKAGE = """
import json
from dataclasses import dataclass
from pathlib import Path

import lablib
import mnobench
from mnobench_models.mean import Mean

GAIN = json.loads(Path(__file__).with_name("gain" + ".json").read_text())

@dataclass(frozen=True, kw_only=True)
class Wrapper(Mean):
    def fit(self, model, training):
        training.samples.y.add_(GAIN * lablib.offset())
        super().fit(model, training)

@mnobench.hookimpl
def mnobench_components():
    return [mnobench.Component(kind="architecture", name="wrapper", target="wrapper:Wrapper")]
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    files = {
        "wrapper-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: wrapper\nVersion: 1.0\n",
        "wrapper-1.0.dist-info/entry_points.txt": "[mnobench]\nwrapper = wrapper\n",
        "wrapper/__init__.py": PACKAGE,
        "wrapper/gain.json": "1",
        "lablib/__init__.py": "from deeper import offset",
        "deeper.py": "def offset(): return 10",
    }
    for name, text in files.items():
        (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path / "site"
    forget_the_package()


def forget_the_package():
    """The next run imports it afresh, as a new process would."""
    for name in ("wrapper", "lablib", "deeper"):
        sys.modules.pop(name, None)


def test_a_packages_key_covers_its_libraries_and_data_and_it_may_be_listed_too(tmp_path, site, cli):
    suite = small_suite(models=["wrapper"], bounds=[])
    for edit, text, offset, more in (
        ("deeper.py", "def offset(): return 10", 10, {}),
        ("deeper.py", "def offset(): return 20", 20, {}),
        ("wrapper/gain.json", "2", 40, {}),
        ("wrapper/gain.json", "2", 40, {"plugins": ["site/wrapper/__init__.py"]}),
    ):
        (site / edit).write_text(text)
        command = ("run", write_suite(tmp_path, suite | more), "--out", tmp_path / "out")
        forget_the_package()
        _, _, errors = cli(*command, "--workers", 0)
        assert ("(cached)" in errors) == bool(more), errors
        assert mnobench.load(tmp_path / "out").mse[0] == pytest.approx(offset**2, rel=0.02)
