"""Budgets, schedules, optimizers and losses."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
import yaml

from mnobench import InputError
from mnobench.api import Axis, Draw, Inputs, Recipe, Samples, Space
from mnobench.fitting.loop import Loop
from mnobench.fitting.optimizer import rate_share
from mnobench.fitting.trainer import Trainer
from mnobench.registry import Registry
from mnobench.suite.overrides import Overrides
from mnobench.suite.plan import make_plan
from mnobench_families.green import Green
from mnobench_models.mno import MNO
from support import SMALL, run, small_suite


@dataclass(frozen=True, kw_only=True)
class Thrice(MNO):
    def fit(self, model, training):
        short = replace(training.recipe, steps=training.recipe.steps // 2)
        replace(training, recipe=short).minimize(model)
        training.minimize(model)
        replace(training, recipe=short).minimize(model)


def one_cell(out, model="mno", card=None, **training):
    datasets = [card or {"name": "green", **SMALL}]
    return run(small_suite(datasets=datasets, models=[model], bounds=[], training=training), out)[0]


def test_the_record_has_the_steps_of_all_calls(tmp_path):
    record = one_cell(tmp_path, Thrice, steps=10, checks=1)
    assert (record.steps, [point["step"] for point in record.history]) == (20, [5, 15, 20])
    assert one_cell(tmp_path, "mean").steps is None


def test_epochs_show_each_function_so_many_times(tmp_path):
    by_epochs, by_steps = (
        one_cell(tmp_path, batch=16, **b) for b in ({"epochs": 3}, {"steps": 12})
    )
    assert (by_epochs.steps, by_epochs.metrics) == (3 * 16 * 4 // 16, by_steps.metrics)


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in steps, at a quarter of a second each."""
    step, taken = Loop.step, []

    def timed(loop):
        taken.append(loop)
        return step(loop)

    monkeypatch.setattr(Loop, "step", timed)
    monkeypatch.setattr("time.perf_counter", lambda: len(taken) / 4)
    return taken


def test_a_budget_in_seconds_trains_as_the_steps_that_it_allows(tmp_path, clock):
    timed, counted = (one_cell(tmp_path, **b) for b in ({"seconds": 10}, {"steps": 40}))
    assert (timed.steps, timed.fit_seconds, timed.metrics) == (40, 10, counted.metrics)
    assert len(timed.history) == 10


def test_all_calls_share_a_budget_in_seconds_by_their_steps(tmp_path, clock):
    record = one_cell(tmp_path, Thrice, seconds=10, checks=1)
    assert (record.fit_seconds, [point["step"] for point in record.history]) == (10, [10, 30, 40])


def test_a_fit_that_trains_until_it_is_good_gets_through_its_rehearsal(tmp_path, monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Until(MNO):
        def fit(self, model, training):
            before = training.error(model)
            while training.error(model) == before:
                training.minimize(model)

    monkeypatch.setattr("mnobench.fitting.session.MAX_CALLS", 5)
    assert one_cell(tmp_path, Until, seconds=0.5).steps > 0


def recipes(*assignments, **keys):
    plan = make_plan(small_suite(**keys), Registry.installed(), Overrides(assignments=assignments))
    found = [c.recipe for cell in plan.cells for c in cell.model.candidates]
    return [
        (r.seconds and f"{r.seconds:g} s") or (r.epochs and [r.epochs]) or r.steps for r in found
    ]


def test_a_later_budget_replaces_an_earlier_one(tmp_path):
    card = tmp_path / "card.yaml"
    card.write_text(yaml.safe_dump({"family": "green", "training": {"seconds": 5}}))
    own = {"name": "own", "architecture": "mno", "training": {"Epochs": 2}}
    assert recipes(datasets=[card], models=["mno", own]) == ["5 s", [2]]
    assert recipes(datasets=[{"name": str(card), "training": {"steps": 7}}]) == [7]
    assert recipes("training.steps=9", datasets=[card], models=["mno", own]) == [9, 9]
    assert recipes("training={seconds: 3}") == recipes("training.Seconds=3") == ["3 s"]
    searched = {"name": "mno", "search": {"training.steps": [4, 4]}}
    assert recipes(datasets=[card], models=[searched], trials=2) == [4]
    with pytest.raises(InputError, match="training: steps and seconds exclude each other"):
        recipes(training={"steps": 5, "seconds": 5})


def test_schedules_follow_torchs():
    def torchs(schedule, **keys):
        optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.1)
        scheduler = schedule(optimizer, **keys)
        return [
            (scheduler.get_last_lr()[0], optimizer.step(), scheduler.step())[0] for _ in range(9)
        ]

    def ours(name):
        recipe = Recipe(lr=0.1, warmup=0, schedule=name, optimizer="adamw")
        return [0.1 * rate_share(recipe, i + 1, 9) for i in range(9)]

    kinds = torch.optim.lr_scheduler
    assert ours("cosine") == pytest.approx(torchs(kinds.CosineAnnealingLR, T_max=9))
    assert ours("linear") == pytest.approx(torchs(kinds.PolynomialLR, total_iters=9))
    assert ours("constant") == [0.1] * 9
    assert rate_share(Recipe(warmup=0.5, schedule="constant"), 2, 10) == 0.4


