import math

import pytest

from mnobench.results.bounds.verdict import verdict
from mnobench.results.store import write_cell
from mnobench.storage.records import BoundRecord, Record


def bound(name="covering", value=0.5, **fields):
    defaults = {
        "kind": "certificate",
        "quantity": "risk",
        "loss": "clipped_mse",
        "log10_value": math.log10(value),
        "measured": 0.1,
        "measured_stderr": 0.01,
        "log10_tightness": math.log10(value / 0.1),
        "terms": {"train": 0.25, "complexity": 0.125, "n": 4096},
        "dominant": "complexity",
        "assumptions": ["operators are independent"],
    }
    return BoundRecord(name=name, **defaults | fields)


def write(folder, *seeds, model="mno"):
    for seed, bounds in enumerate(seeds):
        record = Record(dataset="green", model=model, seed=seed, metrics={"rel_l2": 0.1})
        write_cell(folder, record.model_copy(update={"bounds": bounds}), None)


@pytest.mark.parametrize(
    ("value", "vacuous", "said"),
    [(0.2, False, ""), (9, True, "vacuous"), (0.08, False, "noise"), (0.06, False, "contradicted")],
)
def test_tightness_just_under_one_is_told_from_a_violation(value, vacuous, said):
    assert verdict(bound(value=value, vacuous=vacuous)) == said


@pytest.mark.parametrize(("value", "said"), [(0.2, []), (0.08, ["noise"]), (0.06, ["withdrawn"])])
def test_the_leaderboard_explains_a_certificate_below_the_error(cli, tmp_path, value, said):
    write(tmp_path, [bound("holdout", value, loss="clipped_rel_l2")])
    text = cli("report", tmp_path)[1]
    assert [part for part in ("noise", "withdrawn") if part in text] == said


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_every_bound_is_shown_with_its_terms_or_its_reason(cli, tmp_path, form):
    huge = bound("koopman", log10_value=640.0, log10_tightness=641.0, vacuous=True)
    skipped = BoundRecord(name="sketch", status="skipped", reason="needs a kernel")
    failed = BoundRecord(name="spectral", status="failed", reason="no convergence")
    write(tmp_path, [bound(), bound("covering:expectation"), huge, skipped], [failed])
    status, text, _ = cli("report", tmp_path, "--bounds", "--format", form)
    assert status == 0
    for part in (
        *("train=0.250, complexity=0.125, n=4096", ":expectation", "10^640.0", "vacuous"),
        *("sketch skipped: needs a kernel", "spectral failed: no convergence", "loosest"),
        "operators are independent (covering, koopman)",
    ):
        assert part in text


def test_the_worst_seed_is_shown_and_a_violation_is_the_worst(cli, tmp_path):
    write(tmp_path, [bound(value=0.321), bound("b", 0.777)], [bound(value=0.654), bound("b", 0.01)])
    text = cli("report", tmp_path, "--bounds")[1]
    assert [part in text for part in ("0.654", "0.0100", "0.321", "0.777")] == [1, 1, 0, 0]


def test_long_and_odd_labels_stay_text_within_100_columns(cli, tmp_path):
    odd = "a|b\x1b[2J<i>" * 20
    terms = {f"{odd}{i}": 1e300 for i in range(3)}
    write(tmp_path, [bound(odd, loss=odd, terms=terms, assumptions=[odd])], model=odd)
    table = cli("report", tmp_path, "--bounds")[1]
    assert max(map(len, table.splitlines())) <= 100 and "\x1b" not in table
    markdown = cli("report", tmp_path, "--bounds", "--format", "markdown")[1]
    assert "a|b" not in markdown and "<i>" not in markdown


def test_other_formats_are_refused(cli, tmp_path):
    write(tmp_path, [])
    status, _, errors = cli("report", tmp_path, "--bounds", "--format", "csv")
    assert status == 2 and "table or markdown" in errors
    assert "No bounds were run" in cli("report", tmp_path, "--bounds")[1]
