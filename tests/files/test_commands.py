"""`mnobench data export` and `mnobench data inspect`."""

import json
from dataclasses import replace
from typing import get_args

import h5py
import numpy as np
import pytest
import torch
import yaml

import mnobench
from mnobench import InputError, NumericalError
from mnobench.api import Split
from mnobench.data import drawing
from mnobench.data.dataset import Dataset
from mnobench.data.export import export
from mnobench.identity.digests import plain
from mnobench.suite.exam import plan_exam
from mnobench.suite.overrides import Overrides
from mnobench_families.green import Green
from support import GENERATED_CARDS, SMALL, run

TINY = ["n_alpha=3", "n_u=2", "n_validation=2", "n_holdout=1", "n_test=2", "n_u_test=1"]
CARDS = GENERATED_CARDS
QUICK = {"green": ".npz", "heat-burgers": ".h5", "nonlocal-2d": ".npz", "pde-mix-unseen": ".h5"}


def options(assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def assert_same(dataset, read, drawn):
    assert plain(read.problem()) == plain(dataset.problem)
    for split in get_args(Split):
        request = replace(dataset.request(split, 0), n_x=None, points="shared")
        assert read.size(split) == request.n_alpha
        if request.n_alpha:
            got, expected = drawn(read, split), dataset.family.component.draw(request)
            assert got.inputs.text == expected.inputs.text
            for name in ("alpha", "u", "x"):
                torch.testing.assert_close(
                    getattr(got.inputs, name), getattr(expected.inputs, name)
                )
            torch.testing.assert_close(got.y, expected.y, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("card", "ending"),
    [
        *QUICK.items(),
        ("pde-mix", ".npz"),
        *(pytest.param(c, e, marks=pytest.mark.slow) for c in CARDS for e in (".npz", ".hdf5")),
    ],
)
def test_an_exported_card_reads_back_as_the_same_problem(
    family, drawn, tmp_path, monkeypatch, card, ending
):
    monkeypatch.setattr(drawing, "_BLOCK_VALUES", 1)
    dataset = plan_exam(card, 0, Overrides(assignments=TINY)).dataset
    export(Dataset(dataset, 0, None), tmp_path / f"f{ending}")
    assert_same(dataset, family(tmp_path / f"f{ending}"), drawn)


@pytest.mark.parametrize("ending", [".npz", ".h5"])
def test_files_and_tables_can_be_exported_too(cli, save, family, drawn, rng, tmp_path, ending):
    for name, n, q in (("a.npz", 30, 4), ("b.npz", 3, 6)):
        shapes = {"alpha": (n, 2), "u": (n, 2, 5), "x": (n, 2, q, 2), "y": (n, 2, q, 3)}
        save(name, {key: rng.random(shape) for key, shape in shapes.items()})
    np.savetxt(tmp_path / "t.csv", rng.random((20, 3)), delimiter=",", header="a,b,c", comments="")
    for name, keys in (
        ("file", "{path: a.npz, test_path: b.npz}"),
        ("table", "{path: t.csv, outputs: c}"),
    ):
        assert cli("data", "export", name, name + ending, "--set", f"settings={keys}")[0] == 0
        dataset = plan_exam(name, 0, Overrides(assignments=[f"settings={keys}"])).dataset
        read = family(tmp_path / (name + ending))
        assert_same(dataset, read, drawn)
        assert read.test_shift() == dataset.family.component.test_shift()


def test_the_printed_card_gives_the_results_of_the_original(cli, tmp_path):
    status, output, errors = cli(
        "data", "export", "heat-burgers", "f.npz", *options(f"{k}={v}" for k, v in SMALL.items())
    )
    assert status == 0 and "train 16, validation 16, holdout 64, test 32" in errors
    datasets = [{"name": "heat-burgers", **SMALL}, yaml.safe_load(output) | {"name": "copy"}]
    suite = {"datasets": datasets, "models": ["mno"], "training": {"steps": 10}}
    original, copy = run(suite | {"bounds": ["holdout", "covering"]}, tmp_path)
    assert copy.metrics == pytest.approx(original.metrics, rel=1e-4)
    assert copy.ood_metrics == pytest.approx(original.ood_metrics, rel=1e-4)
    values = [[bound.log10_value for bound in record.bounds] for record in (copy, original)]
    assert None not in values[0] and values[0] == pytest.approx(values[1], rel=1e-4)
    with np.load("f.npz", allow_pickle=False) as archive:
        assert json.loads(archive["mnobench"].item())["format_version"] == 2
        assert not any(archive[key].dtype.hasobject for key in archive)
        assert archive["y"].shape[:2] == (16, 4)


@pytest.mark.parametrize("keys", [{"noise": 0.1}, {"n_x": 5}, {"n_x": 5, "points": "iid"}])
def test_an_export_has_the_training_data_of_a_run(cli, tmp_path, keys):
    card = {"name": "green", **SMALL, **keys}
    output = cli(
        "data", "export", "green", "f.npz", *options(f"{k}={v}" for k, v in (SMALL | keys).items())
    )[1]
    with np.load("f.npz") as file:
        np.testing.assert_array_equal(file["y"], mnobench.dataset(card).samples("train").y)
    # A noisy export has no bound on y, so a model whose first outputs are clipped would differ.
    model = {"name": "mno", "settings": {"depth": 2, "trunk_depth": 2, "activation": "gelu"}}
    suite = {"datasets": [card, yaml.safe_load(output) | {"name": "copy"}], "models": [model]}
    bounds = ["holdout", {"name": "band", "settings": {"coverage": 0.5}}, "covering"]
    original, copy = run(suite | {"training": {"steps": 10}, "bounds": bounds}, tmp_path)
    assert copy.metrics == pytest.approx(original.metrics, rel=1e-3)
    assert copy.certificate.log10_value == pytest.approx(original.certificate.log10_value, abs=1e-3)
    # A bound on the training samples would take their noise for the truth.
    assert not copy.failed and copy.bounds[-1].status == "skipped"


def test_an_export_overwrites_only_on_request_and_never_in_part(cli, tmp_path, monkeypatch):
    (tmp_path / "f.h5").write_text("mine")
    command = ("data", "export", "green", "f.h5", *options(TINY))
    status, _, errors = cli(*command)
    assert status == 2 and "--force" in errors

    def fail(*_):
        raise NumericalError("the solver blew up")

    with monkeypatch.context() as patch:
        patch.setattr(Green, "solve", fail)
        assert cli(*command, "--force")[0] == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert cli(*command, "--force")[0] == 0 and h5py.is_hdf5("f.h5")
    status, _, errors = cli(
        "data", "export", "file", "f.h5", "--force", "--set", "settings.path=f.h5"
    )
    assert status == 2 and "is read from this file" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "gren", "f.npz"], 'Did you mean "green"'),
        (["export", "green", "f.mat"], "ends in .npz, .h5, .hdf5"),
        (["export", "green", "f.npz", "--set", "n_u=[1,2]"], "is a sweep"),
        (["export", "green", "f.npz", "--set", "delta=0.1"], "a key of a card"),
        (["inspect", "gone.h5"], "no such file"),
        (["inspect", __file__], "no installed plugin reads"),
    ],
)
def test_bad_usage_gives_one_line(cli, arguments, message):
    status, _, errors = cli("data", *arguments)
    assert status == 2 and message in errors and errors.count("\n") == 1


