"""Cards with `context`: alpha is hidden, and examples tell the operator."""

import json
from dataclasses import dataclass, fields, replace

import numpy as np
import pytest
import torch

import mnobench
from mnobench import InputError
from mnobench.api import Recipe
from mnobench.api.data import select
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.trainer import Trainer
from mnobench_models.examples import ExampleRegression, InContext
from mnobench_models.mno import MNO
from support import ARCHITECTURES, SMALL, narrow, run

QUICK = {"steps": 8, "batch": 16, "checks": 1}
SPLITS = ("train", "validation", "holdout", "test")


def gains(folder, **keys):
    """A file with y = gain * u, for 80 gains with 8 functions each."""
    rng = np.random.default_rng(0)
    gain, u = rng.uniform(0.5, 2, 80), rng.normal(size=(80, 8, 3)) @ rng.normal(size=(3, 8))
    x = np.linspace(0, 1, 8)[:, None]
    np.savez(folder / "d.npz", alpha=gain[:, None], u=u, y=gain[:, None, None] * u, x=x)
    return {
        "name": "d",
        "family": "file",
        "settings": {"path": folder / "d.npz", "independent": True},
        **keys,
    }


def rows(u):
    return {row.numpy().tobytes() for row in u.flatten(0, 1)}


@pytest.mark.parametrize("keys", [{}, {"n_u": 2, "n_u_test": 1}, {"n_x": 3, "points": "iid"}])
def test_examples_are_of_the_same_operator_and_never_scored(tmp_path, keys):
    data = mnobench.dataset(gains(tmp_path, context=3, **keys))
    for samples in map(data.samples, SPLITS):
        inputs = samples.inputs
        assert inputs.example_u.shape[1:] == inputs.example_y.shape[1:] == (3, 8, 1)
        assert not rows(inputs.example_u) & rows(inputs.u)
        nodes = (inputs.x * 7).round().long().expand(*samples.y.shape)
        ratios = inputs.example_y / inputs.example_u, samples.y / inputs.u.take_along_dim(nodes, 2)
        assert torch.cat([r.flatten(1) for r in ratios], 1).std(1).max() < 1e-5


@pytest.mark.parametrize("name", ["heat-burgers", "pde-mix"])
def test_nothing_but_the_examples_tells_a_model_the_operator(tmp_path, name):
    """Cards with other operators give a model just the same, apart from the examples' targets."""
    other = (
        {"nu": [0.2, 0.3], "burgers_share": 1}
        if name == "heat-burgers"
        else {"equations": ["heat"]}
    )
    sizes = {"n_alpha": 3, "n_u": 2, "n_test": 3, "context": 2}
    first, second = (mnobench.dataset({"name": name, **sizes, "settings": s}) for s in ({}, other))
    assert first.problem.encode()[0]["alpha"] == second.problem.encode()[0]["alpha"]
    assert (first.problem.vocabulary, first.problem.groups) == (None, None)
    for split in ("train", "test"):
        ours, theirs = first.samples(split).inputs, second.samples(split).inputs
        for field in fields(ours):
            pair = [getattr(inputs, field.name) for inputs in (ours, theirs)]
            same = pair == [None, None] if pair[0] is None else torch.equal(*pair)
            assert same == (field.name != "example_y"), field.name


def test_examples_have_the_cards_noise_and_the_test_targets_do_not(tmp_path):
    clean, noisy = (
        mnobench.dataset(gains(tmp_path, context=3, noise=n)).samples("test") for n in (0, 0.1)
    )
    assert torch.equal(clean.y, noisy.y)
    assert (noisy.inputs.example_y - clean.inputs.example_y).std().item() == pytest.approx(
        0.1, rel=0.2
    )


