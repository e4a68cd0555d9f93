"""Occam's bound uses a prefix code of exactly the scored model, and needs that code's length."""

import itertools
import math
import random
from dataclasses import dataclass
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr
from torch import nn

import mnobench
from mnobench.api import (
    Architecture,
    Features,
    GeneratedFamily,
    Model,
    Problem,
    Range,
    Space,
    Streams,
)
from mnobench.api.structures.quantised import Quantised, find_grid, step_of
from mnobench.registry import Registry
from mnobench.scoring.trial import BoundView
from mnobench.suite.plan import make_plan
from mnobench_bounds.coding.arithmetic import Reader, Writer
from mnobench_bounds.coding.integers import IntegerCode
from mnobench_bounds.coding.weights import decode, encode
from mnobench_bounds.compression import Compression
from mnobench_bounds.formulas.means import kl_inverse
from mnobench_models.mno import MNO
from support import NETWORKS, SMALL, narrow, run, small_suite

TINY = MNO(width=8, P=2, H=2)
QUANTISE = {"steps": 30, "quantise": True}


def written(*matrices):
    code = IntegerCode(writer := Writer())
    for rows in matrices:
        code.matrix(rows)
    return writer.finish()


def matrices(integers):
    return st.integers(1, 5).flatmap(
        lambda width: st.lists(st.lists(integers, min_size=width, max_size=width), min_size=1)
    )


@given(
    st.lists(matrices(st.integers(-2, 2) | st.integers(-(2**20), 2**20)), min_size=1, max_size=3),
    st.lists(st.integers(0, 1)) | st.just([1] * 99),
)
def test_integers_come_back_whatever_bits_follow(given_matrices, after):
    code = IntegerCode(Reader([*written(*given_matrices), *after]))
    for rows in given_matrices:
        assert code.matrix([[0] * len(rows[0])] * len(rows)) == rows


def test_no_message_begins_another_and_kraft_holds():
    squares = itertools.product(range(-3, 4), repeat=4)
    messages = sorted(written([[a, b], [c, d]]) for a, b, c, d in squares)
    assert not any(second.startswith(first) for first, second in itertools.pairwise(messages))
    assert sum(2.0 ** -len(message) for message in messages) <= 1


@pytest.mark.parametrize("spread", [0.3, 2, 40])
def test_the_length_is_near_the_entropy_and_unused_rows_are_nearly_free(spread):
    torch.manual_seed(0)
    integers = (spread * torch.randn(64, 64)).round().long()
    edges = torch.special.ndtr((torch.arange(-400, 401).double() + 0.5) / spread)
    entropy = torch.special.entr(edges.diff()).sum().item() * integers.numel() / math.log(2)
    assert 0.97 * entropy < (bits := len(written(integers.tolist()))) < 1.1 * entropy
    padded = torch.cat([integers, 0 * integers])[torch.randperm(128)]
    assert len(written(padded.tolist())) < bits + 0.5 * integers.numel()


@given(st.integers(-100, 40), st.lists(st.integers(-2048, 2048), min_size=1, max_size=9))
def test_a_grid_is_found_from_its_weights(level, integers):
    weights = torch.tensor(integers).float() * step_of(level)
    found, own = find_grid(weights)
    assert torch.equal(own * step_of(found), weights)
    assert own.abs().max() <= max(map(abs, integers))


class Mixed(Model):
    """With complex weights, a batch norm, and random features that stay as the seed made them."""

    def __init__(self, problem):
        super().__init__()
        self.features, self.norm = Features(problem), nn.BatchNorm1d(16)
        self.random = nn.Linear(65, 16).requires_grad_(False)
        self.head = nn.Parameter(0.1 * torch.randn(16, 64, dtype=torch.cfloat))

    def forward(self, inputs):
        hidden = self.norm(self.random(self.features.alpha_u(inputs)).flatten(0, 1))
        values = ((1j * hidden).exp() @ self.head).real
        return self.features.output(values.view(*inputs.u.shape[:2], 64, 1))


