"""A fit that is stopped carries on to the very weights of one that was not."""

import itertools
import signal
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from torch import nn

from mnobench.api import Architecture, Features, Model
from mnobench.fitting.loop import Loop
from mnobench.storage.states import decode_state, encode_state, is_plain
from support import run, small_suite


class Net(Model):
    def __init__(self, problem):
        super().__init__()
        self.features, self.calls = Features(problem), 0
        self.layers = nn.Sequential(
            nn.Linear(65, 12), nn.BatchNorm1d(12), nn.Dropout(0.3), nn.Tanh(), nn.Linear(12, 64)
        )
        self.twist = nn.Parameter(torch.ones(8, 8, dtype=torch.cfloat))

    def forward(self, inputs):
        rows = self.features.alpha_u(inputs)
        values = self.layers(rows.flatten(0, 1)) * self.twist.flatten().abs()
        if self.training:
            self.calls += 1
            values = values + np.random.normal() / (9 + self.calls)
        return self.features.output(values.view(*rows.shape[:2], 64, 1))


@dataclass(frozen=True, kw_only=True)
class Plain(Architecture):
    def build(self, problem):
        return Net(problem)


class Average:
    def __init__(self, model):
        self.model, self.copy, self.count = model, deepcopy(model), 0

    def update(self):
        self.count += 1
        for mean, now in zip(self.copy.parameters(), self.model.parameters(), strict=True):
            mean.data += (now - mean) / self.count


@dataclass(frozen=True, kw_only=True)
class Staged(Plain):
    """Three calls, with state in every place where a researcher might keep it."""

    def fit(self, model, training):
        weight, seen, last, average = 0.0, [], None, Average(model)
        own, rng = torch.Generator().manual_seed(1), np.random.default_rng(2)

        def penalty():
            nonlocal weight, last
            weight += 1e-3 * rng.uniform()
            seen.append(torch.rand((), generator=own))
            earlier, last = last, model.twist.detach().abs().clone()
            pull = 0 if earlier is None else (model.twist.abs() - earlier).square().sum()
            return weight * sum(seen) * model.layers[0].weight.square().mean() + pull

        training.minimize(model, penalty=penalty)
        model.layers[0].weight.data += 0.01 * torch.randn(12, 65)
        model.layers[4].requires_grad_(False)
        half = replace(training, samples=training.samples[:8])
        half.minimize(model, penalty=penalty, after_step=average.update)
        training.minimize(model, after_step=average.update)
        for now, mean in zip(model.parameters(), average.copy.parameters(), strict=True):
            now.data.copy_(mean)


@pytest.fixture
def steps(monkeypatch):
    """Counts the steps that are taken, and presses Ctrl-C during those in `stops`."""
    step, usual = Loop.step, signal.signal(signal.SIGINT, signal.default_int_handler)

    def counted(loop):
        counted.taken += 1
        if counted.taken in counted.stops:
            signal.raise_signal(signal.SIGINT)
        return step(loop)

    counted.taken, counted.stops = 0, ()
    monkeypatch.setattr(Loop, "step", counted)
    yield counted
    signal.signal(signal.SIGINT, usual)


def suite_of(model, *, trials=1, **recipe):
    training = {"steps": 20, "batch": 16, "checks": 4, **recipe}
    return small_suite(models=[model], bounds=[], trials=trials, training=training)


def outcome(record):
    weights = safetensors.torch.load_file(record.model_path)
    curve = [(point["step"], point["train"], point["validation"]) for point in record.history]
    return {name: t.numpy().tobytes() for name, t in weights.items()}, curve, record.metrics


def stopped(suite, out, steps, *stops):
    steps.taken, steps.stops = 0, stops
    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            run(suite, out)


@pytest.mark.parametrize(
    ("suite", "stops", "total"),
    [
        (suite_of("mno", batch_n_x=16, steps=40), (1, 14, 40), 40),
        (suite_of("deep-vvrkhs"), (7,), 20),
        (suite_of(Plain, quantise=True), (3, 14, 17), 20),
        (suite_of(Plain, optimizer="adamw", schedule="cosine", clip=0.1), (5, 6), 20),
        (suite_of(Staged), (1, 13, 20, 21, 37, 52), 60),
        (suite_of(Plain, trials=3), (9, 31, 44), 60),
    ],
)
def test_it_ends_bit_for_bit_alike_and_repeats_no_step(
    tmp_path, cache_folder, steps, caplog, suite, stops, total
):
    (whole,) = run(suite, tmp_path / "whole", cache=False)
    assert (whole.status, steps.taken) == ("ok", total)
    stopped(suite, tmp_path, steps, *stops)
    files = list(cache_folder.glob("checkpoints/*"))
    assert files
    assert all(safetensors.torch.load(file.read_bytes()[4:]) for file in files)

    (resumed,) = run(suite, tmp_path)
    assert outcome(resumed) == outcome(whole)
    assert steps.taken == total
    assert resumed.steps == resumed.history[-1]["step"] == total // suite["trials"]
    assert not list(cache_folder.glob("checkpoints/*"))
    assert not caplog.text


