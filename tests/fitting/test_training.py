from dataclasses import dataclass, replace

import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from mnobench import MnobenchError
from mnobench.api import Draw, Recipe
from mnobench.fitting.batches import Batches
from mnobench.fitting.trainer import Trainer
from mnobench.scoring.predict import predict
from mnobench_families.green import Green
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_models.mno import MNO
from mnobench_training.soap import Soap
from support import SMALL, fit, run, small_suite

TINY = MNO(width=16, P=4, H=4)


def trainer(family=None, *, draw=None, **recipe):
    family = family or Green()
    return Trainer(
        problem=family.problem(),
        samples=family.draw(Draw(**{"n_alpha": 12, "n_u": 6, **(draw or {})})),
        validation=family.draw(Draw(split="validation", n_alpha=8)),
        recipe=Recipe(**recipe),
        seed=0,
        device="cpu",
    )


def test_without_rotations_the_optimizer_is_adamw():
    torch.manual_seed(0)
    ours = [torch.randn(3, 4), torch.randn(5), torch.randn(2, 3, 2, dtype=torch.cfloat)]
    theirs = [nn.Parameter(p.clone()) for p in ours]
    groups = [{"params": [p], "weight_decay": 0.3 * (p.ndim > 1)} for p in theirs]
    reference = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95))
    optimizer = Soap(ours, lr=0.01, memory=10, weight_decay=0.3, rotate=False)
    for _ in range(30):
        for own, parameter in zip(ours, theirs, strict=True):
            own.grad = parameter.grad = torch.randn_like(parameter)
        optimizer.step()
        reference.step()
    torch.testing.assert_close(ours, [parameter.detach() for parameter in theirs])


def transcription(gradients):
    """SOAP for one matrix, with a memory of 5 steps."""
    weight, momentum, variance = torch.zeros(3, *gradients.shape[1:], dtype=torch.float64)
    bases = [torch.eye(size, dtype=torch.float64) for size in weight.shape]
    left, right = (0 * basis for basis in bases)
    for step, g in enumerate(gradients, start=1):
        u, v = bases
        momentum = 0.8 * momentum + 0.2 * g
        variance = 0.9 * variance + 0.1 * (u.T @ g @ v) ** 2
        smooth = variance.sum(1).outer(variance.sum(0)) / variance.sum() if step > 1 else variance
        direction = u @ (u.T @ momentum @ v / (smooth.sqrt() + 1e-8)).clamp(-1.2, 1.2) @ v.T
        weight = weight - 0.1 * (1 - 0.9**step) ** 0.5 / (1 - 0.8**step) * direction
        if step == 1 or step % 2 == 0:
            left, right = 0.9**2 * left + g @ g.T, 0.9**2 * right + g.T @ g
        for side, moment in enumerate((left, right)):
            if step == 1:
                bases[side] = torch.linalg.eigh(moment)[1].flip(1)
            elif step in (2, 4, 8) or step % 10 == 0:
                order = (bases[side].T @ moment @ bases[side]).diag().argsort(descending=True)
                variance = variance.index_select(side, order)
                bases[side] = torch.linalg.qr(moment @ bases[side][:, order])[0]
    return weight


def test_rotations_equal_a_plain_transcription_of_the_algorithm():
    torch.manual_seed(0)
    shapes = [(4, 4), (4, 3), (4, 4)]  # two of them are rotated as one stack
    gradients = [(torch.randn(45, m, n) @ torch.randn(n, n)).double() for m, n in shapes]
    ours = [torch.zeros(shape, dtype=torch.float64) for shape in shapes]
    optimizer = Soap(ours, lr=0.1, memory=5, weight_decay=0, rotate=True)
    for step in range(45):
        for weight, own in zip(ours, gradients, strict=True):
            weight.grad = own[step]
        optimizer.step()
    torch.testing.assert_close(ours, [transcription(own) for own in gradients])


def test_rotations_learn_faster_than_adam():
    test = Green().draw(Draw(split="validation", n_alpha=64, seed=1))

    def error(name, seed):
        model = fit(TINY, Green(), n_alpha=128, steps=150, optimizer=name, seed=seed)
        return (predict(model, test.inputs) - test.y).norm()

    soap, adam = (sum(error(name, seed) for seed in range(3)) for name in ("soap", "adam"))
    assert soap < 0.9 * adam  # seeds give 0.6 to 0.75


@pytest.mark.parametrize("points", ["shared", "iid"])
@pytest.mark.parametrize("batch_n_x", [512, 5])
def test_batches_keep_targets_with_their_inputs_and_cover_an_epoch(points, batch_n_x):
    training = trainer(draw={"points": points}, batch=8, batch_n_u=2, batch_n_x=batch_n_x)
    samples, seen = training.samples, []
    batches = Batches(samples, training.recipe, training.seed)
    for batch in (next(batches) for _ in range(9)):
        assert batch.y.shape == (4, 2, min(64, batch_n_x), 1)
        seen += batch.ids.flatten().tolist()
        ((a, u),) = (samples.ids == batch.ids[3, 1]).nonzero()
        assert torch.equal(batch.inputs.alpha[3], samples.inputs.alpha[a])
        assert torch.equal(batch.inputs.u[3, 1], samples.inputs.u[a, u])
        x, chosen = samples.inputs.x.expand_as(samples.y), batch.inputs.x.expand_as(batch.y)
        index = (chosen[3, 1] == x[a, u].T).int().argmax(1)
        assert torch.equal(batch.y[3, 1], samples.y[a, u, index])
    assert sorted(seen) == sorted(samples.ids.flatten().tolist())