@dataclass(frozen=True, kw_only=True)
class Mixer(Architecture):
    from_scratch = True

    def build(self, problem):
        return Mixed(problem)


@pytest.mark.parametrize("n_validation", [16, 4])  # the second leaves scales to the training data
@pytest.mark.parametrize("architecture", [TINY, Mixer()], ids=["mno", "mixed"])
def test_the_bits_alone_rebuild_the_scored_model(tmp_path, architecture, n_validation):
    found = []

    @dataclass(frozen=True, kw_only=True)
    class Spy(Compression):
        def estimate(self, trial):
            found.append(trial.structure(Quantised))
            return super().estimate(trial)

    card = {"name": "green", **SMALL, "n_validation": n_validation}
    keys = {"models": [architecture], "training": QUANTISE, "bounds": [Spy], "seeds": [5]}
    (record,) = run(small_suite(datasets=[card], **keys), tmp_path)
    bits, data = encode(found[0]), mnobench.dataset(card, seed=5)

    torch.manual_seed(5)
    blank = architecture.build(data.problem)
    if n_validation >= 16:
        blank.features.calibrate(data.samples("validation"))
    free = Quantised(
        blank=blank.state_dict(),
        integers={},
        levels={},
        exact={},
        restore=lambda state: architecture.restore(data.problem, state).eval(),
    )
    read = decode([*bits, *random.Random(0).choices([0, 1], k=99)], free)
    inputs = data.samples("test").inputs
    saved = mnobench.load_model(record.model_path, architecture=architecture)
    with torch.no_grad():
        assert torch.equal(read.evaluate(inputs), saved(inputs))
    assert any("scale" in name for name in read.exact) == (n_validation < 16)
    assert "random.weight" not in {*read.exact, *read.integers}
    terms = record.bounds[0].terms
    assert terms.get("nats") == len(bits) * math.log(2) or terms["nats_at_least"] < len(bits)


def test_the_limit_solves_its_equation_and_has_a_column_of_its_own(cli):
    card = {"name": "green", **SMALL, "n_alpha": 4096, "n_u": 1, "noise": 0.01}
    model = {"architecture": TINY, "search": {"training.lr": [1e-2, 2e-2]}}
    keys = {"models": [model, "mean"], "training": QUANTISE | {"steps": 150}, "trials": 2}
    suite = small_suite(datasets=[card], bounds=["holdout", "compression"], **keys)
    record, _ = run(suite, Path("out"))
    bound, saved = record.bounds[1], mnobench.load_model(record.model_path)

    clean = mnobench.dataset(card | {"noise": 0}).samples("train")
    errors = (saved(clean.inputs) - clean.y).norm(dim=(2, 3)) / clean.y.norm(dim=(2, 3))
    train, limit = errors.clamp(max=1).mean().item(), 10**bound.log10_value
    nats = bound.terms["nats"] + math.log(2) + math.log(20)
    assert rel_entr(train, limit) + rel_entr(1 - train, 1 - limit) == pytest.approx(
        nats / 4096, rel=1e-4
    )
    assert (bound.source, bound.holdout_operators, bound.vacuous) == (None, 0, False)
    assert record.certificate.name == "holdout"
    lines = cli("report", "out")[1].splitlines()
    assert "compression" in lines[1].split()[-2:]
    first = next(line for line in lines if line.startswith("1 "))
    assert float(first.split()[-1]) == pytest.approx(limit, abs=1e-3)
    assert "<th>compression (capped)</th>" in cli("report", "out", "--format=html")[1]


def test_a_higher_price_buys_a_shorter_code(tmp_path):
    def nats(compress):
        card = {"name": "green", **SMALL, "n_alpha": 64}
        training = QUANTISE | {"steps": 200, "compress": compress}
        suite = small_suite(datasets=[card], models=[TINY], training=training, bounds="compression")
        return run(suite, tmp_path)[0].bounds[0].terms["nats"]

    assert nats(1.0) < 0.7 * nats(0.01)


