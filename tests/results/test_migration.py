"""Records of format 1 are brought to format 2 where they are read, and nothing is lost."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

import mnobench
from made_up import bound, cell, folder_of
from mnobench.results.bounds.verdict import verdict
from mnobench.results.report import Format, render
from mnobench.results.store import listing, read_folders, read_record
from mnobench.results.unfinished import unfinished
from promises.test_promises import opens_whole

ROOT = Path(__file__).parents[2]
FIRST = json.loads(
    (ROOT / "tests/promises/format-1/results/records/burgers.mno.0.json").read_text()
)
STAGES = [{"step": step, "train": 1.0} for step in (5, 10, 5, 10, 3)]


@pytest.fixture
def old(tmp_path):
    """Stores a record of the first release with some other fields, and reads it."""

    def read(**fields):
        (file := tmp_path / "records" / "old.json").parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(FIRST | fields))
        return read_record(file)

    return read


def provenance(*packages, **keys):
    versions = FIRST["provenance"]["versions"] | dict.fromkeys(packages, "")
    return FIRST["provenance"] | {"versions": versions, **keys}


def test_data_corrections_move_to_the_provenance(old):
    record = old(data_corrections=["windows stay in one split"])
    assert record.provenance["data_corrections"] == ["windows stay in one split"]
    assert "data_corrections" not in record.model_dump() | old(data_corrections=[]).provenance


def test_a_migrated_record_is_stored_as_format_2_and_read_unchanged(old, tmp_path):
    record = old(history=STAGES, data_corrections=["x"])
    (file,) = listing(folder_of([record], tmp_path / "again"))
    assert json.loads(file.read_text())["schema_version"] == 2 and read_record(file) == record


def test_stages_of_training_are_put_end_to_end_also_in_a_stopped_fit(old, tmp_path):
    record = old(history=STAGES)
    assert ([c["step"] for c in record.history], record.steps) == ([5, 10, 15, 20, 23], 23)
    (tmp_path / "curves").mkdir()
    lines = [FIRST | {"history": []}, *STAGES]
    (tmp_path / "curves/a.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert [stopped.history for stopped in unfinished(tmp_path)] == [record.history]


def test_the_objective_of_deep_vvrkhs_is_not_called_the_recipes_loss(old, tmp_path):
    for architecture, quantity in (("deep-vvrkhs", "the model's own objective"), ("mno", "rel_l2")):
        old(architecture=architecture)
        assert set(mnobench.load(tmp_path, table="curves").train_quantity) == {quantity}


@pytest.mark.parametrize(("stderr", "said"), [(0.0, "noise"), (0.01, "contradicted")])
def test_a_test_of_one_operator_contradicts_no_certificate(old, stderr, said):
    low = bound(log10=-1, measured=0.5, measured_stderr=stderr).model_dump()
    assert verdict(old(bounds=[low]).bounds[0]) == said


@pytest.mark.parametrize(
    ("architecture", "packages", "author", "cited"),
    [
        ("unet", [], "Ronneberger", True),
        ("unet", ["my_unet.py"], "Ronneberger", False),
        ("fno", ["my_family.py"], "Kovachki", True),
        ("fno", ["local"], "Kovachki", False),
    ],
)
def test_a_model_that_may_be_the_users_is_not_credited_to_its_namesake(
    old, cli, tmp_path, architecture, packages, author, cited
):
    old(architecture=architecture, provenance=provenance(*packages))
    assert (author in cli("report", tmp_path, "--methods")[1]) == cited


def test_only_a_generated_test_gets_its_size_from_the_card(old):
    assert old().n_test == 8
    assert old(settings={"dataset": {"n_test": None}}).n_test == 2048
    assert old(provenance=provenance(files=[{"name": "a.npz"}])).n_test is None
    assert old(provenance=provenance("mine")).n_test is None
    assert old(provenance=provenance("mine"), costs={"solver": 0.1}).n_test == 8
    assert old(status="failed", metrics={}).n_test is None


def test_koopman_split_loses_its_credit_to_the_theorem_that_it_replaces(old):
    claims = {"koopman-split": "[MDNP] Theorem 1", "koopman": "[MDNP] Lemma 1"}
    record = old(bounds=[bound(name, source=text).model_dump() for name, text in claims.items()])
    assert [b.source for b in record.bounds] == [None, "[MDNP] Lemma 1"]


def test_a_model_is_found_under_the_permanent_name_that_format_1_gave_it(tmp_path):
    (tmp_path / "records").mkdir(), (tmp_path / "versions").mkdir()
    names = {
        "format-1": "burgers.deep-vvrkhs.0.safetensors.404b4327f0db",
        "format-1-tasks": "plain.mno.0.safetensors.d73a69bf9cdf",
    }
    for folder, name in names.items():
        record = f"tests/promises/{folder}/results/records/{name.partition('.safe')[0]}.json"
        shutil.copy(ROOT / record, tmp_path / "records")
        (tmp_path / "versions" / name).touch()
    assert {record.model_path.name for record in read_folders([tmp_path])} == {*names.values()}


def test_the_reference_records_open_whole():
    for file in sorted(ROOT.glob("results/reference/*/records/*.0.json")):
        stored, record = json.loads(file.read_bytes()), read_record(file)
        for each in (b for b in stored["bounds"] if b["name"].startswith("koopman-split")):
            each["source"] = None
        assert opens_whole(stored, record.model_dump(mode="json")), file
        assert record.n_test or record.status == "skipped", file


def test_a_metric_never_takes_the_column_of_a_field():
    record = cell(metrics={"rel_l2": 0.1, "steps": 7, "certified": 8, "seed": 9})
    (row,) = csv.DictReader(io.StringIO(render([record], Format.csv)))
    assert [row[name] for name in ("steps", "certified", "seed")] == ["30", "0.1", "0"]
    assert [row[f"metric_{name}"] for name in ("steps", "certified", "seed")] == [
        "7.0",
        "8.0",
        "9.0",
    ]


def revised(model_id, **revisions):
    return cell(model_id=model_id, settings={"revisions": revisions} if revisions else {})


@pytest.mark.parametrize(
    ("before", "said"),
    [({}, "unrecorded against 2"), ({"trainer": 1, "architecture": 1}, "1 against 2")],
)
def test_rows_and_sides_of_other_revisions_say_so(cli, tmp_path, before, said):
    folder_of([revised("aaaaaa", **before)], tmp_path / "base")
    folder_of([revised("bbbbbb", trainer=2, architecture=1)], tmp_path / "new")
    for command in (["report"], ["report", "--pivot"], ["compare"]):
        text = " ".join(cli(*command, "base", "new")[1].split())
        assert f"in the revision of the trainer ({said})" in text
        assert ("revision of the architecture" in text) == (not before)
    assert "revision" not in cli("compare", "new", "new")[1]


def test_the_estimator_of_a_relabelled_bound_is_recovered(old):
    files = ROOT.glob("results/reference/[bgnr]*/records/*.0.json")
    groups = {}
    for stored in (json.loads(file.read_bytes())["bounds"] for file in files):
        for name in {b["name"] for b in stored if b["status"] == "ok" and ":" not in b["name"]}:
            groups[name] = [b for b in stored if b["name"].partition(":")[0] == name]
    assert len(groups) > 8
    for name, group in groups.items():
        assert {b.estimator for b in old(bounds=group).bounds} == {None}
        renamed = [b | {"name": b["name"].replace(name, "mine", 1)} for b in group]
        explained = name not in ("band", "tolerance")  # their terms are all common ones
        assert {b.estimator for b in old(bounds=renamed).bounds} == {name if explained else None}
        assert old(bounds=renamed, provenance=provenance("mine")).bounds[0].estimator is None