def test_in_training_a_target_is_never_among_its_own_examples(tmp_path):
    data = mnobench.dataset(gains(tmp_path, context=3))
    keys = {"samples": data.train, "validation": data.validation, "seed": 0, "device": "cpu"}
    outer = Trainer(problem=data.problem, recipe=Recipe(), **keys)
    trainer, sizes = Assembly(MNO(), data.problem).build().trainer(outer), set()
    assert trainer.samples.y.shape[1] == 8
    torch.manual_seed(0)
    for _ in range(200):
        batch = trainer.redraw(select(trainer.samples, slice(3, 9), slice(1, 6)))
        assert not rows(batch.inputs.example_u) & rows(batch.inputs.u)
        sizes.add(batch.inputs.example_u.shape[1])
    assert sizes == {1, 2, 3}
    ratios = batch.inputs.example_y / batch.inputs.example_u
    torch.testing.assert_close(ratios[:, 0, 0], (batch.y / batch.inputs.u)[:, 0, 0])


def test_models_that_read_examples_learn_the_operator_and_blind_ones_cannot(tmp_path):
    models = [
        {"name": "mno", "settings": {"width": 16, "depth": 0}},
        {"name": "example-regression", "settings": {"width": 16, "depth": 0, "P": 2, "terms": 8}},
        {"name": "in-context", "settings": {"width": 16}},
        {"name": "deeponet-blind", "settings": {"width": 16}},
        "kernel",
    ]
    entry, training = gains(tmp_path, context=3), {"steps": 120, "batch": 64, "checks": 2}
    suite = {
        "datasets": [entry],
        "models": models,
        "training": training,
        "bounds": ["holdout", "covering"],
    }
    records = {record.model: record for record in run(suite, tmp_path / "out")}
    blind = records.pop("deeponet-blind")
    assert blind.metrics["rel_l2"] > 0.2
    assert [shot.metrics for shot in blind.shots] == [blind.metrics] * 3
    test = mnobench.dataset(entry).samples("test")
    for name, record in records.items():
        assert record.metrics["rel_l2"] < blind.metrics["rel_l2"] / 2, name
        assert record.certificate and "depends on examples" in record.bounds[1].reason
        saved = mnobench.load_model(record.model_path)
        examples = test.inputs.example_u[:, :2].numpy(), test.inputs.example_y[:, :2].numpy()
        with pytest.warns(UserWarning, match="for 3 examples, not 2"):
            prediction = saved.predict(u=test.inputs.u.numpy(), examples=examples)
        error = ((prediction - test.y).norm(dim=2) / test.y.norm(dim=2)).mean().item()
        assert (record.shots[1].examples, record.shots[1].metrics["rel_l2"]) == (
            2,
            pytest.approx(error, rel=1e-3),
        )
    saved = mnobench.load_model(records["mno"].model_path)
    assert records["mno"].parameters == sum(p.numel() for p in saved.model.parameters())
    assert (
        records["mno"].parameters
        > MNO(width=16, depth=0).build(mnobench.dataset(gains(tmp_path)).problem).count_parameters()
        + 4096
    )
    for wrong, message in (
        ({}, "needs a pair"),
        ({"examples": examples, "alpha": [1.0]}, "hides it"),
    ):
        with pytest.raises(InputError, match=message):
            saved.predict(u=test.inputs.u, **wrong)


@pytest.mark.parametrize(
    "architecture", [MNO(width=8), InContext(width=8), ExampleRegression(width=8)]
)
def test_a_prediction_depends_on_its_examples_as_a_set_and_on_no_other_function(
    tmp_path, architecture
):
    data = mnobench.dataset(gains(tmp_path, context=3))
    torch.manual_seed(0)
    model, inputs = Assembly(architecture, data.problem).build(data.train), data.train.inputs[:4]
    # In float64, since the regression of an untrained model magnifies rounding.
    names = ("alpha", "u", "x", "example_u", "example_y")
    inputs = replace(inputs, **{name: getattr(inputs, name).double() for name in names})
    whole = model.double()(inputs)
    flipped = replace(
        inputs, example_u=inputs.example_u.flip(1), example_y=inputs.example_y.flip(1)
    )
    close = {"atol": 1e-6, "rtol": 1e-6}
    torch.testing.assert_close(model(flipped), whole, **close)
    torch.testing.assert_close(model(inputs[2:3].functions(slice(1, 2))), whole[2:3, 1:2], **close)
    assert not torch.equal(model(replace(inputs, example_y=-inputs.example_y)), whole)


