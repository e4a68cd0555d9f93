"""Choosing components from outside a suite: `--plugin`, and the arguments of `mnobench.run`."""

import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import yaml

import mnobench
import scaled
from mnobench import InputError
from mnobench_models.mean import Mean
from support import SMALL, small_suite

FORMULA = """
from mnobench import Component, hookimpl

def twice(a: float):
    return {"b": 2 * a}

@hookimpl
def mnobench_components():
    return [Component(kind="formula", name="twice", target=f"{__name__}:twice")]
"""
MODEL = """
from mnobench_models.mean import Mean

class Plain(Mean):
    pass
"""


def test_every_command_that_names_a_component_takes_a_file(cli):
    shutil.copy(scaled.__file__, "family.py")
    Path("formula.py").write_text(FORMULA)
    Path("model.py").write_text(MODEL)
    family, small = ("--plugin", "family.py"), [f"--set={k}={n}" for k, n in SMALL.items()]

    assert cli("show", "scaled")[0] == 2
    assert "Multiplies by a number." in cli("show", "scaled", *family)[1]
    assert "family.py  Multiplies by a number." in cli("list", "families", *family)[1]
    assert '"b": 6' in cli("theory", "twice", "--inputs", '{"a": 3}', "--plugin", "formula.py")[1]
    assert cli("data", "export", "scaled", "s.npz", *family, *small)[0] == 0
    assert np.load("s.npz")["y"].shape == (16, 4, 12, 2)
    assert cli("plugin", "check", "model.py", "--dataset", "scaled", *family)[0] == 0

    Path("sub").mkdir()  # the option's path starts from here, and the suite's own from there
    suite = small_suite(plugins=["../model.py"], models=["plain"], bounds=[])
    Path("sub/s.yaml").write_text(yaml.safe_dump(suite))
    status, table, _ = cli("run", "sub/s.yaml", "--dataset=scaled", "--workers=0", *family, *small)
    assert (status, table.split(":")[0]) == (0, "scaled")
    assert " plain " in table
    assert cli("show", "scaled", "--plugin", "absent.py")[2].count("absent.py: No such file") == 1


def test_run_takes_models_data_sets_and_seeds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    narrow = {"name": "mno", "settings": {"width": 4}}
    suite = small_suite(models=["mean", narrow], bounds=[])
    whole = mnobench.run(suite, workers=0)

    picked = mnobench.run(suite, models="mno", seeds=2, workers=0)
    assert list(picked.seed) == [0, 1]
    assert (picked.model_id[0], picked.rel_l2[0]) == (whole.model_id[1], whole.rel_l2[1])

    Path("card.yaml").write_text(yaml.safe_dump({"family": "green", **SMALL}))
    datasets, models = [Path("card.yaml"), scaled.CARD], [Mean, narrow | {"settings": {"width": 2}}]
    new = mnobench.run(suite, datasets=datasets, models=models, seeds=np.array([7]), workers=0)
    assert list(zip(new.dataset, new.model, new.seed, strict=True)) == [
        (dataset, model, 7) for dataset in ("card", "scaled") for model in ("mean", "mno")
    ]
    assert new.parameters[1] < whole.parameters[1]
    assert mnobench.__version__ == version("mnobench")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"models": []}, "models: expected at least one"),
        ({"models": [3]}, r"models\[0\]: expected a name"),
        ({"datasets": "gren"}, 'with datasets=: .*Did you mean "green"'),
        ({"seeds": 0}, "seeds: expected a count"),
        ({"seeds": "3"}, "seeds: expected a list"),
        ({"seeds": [1, 1]}, "each once"),
    ],
)
def test_run_refuses_a_bad_choice(keys, message):
    with pytest.raises(InputError, match=message):
        mnobench.run(**keys)
