import ast
import itertools
import json
import runpy
import shlex
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest
import yaml

from mnobench.scaffold import KINDS, write_plugin
from support import ARCHITECTURES, run, small_suite


def contents(folder):
    return {path: path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_every_choice_of_kinds_gives_well_formed_files(tmp_path):
    choices = [c for size in (1, 2, len(KINDS)) for c in itertools.combinations(KINDS, size)]
    parsers = {
        ".py": ast.parse,
        ".json": json.loads,
        ".toml": tomllib.loads,
        ".yaml": yaml.safe_load,
        ".yml": yaml.safe_load,
    }
    for i, kinds in enumerate(choices):
        write_plugin("No", tmp_path / str(i), kinds)
        files = contents(tmp_path / str(i))
        assert {p.stem for p in files} & set(KINDS) == set(kinds) - {"card"}
        assert any(p.parent.name == "cards" for p in files) == ("card" in kinds)
        for path, text in files.items():
            parsers.get(path.suffix, str)(text)


@pytest.mark.parametrize(
    "kinds",
    ["metric,loss,optimizer,reader", *(pytest.param(k, marks=pytest.mark.slow) for k in KINDS)],
)
def test_chosen_kinds_conform_and_learn(cli, install, tmp_path, kinds):
    status, steps, _ = cli("plugin", "new", "One_kind", "--kind", kinds)
    assert status == 0
    install("./One_kind")
    status, output, _ = cli(*shlex.split(steps.splitlines()[-2])[1:])
    assert (status, output.endswith(" 0 failed, 0 skipped\n")) == (0, True), output
    assert cli("plugin", "check", "one-kind", "--only", "one-kind")[0] == 0
    runpy.run_path("One_kind/tests/test_plugin.py")["test_the_model_beats_the_mean"](tmp_path / "r")


def test_nothing_leads_pip_to_an_index_for_mnobench(tmp_path):
    write_plugin("mine", tmp_path)
    project = tomllib.loads((tmp_path / "mine" / "pyproject.toml").read_text())["project"]
    assert "mnobench" not in str([project["dependencies"], project["optional-dependencies"]])
    lines = [line for text in contents(tmp_path).values() for line in text.splitlines()]
    installs = [line for line in lines if "pip install" in line and "mnobench" in line]
    assert installs and all('"mnobench @ ${MNOBENCH_URL:?' in line for line in installs)


def test_the_workflow_holds_the_address_of_mnobench_itself(tmp_path, monkeypatch):
    origin = {
        "url": "https://me:secret@example.org/m",
        "vcs_info": {"vcs": "git", "commit_id": "1a"},
    }
    installed = SimpleNamespace(read_text=lambda _: json.dumps(origin))
    monkeypatch.setattr("mnobench.scaffold.distribution", lambda _: installed)
    write_plugin("mine", tmp_path)
    text = (tmp_path / "mine/.github/workflows/ci.yml").read_text()
    assert 'MNOBENCH_URL: "git+https://example.org/m@1a"' in text and "vars." not in text


def test_it_never_overwrites(cli, tmp_path):
    assert cli("plugin", "new", "mine")[0] == 0
    (tmp_path / "mine" / "README.md").write_text("edited")
    before = contents(tmp_path)
    status, _, errors = cli("plugin", "new", "mine", "--kind", "metric")
    assert (status, "it exists" in errors) == (2, True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["../up"], "cannot name a package"),
        (['a"b'], "cannot name a package"),
        (["3d"], "cannot name a package"),
        (["torch"], "already has a use"),
        (["class"], "already has a use"),
        (["green"], 'a family named "green" is installed'),
        (["mine", "--kind", "famly"], 'Did you mean "family"'),
    ],
    ids=str,
)
def test_a_bad_name_or_kind_writes_nothing(cli, tmp_path, args, message):
    status, _, errors = cli("plugin", "new", *args)
    assert (status, message in errors) == (2, True)
    assert not list(tmp_path.iterdir())


def test_the_workflow_fails_unless_a_contributed_folder_is_reproduced(tmp_path):
    write_plugin("mine", tmp_path)
    root = tmp_path / "mine"
    (job,) = yaml.safe_load((root / ".github/workflows/ci.yml").read_text())["jobs"].values()
    (step,) = [step["run"] for step in job["steps"] if "contributed" in step.get("name", "")]
    shim = f'mnobench() {{ {shlex.quote(sys.executable)} -m mnobench "$@" --workers 0; }}\n'

    def check():
        command = ["bash", "-eo", "pipefail", "-c", shim + step]
        return subprocess.run(command, cwd=root, capture_output=True, text=True)

    assert check().returncode == 0
    plugin = tmp_path / "level.py"
    base = ARCHITECTURES["mean"].__module__
    plugin.write_text(f"from {base} import Mean\nclass Level(Mean): pass\n")
    for name in ("a", "b"):
        run(small_suite(models=["level"], plugins=[plugin], bounds=[]), root / "contributed" / name)
    (file,) = root.glob("contributed/b/records/*.json")
    record = json.loads(file.read_text())
    record["metrics"]["rel_l2"] /= 2
    file.write_text(json.dumps(record))
    done = check()
    assert done.returncode == 1, done.stderr
    verdicts = [line for line in done.stdout.splitlines() if "eproduced:" in line]
    assert verdicts == ["Reproduced: 1 result, to the same figures.", "Not reproduced: 1 differs."]
