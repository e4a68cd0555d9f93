"""A user's loss is what gets minimised, and it sees the card's own samples."""

from dataclasses import dataclass, replace

import pytest
import torch
import yaml
from torch import nn

import mnobench
from mnobench.api import Architecture, InputError, Model, NotApplicable, Recipe, TrainingLoss
from mnobench.api.data import counts, select
from mnobench.results.variants import by_model
from support import SMALL, run, small_suite

MNO = {"name": "mno", "settings": {"width": 8}}
ROLLOUT = {"name": "ape-advection", "n_alpha": 4, "n_u": 1, "n_validation": 2, "n_test": 2}


@dataclass(frozen=True, kw_only=True)
class Pinball(TrainingLoss):
    level: float = 0.5
    offset: float = 0.0

    def per_batch(self, prediction, samples, family):
        error = samples.y - prediction
        return (self.level * error + (-error).relu()).mean((2, 3)) + self.offset


class Constant(Model):
    def __init__(self):
        super().__init__()
        self.value = nn.Parameter(torch.zeros(()))

    def forward(self, inputs):
        return self.value.expand(*inputs.u.shape[:2], inputs.x.shape[2], 1)

    def solve_last_layer(self, samples):
        self.value.copy_(samples.y.mean())


@dataclass(frozen=True, kw_only=True)
class Level(Architecture):
    from_scratch = True

    def build(self, problem):
        return Constant()


def cells(out, loss, model=MNO, card="green", *, recipe=None, workers=0, **keys):
    card = {**SMALL, **({"name": card} if isinstance(card, str) else card)}
    training = {"steps": 3, "loss": loss, **(recipe or {})}
    suite = small_suite(datasets=[card], models=[model], training=training, **{"bounds": []} | keys)
    return run(suite, out, classes={"pinball": Pinball}, workers=workers)


@pytest.mark.parametrize(("level", "offset"), [(0.1, 0), (0.9, -5)])
def test_a_constant_reaches_the_quantile_and_the_solve_does_not_undo_it(tmp_path, level, offset):
    loss = {"name": "pinball", "settings": {"level": level, "offset": offset}}
    recipe = {"steps": 150, "lr": 3e-3, "weight_decay": 0, "checks": 1}
    (record,) = cells(tmp_path, loss, Level, recipe=recipe)
    data = mnobench.dataset({"name": "green", **SMALL})
    value = mnobench.load_model(record.model_path).model.value.item()
    assert (data.train.y < value).float().mean().item() == pytest.approx(level, abs=0.02)
    error = data.validation.y - value
    expected = torch.maximum(level * error, (level - 1) * error).mean().item() + offset
    assert record.validation == pytest.approx(expected, rel=1e-4)


def seen_by_a_loss(out, card, model=MNO, **recipe):
    """The card's data, the family that a loss got, and all predictions and batches."""
    seen = []

    @dataclass(frozen=True, kw_only=True)
    class Spy(Pinball):
        def per_batch(self, prediction, samples, family):
            Spy.family = family
            seen.append((prediction.detach(), samples))
            return super().per_batch(prediction, samples, family)

    (record,) = cells(out, Spy, model, card, recipe=recipe)
    assert record.status == "ok", record.reason
    assert {t.dtype for p, s in seen for t in (p, s.y, s.inputs.u)} == {torch.float32}
    return mnobench.dataset({**SMALL, **card}), Spy.family, seen


@pytest.mark.parametrize("recipe", [{}, {"unroll": 2}])
def test_on_a_rollout_it_gets_consecutive_frames(tmp_path, recipe):
    data, _, seen = seen_by_a_loss(tmp_path, ROLLOUT, "resnet", input_noise=0, **recipe)
    nodes = data.train.inputs.u.shape[2]
    frames = torch.cat([data.train.inputs.u, data.train.y], 2).unflatten(2, (-1, nodes))
    pairs = torch.cat([frames[:, :, :-1], frames[:, :, 1:]], 3).view(-1, 2 * nodes)
    for _, batch in seen:
        given = torch.cat([batch.inputs.u, batch.y], 2).view(-1, 2 * nodes)
        assert (given[:, None] - pairs).abs().amax(2).amin(1).max() < 1e-5


