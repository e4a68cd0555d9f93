"""Helpers for tests that start real processes."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml


def environment_with_trouble(folder):
    """An environment in which `trouble.py` is an installed plugin."""
    info = folder / "site" / "trouble-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: trouble\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[mnobench]\ntrouble = trouble\n")
    paths = [str(info.parent), str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def write_suite(folder, suite, name="suite.yaml"):
    (folder / name).write_text(yaml.safe_dump(suite))
    return folder / name


def start(*args, **options):
    command = [sys.executable, "-m", "mnobench", *map(str, args)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes, **options)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
