"""Metrics as a run computes them."""

from dataclasses import dataclass, replace

import pytest
import torch

import mnobench
from mnobench import MnobenchError
from mnobench.api import Axis, Inputs, Metric, Model, Problem, Samples, Space
from mnobench.data.split import SplitData
from mnobench.registry import Registry
from mnobench.scoring.answers import Answers
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.metrics import score
from mnobench.scoring.scorer import Scorer
from mnobench.suite.configure import configure
from mnobench.suite.validation import Place
from mnobench_families.averaging import Nonlocal
from scaled import CARD
from support import run, small_suite

SPACE = Space.on_grid([Axis(name="t"), Axis(periodic=True)], (3, 30), channels=2)


class Echo(Model):
    def forward(self, inputs):
        return inputs.u


@pytest.fixture(scope="module")
def metrics():
    registry = Registry.installed()
    names = [entry.name for entry in registry.entries("metric") if entry.package == "mnobench"]
    keys = {name: {} for name in names} | {"scaled_l1": {"minimum": -9}}
    return {name: configure(registry, "metric", name, keys[name], Place("test")) for name in names}


def scored(metrics, blocks):
    problem = Problem(alpha=Space(channels=1), u=SPACE, v=SPACE)
    pairs = ((block, Fitted(Echo()).predictions(block)) for block in blocks)
    return Scorer(problem, Nonlocal(), metrics).score(pairs)


def samples(alpha, n_u):
    generator = torch.Generator().manual_seed(0)
    u, y = torch.randn(2, len(alpha), n_u, SPACE.size, 2, generator=generator)
    inputs = Inputs(alpha=alpha.float().view(-1, 1, 1), u=u, x=SPACE.points.float()[None, None])
    return Samples(inputs=inputs, y=y, ids=torch.zeros(len(alpha), n_u, dtype=torch.long))


@pytest.mark.parametrize("n_u", [1, 3])
def test_metrics_agree_at_any_batch_size_asked_for_singly_or_together(metrics, n_u):
    data = samples(torch.arange(20), n_u)
    together = scored(list(metrics.values()), [data]).values
    assert set(metrics) - set(together) == {"area_l2", "residual", "conservation"}
    for size in (1, 7, 20):
        singly = {}
        for metric in metrics.values():
            singly |= scored([metric], data.chunks(size)).values
        assert singly == pytest.approx(together, rel=1e-12)


def test_the_worst_operator_is_found_among_rows_of_single_functions(metrics):
    data = samples(torch.tensor([0, 1, 0, 1, 1]), 1)
    factors = torch.tensor([1.9, 1.6, 1.1, 1.6, 1.6]).view(-1, 1, 1, 1)
    data = replace(data, inputs=replace(data.inputs, u=data.y * factors))
    scores = scored([metrics["worst_operator"]], data.chunks(2))
    assert scores.values["worst_operator"] == pytest.approx(0.6)


def test_one_more_pass_over_the_test_scores_every_number_of_examples(metrics, monkeypatch):
    class Counts(Model):
        """Its relative error is 1 / (the number of examples)."""

        def forward(self, inputs):
            factors = inputs.example_y[:, :1, :1, :1] / inputs.example_u[:, :1, :1, :1]
            return factors * inputs.u * (1 + 1 / inputs.example_u.shape[1])

    data, read, blocks = mnobench.dataset(CARD | {"context": 3}), [], SplitData.blocks
    monkeypatch.setattr(SplitData, "blocks", lambda s: read.append(s.request.split) or blocks(s))
    shots = score(Answers(Fitted(Counts())), data, [metrics["rel_l2"]])["shots"]
    errors = {shot["examples"]: shot["metrics"]["rel_l2"] for shot in shots}
    assert errors == pytest.approx({1: 1, 2: 1 / 2, 3: 1 / 3}, rel=1e-5)
    assert read.count("test") == 2


def test_a_prediction_is_never_broadcast_against_its_target(metrics):
    data = samples(torch.arange(2), 1)
    data = replace(data, inputs=replace(data.inputs, u=data.inputs.u[..., :1]))
    with pytest.raises(MnobenchError, match=r"shape \[2, 1, 90, 1\]; expected \[2, 1, 90, 2\]"):
        scored([metrics["mse"]], [data])


def test_a_metric_of_a_whole_batch_is_refused(metrics):
    @dataclass(frozen=True, kw_only=True)
    class Batchwise(Metric):
        def per_function(self, prediction, y, space):
            return (prediction - y).norm()

    part = replace(metrics["mse"], component=Batchwise())
    with pytest.raises(MnobenchError, match="for each operator and function"):
        scored([part], [samples(torch.arange(2), 1)])


@pytest.mark.parametrize("rank_by", ["fourier_high", "fourier", "p95"])
def test_a_suite_selects_metrics_and_ranks_by_one(tmp_path, rank_by):
    suite = small_suite(metrics=["fourier", "rmse"], rank_by=rank_by, bounds=[])
    (record,) = run(suite, tmp_path)
    assert record.rank_by == rank_by and record.metrics[rank_by] > 0
    assert record.metrics["fourier"] ** 2 == pytest.approx(record.metrics["mse"])
    assert {name.partition("_")[0] for name in record.stderr} == {"rel", "mse", "rmse", "fourier"}


@dataclass(frozen=True, kw_only=True)
class Stray(Metric):
    """How far the targets are from the family's law y = alpha u, and from its nodes."""

    def per_batch(self, prediction, samples, family):
        inputs = samples.inputs
        law = (samples.y - inputs.alpha[:, None] * inputs.u).abs().amax((2, 3))
        samples.inputs.u.zero_()  # which must reach no other metric
        return law + abs(family.problem().v.size - prediction.shape[2]) + 1


def test_a_metric_can_read_the_inputs_and_the_family(tmp_path):
    twice = [{"metric": Stray, "name": name} for name in "ab"]
    (record,) = run(small_suite(datasets=[CARD], metrics=twice, bounds=[]), tmp_path)
    assert [record.metrics[name] for name in "ab"] == pytest.approx([1, 1], abs=1e-5)
