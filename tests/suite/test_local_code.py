"""Components from files, scripts and notebooks: in workers, in the cache and in saved models."""

import gc
import os
import subprocess
import sys
import threading
import types

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from mnobench import InputError
from mnobench.execution.options import Options, make_jobs
from mnobench.identity.fingerprint import fingerprint
from mnobench.registry import Registry
from mnobench.suite.pickling import pack
from mnobench.suite.plan import make_plan
from support import SMALL, run, small_suite

MODEL = """
from __future__ import annotations

import functools
import os
from dataclasses import dataclass

import torch
from mnobench.api import Architecture, Count, Model

SCALE = torch.tensor(1.0)

@functools.cache
def offset():
    return 0.25

class Flat(Model):
    def __init__(self, value):
        super().__init__()
        self.value = torch.nn.Parameter(torch.tensor(value))

    @torch.no_grad()
    def forward(self, inputs):
        return (SCALE * self.value).expand(*inputs.u.shape[:2], inputs.x.shape[2], 1)

@dataclass(frozen=True, kw_only=True)
class FlatNet(Architecture):
    level: Count = 1

    @functools.cached_property
    def value(self):
        return self.level + offset()

    def build(self, problem):
        return Flat(self.value)

    def fit(self, model, training):
        with open(os.environ["FITS"], "a") as log:
            print(os.getpid(), file=log)
"""
WITH_NEIGHBOUR = MODEL.replace("return 0.25", "return neighbour.quarter()") + "import neighbour\n"


@pytest.fixture(autouse=True)
def fits(tmp_path, monkeypatch):
    """The processes in which a model was fitted."""
    (log := tmp_path / "fits").touch()
    monkeypatch.setenv("FITS", str(log))
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda: list(map(int, log.read_text().split()))


@pytest.fixture
def cell(monkeypatch):
    """Runs code as a notebook does: in a `__main__` that has no file."""
    monkeypatch.setitem(sys.modules, "__main__", main := types.ModuleType("__main__"))
    counter = iter(range(1000))

    def execute(source):
        exec(compile(source, f"<cell {next(counter)}>", "exec"), vars(main))
        return main

    return execute


def suite(*models, **keys):
    return small_suite(models=list(models), bounds=[], **keys)


def level(path, **options):
    return mnobench.load_model(path, **options).predict(alpha=[0.7], u=torch.zeros(1, 1, 64)).max()


def key(model, **keys):
    (job,) = make_jobs(make_plan(suite(model, **keys), Registry.installed()), Options(), None)
    return job.fit_key


def test_a_file_is_cached_until_it_or_its_neighbour_is_edited(tmp_path, fits):
    (file := tmp_path / "flat.py").write_text(WITH_NEIGHBOUR)
    neighbour = tmp_path / "neighbour.py"
    for digit, count in ((1, 1), (1, 1), (2, 2), (1, 2)):
        neighbour.write_text(f"def quarter(): return {digit} / 4")
        (record,) = run(suite("flat-net", plugins=[file]), tmp_path / "out")
        assert (len(fits()), level(record.model_path, plugins=[file])) == (count, 1 + digit / 4)
    file.write_text(WITH_NEIGHBOUR.replace("self.level +", "self.level -"))
    (record,) = run(suite("flat-net", plugins=[file]), tmp_path / "out")
    assert (len(fits()), level(record.model_path, plugins=[file])) == (3, 0.75)
    assert not (tmp_path / "__pycache__").exists()


def test_a_worker_needs_neither_the_files_nor_the_notebook(tmp_path, fits, cell, monkeypatch):
    (tmp_path / "flat.py").write_text(WITH_NEIGHBOUR)
    (tmp_path / "neighbour.py").write_text("def quarter(): return 0.5")
    instance = cell(MODEL).FlatNet(level=2)
    entries = ("flat-net", {"name": "notebook", "architecture": instance})

    def plan_then_remove(*args, **keywords):
        plan = make_plan(*args, **keywords)
        for file in tmp_path.glob("*.py"):
            file.unlink()
        return plan

    monkeypatch.setattr("mnobench.execution.run.make_plan", plan_then_remove)
    records = run(suite(*entries, plugins=[tmp_path / "flat.py"]), tmp_path / "out", workers=1)
    assert [record.reason for record in records] == [None, None]
    assert len(fits()) == 2 and os.getpid() not in fits()
    assert [level(record.model_path) for record in records] == [1.5, 2.25]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return 0.25", "return 0.5"),
        ("torch.tensor(1.0)", "torch.tensor(2.0)"),
        ("SCALE * self.value", "SCALE + self.value"),
        ("self.level + offset()", "self.level - offset()"),
        ("level: Count = 1", "level: Count = 2"),
    ],
)
def test_an_edit_in_a_notebook_misses_the_cache_and_a_rerun_hits_it(cell, old, new):
    first = key(cell(MODEL).FlatNet)
    assert key(cell(f"# a comment\n\nplot = 1\n{MODEL}".replace("from __f", "#")).FlatNet) == first
    assert key(cell(MODEL.replace(old, new)).FlatNet) != first


