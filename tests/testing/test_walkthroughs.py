"""The code in the manual, and the workflows there and in a new plugin."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

import mnobench
from mnobench.results.store import read_folders
from mnobench.scaffold import write_plugin
from mnobench.testing import checks

DOCS = Path(__file__).parents[2] / "docs"
PHYSICS = "A solver and a physics loss"
LAB = "A loss, an optimizer, a reader and a metric"


def blocks(page, wanted=lambda heading: True):
    """Each code block of the wanted sections as (language, the file that it names, text)."""
    sections = (DOCS / page).read_text(encoding="utf-8").split("\n## ")
    text = "".join(section for section in sections if wanted(section.partition("\n")[0]))
    found = re.findall(r"```(\w+)\n(?:# (\S+)\n)?(.*?)```", text, re.DOTALL)
    assert found
    return found


def files(page):
    return {name: text for _, name, text in blocks(page) if name}


@pytest.fixture
def follow(cli, install, tmp_path, monkeypatch):
    """Does what a page says, in order, and returns the output of each command."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("mnobench.execution.run._count_workers", lambda *_: 0)  # for speed

    def call(page, wanted=lambda heading: True):
        outputs = {}
        for language, name, text in blocks(page, wanted):
            if name:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(text)
            elif language == "python":
                exec(text, outputs.setdefault("python", {}))
            for line in text.splitlines() if language == "sh" else ():
                program, *args = shlex.split(line, comments=True)
                if program == "pip":
                    install(args[-1])
                elif program == "mnobench":
                    status, outputs[line], errors = cli(*args)
                    assert status == line.endswith("# exits 1"), (line, outputs[line], errors)
        return outputs

    return call


@pytest.mark.filterwarnings("ignore::UserWarning")  # neuraloperator warns of its own calls
def test_the_page_on_your_own_model(follow):
    torch.manual_seed(0)
    outputs = follow("own-model.md")

    fno, mean = sorted(read_folders([Path("results/mine")]), key=lambda record: record.model)
    assert outputs["python"]["row"].rel_l2[0] == fno.metrics["rel_l2"]
    assert 0.9 * fno.metrics["rel_l2"] < 10**fno.certificate.log10_value < 0.3
    assert mean.metrics["rel_l2"] > 0.9
    assert not fno.warnings + mean.warnings
    assert re.search(r"\n1\* +my-fno .* unknown +unknown ", [*outputs.values()][-1])


def test_the_plugins_page(follow):
    assert len([line for line in files("plugins.md")["my_model.py"].splitlines() if line]) <= 25
    outputs = follow("plugins.md", lambda heading: heading not in (PHYSICS, LAB))

    for folder, name in (("study", "my-net"), ("my-plugin", "my-plugin-net")):
        model, mean = sorted(read_folders([Path("results", folder)]), key=lambda r: r.model != name)
        assert model.metrics["rel_l2"] < 10**model.certificate.log10_value < mean.metrics["rel_l2"]
        assert {bound.name: bound.status for bound in model.bounds}["covering"] == "ok"
    assert re.search(r"\n1 +my-plugin-net ", [*outputs.values()][-1])
    assert model.provenance["versions"]["my-plugin"] == "0.1.0"
    assert outputs["mnobench plugin check my-plugin"].endswith(" 0 failed, 0 skipped\n")

    cells, saved = outputs["python"]["cells"], outputs["python"]["model"]
    assert list(cells.model) == ["my-net", "narrow"]
    assert saved.model.count_parameters() == cells.parameters[1] < cells.parameters[0]
    test = runpy.run_path("test_conformance.py")["test_conforms"]
    test(test.pytestmark[0].args[1][0])
    names = {check.name for check in checks("mnobench")}
    assert names <= set(re.findall(r"\| `(\w+)` \|", (DOCS / "plugins.md").read_text()))


