import os
import subprocess
import sys

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package offline, into a folder that only this test and its children see."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    before = set(sys.modules)

    def call(folder):
        offline = ["--no-index", "--no-deps", "--no-build-isolation", "--upgrade", "--quiet"]
        command = [sys.executable, "-m", "pip", "install", *offline, "--target", site, folder]
        subprocess.run(command, check=True, capture_output=True)
        monkeypatch.syspath_prepend(site)  # also makes Python look again

    yield call
    for name in set(sys.modules) - before:
        if str(tmp_path) in (getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""):
            del sys.modules[name]