def test_a_later_cell_that_changes_a_global_misses_the_cache(cell):
    first = key(cell(MODEL).FlatNet)
    assert key(cell("def offset(): return 1").FlatNet) != first


def test_a_function_as_a_setting_is_known_by_its_code(cell):
    main = cell(MODEL.replace("level: Count = 1", "level: Count = 1\n    act: object = None"))
    keys = [key(main.FlatNet(act=cell(f"f = lambda z: {n} * z").f)) for n in (1, 1, 2)]
    assert keys[0] == keys[1] != keys[2]


def test_an_installed_class_keeps_its_name_and_its_cache():
    from mnobench_models.mno import MNO

    assert key(MNO) == key("mno") != key(MNO(P=3))
    assert key(MNO(P=3)) == key({"name": "mno", "settings": {"P": 3}})


@pytest.mark.slow
def test_a_script_without_a_main_guard_hits_the_cache_in_a_new_process(tmp_path, fits):
    keys = {"datasets": [{"name": "green", **SMALL}], "bounds": []}
    script = f"import mnobench\ncells = mnobench.run({keys} | {{'models': [FlatNet]}}, workers=1)\n"
    script += "print(mnobench.load_model(cells.model_path[0]).model.value.item())"
    (tmp_path / "script.py").write_text(MODEL + script)
    for _ in range(2):
        done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
        assert (done.stdout, len(fits())) == (b"1.25\n", 1), done.stderr
        assert b"has changed" not in done.stderr


def test_loading_runs_only_code_that_the_caller_chose(tmp_path, cell, caplog):
    # Named like an installed architecture, which must not be taken for it.
    source = MODEL.replace("FlatNet", "Mean")
    (record,) = run(suite(cell(source).Mean), tmp_path / "out")
    edited = cell(source.replace("SCALE * self", "2 * self")).Mean
    assert level(record.model_path, architecture=edited) == 2.5
    assert "has changed since" in caplog.text

    (record,) = run(suite(cell(MODEL.replace("FlatNet", "Gone")).Gone), tmp_path / "out")
    (tmp_path / "out" / "models" / "gone.py").write_text("raise SystemExit")
    content = record.model_path.read_bytes()
    record.model_path.write_bytes(content.replace(b'\\"gone\\"', b'\\"os:x\\"'))
    gc.collect()
    with pytest.raises(InputError, match=r'"os:x" came from a script.*plugins='):
        mnobench.load_model(record.model_path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n1 / 0", "line 2: ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("x = 1", "defines no subclass of Family, Architecture"),
        (MODEL.replace("def build", "def built"), '"flat-net" of torch.py must implement build'),
        (MODEL.replace("@dataclass(frozen=True, kw_only=True)", ""), "be a @dataclass"),
    ],
    ids=range(6),
)
def test_a_faulty_file_gives_one_message(tmp_path, source, message):
    (file := tmp_path / "torch.py").write_text(source)  # its name hides no package
    with pytest.raises(InputError, match=message):
        key("flat-net", plugins=[file])
    assert sys.modules["torch"] is torch


def test_a_file_may_announce_its_names_and_leaves_the_registry_as_it_was(tmp_path):
    hook = "import mnobench\n@mnobench.hookimpl\ndef mnobench_components():\n"
    hook += (
        "    return [mnobench.Component(kind='architecture', name='NAME', target='flat:FlatNet')]"
    )
    (file := tmp_path / "flat.py").write_text(MODEL + hook.replace("NAME", "mine"))
    registry = Registry.installed()
    assert make_plan(suite("mine", plugins=[file, file]), registry).cells
    assert not registry.has("architecture", "mine")
    file.write_text(MODEL + hook.replace("NAME", "mno"))
    assert make_plan(suite("mno", plugins=[file]), registry).cells[0].model.part.local
    assert registry.find("architecture", "mno").shipped


def test_one_file_stands_for_a_list_of_plugins(tmp_path):
    (file := tmp_path / "flat.py").write_text(MODEL)
    (record,) = run(suite("flat-net", plugins=[file]), tmp_path / "out")
    assert level(record.model_path, plugins=str(file)) == level(record.model_path, plugins=[file])


def test_a_module_is_not_an_architecture():
    with pytest.raises(InputError, match=r"models\[0\]: expected a name"):
        key(torch.nn.Linear(1, 1))


def test_what_cannot_be_sent_is_named():
    with pytest.raises(InputError, match=r"_thread\.lock.*0 workers"):
        pack(threading.Lock())


data = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.text("1a ", max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=2),
)


@given(data, data)
def test_data_have_one_fingerprint_exactly_if_they_are_the_same(first, second):
    assert (fingerprint(first) == fingerprint(second)) == (repr(first) == repr(second))
    assert fingerprint([first, first]) == fingerprint(eval(repr([first, first])))
