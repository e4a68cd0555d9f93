"""The factorised forward passes against the sums as the papers write them."""

import itertools
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mnobench.api.structures import separable
from mnobench_models.deeponet import DeepONet
from mnobench_models.mno import MNO, MIONet
from mnobench_models.separable import FullySeparable
from models.toys import PROBLEMS, X, draw, grid

sizes = st.integers(1, 3)
# A trunk of width 2 takes the folded path on four shared points, and one of width 5 does not.
layouts = given(P=sizes, H=sizes, C=sizes, width=st.sampled_from([2, 5]), own=st.booleans())


def setup(architecture, channels, own):
    torch.manual_seed(0)
    problem = replace(PROBLEMS["line"], v=grid((X, 4), channels=channels))
    model = architecture.build(problem).double()
    for parameter in model.parameters():
        parameter.data.normal_(std=0.6)
    return model, draw(problem, 2, 2, points=3 if own else None).inputs.to(torch.float64)


def direct(model, inputs, value):
    """value(alpha, u, x, channel) for each triple apart. Uncalibrated scales are the identity."""
    points = model.features.x(inputs).expand(2, 2, -1, -1)
    out = torch.empty(*points.shape[:3], model.channels, dtype=torch.float64)
    for a, i, q, c in itertools.product(*map(range, out.shape)):
        triple = inputs.alpha[a].flatten(), inputs.u[a, i].flatten(), points[a, i, q]
        out[a, i, q, c] = value(*triple, c) + model.bias[c]
    return out.clamp(-4, 4)


@layouts
@torch.no_grad()
def test_mno_is_the_sum_of_definition_2_2(P, H, C, width, own):
    model, inputs = setup(MNO(P=P, H=H, width=width), C, own)

    def value(alpha, u, x, c):
        ell, b, tau = model.operator(alpha), model.branch(u), model.trunk(x).view(C, P, H)
        return sum(ell[p] * b[p * H + k] * tau[c, p, k] for p in range(P) for k in range(H))

    assert_close(model(inputs), direct(model, inputs, value))


@layouts
@torch.no_grad()
def test_separable_is_the_triple_sum_of_definition_2_10(P, H, C, width, own):
    model, inputs = setup(FullySeparable(P=P, H=H, N=2, width=width), C, own)
    theta = model.theta.view(C, 2, P, H).tolist()

    def value(alpha, u, x, c):
        ell, b, tau = model.operator(alpha).tolist(), model.branch(u).tolist(), model.trunk(x)
        triples = itertools.product(range(P), range(H), enumerate(tau.tolist()))
        return sum(theta[c][n][p][k] * ell[p] * b[k] * t for p, k, (n, t) in triples)

    assert_close(model(inputs), direct(model, inputs, value))


@pytest.mark.parametrize("own", [False, True])
@torch.no_grad()
def test_mionet_multiplies_three_networks_term_by_term(own):
    model, inputs = setup(MIONet(rank=3, width=2), 2, own)

    def value(alpha, u, x, c):
        return (model.operator(alpha) * model.branch(u) * model.trunk(x).view(2, 3)[c]).sum()

    assert_close(model(inputs), direct(model, inputs, value))


@pytest.mark.parametrize("own", [False, True])
@torch.no_grad()
def test_deeponet_is_an_inner_product_of_branch_and_trunk(own):
    model, inputs = setup(DeepONet(rank=3, width=2), 2, own)

    def value(alpha, u, x, c):
        return model.branch(torch.cat([alpha, u])) @ model.trunk(x).view(2, 3)[c]

    assert_close(model(inputs), direct(model, inputs, value))


def test_outputs_are_clipped_to_the_declared_bound():
    model, inputs = setup(FullySeparable(width=8), 1, False)
    assert model(replace(inputs, u=inputs.u * 1e4)).abs().max() == 4


def test_a_structure_is_summed_in_blocks_of_terms(monkeypatch):
    monkeypatch.setattr(separable, "_MAX_VALUES", 100)
    model, inputs = setup(FullySeparable(width=6), 2, True)
    assert_close(model.structure().evaluate(inputs), model(inputs))


@pytest.mark.parametrize("architecture", [MNO(), FullySeparable(), MIONet(), DeepONet()])
def test_a_structure_lists_every_trained_number(architecture):
    model = architecture.build(PROBLEMS["plane"])
    assert sum(t.numel() for t in model.structure().tensors()) == model.count_parameters()


def test_a_branch_without_hidden_layers_is_affine_in_u():
    model, inputs = setup(MNO(depth=0, width=4), 1, False)
    low, middle, high = (model(replace(inputs, u=inputs.u * t)) for t in (0, 0.01, 0.02))
    assert_close(middle, (low + high) / 2)
    assert not torch.equal(low, high)
