"""What was written for a release, or stored by one, works in every later one.

Never edit or regenerate the other files here. A new format gets a new folder beside `format-1`.
"""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import mnobench
from mnobench.results.report import Format
from mnobench.testing import checks

HERE = Path(__file__).parent
STORED = HERE / "format-1"
RECORDS = sorted(STORED.glob("results/records/*.json"))


def within(old, new):
    """Whether all that was stored is still there. Fields may have been added."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def opens_whole(stored, read):
    """Whether a record of format 1 is all there, with one field moved and one term renamed."""
    moved = {key: value for key, value in stored.items() if key != "schema_version"}
    if corrections := moved.pop("data_corrections", None):
        moved["provenance"] = moved["provenance"] | {"data_corrections": corrections}
    moved = json.loads(json.dumps(moved).replace("test_largest_error", "test_mean_peak_error"))
    return read["schema_version"] == 2 and within(moved, read)


def test_stored_records_open_whole(cli):
    status, output, _ = cli("report", STORED / "results", "--format", "json")
    read = {record["model"]: record for record in json.loads(output)}
    assert (status, len(read)) == (0, 13)
    for file in RECORDS:
        stored = json.loads(file.read_bytes())
        assert opens_whole(stored, read[stored["model"]]), file.name


@pytest.mark.parametrize("form", Format)
def test_stored_records_give_every_report(cli, form):
    status, output, _ = cli("report", STORED / "results", "--format", form)
    assert status == 0 and "sketched-kernel" in output


def test_stored_records_can_be_a_base(cli):
    assert cli("compare", STORED / "results", STORED / "results")[0] == 0


@pytest.mark.parametrize("name", [file.name.split(".")[1] for file in RECORDS])
def test_a_stored_model_reproduces_its_record(name):
    if name == "fno" and not find_spec("neuralop"):
        pytest.skip("needs the extra fno")
    cell = mnobench.load(STORED / "results").set_index("model").loc[name]
    with np.load(STORED / "burgers.npz") as data:
        alpha, u, y = (data[f"test/{key}"] for key in ("alpha", "u", "y"))
    error = mnobench.load_model(cell.model_path).predict(alpha=alpha, u=u).numpy() - y
    ratios = np.linalg.norm(error, axis=(2, 3)) / np.linalg.norm(y, axis=(2, 3))
    assert ratios.mean() == pytest.approx(cell.rel_l2, rel=1e-3)


@pytest.mark.parametrize("file", ["burgers.npz", "burgers.h5"])
def test_exported_data_give_the_stored_result(file, tmp_path):
    dataset = {"family": "file", "settings": {"path": STORED / file}}
    suite = {"datasets": [dataset], "models": ["mean"], "bounds": ["holdout"]}
    new = mnobench.run(suite, out=tmp_path, workers=0).iloc[0]
    old = mnobench.load(STORED / "results").set_index("model").loc["mean"]
    columns = ["n_alpha", "n_u", "n_x", "rel_l2", "mse", "ood_rel_l2", "certified"]
    assert list(new[columns]) == pytest.approx(list(old[columns]), rel=1e-5)


def test_the_sample_suite_runs(cli, tmp_path):
    options = ["--workers", "0", "--no-cache", "--device", "cpu", "--set", "n_u_test=2"]
    assert cli("run", HERE / "sample_suite.yaml", "--out", "out", *options)[0] == 0
    cells = mnobench.load(tmp_path / "out")
    assert list(cells.status) == ["ok"] * 12
    errors = cells.groupby(["dataset", "model"]).mean_absolute.max()["shift[n_alpha=64]"]
    assert errors["decayed"] < errors["mean"] / 2
    for cell in cells.query("model == 'decayed'").itertuples():
        assert cell.rel_l2 < cell.certified < 1
        assert {"hoeffding", "kl", "covering"} <= {b["name"] for b in cell.bounds if b["kind"]}


@pytest.mark.parametrize("check", checks(HERE / "sample_plugin.py"), ids=str)
def test_the_sample_plugin_conforms(check):
    check()


def test_a_model_in_a_newer_format_is_explained(tmp_path):
    file = Path(shutil.copy(STORED / "results/models/burgers.mno.0.safetensors", tmp_path))
    file.write_bytes(file.read_bytes().replace(b'format_version\\": 1', b'format_version\\": 9'))
    with pytest.raises(mnobench.InputError, match=r"format 9.*Upgrade mnobench"):
        mnobench.load_model(file)
