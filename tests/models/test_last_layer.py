"""The least-squares solve that ends the fit of a product model."""

from dataclasses import dataclass, replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mnobench.api import Draw
from mnobench_families.green import Green
from mnobench_models.deeponet import DeepONet
from mnobench_models.last_layer import best_change
from mnobench_models.mno import MNO, MNOModel
from mnobench_models.separable import FullySeparable
from models.toys import PROBLEMS, draw, train
from support import fit

SMALL = MNO(width=4, P=2, H=2, depth=2, trunk_depth=2)


@given(seed=st.integers(0, 1000), features=st.integers(1, 4), terms=st.integers(1, 3))
def test_conjugate_gradients_reach_the_solution_of_the_whole_system(seed, features, terms):
    torch.manual_seed(seed)
    shapes = (30, features), (30, terms), (5, terms), (30, 5)
    inputs, gates, basis, residual = (torch.randn(shape).double() for shape in shapes)
    design = torch.einsum("nf,nt,qt->nqft", inputs, gates, basis).reshape(150, -1)
    normal = design.T @ design
    normal += 3e-5 * normal.diagonal().mean() * torch.eye(len(normal))
    exact = torch.linalg.solve(normal, design.T @ residual.flatten()).view(features, terms)
    found = best_change(inputs, gates, basis.T @ basis, residual @ basis, features * terms)
    assert_close(found, exact, atol=1e-8, rtol=1e-6)


@pytest.mark.parametrize("name", ["line", "plane", "table"])
@pytest.mark.parametrize("architecture", [SMALL, DeepONet(width=4), FullySeparable(width=4)])
@torch.no_grad()
def test_it_recovers_targets_that_another_last_layer_has_made(architecture, name):
    torch.manual_seed(0)
    problem = replace(PROBLEMS[name], v=replace(PROBLEMS[name].v, sup=None))
    model, samples = architecture.build(problem), draw(problem, 128, 4)
    units = 10.0 ** torch.arange(problem.v.channels)
    model.features.calibrate(replace(samples, y=samples.y * units))
    model.calibrate_weights(samples)
    samples = replace(samples, y=model(samples.inputs))
    for parameter in model.last_layer(samples.inputs).parameters:
        parameter += torch.randn_like(parameter)
    before = (model(samples.inputs) - samples.y).norm()
    for _ in range(5):
        model.solve_last_layer(samples)
    assert (model(samples.inputs) - samples.y).norm() < 0.03 * before


@pytest.mark.parametrize("name", ["no-alpha", "table"])
def test_directions_that_the_data_do_not_determine_get_no_huge_weights(name):
    model, _ = train(FullySeparable(width=8), PROBLEMS[name])
    assert model.theta.abs().max() < 1e3


def test_it_lowers_the_error_of_a_short_fit():
    test = Green().draw(Draw(split="test", n_alpha=32))
    models = (fit(MNO(width=32), Green(), steps=4, solve_last_layer=on) for on in (False, True))
    plain, solved = ((model(test.inputs) - test.y).norm().item() for model in models)
    assert solved < 0.95 * plain  # seeds give 0.65 to 0.85


class Spoilt(MNOModel):
    value = 3.0

    def solve_last_layer(self, samples):
        self.bias += self.value


@dataclass(frozen=True, kw_only=True)
class Spoiling(MNO):
    def build(self, problem):
        return Spoilt(problem, self, self.P, self.H)


@pytest.mark.parametrize("value", [3.0, torch.nan])
def test_a_solve_that_does_not_help_on_validation_data_is_undone(value, monkeypatch):
    monkeypatch.setattr(Spoilt, "value", value)
    spoilt = fit(Spoiling(**vars(SMALL)), Green(), steps=10)
    plain = fit(SMALL, Green(), steps=10, solve_last_layer=False)
    assert_close(spoilt.state_dict(), plain.state_dict(), rtol=0, atol=0)


def test_a_frozen_layer_stays_as_it_is():
    model, samples = SMALL.build(PROBLEMS["line"]), draw(PROBLEMS["line"])
    before = model.branch.head.requires_grad_(False).weight.clone()
    with torch.no_grad():
        model.solve_last_layer(samples)
    assert torch.equal(model.branch.head.weight, before)
