import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import safetensors.torch
import yaml

from processes import write_suite
from support import SMALL, small_suite

ROOT = Path(__file__).parents[1]

WHERE = """
import mnobench, mnobench_datasets
from mnobench.cli import main
print(mnobench.__file__, mnobench_datasets.__file__)
main()
"""
SHIPPED = """
import json
from mnobench.results.shipped import shipped_records
records = shipped_records()
print(json.dumps([len(records), any(record.examples for record in records)]))
"""


def test_a_built_wheel_runs_outside_the_checkout(tmp_path):
    site = tmp_path / "site"
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    subprocess.check_call([sys.executable, "-m", "pip", "install", *offline, "-t", site, ROOT])
    suite = write_suite(tmp_path, small_suite(bounds=["holdout"]))
    output = subprocess.check_output(
        [sys.executable, "-c", WHERE, "run", suite, "--workers", "0"],
        env=os.environ | {"PYTHONPATH": str(site)},
        cwd=tmp_path,
        text=True,
    )
    assert output.splitlines()[0].count(str(site)) == 2
    assert "green: 16 operators" in output
    assert (site / "mnobench_datasets" / "suites" / "quick.yaml").is_file()
    assert list(tmp_path.glob("results/*/report.html"))
    assert (site / "mnobench" / "py.typed").is_file()

    shipped = subprocess.check_output(
        [sys.executable, "-c", SHIPPED], env=os.environ | {"PYTHONPATH": str(site)}, cwd=tmp_path
    )
    records = list((ROOT / "results/reference/standard/records").iterdir())
    assert json.loads(shipped) == [len(records), False]


def test_the_quick_start_runs_offline_and_stores_no_pickle(cli, cache_folder, monkeypatch):
    def offline(*_):
        raise AssertionError("it asked for the network")

    monkeypatch.setattr(socket.socket, "connect", offline)
    monkeypatch.setattr(socket, "getaddrinfo", offline)
    sizes = SMALL | {"n_u": 2, "training": {"steps": 2, "lr": 1e-4, "checks": 1}}
    shrunk = [f"--set={key}={value}" for key, value in sizes.items()]
    assert cli("run", "--dataset", "green", "--bound", "holdout", "--workers", 0, *shrunk)[0] == 0

    (suite,) = Path("results/quick").glob("suites/*.yaml")
    assert yaml.safe_load(suite.read_bytes())["name"] == "quick"
    stored = [file.read_bytes() for file in Path("results/quick").glob("*/*") if file != suite]
    cached = [file.read_bytes()[4:] for file in cache_folder.glob("*/*.bin")]  # after a checksum
    assert len(cached) > len(stored) > 20
    for content in (*stored, *cached):  # each parser raises on anything else
        (safetensors.torch.load if content[7:9] == b"\0{" else json.loads)(content)
