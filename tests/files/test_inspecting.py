"""`data inspect` on folders: a suite that reads the right arrays, or the question that is open."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import mnobench
from files import solver_output as out

RUNS, FAILED = 24, 6
S = np.linspace(0, 2, 9)
LOAD = np.random.default_rng(0).uniform(1, 5, RUNS).round(3)
FIELDS = np.random.default_rng(1).random((RUNS, 8))
INPUTS = ["Material=alu", "Material=steel", "Load [kN]"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def inspected(cli):
    """The card that is printed for a folder, and the question after it, if any."""

    def inspect(folder="My Study"):
        status, printed, error = cli("data", "inspect", folder)
        assert status == 0, error
        Path("suite.yaml").write_text(suite := printed[printed.index("\ndatasets:") :])
        last = suite.splitlines()[-1]
        assert last.endswith("?") == ("Fill this in" in printed)
        return yaml.safe_load(suite)["datasets"][0], last if last.endswith("?") else None

    return inspect


def at(name):
    (path := Path("My Study", name)).parent.mkdir(parents=True, exist_ok=True)
    return path


def cases(*, failed=FAILED, x="x [m]", **columns):
    """A folder for each case with its result and logs, and a workbook. One case has no result."""
    for k in range(RUNS):
        at(f"case_{k + 1}/log.txt").write_text("Solver started\n")
        history = {"iter": range(40 + k), "value": np.linspace(1, 0, 40 + k)}
        pd.DataFrame(history).to_csv(at(f"case_{k + 1}/residuals.csv"), index=False)
        if k != failed:
            result = {x: S, "stress": LOAD[k] * (1 + S) * (1 + k % 2)}
            pd.DataFrame(result).to_csv(at(f"case_{k + 1}/line.csv"), index=False)
    design = {
        "Case": [f"case_{k + 1}" for k in range(RUNS)],
        "Material": ["alu", "steel"] * (RUNS // 2),
        "Load [kN]": LOAD,
        "Status": ["diverged" if k == FAILED else "ok" for k in range(RUNS)],
    }
    pd.DataFrame(design | columns).to_excel(at("DOE.xlsx"), index=False)


def pairs(card, split="train"):
    samples = mnobench.dataset({k: v for k, v in card.items() if k != "folds"}).samples(split)
    return samples.inputs.u.flatten(2).flatten(0, 1), samples.y.flatten(2).flatten(0, 1)


def test_case_folders_with_a_failed_run_end_with_a_prediction_and_a_band(inspected, cli):
    cases(**{"Runtime s": FIELDS[:, 0], "Trial": range(RUNS), "seed": FIELDS[:, 1]})
    card, question = inspected()
    assert question is None and card["settings"]["missing"] == "drop"
    text = Path("suite.yaml").read_text()
    assert "Left out of alpha: Runtime s, Trial, seed." in text and "`independent: true`" in text
    options = ("--model", "gp", "--workers", 0, "--set", "settings.independent=true")
    assert cli("run", "suite.yaml", *options)[0] == 0
    model = mnobench.load_model("results/suite/models/my-study.gp.0.safetensors")
    assert list(model.problem.alpha.labels) == INPUTS
    assert np.allclose(model.problem.v.points[:, 0], S)
    predicted = model.predict(alpha=[[0, 1, 3]])
    low, high = model.band(alpha=[[0, 1, 3]])
    assert np.allclose(predicted.ravel(), 6 * (1 + S), rtol=0.02) and (low < high).all()


@pytest.mark.parametrize(
    "column",
    [
        {"Max deflection": 2 * LOAD},
        {"Stress at tip": 3 * LOAD},
        {"q": np.where(np.arange(RUNS) == FAILED, np.nan, LOAD**2)},
    ],
    ids=["a summary", "named like the target", "empty for the failed run"],
)
def test_a_result_in_the_design_table_is_asked_about_and_is_no_input(column, inspected):
    cases(**column)
    card, question = inspected()
    assert question.startswith(f"# {next(iter(column))} of DOE.xlsx may be computed")
    assert [field["key"] for field in card["settings"]["alpha"]] == ["Material", "Load [kN]"]


def test_a_failed_run_that_left_a_result_is_asked_about(inspected):
    cases(failed=None)
    assert "Status: diverged, ok. Which have failed" in inspected()[1]


@pytest.mark.parametrize("x", ["time", "Frequency (Hz)"])
def test_a_column_of_times_places_the_rows_of_a_run(x, inspected):
    cases(x=x)
    card, question = inspected()
    assert question is None
    assert card["settings"]["y"] == [{"key": "stress", "axes": "point", "points": [x]}]


def test_two_kinds_of_result_are_a_question(inspected):
    cases()
    for k in range(RUNS):
        pd.DataFrame({"x": S, "p": k * S}).to_csv(at(f"case_{k + 1}/wall.csv"), index=False)
    question = inspected()[1]
    assert "line.csv" in question and "wall.csv" in question


def test_two_tables_that_fit_the_runs_are_a_question(inspected):
    for k in range(RUNS):
        np.save(at(f"run{k}.npy"), LOAD[k] * S)
    for name, column in (("table", "load"), ("forces", "reaction")):
        pd.DataFrame({"run": range(RUNS), column: LOAD}).to_csv(at(f"{name}.csv"), index=False)
    question = inspected()[1]
    assert "table.csv" in question and "forces.csv" in question


def test_the_nodes_of_an_export_are_no_targets(inspected, rng):
    for load in LOAD:
        x, y = rng.random((2, count := int(4 * load)))
        nodes = {"Node Number": range(count), "X Location (m)": x, "Y Location (m)": y}
        frame = pd.DataFrame(nodes | {"Stress (Pa)": load * x})
        frame.to_csv(at(f"load_{load}/export.txt"), sep="\t", index=False)
    card, question = inspected()
    (y,) = card["settings"]["y"]
    assert (question, y["key"], y["points"]) == (None, "Stress (Pa)", [*nodes][1:])


def test_a_matrix_for_each_run_is_a_field_on_a_grid(inspected):
    for load in LOAD:
        np.savetxt(at(f"load_{load}.csv"), load * FIELDS[:5], delimiter=",")
    u, y = pairs(inspected()[0])
    assert np.allclose(y, u.numpy() * FIELDS[:5].ravel(), rtol=1e-5)


def test_runs_in_folders_of_any_name_are_one_kind(inspected):
    for name, step in zip(["base", "thin"] * 3, [0, 0, 1, 1, 2, 2], strict=True):
        np.save(at(f"{name}/sol_{step}.npy"), S + step + len(name))
    card, question = inspected()
    assert card["settings"]["path"] == "My Study/*/sol_*.npy"
    assert "The names also differ in words" in question


def test_the_cells_of_a_lone_mesh_are_not_offered_as_a_field(inspected):
    mesh = out.plate()
    out.saved(mesh, at("result.vtu"), velocity=mesh.points + 1)
    assert inspected()[1] == "# Which array is the input u, and which the target y?"


def test_parameters_come_from_each_runs_settings_and_not_from_its_summary(inspected):
    for k in range(RUNS):
        at(f"run{k}/setup.json").write_text(json.dumps({"load": LOAD[k], "seed": 7 * k}))
        if k != FAILED:
            np.save(at(f"run{k}/field.npy"), LOAD[k] * S)
            at(f"run{k}/summary.json").write_text(json.dumps({"tip": 2 * LOAD[k], "a": "b" * 99}))
    card, question = inspected()
    u, y = pairs(card)
    assert question is None and np.allclose(y, u.numpy() * S, rtol=1e-5)
    assert "# Not read: My Study/run*/summary.json.\n" in Path("suite.yaml").read_text()


def test_numbers_beside_the_field_in_each_file_are_its_parameters(inspected):
    for k in range(RUNS):
        np.savez(at(f"sim_{k}.npz"), x=S, T=LOAD[k] * S, load=LOAD[k], walltime=k / 7)
    u, y = pairs(inspected()[0])
    assert np.allclose(y, u.numpy() * S, rtol=1e-5)


def test_a_temperature_is_not_taken_for_the_time(inspected):
    mesh = out.plate()
    for k, step in np.ndindex(6, 3):
        out.saved(mesh, at(f"run{k}/step_{step}.vtu"), T=out.wave(mesh.points, step / 5, k))
    card, question = inspected()
    assert question is None and card["settings"]["y"] == [{"key": "T", "axes": "t point"}]


def test_a_sweep_in_nested_folders_is_no_time_series(inspected):
    for re, angle in np.ndindex(4, 3):
        np.save(at(f"Re{100 * (re + 1)}/aoa{5 * angle}.npy"), re + angle * S + 1)
    card, question = inspected()
    assert question is None and "rollout" not in card
    assert {field["key"] for field in card["settings"]["alpha"]} == {"name/Re", "name/aoa"}


def in_archives(split, rows):
    np.savez(at(f"heat_{split}.npz"), forcing=FIELDS[rows], solution=FIELDS[rows].cumsum(1))


def in_arrays(split, rows):
    np.save(at(f"X_{split}.npy"), FIELDS[rows])
    np.save(at(f"Y_{split}.npy"), FIELDS[rows].cumsum(1))


def in_files(split, rows):
    for k in rows:
        np.savez(at(f"{split}/s_{k}.npz"), input=FIELDS[k], output=FIELDS[k].cumsum())


def in_folders(split, rows):
    for k in rows:
        np.save(at(f"{split}/inputs/{k}.npy"), FIELDS[k])
        np.save(at(f"{split}/outputs/{k}.npy"), FIELDS[k].cumsum())


@pytest.mark.parametrize("write", [in_archives, in_arrays, in_files, in_folders])
def test_the_test_files_are_the_test_even_if_they_are_larger(write, inspected):
    write("train", range(10))
    write("test", range(10, RUNS))
    card, question = inspected()
    u, y = pairs(card, "test")
    assert question is None and np.allclose(y, u.cumsum(1), rtol=1e-5)
    assert np.allclose(np.sort(u[:, 0]), np.sort(FIELDS[10:, 0]))


def test_a_table_keeps_its_test_file_and_ignores_its_row_numbers(inspected):
    for split in ("train", "test"):
        pd.DataFrame({"id": range(RUNS), "a": LOAD, "b": -LOAD}).to_csv(at(f"{split}.csv"))
    card, question = inspected()
    assert "`outputs`" in question and "folds" not in card
    assert (card["settings"]["test_path"], card["settings"]["ignore"]) == (
        "My Study/test.csv",
        ["id"],
    )


def test_a_parameter_for_each_sample_is_not_left_out(inspected):
    np.savez(at("all.npz"), inputs=FIELDS, outputs=LOAD[:, None] * FIELDS, nu=LOAD)
    assert inspected()[0]["settings"]["alpha"] == [{"key": "nu", "axes": "sample"}]


def test_rows_of_one_samples_field_are_not_taken_for_samples(inspected):
    for k in range(RUNS):
        np.savez(at(f"s_{k}.npz"), input=FIELDS + k, output=FIELDS * k)
    assert "each axis of input [24, 8]" in inspected()[1]


@pytest.mark.parametrize(
    ("folder", "alpha", "points"),
    [("smithers", 1, (448, 2)), ("autoemulate", 2, (2500, 1))],
)
def test_others_folders_of_parameters_and_snapshots(folder, alpha, points, shared, inspected):
    card, question = inspected(shared / "data" / folder)
    problem = mnobench.dataset({k: v for k, v in card.items() if k != "folds"}).problem
    assert question is None
    assert (problem.alpha.channels, problem.v.points.shape) == (alpha, points)