def test_an_export_is_read_as_it_is_or_not_at_all(cli, family, tmp_path):
    cli("data", "export", "green", "f.h5", *options(TINY))
    assert "Split by operator: train 3, validation 2" in cli("data", "inspect", "f.h5")[1]
    with pytest.raises(InputError, match="takes no other file or setting"):
        family(tmp_path / "f.h5", test=0.5).problem()
    for header, message in (('{"format_version": 3}', "Upgrade mnobench"), ("[", "the header")):
        with h5py.File("f.h5", "r+") as file:
            file["mnobench"][()] = header
        with pytest.raises(InputError, match=message):
            family(tmp_path / "f.h5").problem()


def pasted(output):
    return yaml.safe_load(output[output.index("datasets:") :]) | {"models": ["mean"], "bounds": []}


def test_inspect_shows_the_reading_and_a_card_that_runs(cli, save, rng, tmp_path):
    arrays = {"tensor": rng.random((12, 4, 5)), "x-coordinate": np.arange(5) / 5, "attrs/Nu": 0.01}
    status, output, _ = cli("data", "inspect", save("Burgers: [1], #2.hdf5", arrays).name)
    assert status == 0
    for fact in ("[12, 4, 5] float64", "= 0.01", "(PDEBench)", "sample t x, t 1 to 3", "periodic"):
        assert fact in output
    assert run(pasted(output), tmp_path / "out")[0].n_x == 15


def test_inspect_asks_where_it_cannot_tell(cli, save, rng, tmp_path):
    status, output, _ = cli("data", "inspect", save("f.mat", usol=rng.random((9, 8, 8))))
    assert status == 0 and "Name the key and the axes" in output and "Reading" not in output
    assert "Without alpha" in output and "does each axis of usol" in output.splitlines()[-1]
    with pytest.raises(InputError, match=r'no axis is named "\?"'):
        run(pasted(output), tmp_path / "out")
    (tmp_path / "t.csv").write_text("site;a;b\nOslo;1,5;2\nRome;2,5;3\n")
    output = cli("data", "inspect", "t.csv")[1]
    assert "a: 1.5 to 2.5" in output and "the targets, for `outputs`?" in output
    assert "site: no numbers" in output and pasted(output)["datasets"][0]["family"] == "table"


def test_inspect_refuses_a_file_without_arrays(cli, save):
    status, _, error = cli("data", "inspect", save("empty.h5"))
    assert status == 2 and "empty.h5" in error


def test_inspect_shows_no_shape_for_arrays_that_differ(cli, save, rng):
    arrays = {f"{n}/p": rng.random(5 + n) for n in range(3)}
    lines = cli("data", "inspect", save("f.h5", arrays))[1].splitlines()
    assert "different shapes" in next(line for line in lines if "*/p" in line)


def test_inspect_draws_inputs_and_targets(cli, save, rng, tmp_path):
    path = save("f.pt", x=rng.random((20, 16, 16)), y=rng.random((20, 16, 16)))
    status, _, said = cli("data", "inspect", path, "--plot")
    (picture,) = tmp_path.glob("*.png")
    assert status == 0 and picture.name in said and picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("history", [1, 2])
def test_the_export_of_a_rollout_reads_back_as_the_same_rollout(cli, tmp_path, history):
    sizes = dict.fromkeys(("n_alpha", "n_validation", "n_holdout", "n_test"), 3)
    card = {
        "name": "heat",
        "family": "dynamics",
        "settings": {"nodes": 16, "frames": 4, "diffusion": [1e-3, 2e-3]},
        "rollout": {"history": history, "horizon": 3, "training_horizon": 2},
        **sizes,
    }
    (tmp_path / "c.yaml").write_text(yaml.dump(card))
    printed = yaml.safe_load(cli("data", "export", "c.yaml", "e.npz")[1])
    first, again = mnobench.dataset(card), mnobench.dataset(printed)
    for split in ("train", "test"):
        a, b = first.samples(split), again.samples(split)
        assert torch.equal(a.y, b.y) and torch.equal(a.inputs.u, b.inputs.u)
        torch.testing.assert_close(a.inputs.x, b.inputs.x)
