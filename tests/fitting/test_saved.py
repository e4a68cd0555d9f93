import json
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import mnobench
from made_up import changed, places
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
    expected = saved(inputs.to(torch.float64))  # as Python's floats are
    torch.testing.assert_close(expected.float(), saved(inputs))
    torch.testing.assert_close(saved.predict(**arrays), expected)
    torch.testing.assert_close(saved.predict(**arrays, x=[0, 0.5]), expected[:, :, [0, 32]])
    backwards = {"alpha": arrays["alpha"][::-1], "u": arrays["u"][::-1]}
    torch.testing.assert_close(saved.predict(**backwards), expected.flip(0))
    for u in (arrays["u"][..., :10], arrays["u"][:, 0], arrays["u"][0, 0]):
        with pytest.raises(mnobench.InputError, match=r"u: .* \[operators, functions, 64, 1\]"):
            saved.predict(**arrays | {"u": u})


def test_a_grid_is_flattened_and_a_transposed_array_is_refused(tmp_path):
    card = {"name": "navier-stokes", **SMALL, "n_u": 1, "n_test": 2}
    cells = mnobench.run(small_suite(datasets=[card], bounds=[]), out=tmp_path, workers=0)
    saved = mnobench.load_model(cells.model_path[0])
    alpha, u = torch.rand(2, 3), torch.rand(2, 1, 16, 16)
    assert saved.predict(alpha=alpha, u=u).shape == (2, 1, 32 * 32, 2)
    with pytest.raises(mnobench.InputError, match=r"alpha: expected shape \[2, .*got \[3, 2\]"):
        saved.predict(alpha=alpha.T, u=u)


def test_a_truncated_model_file_is_named(cells, tmp_path):
    (path,) = tmp_path.glob("out/models/*")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(mnobench.InputError, match=f"{path.name}: not a whole model file"):
        mnobench.load_model(path)


STORED = Path(__file__).parents[1] / "promises/format-1/results/models/burgers.mno.0.safetensors"
with safetensors.safe_open(STORED, "pt") as stored:
    HEADER = json.loads(stored.metadata()["mnobench"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(places(HEADER))), st.sampled_from([None, -1, 3, 0.5, "x", [], {}]))
@example(("problem", "alpha", "channels"), None)
@example(("problem", "v", "axes", 0, "extent"), [])
def test_a_changed_header_loads_or_is_refused(tmp_path, path, value):
    file, header = tmp_path / "m.safetensors", json.dumps(changed(HEADER, path, value))
    safetensors.torch.save_file(safetensors.torch.load_file(STORED), file, {"mnobench": header})
    try:
        assert mnobench.load_model(file).model.count_parameters() > 0
    except mnobench.InputError as error:
        assert file.name in str(error)