@pytest.mark.parametrize("model", ["mean", *NETWORKS])
def test_every_weight_of_the_saved_model_is_on_a_grid(tmp_path, model):
    pytest.importorskip("neuralop")
    training = QUANTISE | {"steps": 5, "lr": 1e-3}
    (record,) = run(
        small_suite(models=[narrow(model, 8)], training=training, bounds="compression"), tmp_path
    )
    assert record.bounds[0].status == "ok"
    stored = safetensors.torch.load_file(record.model_path)
    for name, _ in mnobench.load_model(record.model_path).model.named_parameters():
        assert find_grid(stored[f"state.{name}"]), name


@pytest.mark.parametrize(
    ("model", "training", "reason"),
    [
        ("mno", {"steps": 5}, "quantise: true"),
        ("kernel", QUANTISE, "needs tensors of fixed shapes"),
        (
            dataclass(frozen=True)(type("Loaded", (Mixer,), {"from_scratch": False})),
            QUANTISE,
            "from scratch",
        ),
    ],
)
def test_it_declines_what_it_cannot_pay_for(tmp_path, model, training, reason):
    (record,) = run(small_suite(models=[model], training=training, bounds="compression"), tmp_path)
    assert record.bounds[0].status == "skipped"
    assert reason in record.bounds[0].reason


KEYS, DELTA = 64, 0.1
LABELS = Streams.seeded("labels").uniform(KEYS, low=-1).sign()


@dataclass(frozen=True, kw_only=True)
class Lottery(GeneratedFamily):
    """The target is an independent random sign for each key, so only memorising helps."""

    def problem(self):
        key = Space.vector(Range(name="key", low=0, high=KEYS))
        return Problem(alpha=key, u=Space(), v=Space(sup=1.0))

    def sample_u(self, rng):
        return rng.uniform(1, 1)

    def solve(self, alpha, u, x):
        return LABELS[alpha.float().long().clamp(max=KEYS - 1)][:, None].expand_as(u)


class Table(Model):
    def __init__(self, kind):
        super().__init__()
        if kind == "buffer":
            self.register_buffer("signs", torch.zeros(KEYS, dtype=torch.int8))
        else:
            self.signs = nn.Parameter(torch.zeros(KEYS))

    def forward(self, inputs):
        keys = inputs.alpha.long().clamp(max=KEYS - 1)
        return self.signs[keys].float()[:, None].expand_as(inputs.u)


@dataclass(frozen=True, kw_only=True)
class Memoriser(Architecture):
    from_scratch = True

    kind: str = "parameter"

    def build(self, problem):
        return Table(self.kind)

    def fit(self, model, training):
        keys = training.samples.inputs.alpha.long().clamp(max=KEYS - 1).flatten()
        model.signs.data[keys] = training.samples.y.flatten().to(model.signs.dtype)


@pytest.mark.parametrize("seeds", [15, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["parameter", "buffer"])
def test_a_learner_that_memorises_is_covered_only_by_its_length(trained, kind, seeds):
    suite = small_suite(
        datasets=[{"family": Lottery, **SMALL, "n_alpha": 100, "n_u": 1}],
        models=[Memoriser(kind=kind)],
        training={"quantise": True},
        bounds=[],
    )
    (cell,) = make_plan(suite, Registry.installed()).cells
    failures = failures_without_length = 0
    for seed in range(seeds):
        fitted = trained(cell, seed)
        bound = Compression().estimate(BoundView(fitted, fitted.dataset, DELTA))
        risk = (fitted.model.signs - LABELS).abs().clamp(max=1).mean().item()
        assert bound.log10 < -1e-9
        failures += 10**bound.log10 < risk
        without_length = kl_inverse(bound.terms["train"], -math.log(DELTA) / bound.terms["n"])
        failures_without_length += without_length < risk
    assert failures <= DELTA * seeds
    assert failures_without_length >= 0.9 * seeds
