"""A cell's figures belong to the model that was trained, on the data that it claims."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import mnobench
from known import PAIRS, flat, functions
from mnobench.api import Architecture, Axis, GeneratedFamily, Model, Problem, Range, Space
from mnobench.identity.component import declared_from_scratch
from mnobench.registry import Registry
from mnobench.results.report import Format, render
from mnobench.scoring.measuring import least_mean
from mnobench_models.mno import MNO
from support import SMALL, run, small_suite

WEIGHTS = nn.Linear(64, 64).state_dict()


class Linear(Model):
    def __init__(self, fault):
        super().__init__()
        self.layer, self.fault, self.gain = nn.Linear(64, 64), fault, 1.0
        self.register_buffer("grid", torch.linspace(0, 1, 64))
        self.mix = torch.randn(64, 64) / 8 if fault == "random" else torch.eye(64)

    def forward(self, inputs):
        u = inputs.u[..., 0]
        if self.fault == "batch":
            u = u - u.mean((0, 1))
        return self.gain * self.layer(u @ self.mix + self.grid)[..., None]


@dataclass(frozen=True, kw_only=True)
class Faulty(Architecture):
    fault: str = ""
    checkpoint: str = ""

    def build(self, problem):
        return Linear(self.fault)

    def fit(self, model, training):
        if self.fault == "fitted":
            model.gain = training.samples.y.std().item()
        if self.fault == "global":
            model.layer.load_state_dict(WEIGHTS)
        if self.checkpoint:
            model.layer.load_state_dict(torch.load(self.checkpoint))
        training.minimize(model)


def cell(tmp_path, architecture, bounds=("holdout", "pac-bayes")):
    return run(small_suite(models=[architecture], bounds=list(bounds)), tmp_path / "out")[0]


@pytest.mark.parametrize("fault", ["random", "fitted"])
def test_state_outside_the_state_dict_fails_the_cell(tmp_path, fault):
    record = cell(tmp_path, Faulty(fault=fault))
    assert record.status == "failed" and "`register_buffer`" in record.reason


@dataclass(frozen=True, kw_only=True)
class Vouched(Faulty):
    from_scratch: ClassVar = True


def test_a_model_that_declares_a_start_from_scratch_is_refitted(tmp_path):
    assert [bound.status for bound in cell(tmp_path, Vouched()).bounds] == ["ok", "ok"]


def test_no_other_model_is_refitted(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Declared(Faulty):
        from_scratch: ClassVar = False

    @dataclass(frozen=True, kw_only=True)
    class Heir(MNO):
        width: int = 8

    torch.save(WEIGHTS, tmp_path / "start.pt")
    for architecture, reason, loads in (
        (Faulty(checkpoint=str(tmp_path / "start.pt")), "True` in the class Faulty", True),
        (Faulty(fault="global"), "write `from_scratch = True` in the class Faulty", False),
        (Heir(), "write `from_scratch = True` in the class Heir", False),
        (Declared(), "declares that it does not", True),
    ):
        holdout, refit = cell(tmp_path, architecture).bounds
        assert (holdout.status, refit.status) == ("ok", "skipped") and reason in refit.reason
        assert ("made without the held-out samples" in str(holdout.assumptions)) == loads


def test_a_subclass_that_repeats_the_claim_keeps_it_in_a_worker(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Heir(MNO):
        from_scratch: ClassVar = True
        width: int = 8

    (record,) = run(small_suite(models=[Heir], bounds=["pac-bayes"]), tmp_path, workers=1)
    assert record.bounds[0].status == "ok"


def test_every_shipped_architecture_starts_from_scratch():
    entries = Registry.installed().entries("architecture")
    assert {declared_from_scratch(entry.load()) for entry in entries if entry.shipped} == {True}


def test_predictions_that_lean_on_their_batch_are_not_certified(tmp_path):
    record = cell(tmp_path, Faulty(fault="batch"), ["holdout"])
    assert "other samples of their batch" in record.bounds[0].reason
    assert record.warnings == [record.bounds[0].reason]


def test_a_search_over_the_loss_is_judged_by_the_relative_error(tmp_path):
    card = {"name": "heat-burgers", **SMALL}

    def searched(*losses):
        model = {"name": "mno", "settings": {"width": 16}, "search": {"training.loss": losses}}
        suite = small_suite(datasets=[card], models=[model], trials=2, bounds=[])
        return run(suite, tmp_path)[0]

    validation, errors = mnobench.dataset(card).validation, {}
    for loss in ("mse", "rel_l2"):
        difference = (
            mnobench.load_model(searched(loss).model_path)(validation.inputs) - validation.y
        )
        errors[loss] = (difference.norm(dim=2) / validation.y.norm(dim=2)).mean().item()
    trials = searched("mse", "rel_l2").trials
    assert {t.training["loss"]: t.validation for t in trials} == pytest.approx(errors, rel=1e-3)
    assert [t.training["loss"] for t in trials if t.chosen] == [min(errors, key=errors.get)]


@dataclass(frozen=True, kw_only=True)
class Scaling(GeneratedFamily):
    fault: str = ""

    def problem(self):
        line = Space.on_grid([Axis()], [8])
        return Problem(alpha=Space.vector(Range(name="a", low=1, high=2)), u=line, v=line)

    def sample_u(self, rng):
        shape = (*rng.keys.shape, 2, 1)
        ends = {
            "seeded": lambda: torch.from_numpy(np.random.default_rng(0).random(shape)),
            "reseeded": lambda: np.random.seed(0) or torch.from_numpy(np.random.random(shape)),
            "one draw": lambda: rng.uniform(2, 1)[:1, :1].expand(shape),
            "global": lambda: torch.from_numpy(np.random.random(shape)),
            "by batch": lambda: torch.from_numpy(
                np.random.default_rng(rng.keys.flat[0]).random(shape)
            ),
        }.get(self.fault, lambda: rng.uniform(2, 1))()
        return lambda x: ends[..., :1, :] + ends[..., 1:, :] * x

    def solve(self, alpha, u, x):
        return alpha[..., None] * u(self.problem().v.points if self.fault == "grid" else x)


def generated(tmp_path, fault, **card):
    dataset = {"family": Scaling(fault=fault), **SMALL, **card}
    return run(small_suite(datasets=[dataset], bounds=[]), tmp_path, cache=False)[0]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("seeded", "`sample_u` ignores its stream"),
        ("reseeded", "`sample_u` ignores its stream"),
        ("one draw", "all operators of a batch one draw"),
        ("grid", "`solve` that ignores `x`"),
    ],
)
def test_a_family_whose_splits_are_not_what_they_seem_fails(tmp_path, fault, reason):
    record = generated(tmp_path, fault, points="iid")
    assert record.status == "failed" and reason in record.reason


@pytest.mark.parametrize("habit", ["", "global", "by batch", "grid"])
def test_a_family_that_is_right_on_the_problem_at_hand_runs(tmp_path, habit):
    first, second = (generated(tmp_path, habit) for _ in range(2))
    assert first.status == "ok" and first.metrics == second.metrics


def on_file(tmp_path, arrays, **settings):
    np.savez(tmp_path / "f.npz", **arrays)
    dataset = {
        "family": "file",
        "settings": {"path": tmp_path / "f.npz", **PAIRS, "independent": True, **settings},
    }
    return run({"datasets": [dataset], "models": ["kernel"], "bounds": ["holdout"]}, tmp_path)[0]


def shown(record):
    return " ".join(render([record], Format.table).split())


def test_a_certificate_that_the_test_contradicts_is_withdrawn(tmp_path):
    rng = np.random.default_rng(0)
    arrays, test = (flat(*functions(rng, count)) for count in (600, 200))
    np.savez(tmp_path / "t.npz", **test | {"y": -test["y"]})  # as large and as rough, but wrong
    record = on_file(tmp_path, arrays, test_path=tmp_path / "t.npz")
    for form in (Format.table, Format.markdown, Format.latex, Format.html):
        assert "contradicted" in render([record], form)
    assert f"{10**record.certificate.log10_value:.2f}" not in shown(record)
    row = mnobench.load(tmp_path).iloc[0]
    assert row.contradicted and row.certified is None


def test_one_test_sample_has_no_standard_error_and_contradicts_nothing(tmp_path):
    rng = np.random.default_rng(0)
    record = on_file(tmp_path, {"u": rng.normal(size=(6, 16)), "y": rng.normal(size=(6, 16))})
    assert record.certificate.measured_stderr is None
    assert "standard errors" not in shown(record) and "contradicted" not in shown(record)
    assert "rests on 1 held-out function;" in shown(record)


@pytest.mark.parametrize("scale", [1, 1e-7])
def test_a_few_tiny_targets_that_rule_the_error_are_counted(tmp_path, scale):
    arrays = flat(*functions(np.random.default_rng(0), 400))
    arrays["y"][::20] *= scale
    ruled = [w for w in on_file(tmp_path, arrays).warnings if "rel_l2 is ruled by" in w]
    assert len(ruled) == (scale < 1) and all("of the 80 test functions" in w for w in ruled)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_the_least_mean_is_below_the_mean(values):
    values = torch.tensor(values, dtype=torch.float64)
    assert 0 <= least_mean(values) <= values.mean()


def test_the_least_mean_holds_for_skewed_values_and_is_not_idle():
    generator = torch.Generator().manual_seed(0)
    draws = (torch.rand(200, 20, generator=generator) < 0.05).double()
    assert sum(least_mean(values) > 0.05 for values in draws) <= 1
    assert least_mean(torch.full((300,), 0.09, dtype=torch.float64)) > 0.085
