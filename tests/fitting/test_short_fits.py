"""A fit never ends worse than it began, a few steps help, and a runaway is still a failure."""

import math
from copy import deepcopy

import pytest
import torch
from torch import nn

from mnobench import NotApplicable, NumericalError
from mnobench.api import Axis, Draw, Inputs, Problem, Recipe, Samples, Space
from mnobench.api.structures.quantised import find_grid
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.candidates import fit_candidate
from mnobench.fitting.overshoot import shorten
from mnobench.fitting.trainer import Trainer
from mnobench.isolation import isolated
from mnobench.suite.models import Candidate
from mnobench_families.green import Green
from mnobench_models.deeponet import DeepONet
from mnobench_models.kernels.deep import DeepVVRKHS
from mnobench_models.koopman import Koopman
from mnobench_models.mlp import Perceptron
from mnobench_models.mno import MNO
from mnobench_models.resnet import ResNet
from mnobench_training.soap import Soap
from support import run

TINY = MNO(width=16, P=4, H=4)


def green():
    splits = (Green().draw(Draw(split=s, n_alpha=32, n_u=2)) for s in ("train", "validation"))
    return Green().problem(), *splits


def waves(*grid):
    """Sums of four waves on a grid, and the same sums with each wave damped."""
    space = Space.on_grid([Axis(name=name) for name in "xyz"[: len(grid)]], grid)
    x, generator = space.points.float(), torch.Generator().manual_seed(0)
    basis = (math.pi * torch.arange(4.0)[:, None] * x.mean(1)).cos()

    def draw(count):
        sizes = torch.randn(count, 1, 4, generator=generator)
        u, y = ((s @ basis)[..., None] for s in (sizes, sizes / torch.arange(1, 5)))
        inputs = Inputs(alpha=torch.zeros(count, 1, 0), u=u, x=x[None, None])
        return Samples(inputs=inputs, y=y, ids=torch.arange(count)[:, None])

    return Problem(alpha=Space(channels=0), u=space, v=space), draw(32), draw(16)


def fitted(architecture, data, start=None, **recipe):
    recipe = Recipe(**{"checks": 1, "solve_last_layer": False, **recipe})
    return fit_candidate(Candidate(architecture=architecture, recipe=recipe), *data, start=start)


@torch.no_grad()
def error(model, samples):
    return ((model(samples.inputs) - samples.y).norm(dim=2) / samples.y.norm(dim=2)).mean().item()


def gain(architecture, data, **recipe):
    """The validation error after a fit, as a share of that before it."""
    with isolated(0):
        untrained = Assembly(architecture, data[0]).build(data[2])
    return error(fitted(architecture, data, **recipe)[0], data[2]) / error(untrained, data[2])


@pytest.mark.parametrize(
    ("architecture", "recipe", "limit"),
    [
        (MNO(width=256), {"steps": 1}, 0.99),
        (MNO(width=256), {"steps": 8}, 0.7),
        (DeepONet(width=256), {"steps": 8}, 0.8),
        (MNO(width=512), {"steps": 8, "optimizer": "adamw"}, 0.85),
    ],
)
def test_a_few_steps_improve_a_wide_model(architecture, recipe, limit):
    assert gain(architecture, green(), **recipe) < limit


@pytest.mark.parametrize("grid", [(128, 128), (24, 24, 24)])
def test_a_few_steps_improve_a_model_of_a_large_grid(grid):
    assert gain(MNO(width=16), waves(*grid), steps=8, batch=8) < 0.9


def test_a_step_moves_the_outputs_of_a_layer_alike_however_many_inputs_it_has():
    def move(inputs):
        weight, z = torch.zeros(4, inputs), torch.linspace(1, 2, inputs)
        weight.grad = z.expand(4, -1)
        Soap([weight], lr=0.01, memory=4, weight_decay=0, rotate=True, dense={weight}).step()
        return (weight @ z).tolist()

    assert move(65_536) == pytest.approx(move(128), rel=1e-3)


@pytest.mark.parametrize(("least", "end"), [(False, 1.75), (True, 0.875)])
def test_a_step_is_halved_until_it_helps_or_until_it_helps_most(least, end):
    weight = torch.tensor(28.0)
    shorten([weight], [torch.tensor(0.0)], lambda: abs(weight.item() - 1), 1.0, least=least)
    assert weight == end


