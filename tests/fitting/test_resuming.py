"""A fit that is stopped carries on to the very weights of one that was not."""

import io
import itertools
import signal
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from mnobench.api import Architecture, Features, Model, Optimizer
from mnobench.fitting.loop import Loop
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


@dataclass(frozen=True, kw_only=True)
class QuasiNewton(Optimizer):
    def build(self, parameters, recipe):
        return torch.optim.LBFGS(parameters, lr=0.1, max_iter=3)


class Memory:
    """What the callbacks of a fit keep between steps."""

    def __init__(self, model):
        self.model, self.average, self.rng = model, deepcopy(model), np.random.default_rng(2)
        self.count, self.weight, self.last = 0, 0.0, 0.0

    def penalty(self):
        self.weight += 1e-3 * float(self.rng.uniform())
        earlier, self.last = self.last, self.model.twist.detach().abs().clone()
        pull = (self.model.twist.abs() - earlier).square().mean()
        return self.weight * self.model.layers[0].weight.square().mean() + pull

    def update(self):
        self.count += 1
        for mean, now in zip(self.average.parameters(), self.model.parameters(), strict=True):
            mean.data += (now - mean) / self.count

    def state_dict(self):
        plain = self.count, self.weight, self.last, self.rng.bit_generator.state
        return plain, self.average.state_dict()

    def load_state_dict(self, state):
        self.count, self.weight, self.last, self.rng.bit_generator.state = state[0]
        self.average.load_state_dict(state[1])


@dataclass(frozen=True, kw_only=True)
class Staged(Plain):
    """Three calls. The one numbered `forgets` does not declare its state."""

    forgets: int | None = None

    def fit(self, model, training):
        memory = Memory(model)
        states = [None if call == self.forgets else memory for call in range(3)]
        training.minimize(model, penalty=memory.penalty, state=states[0])
        model.layers[0].weight.data += 0.01 * torch.randn(12, 65)
        model.layers[4].requires_grad_(False)
        half = replace(training, samples=training.samples[:8])
        half.minimize(model, penalty=memory.penalty, after_step=memory.update, state=states[1])
        training.minimize(model, after_step=memory.update, state=states[2])
        for now, mean in zip(model.parameters(), memory.average.parameters(), strict=True):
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
        (suite_of({"name": "mno", "settings": {"width": 8, "strict": {"K": 40}}}), (7,), 20),
        (suite_of({"name": "koopman", "settings": {"singular_values": [0.5, 2]}}), (7,), 20),
        (suite_of(Plain, quantise=True), (3, 14, 17), 20),
        (suite_of(Plain, optimizer="adamw", schedule="cosine", clip=0.1), (5, 6), 20),
        (suite_of("mlp", optimizer=QuasiNewton), (5, 11), 20),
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
    assert all(torch.load(io.BytesIO(f.read_bytes()[4:]), weights_only=True) for f in files)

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


@pytest.mark.parametrize(("stop", "repeated"), [(25, 5), (50, 30)])
def test_callbacks_without_a_state_start_again_with_all_later_calls(
    tmp_path, steps, caplog, stop, repeated
):
    (whole,) = run(suite := suite_of(Staged(forgets=1)), tmp_path / "whole", cache=False)
    assert not caplog.text
    stopped(suite, tmp_path, steps, stop)
    assert "starts again if it is stopped" in caplog.text and "`state=model`" in caplog.text
    assert outcome(run(suite, tmp_path)[0]) == outcome(whole)
    assert 60 + repeated <= steps.taken <= 60 + stop


@pytest.mark.parametrize("array", [True, False])
def test_state_that_cannot_be_saved_starts_the_fit_again(tmp_path, steps, caplog, array):
    class Odd:
        def state_dict(self):
            return np.zeros(1) if array else (step for step in ())

        def load_state_dict(self, state):
            raise AssertionError

    @dataclass(frozen=True, kw_only=True)
    class Counting(Plain):
        def fit(self, model, training):
            counter = itertools.count()
            training.minimize(
                model, penalty=lambda: next(counter) * model.twist.abs().mean(), state=Odd()
            )

    (whole,) = run(suite := suite_of(Counting), tmp_path / "whole", cache=False)
    assert not caplog.text
    stopped(suite, tmp_path, steps, 10)
    assert outcome(run(suite, tmp_path)[0]) == outcome(whole)
    assert "holds objects other than tensors" in caplog.text and steps.taken == 30


def test_a_state_without_its_two_methods_is_refused(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Listed(Plain):
        def fit(self, model, training):
            training.minimize(model, state=[])

    assert "`load_state_dict`; got a list" in run(suite_of(Listed), tmp_path)[0].reason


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
