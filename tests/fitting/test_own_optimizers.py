"""A user's optimizer takes the steps that it would take in a loop of their own."""

from copy import deepcopy
from dataclasses import dataclass, replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mnobench.api import Draw, Model, Optimizer, Recipe, TrainingLoss
from mnobench.fitting.optimizer import ScheduledOptimizer, rate_share
from mnobench.fitting.trainer import Trainer
from mnobench_families.green import Green
from support import run, small_suite


class Line(Model):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(1, 1)

    def forward(self, inputs):
        return self.layer(inputs.u)


@dataclass(frozen=True, kw_only=True)
class Squares(TrainingLoss):
    def per_batch(self, prediction, samples, family):
        return (prediction - samples.y).square().mean((2, 3))


@dataclass(frozen=True, kw_only=True)
class TwoRates(Optimizer):
    def build(self, parameters, recipe):
        groups = [{"params": parameters[:1]}, {"params": parameters[1:], "lr": recipe.lr / 4}]
        return torch.optim.SGD(groups, lr=recipe.lr, momentum=0.5)


@dataclass(frozen=True, kw_only=True)
class QuasiNewton(Optimizer):
    def build(self, parameters, recipe):
        return torch.optim.LBFGS(parameters, lr=1, line_search_fn="strong_wolfe")


def minimized(model, **recipe):
    samples = Green().draw(Draw(n_alpha=4, n_u=2))
    data = {"problem": Green().problem(), "samples": samples, "validation": samples}
    recipe = Recipe(loss=Squares, warmup=0, checks=1, **recipe)
    Trainer(**data, recipe=recipe, seed=0, device="cpu").minimize(model)
    return samples


def test_each_group_follows_the_schedule_from_its_own_rate():
    theirs = deepcopy(ours := Line())
    samples = minimized(ours, optimizer=TwoRates, steps=12, lr=0.02)
    optimizer = TwoRates().build(list(theirs.parameters()), Recipe(lr=0.02))
    schedule = torch.optim.lr_scheduler.PolynomialLR(optimizer, total_iters=12)
    for _ in range(12):
        optimizer.zero_grad()
        (theirs(samples.inputs) - samples.y).square().mean().backward()
        optimizer.step()
        schedule.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_lbfgs_gets_its_closure_and_finds_the_least_squares_line():
    samples = minimized(model := Line(), optimizer=QuasiNewton, steps=3)
    u, y = samples.inputs.u.view(-1, 1), samples.y.view(-1, 1)
    best = torch.linalg.lstsq(torch.cat([u, torch.ones_like(u)], 1), y).solution.flatten()
    found = torch.cat([model.layer.weight[0], model.layer.bias]).detach()
    torch.testing.assert_close(found, best, rtol=1e-2, atol=1e-4)


def test_a_closure_repeats_its_random_numbers():
    model, draws = Line(), []
    optimizer = ScheduledOptimizer(model, list(model.parameters()), Recipe(optimizer=QuasiNewton))

    def evaluate():
        draws.append(torch.rand(()).item())
        optimizer.set_gradients([2 * p.detach() for p in model.parameters()])
        return sum(p.detach().square().sum() for p in model.parameters())

    optimizer.step(1, 1, evaluate)
    assert len(draws) > 1 and len(set(draws)) == 1


@given(st.sampled_from(["linear", "cosine", "constant"]), st.floats(0, 0.99), st.integers(1, 50))
def test_every_step_has_a_share_of_the_peak_rate(schedule, warmup, total):
    recipe = replace(Recipe(), schedule=schedule, warmup=warmup)
    shares = [rate_share(recipe, step, total) for step in range(1, total + 1)]
    assert shares[0] <= 0.1 and all(0 < share <= 1 for share in shares)


class Raising(torch.optim.SGD):
    def step(self, closure=None):
        raise ZeroDivisionError("no step")


@pytest.mark.parametrize(
    ("make", "recipe", "reason"),
    [
        (lambda parameters: None, {}, "`build` returned a NoneType"),
        (lambda parameters: torch.optim.SGD(parameters, lr=-1), {}, "Invalid learning rate"),
        (Raising, {}, "ZeroDivisionError: no step"),
        (lambda parameters: torch.optim.SGD(parameters, lr=torch.nan), {}, "training diverged"),
        (torch.optim.LBFGS, {"quantise": True}, "`quantise` needs one evaluation"),
    ],
)
def test_a_fault_names_the_optimizer(tmp_path, make, recipe, reason):
    @dataclass(frozen=True, kw_only=True)
    class Faulty(Optimizer):
        def build(self, parameters, recipe):
            return make(parameters)

    training = {"steps": 2, "optimizer": Faulty, **recipe}
    (record,) = run(small_suite(models=["mlp"], bounds=[], training=training), tmp_path)
    assert 'the optimizer "faulty"' in record.reason and reason in record.reason