def test_a_seed_reproduces_its_weights_and_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (fit(TINY, Green(), seed=s, steps=20).state_dict() for s in (0, 0, 1))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    assert not torch.equal(first["trunk.head.weight"], other["trunk.head.weight"])
    assert torch.equal(state, torch.get_rng_state())


def test_the_weights_with_the_least_validation_error_are_kept():
    training, model, steps = trainer(steps=40, checks=4), TINY.build(Green().problem()), []
    model.features.calibrate(training.samples)

    def spoil_the_last_step():
        steps.append(None)
        if len(steps) == 41:
            model.bias.add_(3)

    training.minimize(model, after_step=spoil_the_last_step)
    errors = [point["validation"] for point in training.history]
    assert training.error(model) == min(errors) < errors[-1] / 2


def test_a_penalty_pulls_its_parameter():
    model = TINY.build(Green().problem())
    model.extra = nn.Parameter(torch.zeros(()))
    trainer(steps=100, lr=0.02, checks=1).minimize(model, penalty=lambda: (model.extra - 0.3) ** 2)
    assert model.extra.item() == pytest.approx(0.3, abs=0.05)


@dataclass(frozen=True, kw_only=True)
class Offset(HeatBurgers):
    """Targets with mean 1e4 and spread 0.1, beside a constant channel."""

    def problem(self):
        problem = super().problem()
        return replace(problem, v=replace(problem.v, channels=2, sup=None))

    def solve(self, alpha, u, x):
        z = super().solve(alpha, u, x)
        return torch.cat([1e4 + z / 3, torch.full_like(z, 7)], dim=-1)


@pytest.mark.parametrize("loss", ["rel_l2", "mse"])
def test_a_large_mean_and_a_constant_channel_are_learned(loss):
    model = fit(TINY, Offset(), n_alpha=64, steps=100, loss=loss)
    test = Offset().draw(Draw(split="test", n_alpha=32))
    error = (predict(model, test.inputs) - test.y).square().mean().sqrt()
    assert error < 0.3 * test.y[..., 0].std()


def test_only_the_first_steps_read_values_back_from_the_device(monkeypatch):
    monkeypatch.setattr("mnobench.fitting.session._BEAT", float("inf"))  # reports of progress do
    reads = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func.__name__ in ("item", "tolist", "__bool__", "__float__", "cpu", "nonzero"):
                reads.append(func.__name__)
            return func(*args, **(kwargs or {}))

    counts = []
    for steps in (10, 45):
        torch.manual_seed(0)
        training, model = trainer(steps=steps, checks=1, lr=1e-4), TINY.build(Green().problem())
        reads.clear()
        with Watch():
            training.minimize(model)
        counts.append(len(reads))
    assert counts[0] == counts[1] > 0


def test_a_prediction_of_the_wrong_shape_is_not_broadcast(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Wrong(MNO):
        def build(self, problem):
            model = super().build(problem)
            model.register_forward_hook(lambda _model, _inputs, y: y[:, :, :1])
            return model

    (record,) = run(small_suite(models=["wrong"]), tmp_path, classes={"wrong": Wrong})
    assert record.status == "failed"
    assert record.reason == "the model returned shape [16, 4, 1, 1]; expected [16, 4, 64, 1]"


def test_a_plain_torch_module_is_told_to_subclass_model():
    @dataclass(frozen=True, kw_only=True)
    class Plain(MNO):
        def build(self, problem):
            return nn.Linear(1, 1)

    with pytest.raises(MnobenchError, match=r"a Linear, which must subclass mnobench\.api\.Model"):
        fit(Plain(), Green())


def test_the_fitted_model_does_not_depend_on_the_test_or_holdout_data(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Shifted(Green):
        factor: float = 1

        def draw(self, request):
            samples = super().draw(request)
            unseen = request.split not in ("train", "validation")
            return replace(samples, y=samples.y * (self.factor if unseen else 1))

    datasets = [
        {"name": str(factor), "family": "shifted", "settings": {"factor": factor}, **SMALL}
        for factor in (1, 0.5)
    ]
    suite = small_suite(datasets=datasets, models=["mno"], bounds=["holdout"])
    plain, shifted = run(suite, tmp_path, classes={"shifted": Shifted})
    assert plain.metrics["mse"] != shifted.metrics["mse"]
    assert [p["train"] for p in plain.history] == [p["train"] for p in shifted.history]