def test_the_recorded_time_is_that_of_all_parts(tmp_path, steps, monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: 100.0 * steps.taken)
    stopped(suite_of(Staged), tmp_path, steps, 25, 50)
    (record,) = run(suite_of(Staged), tmp_path)
    assert record.fit_seconds == 6000
    assert [point["seconds"] for point in record.history] == [*range(500, 6001, 500)]


def test_a_damaged_checkpoint_is_dropped_with_a_warning(tmp_path, cache_folder, steps, caplog):
    (whole,) = run(suite := suite_of(Plain), tmp_path / "whole", cache=False)
    stopped(suite, tmp_path, steps, 10)
    (file,) = cache_folder.glob("checkpoints/*")
    file.write_bytes(file.read_bytes()[:-9])
    assert outcome(run(suite, tmp_path)[0]) == outcome(whole)
    assert steps.taken == 30
    assert "green / plain / seed 0: a checkpoint is damaged" in caplog.text


def test_state_that_cannot_be_saved_starts_the_fit_again(tmp_path, steps, caplog):
    @dataclass(frozen=True, kw_only=True)
    class Counting(Plain):
        def fit(self, model, training):
            counter = itertools.count()
            training.minimize(model, penalty=lambda: next(counter) * model.twist.abs().mean())

    (whole,) = run(suite := suite_of(Counting), tmp_path / "whole", cache=False)
    assert not caplog.text
    stopped(suite, tmp_path, steps, 10)
    assert "cannot be resumed, since a checkpoint cannot hold an iterator" in caplog.text
    assert outcome(run(suite, tmp_path)[0]) == outcome(whole)


def test_a_larger_search_fits_only_its_new_candidates(tmp_path, steps):
    times = [run(suite_of(Plain, trials=n), tmp_path)[0].fit_seconds for n in (1, 2, 4)]
    assert steps.taken == 4 * 20
    assert times == sorted(times)
    (fresh,) = run(suite_of(Plain, trials=4), tmp_path / "fresh", cache=False)
    assert outcome(fresh) == outcome(run(suite_of(Plain, trials=4), tmp_path)[0])


def test_a_candidate_that_diverged_is_not_tried_again(tmp_path, steps):
    def search(rates):
        return suite_of({"name": "mno", "search": {"training.lr": rates}}, trials=9)

    assert run(search([1e-2, 1e6]), tmp_path)[0].settings["training"]["lr"] == 1e-2
    steps.taken = 0
    run(search([1e-2, 1e6, 1e-3]), tmp_path)
    assert steps.taken == 20


def test_a_wrong_interval_is_bad_input(cli, monkeypatch):
    monkeypatch.setenv("MNOBENCH_CHECKPOINT_SECONDS", "1m")
    status, _, errors = cli("run")
    assert status == 2
    assert 'MNOBENCH_CHECKPOINT_SECONDS: expected a number of seconds, got "1m"' in errors


ARRAYS = arrays.arrays(
    st.sampled_from(["f4", "f8", "c8", "i8", "u1", "?"]),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)
TENSORS = ARRAYS.map(lambda array: torch.from_numpy(array.T))
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
STATES = st.recursive(
    SCALARS | ARRAYS | TENSORS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.integers() | st.text(max_size=6), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(STATES)
def test_any_plain_state_comes_back_as_it_was(state):
    def exact(value):
        if isinstance(value, torch.Tensor):
            strides = [s for s, n in zip(value.stride(), value.shape, strict=True) if n > 1]
            return "tensor", exact(value.numpy()), value.numel() and strides
        if isinstance(value, np.ndarray):
            return value.dtype, value.shape, value.tobytes()
        if isinstance(value, dict):
            return "dict", exact(list(value.items()))
        return type(value)(map(exact, value)) if isinstance(value, list | tuple) else repr(value)

    assert is_plain(state)
    assert exact(decode_state(encode_state(state))) == exact(state)