def test_the_worked_example(follow):
    outputs = follow("plugins.md", lambda heading: heading == PHYSICS)

    records = {record.model: record for record in read_folders([Path("results/physics")])}
    plain, informed = (records[f"film[physics={weight}]"] for weight in (0.0, 0.1))
    assert (
        max(plain.metrics["rel_l2"], informed.metrics["rel_l2"])
        < 0.3 * records["mean"].metrics["rel_l2"]
    )
    assert informed.metrics != plain.metrics and informed.certificate
    assert not plain.warnings + informed.warnings
    assert all(point["own_train"] for point in informed.history)
    assert all(" 0 failed" in text for line, text in outputs.items() if "check" in line)

    family = runpy.run_path("screened.py")["Screened"]()
    x, kappa = family.problem().v.points, torch.full((1, 1, 1), 0.03, dtype=torch.float64)
    solution = family.solve(kappa, lambda x: (2 * torch.pi * x).sin()[None, None], x)
    expected = (2 * torch.pi * x).sin() / (1 + 0.03 * 4 * torch.pi**2)
    torch.testing.assert_close(solution[0, 0], expected)


def test_the_example_uses_its_own_reader_loss_optimizer_and_metric(follow):
    seen = []

    def note(optimizer, *_):
        (group,) = optimizer.param_groups
        weight = group["params"][0]
        if optimizer.defaults["lr"] == 0.01 and weight.ndim == 2:  # the check's has three axes
            seen.append((group["lr"], weight.detach().clone(), weight.grad.clone()))

    with register_optimizer_step_pre_hook(note), register_optimizer_step_post_hook(note):
        outputs = follow("plugins.md", lambda heading: heading == LAB)
    assert outputs["mnobench plugin check lab.py --file runs.lab"].endswith("0 failed, 0 skipped\n")
    cells = mnobench.load("results/lab").set_index("model")
    assert cells.rel_l2["mlp"] < cells.rel_l2["mean"] / 4

    # NAdam's first step, by Dozat's formula with its schedule of momenta.
    (lr, before, gradient), (_, after, _), *later = seen
    first, second = (0.9 * (1 - 0.5 * 0.96 ** (0.004 * step)) for step in (1, 2))
    step = (1 + 0.1 * second / (1 - first * second)) * gradient / (gradient.abs() + 1e-8)
    torch.testing.assert_close(after, before * (1 - 0.01 * lr) - lr * step, atol=1e-6, rtol=0)
    assert len(later) == 2 * 99

    (card,) = yaml.safe_load(Path("lab.yaml").read_text())["datasets"]
    data, model = (
        mnobench.dataset(card, plugins="lab.py"),
        mnobench.load_model(cells.model_path["mlp"]),
    )

    def split(name):
        """The loads, and by how much predictions fall short of the script's formula."""
        u = data.samples(name).inputs.u
        load = u.numpy().reshape(-1, 16)
        assert np.abs(load[:, None] - outputs["python"]["load"]).max(2).min(1).max() < 1e-6
        return load, load.cumsum(1) / 16 - model.predict(u=u).numpy().reshape(-1, 16)

    load, short = split("test")
    expected = (np.abs(short).max(1) / np.abs(load).max(1)).mean()
    assert cells.unexplained["mlp"] == pytest.approx(expected, rel=1e-3)
    _, short = split("validation")
    pinball = np.where(short > 0, 0.8 * short, -0.2 * short).mean()
    assert cells.validation["mlp"] == pytest.approx(pinball, rel=1e-3)
    assert 0.65 < (short < 0).mean() < 0.95


def test_a_check_runs_on_a_card_of_the_users_own(cli, tmp_path):
    rng = torch.Generator().manual_seed(0)
    u = torch.randn(20, 6, 8, generator=rng).cumsum(1)
    torch.save({"sol": u}, tmp_path / "few.pt")
    y = {"key": "sol", "axes": "sample t x"}
    card = {"family": "file", "settings": {"path": "few.pt", "y": y}, "rollout": {}}
    (tmp_path / "card.yaml").write_text(json.dumps(card))
    (tmp_path / "my_model.py").write_text(files("plugins.md")["my_model.py"])
    status, output, _ = cli("plugin", "check", "my_model.py", "--dataset", "card.yaml")
    assert (status, " 0 failed" in output) == (0, True), output


