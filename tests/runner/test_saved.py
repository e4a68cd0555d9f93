import json
import subprocess
import sys

import pytest
import torch

import mnobench
from mnobench.api import Draw
from mnobench_families.heat_burgers import HeatBurgers
from support import SMALL, small_suite

RESCORE = """
import sys, mnobench
from mnobench.api import Draw
from mnobench_families.heat_burgers import HeatBurgers

test = HeatBurgers().draw(Draw(split="test", n_alpha=32, n_u=2))
error = mnobench.load_model(sys.argv[1])(test.inputs) - test.y
print((error.norm(dim=(2, 3)) / test.y.norm(dim=(2, 3))).mean().item())
"""


@pytest.fixture
def cells(tmp_path):
    suite = small_suite(datasets=[{"name": "heat-burgers", **SMALL}], models=["mno"], bounds=[])
    return mnobench.run(suite, out=tmp_path / "out", workers=0)


def test_a_saved_model_reproduces_its_row_in_a_new_process(cells, cli):
    output = subprocess.check_output([sys.executable, "-c", RESCORE, cells.model_path[0]])
    (reported,) = json.loads(cli("report", "out", "--format", "json")[1])
    assert (
        reported["metrics"]["rel_l2"] == cells.rel_l2[0] == pytest.approx(float(output), rel=1e-5)
    )


def test_load_returns_what_run_returned(cells, tmp_path):
    assert mnobench.load(tmp_path / "out").equals(cells)


def test_plain_arrays_give_the_same_prediction(cells):
    saved = mnobench.load_model(cells.model_path[0])
    inputs = HeatBurgers().draw(Draw(n_alpha=3, n_u=2)).inputs
    arrays = {"alpha": inputs.alpha[:, 0].tolist(), "u": inputs.u[..., 0].numpy()}
    expected = saved(inputs)
    torch.testing.assert_close(saved.predict(**arrays), expected)
    torch.testing.assert_close(saved.predict(**arrays, x=[0, 0.5]), expected[:, :, [0, 32]])
    with pytest.raises(mnobench.InputError, match=r"u: expected shape \[3, 2, 64, 1\]"):
        saved.predict(**arrays | {"u": arrays["u"][..., :10]})


def test_a_truncated_model_file_is_named(cells, tmp_path):
    (path,) = tmp_path.glob("out/models/*")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(mnobench.InputError, match=f"{path.name}: not a whole model file"):
        mnobench.load_model(path)