def test_the_regression_is_ridge_regression(tmp_path):
    data = mnobench.dataset(gains(tmp_path, context=3))
    torch.manual_seed(0)
    model, inputs = (
        ExampleRegression(width=8, P=2, terms=4).build(data.problem),
        data.train.inputs[:1],
    )
    basis = model.basis(inputs)[0, 0].double()

    def operators(u):
        return model.branch(u[0, :, :, 0]).view(-1, 3, 4).double() @ basis.T

    shown, y = operators(inputs.example_u), inputs.example_y.flatten().double()
    design = shown[:, 1:].mT.flatten(0, 1)
    ridge = 8 * model.log_ridge.exp().diag()
    z = torch.linalg.solve(design.T @ design + ridge, design.T @ (y - shown[:, 0].flatten()))
    expected = operators(inputs.u)[:, 0] + z @ operators(inputs.u)[:, 1:]
    torch.testing.assert_close(model(inputs)[0, :, :, 0].double(), expected, atol=2e-3, rtol=2e-3)


@pytest.fixture(scope="module")
def every_architecture(tmp_path_factory):
    """The records on y = gain * u, where u has one shape, so that a few steps learn it."""
    folder, rng = tmp_path_factory.mktemp("every"), np.random.default_rng(0)
    entry, x = gains(folder, context=2), np.linspace(0, 1, 8)[:, None]
    gain, u = rng.uniform(0.3, 2, (80, 1)), rng.uniform(0.7, 1.3, (80, 8, 1)) * (1 + x.T)
    np.savez(folder / "d.npz", alpha=gain, u=u, y=gain[..., None] * u, x=x)
    suite = {"datasets": [entry], "models": [*map(narrow, ARCHITECTURES)], "bounds": []}
    records = run(suite | {"training": QUICK | {"steps": 40, "lr": 0.02}}, folder, cache=False)
    return {record.model: record for record in records}


@pytest.mark.parametrize("model", ARCHITECTURES)
def test_architectures_enter_unchanged(every_architecture, model):
    """Without the examples, no guess of the gain has a mean error much below 0.45."""
    record = every_architecture[model]
    assert (record.status, len(record.shots)) == ("ok", 2), record.reason
    is_blind = ARCHITECTURES[model].operator_from == "neither"
    assert record.metrics["rel_l2"] > 0.4 if is_blind else record.metrics["rel_l2"] < 0.35


def test_the_worst_operator_is_still_one_operator(tmp_path):
    entry = {"name": "green", **SMALL, "n_u_test": 1}
    suite = {"models": ["mean"], "metrics": ["worst_operator"], "bounds": []}
    told, hidden = run(
        suite | {"datasets": [entry, entry | {"name": "h", "card": "green", "context": 0}]},
        tmp_path,
    )
    assert hidden.metrics == told.metrics and hidden.dataset_id != told.dataset_id


@pytest.mark.parametrize("model", ["resnet", "example-regression"])
def test_a_rollout_with_examples(tmp_path, model):
    sizes = {"n_alpha": 6, "n_validation": 2, "n_holdout": 4, "n_test": 2}
    entry = {
        "name": "dynamics",
        **sizes,
        "context": 2,
        "rollout": {"horizon": 6, "training_horizon": 4},
    }
    suite = {"datasets": [entry], "models": [model], "training": QUICK | {"unroll": 2}}
    (record,) = run(suite | {"bounds": ["holdout"]}, tmp_path)
    test = mnobench.dataset(entry).samples("test")
    examples = test.inputs.example_u, test.inputs.example_y
    frames = mnobench.load_model(record.model_path).rollout(u=test.inputs.u, examples=examples)
    error = (frames.flatten(2, 3) - test.y).norm(dim=2) / test.y.norm(dim=2)
    assert record.certificate.measured == pytest.approx(error.clamp(max=1).mean().item(), rel=1e-4)


