"""A model that is brought as a Python function."""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import mnobench
from mnobench import InputError
from mnobench.api import Inputs, Metric
from mnobench.results.store import read_folders
from scaled import CARD, solver
from support import SMALL, small_suite


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def near(inputs):
    return 1.02 * solver(inputs)


def record(predict, card=CARD, **keys):
    mnobench.evaluate(predict, card, **{"name": "mine", "out": "out"} | keys)
    return read_folders([Path("out")])[-1]


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y,
        lambda y: y.double().numpy(),
        lambda y: np.asfortranarray(y.numpy().astype(">f4")),
        lambda y: y.unflatten(2, (3, 4)),
        lambda y: y.squeeze(),
    ],
)
def test_a_known_solver_times_1_02_scores_0_02(form):
    row = mnobench.evaluate(lambda inputs: form(near(inputs)), CARD, name="mine").iloc[0]
    assert [row.rel_l2, row.ood_rel_l2] == pytest.approx([0.02, 0.02], rel=1e-4)
    assert 0.02 < row.certified < 0.05
    (bound,) = row.bounds
    assert bound["holdout_operators"] == 300
    assert "the model was made and chosen without the held-out samples" in bound["assumptions"]
    assert (row.brought, row.parameters, row.fit_seconds, row.model_path) == (
        True,
        None,
        None,
        None,
    )
    assert mnobench.load("results/mine").equals(row.to_frame().T.infer_objects())


def test_a_built_in_model_scores_the_same_in_three_ways(cli):
    card = {"card": "green", **SMALL}
    suite = small_suite(models=["mno"], seeds=[3], bounds=["holdout"], metrics=["max_error"])
    ran = mnobench.run(suite, out="out", workers=0).iloc[0]
    saved = mnobench.load_model(ran.model_path)
    assert isinstance(saved, mnobench.SavedModel)
    mnobench.evaluate(saved, card, name="function", out="out", seed=3, metrics="max_error")

    options = [f"--set={key}={size}" for key, size in SMALL.items()] + ["--seed", 3]
    assert cli("data", "export", "green", "in.npz", "--inputs-only", *options)[0] == 0
    file = dict(np.load("in.npz"))
    for split in ("test", "holdout", "ood"):
        file[f"{split}/y"] = saved.predict(u=file[f"{split}/u"], alpha=file[f"{split}/alpha"])
    np.savez("file.npz", **file)
    assert cli("score", "green", "file.npz", "--out=out", "--metric=max_error", *options)[0] == 0

    cells = mnobench.load("out")
    assert (list(cells.model), set(cells.dataset)) == (["mno", "file", "function"], {"green"})
    for name in ("rel_l2", "mse", "max_error", "ood_rel_l2", "certified"):
        assert list(cells[name]) == pytest.approx([ran[name]] * 3, rel=1e-5)
    table = cli("report", "out")[1]
    assert table.count("16 operators x 4 functions") == 1
    assert table.count("unknown  unknown") == 2
    assert "brought from outside" in table
    status, text, _ = cli("compare", "out", "--baseline", "mno", "--candidate", "file")
    assert status == 0
    assert "file was brought from outside" in text
    assert "the number of parameters is unknown" in " ".join(text.split())


@pytest.mark.parametrize("form", ["table", "markdown", "latex", "html", "csv", "json"])
def test_every_report_marks_the_row_and_shows_no_zero_for_its_size(cli, form):
    record(near, name="a_b", fit_seconds=12.5)
    status, text, _ = cli("report", "out", "--format", form)
    assert status == 0
    text = text.rpartition("<body>")[2]  # without the page's chart library
    assert "12.5" in text
    if form == "json":
        assert [(r["brought"], r["parameters"]) for r in json.loads(text)] == [(True, None)]
    else:
        assert "brought" in text
        assert "unknown" in text or form == "csv"


def test_it_gets_only_inputs_and_what_it_does_to_them_changes_no_score():
    buffers = {}

    def careless(inputs):
        assert type(inputs) is Inputs
        assert "y" not in [field.name for field in fields(inputs)]
        result = buffers.setdefault(inputs.u.shape, torch.empty_like(inputs.u))
        result.copy_(near(inputs))
        inputs.u.zero_()
        return result

    found = record(careless)
    assert found.metrics["rel_l2"] == pytest.approx(0.02, rel=1e-4)
    assert not found.warnings


def test_a_module_is_scored_in_evaluation_mode_and_gets_its_modes_back():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.dropout, self.frozen = nn.Dropout(0.5), nn.Dropout(0.5).eval()

        def forward(self, inputs):
            return self.dropout(near(inputs))

    net = Net()
    for predict in (net, net.forward):
        assert record(predict).metrics["rel_l2"] == pytest.approx(0.02, rel=1e-4)
        assert [module.training for module in net.modules()] == [True, True, False]
    assert "differ from call to call" in record(lambda inputs: net(inputs)).warnings[0]


