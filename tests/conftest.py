import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from mnobench.cli import main
from mnobench.data.dataset import shown_holdouts
from mnobench.suite import local

torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"  # for the processes that tests start

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Every test starts with an empty cache of its own, as a program that has read no data."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("MNOBENCH_CACHE", str(folder))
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
