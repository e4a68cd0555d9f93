"""Training inside [WS] Definition 2.1."""

import itertools
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mnobench.api import MLP, NotApplicable
from mnobench.fitting.trainer import Trainer
from mnobench_models.mno import MNO
from mnobench_models.separable import FullySeparable
from mnobench_models.strict import Strict, output_bounds
from models.toys import LINE, PROBLEMS, train

PROBLEM = PROBLEMS["line"]


@torch.no_grad()
def extremes(model):
    """The largest parameter, count of non-zeros, output and coefficient of any scalar network."""
    structure, kappa, K, R = model.structure(), 0, 0, 0
    assert structure.bias is None
    for factor in structure.factors:
        layers = factor.layers
        assert layers.activation.name == "relu" and layers.skip is None
        kappa = max(kappa, *(t.abs().max() for t in layers.tensors()))
        hidden = sum(t.count_nonzero() for t in (*layers.weights[:-1], *layers.biases[:-1]))
        rows = layers.weights[-1].count_nonzero(1) + (layers.biases[-1] != 0)
        K = max(K, hidden + rows.max())
        corners = torch.randn(256, layers.widths[0]).sign() * model.features.sup(factor.reads)
        R = max(R, layers(corners).abs().max())
    theta = 1.0 if structure.theta is None else structure.theta.abs().max()
    return torch.tensor([kappa, K, R, theta])


@pytest.mark.parametrize(("architecture", "coefficient"), [(MNO, 1.0), (FullySeparable, 0.1)])
def test_the_limits_hold_at_every_step(architecture, coefficient, monkeypatch):
    seen, minimize = [], Trainer.minimize

    def watched(self, model, **keys):
        model.register_forward_hook(lambda *_: seen.extend([extremes(model)] * model.training))
        minimize(self, model, **keys)

    monkeypatch.setattr(Trainer, "minimize", watched)
    strict = Strict(kappa=0.4, K=60, R=0.5, I=coefficient)
    model, _ = train(architecture(width=8, strict=strict), PROBLEM, steps=30, lr=0.1)
    assert len(seen) == 30
    largest = torch.stack([*seen, extremes(model)]).amax(0)
    limits = torch.tensor([0.4, 60, 0.5, coefficient])
    assert (largest <= limits * (1 + 1e-6)).all()
    assert (largest >= limits * 0.8).all()  # so each limit was in play


def test_a_sparse_bounded_network_still_learns():
    strict = Strict(kappa=1, K=80, R=20)
    _, trainer = train(FullySeparable(width=12, strict=strict), PROBLEM, steps=200, batch=32)
    assert trainer.history[-1]["validation"] < 0.27  # seeds give 0.07 to 0.2, the mean 0.33


@given(widths=st.lists(st.integers(1, 5), min_size=2, max_size=4), seed=st.integers(0, 99))
@torch.no_grad()
def test_output_bounds_hold_on_the_whole_cube_and_are_exact_without_hidden_layers(widths, seed):
    torch.manual_seed(seed)
    network = MLP(widths, "relu").double()
    corners = torch.tensor([*itertools.product((-3.0, 3.0), repeat=widths[0])])
    cube = torch.cat([corners, 6 * torch.rand(200, widths[0]) - 3]).double()
    found, bounds = network(cube).abs().amax(0), output_bounds(network.layers(), 3.0)
    assert (found <= bounds + 1e-12).all()
    assert len(widths) > 2 or torch.allclose(found, bounds)


def test_an_output_bound_needs_bounded_inputs():
    problem = replace(PROBLEM, u=replace(LINE, sup=None))
    with pytest.raises(NotApplicable, match=r"strict.R` needs a bound on u"):
        train(MNO(width=4, strict=Strict(R=1)), problem)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strict": Strict(I=0.5)}, "at least 1"),
        ({"strict": Strict(), "activation": "tanh"}, "ReLU"),
        ({"strict": Strict(K=2)}, "3 layers"),
    ],
)
def test_contradictions_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        MNO(**settings)