def test_on_a_rollout_the_last_layer_is_solved_only_for_a_shipped_loss(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Unsolvable(Level):
        def build(self, problem):
            return type("Raising", (Constant,), {"solve_last_layer": decline})()

    card = ROLLOUT | {"training": {"input_noise": 0}}
    statuses = [cells(tmp_path, loss, Unsolvable, card)[0].status for loss in ("mse", "pinball")]
    assert statuses == ["skipped", "ok"]


def test_on_a_rollout_a_model_of_no_change_predicts_the_latest_frame(tmp_path):
    prediction, batch = seen_by_a_loss(tmp_path, ROLLOUT, Level)[2][0]
    assert torch.equal(prediction, batch.inputs.u)


def functions(samples):
    for operator in samples.chunks(1):
        yield from (select(operator, functions=slice(i, i + 1)) for i in range(samples.y.shape[1]))


def test_on_meshes_it_gets_each_functions_own_mesh_without_padding(tmp_path):
    card = {"name": "shape-poisson", "n_alpha": 4, "n_u": 1, "n_validation": 2, "n_test": 2}
    data, family, seen = seen_by_a_loss(tmp_path, card, batch_n_x=10**4)
    assert type(family).__name__ == "ShapePoisson"
    known = {s.ids.item(): s for split in (data.train, data.validation) for s in functions(split)}
    for mesh in (mesh for _, batch in seen for mesh in functions(batch)):
        true = known[mesh.ids.item()]
        sensors, points = (int(counts(t)) for t in (true.inputs.sensor_mask, true.weights))
        assert torch.equal(mesh.inputs.u, true.inputs.u[:, :, :sensors])
        assert torch.equal(mesh.inputs.sensors, true.inputs.sensors[:, :, :sensors])
        assert torch.equal(mesh.y, true.y[:, :, :points])


def test_with_context_it_never_takes_a_learnt_code_for_alpha(tmp_path):
    model = {
        "name": "pca-net",
        "settings": {"width": 8},
    }  # it reads the samples, so codes are fixed
    _, _, seen = seen_by_a_loss(tmp_path, {"name": "green", "context": 2}, model)
    assert {batch.inputs.alpha.shape[2] for _, batch in seen} == {0}
    assert {batch.inputs.example_u is None for _, batch in seen} == {True, False}


def test_a_loss_can_prepare_itself_and_ask_for_whole_grids(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Scaled(TrainingLoss):
        needs_whole_grid = True
        scale: float = 1.0

        def prepared(self, samples, space):
            return replace(self, scale=samples.y.std().item())

        def per_batch(self, prediction, samples, family):
            assert prediction.shape[2] == 64
            return 0 * prediction.sum((2, 3)) + self.scale

    (record,) = cells(tmp_path, Scaled, recipe={"batch_n_x": 4})
    spread = mnobench.dataset({"name": "green", **SMALL}).train.y.std().item()
    assert record.validation == pytest.approx(spread)
    (record,) = cells(tmp_path, Scaled, card={"name": "green", "points": "iid"})
    assert record.reason == "the loss scaled needs training targets on a grid"


def decline(*_):
    raise NotApplicable("needs a source term")


@pytest.mark.parametrize(
    ("compute", "status", "reason"),
    [
        (lambda e: e.mean(), "failed", "returned shape []; expected [16, 4]"),
        (lambda e: None, "failed", "returned no tensor"),
        (lambda e: e.detach().mean((2, 3)), "failed", "no gradient"),
        (lambda e: (-1 - e.abs()).sqrt().mean((2, 3)), "failed", "NaN for a finite prediction"),
        (lambda e: (0 * e).sqrt().mean((2, 3)), "failed", "training diverged"),
        (lambda e: {}["missing"], "failed", "KeyError: 'missing' (in <lambda>, test_own_losses.py"),
        (decline, "skipped", "needs a source term"),
    ],
)
def test_a_fault_names_the_loss(tmp_path, compute, status, reason):
    @dataclass(frozen=True, kw_only=True)
    class Faulty(TrainingLoss):
        def per_batch(self, prediction, samples, family):
            return compute(prediction - samples.y)

    (record,) = cells(tmp_path, Faulty)
    assert record.status == status
    assert 'the loss "faulty"' in record.reason and reason in record.reason


def test_an_unknown_name_or_setting_is_bad_input(tmp_path):
    with pytest.raises(
        InputError, match=r'training\.loss: no loss is named "pinbal"\. Did you mean'
    ):
        cells(tmp_path, "pinbal")
    with pytest.raises(InputError, match=r"training.loss.settings.levl: unknown key"):
        cells(tmp_path, {"name": "pinball", "settings": {"levl": 1}})
    with pytest.raises(InputError, match='no optimizer is named "sgd"'):
        _ = Recipe(optimizer="sgd").optimizer.component


def test_losses_and_their_settings_can_be_swept_and_searched(tmp_path):
    losses = ["mse", *({"name": "pinball", "settings": {"level": q}} for q in (0.2, 0.8))]
    swept = cells(tmp_path, "rel_l2", MNO | {"training": {"loss": losses}})
    assert [record.settings["training"]["loss"] for record in swept] == losses
    assert len({record.metrics["rel_l2"] for record in swept}) == 3
    levels = cells(
        tmp_path,
        "rel_l2",
        MNO
        | {"training": {"loss": "pinball"}, "sweep": {"training.loss.settings.level": [0.2, 0.8]}},
    )
    assert [record.model_id for record in levels] == [record.model_id for record in swept[1:]]

    (searched,) = cells(tmp_path, "mse", MNO | {"search": {"training.loss": losses[1:]}}, trials=2)
    data = mnobench.dataset({"name": "green", **SMALL})
    inputs, y = data.validation.inputs, data.validation.y
    sizes = y.norm(dim=2).clamp(min=0.05 * data.train.y.norm(dim=2).square().mean().sqrt())
    errors = (mnobench.load_model(record.model_path)(inputs) - y for record in swept[1:])
    least = min((error.norm(dim=2) / sizes).mean().item() for error in errors)
    assert searched.validation == pytest.approx(least, rel=1e-3)  # two settings are two losses


def test_bounds_that_refit_need_the_loss_to_declare_that_it_brings_no_data(tmp_path):
    (table := tmp_path / "table.txt").write_text("0.5")

    @dataclass(frozen=True, kw_only=True)
    class Reading(Pinball):
        def prepared(self, samples, space):
            return Pinball(level=float(table.read_text()))

    @dataclass(frozen=True, kw_only=True)
    class Declared(Pinball):
        from_scratch = True

    def bounds(loss):
        return cells(tmp_path / "out", loss, bounds=["holdout", "pac-bayes"])[0].bounds

    holdout, refit = bounds(Reading)
    assert "made without the held-out samples" in holdout.assumptions[-1]
    assert 'the loss "reading"' in refit.reason and "`from_scratch = True`" in refit.reason
    holdout, refit = bounds(Declared)
    assert refit.status == "ok" and "loads" not in str(holdout.assumptions)


PLUGIN = """
from dataclasses import dataclass
import torch
from mnobench.api import Optimizer, TrainingLoss

@dataclass(frozen=True, kw_only=True)
class Power(TrainingLoss):
    weight: float = 1.0
    def per_batch(self, prediction, samples, family):
        return self.weight * (prediction - samples.y).abs().pow(POWER).mean((2, 3))

@dataclass(frozen=True, kw_only=True)
class Descent(Optimizer):
    momentum: float = 0.0
    def build(self, parameters, recipe):
        return torch.optim.SGD(parameters, lr=RATE, momentum=self.momentum)
"""


def test_a_file_runs_in_a_worker_and_an_edit_gives_another_model(tmp_path, cli):
    training = {
        "steps": 5,
        "loss": {"name": "power", "settings": {"weight": 2}},
        "optimizer": {"name": "descent", "settings": {"momentum": 0.5}},
    }
    suite = small_suite(plugins=["own.py"], models=[MNO], bounds=[], training=training)
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    records = []
    for i, (power, rate) in enumerate([("1", "0.1"), ("2", "0.1"), ("2", "0.2")]):
        (tmp_path / "own.py").write_text(PLUGIN.replace("POWER", power).replace("RATE", rate))
        records += run(tmp_path / "suite.yaml", tmp_path / str(i), workers=int(not i))
    assert len({record.metrics["rel_l2"] for record in records}) == 3
    assert "the loss power" in by_model(records[:2])[0].differs_in
    assert "the optimizer descent" in by_model(records[1:])[0].differs_in

    (tmp_path / "own.py").unlink()
    validation = mnobench.dataset(suite["datasets"][0]).validation
    error = mnobench.load_model(records[0].model_path)(validation.inputs) - validation.y
    assert 2 * error.abs().mean().item() == pytest.approx(records[0].validation, rel=1e-4)
    status, methods, _ = cli("report", tmp_path / "0", "--methods")
    assert status == 0 and "descent" in methods and "power" in methods