def test_the_ci_page(follow):
    shown = follow("ci.md")["mnobench compare base new  # exits 1"]
    (example,) = [text for language, _, text in blocks("ci.md") if language == "text"]
    assert (
        re.findall(r"\w+$", shown, re.MULTILINE)[:7]
        == re.findall(r"\w+$", example, re.MULTILINE)[:7]
    )
    assert shown.splitlines()[-1] == example.splitlines()[-1]


def run_pytest(*args):
    command = [sys.executable, "-m", "pytest", "-q", "--benchmark-max-time=0.02", *args]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_speed_gate_trips_against_a_faster_base(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # it turns benchmarks off
    monkeypatch.chdir(tmp_path)
    Path("test_speed.py").write_text(files("ci.md")["test_speed.py"])
    commands = [text for _, _, text in blocks("ci.md") if text.startswith("pytest")]
    save, gate = (shlex.split(line)[1:] for line in commands[0].splitlines())
    assert run_pytest(*save).returncode == 0

    (saved,) = Path(".benchmarks").rglob("*.json")
    report = json.loads(saved.read_text())
    assert [entry["group"] for entry in report["benchmarks"]] == ["step", "inference"]
    for entry in report["benchmarks"]:
        assert entry["extra_info"]["parameters"] > 1000
        entry["stats"]["min"] = 1e-9
    saved.write_text(json.dumps(report))
    done = run_pytest(*gate)
    assert done.returncode != 0 and "Performance has regressed" in done.stdout + done.stderr


@pytest.fixture
def workflow(tmp_path):
    """The workflow of a generated plugin."""
    write_plugin("my-plugin", tmp_path)
    speed = files("ci.md")["test_speed.py"].replace('"mno"', '"my-plugin-net"')
    (tmp_path / "my-plugin/tests/test_speed.py").write_text(speed)
    return tmp_path / "my-plugin/.github/workflows/ci.yml"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_workflows_pass_actionlint(workflow):
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.slow
def test_workflows_trip_on_a_crippled_model(workflow, tmp_path):
    """Their shell steps, with a pip that stays offline and mnobench already there."""
    root = workflow.parents[2]
    shutil.copytree(root, tmp_path / "base")
    shutil.move(tmp_path / "base", root)
    offline = f"--no-index --no-deps --no-build-isolation --upgrade --target {tmp_path}/site"
    shim = f'pip() {{ [[ $2 == "mnobench @ "* ]] || python -m pip "$@" {offline}; }}\n'
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": str(tmp_path / "site"),
        "PYTEST_ADDOPTS": "--benchmark-max-time=0.02",
        "MNOBENCH_URL": "unused",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
    }
    (job,) = yaml.safe_load(workflow.read_text())["jobs"].values()
    *setup, gate = [step["run"] for step in job["steps"] if "run" in step]

    def shell(script):
        command = ["bash", "-eo", "pipefail", "-c", shim + script.replace("min:25%", "min:100")]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)

    for script in (*setup, gate):
        done = shell(script)
        assert done.returncode == 0, done.stdout + done.stderr
    assert "(0001_base)" in done.stdout  # the timings of the base were found and matched
    source = root / "my_plugin" / "architecture.py"
    source.write_text(source.read_text().replace("* trunk)", "* trunk * 0)"))
    source.write_text(
        source.read_text().replace("theta=self.mix.weight", "theta=0 * self.mix.weight")
    )
    assert shell(f"pip install .\n{gate}").returncode == 1
    assert "### Gate tripped" in (tmp_path / "summary.md").read_text()
