"""Whatever a record holds, every command that reads it gives its result or one line."""

import json

import pytest
from hypothesis import HealthCheck, example, given, reject, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import mnobench
from made_up import bound, cell, changed, folder_of, places, study
from mnobench.results.report import Format, render
from mnobench.storage.records import Record

COMMANDS = [
    *(("report", "new", "--format", form) for form in Format),
    ("report", "new", "--bounds"),
    ("report", "new", "--pivot", "--format", "latex"),
    ("report", "new", "--methods"),
    ("compare", "base", "new"),
    ("compare", "new", "base", "--format", "json"),
    ("scaling", "new"),
    ("ranking", "new"),
]


def point(model, n_alpha, error, **fields):
    """A cell with all that `scaling` and `ranking` read."""
    bounds = [
        bound(measured=error, measured_train=error / 2, source="[WS]", log10=error - 1),
        bound("covering:floor", 3, kind="calculator", terms={"complexity": 1 / n_alpha}),
    ]
    return cell(
        model,
        dataset=f"d-{n_alpha}",
        architecture="net",
        n_alpha=n_alpha,
        metrics={"rel_l2": error, "mse": error**2},
        test_fingerprint=[1, 2],
        bounds=bounds,
        settings={"dataset": {"points": "iid"}},
        provenance={"files": [{"name": "f"}], "versions": {"torch": "2"}},
        **fields,
    )


BARE = {"examples": [], "history": []}
SAMPLE = point("m", 8, 0.1)
OTHERS = [
    *(point("m", n, 0.8 / n, **BARE) for n in (16, 32, 64, 128)),
    *(point(name, 8, error, **BARE) for name, error in (("a", 0.2), ("b", 0.3))),
    point("m", 8, 0.11, seed=1, **BARE),
]
VALUES = [None, True, 0, -1, 5e-324, 1.7e308, -1.7e308, 10**400, "", "\ud800", [], [0], {}]


@pytest.fixture
def file(tmp_path):
    for name in ("base", "new"):
        folder_of([SAMPLE, *OTHERS], tmp_path / name)
    return tmp_path / "new/records/d-8.m.0.json"


def test_the_sample_is_sound(cli, file):
    assert [cli(*command)[0] for command in COMMANDS] == [0] * len(COMMANDS)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(places(SAMPLE.model_dump()))), st.sampled_from(VALUES))
@example(("n_alpha",), 10**400)
@example(("parameters",), 10**400)
@example(("noise",), -1)
@example(("model",), "\ud800")
@example(("settings", "dataset"), None)
def test_no_changed_value_ends_in_a_traceback(cli, file, path, value):
    file.write_text(json.dumps(changed(SAMPLE.model_dump(), path, value)))
    try:
        mnobench.load("new")
    except mnobench.InputError as error:  # every command reads records as `load` does
        assert file.name in str(error) and "\n" not in str(error)
        return
    for command in COMMANDS:
        status, output, errors = cli(*command)
        assert output.encode() or (status == 2 and errors.count("\n") == 1), command


STUDY = [r.model_copy(update=BARE) for r in study() if r.seed == 0]
FINDINGS = ("rollout", "resolutions", "shots", "parent", "costs", "trials", "parameter_budget")
FINDINGS += ("model_sweep", "dataset_sweep", "traceback")
FOUND = [(i, p) for i, r in enumerate(STUDY) for p in places(r.model_dump()) if p[0] in FINDINGS]


@settings(max_examples=20, suppress_health_check=[HealthCheck.filter_too_much])
@given(st.sampled_from(FOUND), st.sampled_from(VALUES))
def test_no_changed_finding_ends_in_a_traceback(place, value):
    index, path = place
    try:
        record = Record.model_validate_json(
            json.dumps(changed(STUDY[index].model_dump(), path, value))
        )
    except ValidationError:
        reject()
    records = [*STUDY[:index], record, *STUDY[index + 1 :]]
    assert all("steady" in render(records, form) for form in Format)


@pytest.mark.parametrize("content", [b"", b"[]", b"{", b"\xff\xfe\x00", b"[" * 100_000], ids=len)
def test_a_file_that_is_no_record_is_named_by_every_command(cli, file, content):
    file.write_bytes(content)
    for command in COMMANDS:
        status, _, errors = cli(*command)
        assert status == 2 and file.name in errors and errors.count("\n") == 1
