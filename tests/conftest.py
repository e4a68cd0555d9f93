import gc
import os
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

# Before NumPy and torch load, and for every process that a test starts. Idle threads spin.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # tests of equal results need a CPU; see `make test-gpu`

import pytest
import typer
from hypothesis import settings

from mnobench import registry
from mnobench.cli import main
from mnobench.data.dataset import shown_holdouts
from mnobench.execution.worker import keep_freed_memory
from mnobench.identity import component, dependencies, usage
from mnobench.suite import local

gc.set_threshold(20_000)  # by default, collections take a twelfth of the time
keep_freed_memory()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The libraries and the collected tests stay, so the garbage collector need not visit them."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def what_is_installed_is_examined_once(tmp_path_factory):
    """No test edits mnobench or a library in place, so each run need not hash them again.

    Nothing is remembered while a test has put packages of its own first on `sys.path`.
    """
    temporary, known = str(tmp_path_factory.getbasetemp()), {}
    shipped = {point.module.partition(".")[0] for point in distribution("mnobench").entry_points}

    def remember(owner, name, key):
        """Caches a function by `key` of its arguments, except where that is None."""
        function = getattr(owner, name)

        def remembered(*args, **keywords):
            if sys.path[0].startswith(temporary) or (found := key(*args, **keywords)) is None:
                return function(*args, **keywords)
            if (name, found) not in known:
                known[name, found] = function(*args, **keywords)
            return known[name, found]

        patch.setattr(owner, name, remembered)

    def shipped_class(part, _store):
        return None if part.foreign or part.local else type(part.component)

    def shipped_modules(*names):
        return names if {name.partition(".")[0] for name in names} <= shipped else None

    def library(root, files, _store):
        return (root, len(files)) if root.is_relative_to(sys.prefix) else None

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MNOBENCH_SOLVES", str(tmp_path_factory.mktemp("solves")))
        remember(usage, "contents_digest", library)
        remember(dependencies, "usage_of_code", shipped_class)
        remember(component, "modules_digest", shipped_modules)
        remember(registry, "entry_points", lambda group: group)
        remember(typer.main, "get_command", lambda app: app)
        yield


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    return tmp_path_factory.mktemp("caches")


@pytest.fixture(autouse=True)
def cache_folder(caches, monkeypatch):
    """Every test starts with an empty cache of its own, as a program that has read no data."""
    folder = Path(tempfile.mkdtemp(dir=caches))
    monkeypatch.setenv("MNOBENCH_CACHE", str(folder))
    monkeypatch.setenv("MNOBENCH_SOLVES", tempfile.mkdtemp(dir=caches))
    monkeypatch.setenv("MNOBENCH_DATA", str(caches / "no-data"))
    shown_holdouts.clear()
    return folder


@pytest.fixture(autouse=True, scope="module")
def no_plugin_files_left():
    """The plugin files of one test module cannot be imported in the next."""
    yield
    local._forget()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Calls the command line in this process, from `tmp_path`: (status, output, errors)."""
    monkeypatch.chdir(tmp_path)

    def call(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main([str(arg) for arg in args])
        return (exit_.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def shared():
    """Other projects' files and the reference values, which are not part of this one."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the folder ../shared beside the checkout")
    return folder