def misleading():
    """Training targets of the wrong sign, so that all learning raises the validation error."""
    problem, train, validation = green()
    return problem, Samples(inputs=train.inputs, y=-train.y, ids=train.ids), validation


@pytest.fixture(scope="module")
def parent():
    return fitted(TINY, green(), steps=40)[0]


def test_a_child_that_only_gets_worse_is_its_parent(parent):
    child, trainer = fitted(TINY, misleading(), parent.state_dict(), steps=30, checks=3)
    torch.testing.assert_close(child.state_dict(), parent.state_dict(), rtol=0, atol=0)
    assert "starting weights are kept" in trainer.session.notes[0]


def test_starting_weights_that_are_kept_are_quantised(parent):
    child, _ = fitted(TINY, data := misleading(), parent.state_dict(), steps=30, quantise=True)
    assert all(find_grid(weight.detach()) for weight in child.parameters())
    assert error(child, data[2]) < 1.5 * error(parent, data[2])


def test_starting_weights_that_are_kept_meet_the_constraints(parent):
    problem, samples, validation = misleading()
    data = {"problem": problem, "samples": samples, "validation": validation}
    model, limit = deepcopy(parent), 0.9 * parent.trunk.head.weight.abs().max().item()
    Trainer(**data, recipe=Recipe(steps=30, checks=1), seed=0, device="cpu").minimize(
        model, after_step=lambda: model.trunk.head.weight.clamp_(-limit, limit)
    )
    assert torch.equal(model.trunk.head.weight, parent.trunk.head.weight.clamp(-limit, limit))


def test_a_stage_that_leaves_the_predictions_alone_is_kept_and_called_once_a_step(parent):
    problem, samples, validation = green()
    data = {"problem": problem, "samples": samples, "validation": validation}
    model, calls = deepcopy(parent), []
    model.extra = nn.Parameter(torch.zeros(()))
    recipe = Recipe(steps=5, checks=1, weight_decay=0)
    Trainer(**data, recipe=recipe, seed=0, device="cpu").minimize(
        model, objective=lambda batch: calls.append(batch) or (model.extra - 1).square()
    )
    assert model.extra > 0.01 and len(calls) == 5


def test_a_stage_with_its_own_objective_is_kept_even_if_the_error_rises(parent):
    problem, samples, validation = green()
    data = {"problem": problem, "samples": samples, "validation": validation}
    model, recipe = deepcopy(parent), Recipe(steps=40, checks=1)
    Trainer(**data, recipe=recipe, seed=0, device="cpu").minimize(
        model, objective=lambda batch: (model(batch.inputs) - batch.y / 4).square().mean()
    )
    assert error(model, validation) > 1.1 * error(parent, validation)


def test_a_machine_that_would_ignore_its_parent_declines_it():
    architecture, data = DeepVVRKHS(width=8, hidden=4, rank=4, refine="none"), green()
    state = fitted(architecture, data, steps=1)[0].state_dict()
    with pytest.raises(NotApplicable, match="start_from"):
        fitted(architecture, data, state, steps=1)


@pytest.mark.parametrize("lr", [100, 1e3, 1e12])
@pytest.mark.parametrize("architecture", [TINY, Perceptron(width=16), Koopman(width=16)])
def test_divergence_is_a_failure_even_behind_a_clip_or_a_window(architecture, lr):
    with pytest.raises(NumericalError, match="diverged"):
        fitted(architecture, green(), lr=lr, steps=30, checks=10)


def test_divergence_is_a_failure_in_a_rollout_whose_error_is_capped(tmp_path):
    sizes = {"n_alpha": 4, "n_u": 1, "n_validation": 2, "n_holdout": 2, "n_test": 2}
    card = {"name": "ape-advection", **sizes, "rollout": {"horizon": 3, "training_horizon": 3}}
    suite = {"datasets": [card], "models": [ResNet(width=4)], "training": {"lr": 3, "steps": 30}}
    (record,) = run(suite, tmp_path)
    assert record.status == "failed" and "diverged" in record.reason