def test_a_function_that_looks_across_its_batch_gets_no_certificate():
    found = record(lambda inputs: near(inputs) - inputs.u.mean(0))
    assert found.certificate is None
    assert "other samples of their batch" in found.bounds[0].reason


def test_metrics_and_bounds_are_those_of_a_suite():
    @dataclass(frozen=True, kw_only=True)
    class Ratio(Metric):
        def per_function(self, prediction, y, space):
            return (prediction / y).mean((2, 3))

    kl = {"name": "kl", "bound": "holdout", "settings": {"method": "kl", "n_alpha": 1000}}
    bounds = [kl, "covering", "pac-bayes", "spectral"]
    found = record(near, metrics=[Ratio], rank_by="ratio", bounds=bounds, delta=0.01)
    assert found.metrics["ratio"] == pytest.approx(1.02)
    first, *others = found.bounds
    mean, limit = first.terms["mean"], 10**first.log10_value
    divergence = mean * np.log(mean / limit) + (1 - mean) * np.log((1 - mean) / (1 - limit))
    assert divergence == pytest.approx(np.log(100) / 1000, rel=1e-3)
    assert all(b.status == "skipped" and "brought from outside" in b.reason for b in others)


def test_seeds_under_one_name_make_one_row(cli):
    for seed in (0, 1):
        mnobench.evaluate(near, mnobench.dataset(CARD, seed), out="out")
    table = cli("report", "out")[1]
    assert "scaled: 2 seeds" in table
    assert table.count("* near") == 1


def test_a_nan_is_refused_with_its_sample():
    spoilt = mnobench.dataset(CARD).split("holdout").read().inputs.u[123, 0]

    def predict(inputs):
        return near(inputs).masked_fill(inputs.u == spoilt, torch.nan)

    with pytest.raises(InputError, match=r"NaN or infinity for the sample \[123, 0\] of holdout"):
        record(predict)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("predict", "keys", "message"),
    [
        (lambda i: near(i).mT, {}, r"expected shape \[\d+, 2, 12, 2\], got \[\d+, 2, 2, 12\]"),
        (lambda i: near(i)[:1], {}, "expected shape"),
        (lambda i: (near(i), 0), {}, "expected a tensor or an array, got tuple"),
        (lambda i: None, {}, "expected a tensor or an array, got NoneType"),
        (lambda i: near(i) * 1j, {}, "expected real numbers"),
        (lambda i: near(i).numpy().astype(str), {}, "expected real numbers"),
        ("mno", {}, "predict: expected a function"),
        (near, {"card": 3}, "card: expected a name"),
        (near, {"card": CARD | {"n_alpha": [4, 8]}}, "is a sweep"),
        (near, {"name": ""}, "name: expected a name"),
        (near, {"parameters": -1}, "parameters: expected"),
        (near, {"fit_seconds": float("nan")}, "fit_seconds: expected"),
        (near, {"seed": -1}, "seed: expected"),
        (near, {"metrics": ["rel_l3"]}, "Did you mean"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_record(predict, keys, message):
    with pytest.raises(InputError, match=message):
        record(predict, **keys)
    assert not Path("out").exists()


def test_a_program_that_read_the_hold_out_is_certified_on_another():
    data, asked = mnobench.dataset(CARD), []
    known = data.samples("holdout").inputs.u

    def predict(inputs):
        asked.append(inputs.u)
        return near(inputs)

    assert record(predict, data).certificate.holdout_operators >= len(known)
    assert not any(torch.isin(u, known).all(2).any() for u in asked)
    with pytest.raises(InputError, match="the data set has the seed 0, got 1"):
        record(near, data, seed=1)


def test_a_card_of_files_is_scored_like_any_other():
    rng = np.random.default_rng(0)
    alpha, u = rng.uniform(1, 2, (200, 1)), rng.normal(size=(200, 2, 8))
    np.savez("own.npz", alpha=alpha, u=u, x=np.linspace(0, 1, 8), y=alpha[..., None] * u)
    data = mnobench.dataset(
        {"family": "file", "settings": {"path": "own.npz", "independent": True}}
    )
    data.samples("train")
    assert record(near, data).certificate.measured == pytest.approx(0.02, rel=1e-4)
    np.savez("own.npz", alpha=alpha, u=u, x=np.linspace(0, 1, 8), y=u)
    with pytest.raises(InputError, match=r"own.npz: it changed"):
        record(near, data)


def test_a_model_that_reads_its_batch_is_scored_on_one_function_at_a_time():
    def centred(inputs):  # exact for a large batch, and 0 for a function alone
        return near(inputs) - near(inputs).mean((0, 1), keepdim=True)

    found = record(centred)
    assert found.metrics["rel_l2"] == pytest.approx(1) and found.certificate is None
