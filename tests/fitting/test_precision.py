"""`precision: bfloat16` changes the training steps, and nothing else."""

import pytest
import torch

from mnobench.api import Draw, Features, in_float32
from mnobench_families.green import Green
from mnobench_models.mno import MNO, MNOModel
from support import BASELINES, WITHOUT_EXAMPLES, fit, narrow, run, small_suite


def test_only_steps_are_reduced_and_the_model_learns_as_well(monkeypatch):
    seen, coefficients = [], MNOModel.coefficients

    def watched(model, inputs):
        found = coefficients(model, inputs)
        seen.append((torch.is_grad_enabled(), found.dtype))
        return found

    test = Green().draw(Draw(split="test", n_alpha=64, n_u=2))
    usual = fit(MNO(width=16), Green(), steps=60)
    monkeypatch.setattr(MNOModel, "coefficients", watched)
    reduced = fit(MNO(width=16), Green(), steps=60, precision="bfloat16")
    steps = [dtype for training, dtype in seen if training]
    assert steps == [torch.bfloat16] * 48 + [torch.float32] * 12
    assert {dtype for training, dtype in seen if not training} == {torch.float32}
    assert {p.dtype for p in reduced.parameters()} == {torch.float32}
    errors = [(model(test.inputs) - test.y).norm().item() for model in (reduced, usual)]
    assert errors[0] < 1.5 * errors[1]


def test_the_features_of_points_and_marked_layers_keep_all_their_digits():
    features, inputs = Features(Green().problem()), Green().draw(Draw(n_alpha=1, n_u=1)).inputs
    layer, values = torch.nn.Linear(8, 8), torch.randn(3, 8)
    with torch.autocast("cpu", torch.bfloat16):
        found = features.x(inputs), in_float32(layer, values)
    assert torch.equal(found[0], features.x(inputs)) and torch.equal(found[1], layer(values))


@pytest.mark.parametrize("name", [name for name in WITHOUT_EXAMPLES if name not in BASELINES])
def test_every_architecture_takes_it(tmp_path, name):
    if name in ("fno", "gino"):
        pytest.importorskip("neuralop")
    training = {"steps": 2, "checks": 1, "lr": 1e-4, "precision": ["float32", "bfloat16"]}
    usual, reduced = run(
        small_suite(models=[narrow(name) | {"training": training}], bounds=[]), tmp_path
    )
    assert reduced.metrics["rel_l2"] == pytest.approx(usual.metrics["rel_l2"], rel=0.1), (
        reduced.reason
    )
