"""A solver's output of 50 folders, each with 100 time steps on 10,000 nodes, by the command."""

import base64
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyvista
import yaml


def write(folder, runs=50, steps=100):
    """The field is put into the text of one file, which is far quicker than saving each."""
    mesh = pyvista.ImageData(dimensions=(100, 100, 1)).cast_to_unstructured_grid().triangulate()
    mesh["p"] = np.zeros(mesh.n_points)
    mesh.save(model := folder / "model.vtu", compression=None)
    before, after = re.split(r'(?<=Name="p")([^>]*>\s*)\S+', model.read_text(), maxsplit=1)[::2]
    model.unlink()
    for run, step in np.ndindex(runs, steps):
        phase, speed = np.random.default_rng(run).uniform(1, 3, 2)
        p = 2 + np.sin(mesh.points @ [0.03, 0.02, 0] + phase - speed * step / 50)
        text = base64.b64encode(np.uint32(p.nbytes).tobytes() + p.tobytes()).decode()
        (file := folder / f"study/Re_{100 + run}/step_{step}.vtu").parent.mkdir(0o777, True, True)
        file.write_text(f'{before} format="binary">{text}{after}')


def command(folder, *arguments):
    """Its CPU seconds with its children, and the most memory that its own process allocated."""
    own = os.environ | {"MNOBENCH_CACHE": str(folder / "cache"), "OMP_NUM_THREADS": "1"}
    start, most, quiet = sum(os.times()[2:4]), 0, subprocess.DEVNULL
    words = [sys.executable, "-m", "mnobench", *arguments]
    process = psutil.Popen(words, cwd=folder, env=own, stdout=quiet, stderr=quiet)
    while process.poll() is None:
        with suppress(psutil.Error):
            memory = process.memory_info()
            most = max(most, memory.rss - memory.shared)
        time.sleep(0.05)
    assert process.returncode == 0
    return f"{sum(os.times()[2:4]) - start:.1f} s", f"{most / 1e6:,.0f} MB"


def rows():
    with tempfile.TemporaryDirectory() as name:
        write(folder := Path(name))
        yield "`data inspect`", *command(folder, "data", "inspect", "study")
        runs = {"first run": "Re_*", "another suite": "Re_1*", "10 of the folders": "Re_10?"}
        for seed, (title, pattern) in enumerate(runs.items()):
            own = {"path": f"study/{pattern}/step_*.vtu", "y": {"key": "p", "axes": "t point"}}
            card = {"family": "file", "settings": own, "rollout": {}}
            suite = {"datasets": [card], "models": ["persistence"], "seeds": [seed]}
            (folder / "s.yaml").write_text(yaml.safe_dump(suite))
            yield f"`persistence`, {title}", *command(folder, "run", "s.yaml", "--workers", "0")
