"""A model that is brought as a file of predictions."""

import json
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch
import yaml

import scaled
from mnobench.results.store import read_folders

SPLITS = ("test", "holdout", "ood")


@pytest.fixture
def export(cli):
    """The arrays of an export, with the solver times 1.02 as predictions."""
    shutil.copy(scaled.__file__, "mine.py")
    Path("card.yaml").write_text(yaml.safe_dump({"family": "scaled", **scaled.SIZES}))

    def call(*options):
        args = ("card.yaml", "in.npz", "--plugin", "mine.py", "--inputs-only", "--force")
        status, call.command, call.errors = cli("data", "export", *args, *options)
        assert status == 0
        arrays = dict(np.load("in.npz"))
        assert [key for key in arrays if key.endswith("y")] == ["y", "validation/y"]
        solved = {s: arrays[f"{s}/alpha"][:, None] * arrays[f"{s}/u"] for s in SPLITS}
        return arrays | {f"{split}/y": 1.02 * y for split, y in solved.items()}

    return call


@pytest.fixture
def score(cli):
    """The record, or else the message."""

    def call(arrays, *options, file="p.npz"):
        if arrays is not None:
            np.savez(file, **arrays)
        status, _, errors = cli("score", "card.yaml", file, "--plugin=mine.py", "--out=o", *options)
        if status == 0:
            return read_folders([Path("o")])[-1]
        assert (status, errors.count("\n"), Path("o").exists()) == (2, 1, False)
        return errors

    return call


def only_predictions(arrays):
    return {f"{split}/y": arrays[f"{split}/y"] for split in SPLITS}


def test_the_printed_command_scores_a_known_solver_times_1_02(export, cli):
    np.savez("p.npz", **export("--seed", 2, "--set", "n_test = 30"))
    command = shlex.split(export.command.replace("PREDICTIONS", "p.npz"))[1:]
    status, table, _ = cli(*command, "--parameters", 7)
    (record,) = read_folders(Path("results").iterdir())
    assert (status, record.seed, record.parameters, record.warnings) == (0, 2, 7, [])
    assert record.metrics["rel_l2"] == pytest.approx(0.02, rel=1e-4)
    assert record.ood_metrics["rel_l2"] == pytest.approx(0.02, rel=1e-4)
    assert 0.02 < 10**record.certificate.log10_value < 0.05
    assert record.certificate.holdout_operators == 300
    assert "1*  NAME" in table


def hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


@pytest.mark.parametrize(
    ("file", "save", "key"),
    [
        ("p.h5", hdf5, "{}/y"),
        ("p.MAT", lambda path, arrays: scipy.io.savemat(path, arrays, appendmat=False), "{}_y"),
        ("p.pt", lambda p, a: torch.save({k: torch.tensor(v) for k, v in a.items()}, p), "Y_{}"),
        ("p.npz", lambda p, a: np.savez(p, **{k: v.astype(">f8") for k, v in a.items()}), "{}.y"),
    ],
)
def test_any_container_spelling_and_safe_shape_scores_alike(export, score, file, save, key):
    arrays = export()
    plain = score(arrays)
    on_grid = {s: arrays[f"{s}/y"].reshape(*arrays[f"{s}/y"].shape[:2], 3, 4, 2) for s in SPLITS}
    save(file, {key.format(split): y.squeeze() for split, y in on_grid.items()})
    other = score(None, file=file)
    assert (other.metrics, other.bounds) == (plain.metrics, plain.bounds)


def test_a_lone_array_is_the_test_and_gets_no_certificate(export, score):
    np.save("p.npy", export()["test/y"])
    record = score(None, file="p.npy")
    assert record.metrics["rel_l2"] == pytest.approx(0.02, rel=1e-4)
    assert (record.certificate, record.ood_metrics) == (None, {})
    assert "needs holdout/y" in record.bounds[0].reason


def test_a_bound_gets_no_answer_for_samples_that_were_not_exported(export, score):
    arrays, more = export(), "bounds.holdout.settings.n_alpha="
    assert "other samples" in score(arrays, "--set", f"{more}301").bounds[0].reason
    assert score(arrays, "--set", f"{more}100").certificate.holdout_operators == 100


def spoil(arrays):
    arrays["holdout/y"][17, 0, 5, 1] = np.inf


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.pop("test/y"), "expected predictions [40, 2, 12, 2] under test/y; found"),
        (lambda a: a.update({"test/y": a["test/y"][1:]}), "[40, 2, 12, 2], got [39, 2, 12, 2]"),
        (lambda a: a.update({"ood/y": a["ood/y"].T}), "in reverse order"),
        (lambda a: a.update({"test/y": a["test/y"].reshape(80, 12, 2)}), "got [80, 12, 2]"),
        (lambda a: a.update({"test/y": a["test/y"].astype(str)}), "expected real numbers"),
        (lambda a: a.update({"test_y": a["test/y"]}), "could be test/y. Keep one"),
        (spoil, "holdout/y: NaN or infinity for the sample [17, 0]"),
        (lambda a: a.update(mnobench=np.array("[]")), "expected the header"),
        (lambda a: a.update({"test/u": a["test/u"][::-1]}), "test/u is not that of this card"),
    ],
)
def test_a_faulty_file_is_refused(export, score, change, message):
    change(arrays := export())
    assert message in score(arrays)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--seed", 1), "made for the seed 1, and not 0"),
        (("--set", "n_alpha=9"), "its n_alpha is 9 and not 8"),
        (("--set", "revision=2"), "its revision is 2 and not 1"),
        (("--set", "seed=5"), "its seed is 5 and not 0"),
    ],
)
@pytest.mark.parametrize("with_id", [True, False])  # the first release wrote none
def test_a_file_for_other_data_is_refused(export, score, options, message, with_id):
    arrays = export(*options)
    header = json.loads(arrays["mnobench"].item())
    header = {key: value for key, value in header.items() if with_id or key != "dataset_id"}
    arrays = only_predictions(arrays) | {"mnobench": np.array(json.dumps(header))}
    assert message in score(arrays)
    assert score(arrays, *options).status == "ok"


def test_without_a_header_another_seed_shows_in_the_inputs_or_in_the_errors(export, score):
    del (arrays := export("--seed", 1))["mnobench"]
    assert "holdout/alpha is not that of this card and seed" in score(arrays)
    assert "the export of another seed" in score(only_predictions(arrays)).warnings[0]


def test_targets_that_were_left_in_the_file_certify_nothing(export, score, cli):
    predictions = export()
    cli("data", "export", "card.yaml", "all.npz", "--plugin", "mine.py")
    targets = dict(np.load("all.npz"))
    assert "holdout/y holds the true targets" in score(targets | {"test/y": predictions["test/y"]})
    assert "test/y holds the true targets" in score(targets)


def test_a_plugin_file_runs_once(export, score):
    predictions = export()
    with Path("mine.py").open("a") as file:
        file.write("\nwith open('runs', 'a') as runs:\n    runs.write('.')\n")
    assert score(predictions).status == "ok"
    assert Path("runs").read_text() == "."


def test_inputs_alone_are_no_data_set(export, cli):
    export()
    Path("read.yaml").write_text("{family: file, settings: {path: in.npz}}")
    status, _, errors = cli("run", "--dataset", "read.yaml", "--model", "mean")
    assert status == 2
    assert "as after `data export --inputs-only`" in errors


@pytest.mark.parametrize("file", ["absent.npz", "p.txt", "broken.npz"])
def test_an_unreadable_file_is_named(export, score, file):
    Path("broken.npz").write_bytes(b"PK")
    assert score(None, file=file).startswith(f"error: {file}: ")
