"""Proven ranks."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from mnobench.results.boards import make_boards
from mnobench.results.store import read_folders
from mnobench.results.uncertainty import separation
from mnobench.results.uncertainty.separation import separate
from mnobench.storage.records import Losses
from scaled import CARD, solver

DELTA = 0.1


def of(values, operators="same"):
    return {0: Losses.of(np.asarray(values, float), operators)}


@given(st.lists(st.floats(0, 1), min_size=1))
def test_stored_losses_enclose_the_true_ones(values):
    low, high = Losses.model_validate_json(of(values)[0].model_dump_json()).limits()
    assert (low <= values).all() and (values <= high).all()
    assert (high - low <= 1e-3 * high + 1e-7).all()


def test_equal_models_are_separated_no_more_often_than_delta_unlike_without_holm():
    rng, failures = np.random.default_rng(0), np.zeros(2)
    for _ in range(200):
        losses = {name: rng.random(40) < 0.5 for name in "abcdefghij"}
        failures[0] += bool(separate({m: of(v) for m, v in losses.items()}, 10, DELTA).proven)
        pairs = itertools.permutations(losses.values(), 2)
        failures[1] += any(
            separation.log_evidence(a * 1.0, b * 1.0) >= -np.log(DELTA) for a, b in pairs
        )
    assert failures[0] <= 200 * DELTA and failures[1] > 200 * 1.5 * DELTA


def test_a_rare_disaster_is_not_overlooked():
    """`a` wins on nearly every operator and is worse on average, which fools a sign test."""
    rng, fooled = np.random.default_rng(1), np.zeros(2)
    for _ in range(200):
        a, b = np.where(rng.random(100) < 0.011, 1, 0.01), np.full(100, 0.02)
        fooled += (
            ("a", "b") in separate({"a": of(a), "b": of(b)}, 2, DELTA).proven,
            (a < b).sum() > 70,
        )
    assert fooled[0] <= 200 * DELTA and fooled[1] == 200


def test_rounding_proves_nothing():
    values = np.full(2**15, 0.5)
    assert not separate({"a": of(values), "b": of(values + 1e-9)}, 2, 0.9).proven


def test_a_pair_needs_the_same_operators_and_every_seed():
    good, poor = np.zeros(200), np.ones(200)
    assert separate({"a": of(good), "b": of(poor, "other")}, 2, DELTA) is None
    losses = {"a": of(good) | {1: of(poor)[0]}, "b": of(poor) | {1: of(poor)[0]}}
    assert not separate(losses, 2, DELTA).proven
    found = separate({"a": of(good), "b": of(poor[:150])}, 3, DELTA)
    assert [found.ranks(model) for model in "abc"] == [(1, 2), (2, 3), None]


@pytest.fixture
def folder(tmp_path):
    for name, size in {"best": 0.01, "twin": 0.0101, "poor": 0.3, "<worst>": 0.6}.items():
        mnobench.evaluate(
            lambda i, s=size: solver(i) * (1 + s), CARD, name=name, out=tmp_path / "r"
        )
    return tmp_path / "r"


def test_reports_show_the_ranges_and_the_pairs(cli, folder):
    table = cli("report", folder)[1]
    assert [line.split()[-1] for line in table.splitlines()[3:7]] == ["1-2", "1-2", "3", "4"]
    assert "proven, except best and twin" in table and "these fits, not for new seeds" in table
    pairs = cli("report", folder, "--ranks")[1]
    assert "twin: rank 1-2; better than poor, <worst>; no proven order with best" in pairs
    assert "\\<worst\\>" in cli("report", folder, "--ranks", "--format=markdown")[1]
    page = (folder / "report.html").read_text()
    assert "<td>1-2</td>" in page and "<worst>" not in page
    assert "ranks" not in cli("report", folder, "--rank-by=mse")[1]
    assert cli("report", folder, "--ranks", "--format=csv")[0] == 2


def test_an_old_record_has_no_range_and_may_be_anywhere(cli, folder):
    file = next(folder.glob("records/*poor*"))
    record = json.loads(file.read_text())
    losses = record["bounds"][0].pop("losses")
    file.write_text(json.dumps(record))
    (board,) = make_boards(read_folders([folder]))
    assert [board.separation.ranks(row.model) for row in board.rows] == [
        (1, 3),
        (1, 3),
        None,
        (3, 4),
    ]

    record["bounds"][0]["losses"] = losses | {"rounded_up": "//8="}  # a NaN
    file.write_text(json.dumps(record))
    status, _, errors = cli("report", folder)
    assert status == 2 and "losses from 0 to 1" in errors
