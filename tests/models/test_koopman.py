import math

import numpy as np
import pytest
import torch
from torch.linalg import svdvals

from mnobench.api import NotApplicable
from mnobench.fitting.trainer import Trainer
from mnobench_models.koopman import Koopman, injective_weights, ln_bound
from models.toys import PROBLEMS, draw, train

PROBLEM = PROBLEMS["line"]  # ten inputs


@pytest.mark.parametrize(
    ("settings", "widths"),
    [
        ({"width": 4}, [10, 10, 10, 10]),
        ({"width": 16, "depth": 0}, [10, 16]),
        ({"width": 16, "head": "linear"}, [10, 16, 16, 12]),
    ],
)
def test_only_a_linear_head_may_narrow(settings, widths):
    (stack,) = Koopman(**{"depth": 2, **settings}).build(PROBLEM).structures()
    assert stack.layers.widths == widths
    assert (stack.window is None) == ("head" in settings)


@torch.no_grad()
def test_the_network_is_equation_3_with_a_window():
    model = Koopman(width=12, depth=1, activation="sine", a=0.3, radius=2).build(PROBLEM)
    inputs = draw(PROBLEM, 1, 1).inputs
    (stack,) = model.structures()
    W1, W2, b1, b2, A = (t.numpy() for t in (*stack.layers.tensors(), stack.window.matrix))
    z = W1 @ np.r_[inputs.alpha.flatten(), inputs.u.flatten()] + b1
    z = W2 @ (z + 0.3 * np.sin(z)) + b2
    np.testing.assert_allclose(model(inputs).flatten(), A @ z * np.exp(-z @ z / 4), atol=1e-6)


def test_singular_values_stay_within_their_limits():
    model, _ = train(Koopman(width=12, singular_values=(0.9, 1.1)), PROBLEM, steps=30, lr=0.1)
    values = torch.cat([svdvals(weight) for weight in injective_weights(model)])
    assert [values.min().item(), values.max().item()] == pytest.approx([0.9, 1.1], abs=1e-5)


def test_a_layer_that_training_leaves_singular_is_made_injective(monkeypatch):
    monkeypatch.setattr(
        Trainer, "minimize", lambda _, m, **keys: m.network.head.weight.data.fill_(1)
    )
    model, _ = train(Koopman(width=12), PROBLEM)
    assert torch.linalg.matrix_rank(model.network.head.weight) == 12


def test_the_penalty_of_scaled_isometries_has_a_closed_form():
    model = Koopman(width=13, depth=1).build(PROBLEM)
    first, second = injective_weights(model)
    first.data.mul_(2), second.data.mul_(0.5), model.matrix.data.fill_(1)
    # The order is 6 on ten inputs; a layer that contracts pays only for its determinant.
    expected = math.log(12 * 13) / 2 + (6 - 10 / 2) * math.log(2) + 13 / 2 * math.log(2)
    assert ln_bound(model).item() == pytest.approx(expected, rel=1e-5)
    second.data.mul_(6)  # and 8 after three more dimensions
    expected += (8 - 13 / 2) * math.log(3) - 13 / 2 * math.log(2)
    assert ln_bound(model).item() == pytest.approx(expected, rel=1e-5)


def test_the_penalty_lowers_the_bound():
    free, held = (train(Koopman(width=12, penalty=p), PROBLEM, steps=60)[0] for p in (0, 0.01))
    assert ln_bound(held) < ln_bound(free) - 3


def test_too_many_inputs_are_declined_before_any_weight_is_made():
    with pytest.raises(NotApplicable, match="max_inputs"):
        Koopman(max_inputs=9).build(PROBLEM)


@pytest.mark.parametrize(
    "settings", [{"singular_values": (2, 1)}, {"head": "linear", "penalty": 1}]
)
def test_contradictions_are_refused(settings):
    with pytest.raises(ValueError, match=r"low <= high|head: window"):
        Koopman(**settings)