def test_adamw_with_clipping_is_the_loop_that_anyone_would_write():
    family = Green()
    samples = family.draw(Draw(n_alpha=4, n_u=2))
    ours = MNO(width=8, P=2, H=2).build(family.problem())
    ours.features.calibrate(samples)
    theirs = deepcopy(ours)
    keys = {"optimizer": "adamw", "schedule": "constant", "loss": "mse", "clip": 0.05, "lr": 1e-3}
    recipe = Recipe(steps=8, warmup=0, checks=1, weight_decay=0.5, solve_last_layer=False, **keys)
    data = {"problem": family.problem(), "samples": samples, "validation": samples}
    Trainer(**data, recipe=recipe, seed=0, device="cpu").minimize(ours)

    optimizer = torch.optim.AdamW(theirs.parameters(), lr=1e-3, weight_decay=0.5)
    for _ in range(8):
        optimizer.zero_grad()
        (
            (theirs(samples.inputs) - samples.y).square().mean() / samples.y.var(correction=0)
        ).backward()
        assert torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.05) > 0.05
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-4, atol=1e-5)


def waves(size=256):
    space = Space.on_grid([Axis(periodic=True)], [size], channels=2)
    x = space.points.float()[None, None]
    y = torch.cat([1000 * (2 * math.pi * x).sin(), (4 * math.pi * x).sin()], -1)
    inputs = Inputs(alpha=torch.zeros(1, 1, 0), u=y, x=x)
    return space, Samples(inputs=inputs, y=y, ids=torch.zeros(1, 1).long())


def test_the_losses_by_channel_have_their_closed_forms():
    space, samples = waves()
    error = 0.1 * (10 * math.pi * samples.inputs.x).sin() * torch.tensor([0, 1])

    def loss(name):
        prepared = Recipe(loss=name).loss.component.prepared(samples, space)
        return prepared.per_batch(samples.y + error, samples, None).item()

    assert loss("rel_l2") == pytest.approx(1e-4, rel=1e-3)
    assert loss("channel_rel_l2") == pytest.approx(0.05, rel=1e-3)
    ratio = (1 + (10 * math.pi) ** 2) / (1 + (4 * math.pi) ** 2)
    assert loss("h1") == pytest.approx(0.05 * math.sqrt(ratio), rel=5e-3)


def test_h1_takes_whole_grids_and_declines_without_one(tmp_path):
    assert one_cell(tmp_path, loss="h1", batch_n_x=8, steps=60).metrics["rel_l2"] < 0.5
    scattered = one_cell(tmp_path, card={"name": "green", **SMALL, "points": "iid"}, loss="h1")
    assert (scattered.status, scattered.reason[-9:]) == ("skipped", "on a grid")


def test_a_ruling_channel_is_named_and_a_loss_by_channel_learns_the_other(tmp_path):
    u = np.random.default_rng(0).normal(size=(300, 3)) @ np.sin(np.outer([1, 2, 3], np.arange(8)))
    np.savez(tmp_path / "d.npz", u=u, y=np.stack([1e4 * u, u[:, ::-1]], -1))
    arrays = {"u": {"key": "u", "axes": "sample x"}, "y": {"key": "y", "axes": "sample x channel"}}
    card = {"family": "file", "settings": {"path": tmp_path / "d.npz", **arrays}}

    def small_error(loss):
        (warning,) = one_cell(tmp_path, card=card, steps=150, loss=loss).warnings
        assert "ruled by channel y:0" in warning
        return float(warning.split("on channel y:1 the error is ")[1].split(". ")[0])

    assert small_error("channel_rel_l2") < small_error("rel_l2") / 3
