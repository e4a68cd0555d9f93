import os
import subprocess
import sys
from pathlib import Path

from processes import write_suite
from support import small_suite

ROOT = Path(__file__).parents[1]

WHERE = """
import mnobench, mnobench_datasets
from mnobench.cli import main
print(mnobench.__file__, mnobench_datasets.__file__)
main()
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