def test_an_export_has_the_examples_and_no_alpha(tmp_path, cli):
    (tmp_path / "c.yaml").write_text(json.dumps(gains(tmp_path, context=3), default=str))
    assert cli("data", "export", "c.yaml", "e.npz", "--inputs-only")[0] == 0
    with np.load(tmp_path / "e.npz") as file:
        assert file["test/alpha"].size == 0
        gain = (file["test/example_y"] / file["test/example_u"])[:, :1, :1]
        np.savez(
            tmp_path / "p.npz", mnobench=file["mnobench"], **{"test/y": 1.1 * gain * file["test/u"]}
        )
    assert cli("score", "c.yaml", "p.npz", "--name", "p", "--out", "out")[0] == 0
    assert mnobench.load(tmp_path / "out").rel_l2[0] == pytest.approx(0.1, rel=1e-3)


def test_what_cannot_have_examples_is_refused_before_training(tmp_path):
    by_function = gains(tmp_path, context=2)
    by_function["settings"]["split"] = "function"
    for entry, message in (
        (gains(tmp_path, context=8), "need 9 for each operator, and there are 8"),
        (by_function, "split by operator"),
        ({"name": "shape-poisson", "context": 2}, "same nodes"),
        ({"name": "green", "context": 2, "test_grids": [9]}, "its own grid"),
    ):
        with pytest.raises(InputError, match=message):
            run({"datasets": [entry], "models": ["mno"]}, tmp_path / "out")


def test_bounds_on_the_weights_alone_apply_and_those_on_a_structure_decline(tmp_path):
    suite = {
        "datasets": [gains(tmp_path, context=3)],
        "models": [MNO(width=8, P=2, H=2)],
        "training": {"steps": 9, "quantise": True},
        "bounds": ["pac-bayes", "compression", "covering"],
    }
    (record,) = run(suite, tmp_path)
    assert [bound.status for bound in record.bounds] == ["ok", "ok", "skipped"]


def test_a_fit_of_its_own_gets_finished_codes_unless_it_says_that_it_reads_no_samples(tmp_path):
    seen = {}

    @dataclass(frozen=True, kw_only=True)
    class Reading(MNO):
        def fit(self, model, training):
            seen[type(self).__name__] = training.samples.inputs, training.session.steps
            training.minimize(model)

    @dataclass(frozen=True, kw_only=True)
    class Passing(Reading):
        reads_samples = False

        def fit(self, model, training):
            super().fit(model, training)

    @dataclass(frozen=True, kw_only=True)
    class Mistaken(MNO):
        reads_samples = False

        def fit(self, model, training):
            training.minimize(model, objective=lambda batch: model(batch.inputs).sum())

    classes = {"reading": Reading, "passing": Passing, "mistaken": Mistaken}
    suite = {"datasets": [gains(tmp_path, context=3)], "models": ["mno", *classes], "bounds": []}
    usual, reading, passing, mistaken = run(
        suite | {"training": QUICK}, tmp_path / "out", classes=classes
    )
    inputs, steps = seen["Reading"]
    assert (steps, reading.steps) == (8, 16)
    assert inputs.example_u is None and len(inputs.alpha.unique(dim=0)) == len(inputs)
    inputs, steps = seen["Passing"]
    assert (steps, passing.steps, inputs.alpha.numel()) == (0, 8, 0)
    assert passing.metrics == usual.metrics
    assert mistaken.status == "failed" and "reads_samples" in mistaken.reason
