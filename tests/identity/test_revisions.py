"""One revision of the trainer, or of an architecture, always gives the same tiny fits.

After raising a revision or adding an architecture, record its figures with
`PYTHONPATH=tests python tests/identity/test_revisions.py`.

SOAP magnifies rounding wherever a matrix of moments is singular, and processors round differently.
So only a network of small square matrices is pinned with it, and all others with Adam.
"""

import json
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from mnobench.api import (
    MLP,
    Architecture,
    Axis,
    Features,
    Inputs,
    Model,
    Problem,
    Recipe,
    Samples,
    Space,
    Training,
)
from mnobench.api.rollout import Rollout
from mnobench.fitting.candidates import fit_candidate
from mnobench.registry import Registry
from mnobench.scoring.predict import predict
from mnobench.suite.models import Candidate
from mnobench.suite.reuse import load
from mnobench.tasks.rollout.timeline import Timeline
from mnobench_models.products import ProductArchitecture

PINS = Path(__file__).with_name("pins.json")
TOLERANCE = 1e-3
SHIPPED = {
    entry.name: load(entry)
    for entry in Registry.installed().offered_by("mnobench")
    if entry.kind == "architecture" and entry.name != "solver"  # the data pin that
}


@dataclass(frozen=True, kw_only=True)
class Plain(Architecture):
    """Part of this test, so that the trainer's figures depend on no shipped architecture."""

    width: int = 4

    def build(self, problem):
        return PlainModel(problem, self.width)


class PlainModel(Model):
    def __init__(self, problem, width):
        super().__init__()
        self.features = features = Features(problem)
        self.network = MLP([features.u_size, width, problem.v.size], "tanh")
        self.gain = torch.nn.Parameter(torch.zeros(features.alpha_size))

    def forward(self, inputs):
        gain = 1 + self.features.alpha(inputs) @ self.gain
        raw = gain[:, None, None] * self.network(self.features.u(inputs))
        return self.features.output(raw[..., None])


ADAM = {"optimizer": "adam", "steps": 12}
TRAINER = {
    "soap": {"steps": 30},
    "long memory": {"steps": 900, "lr": 1e-4, "batch": 8, "checks": 1},
    "adamw": {"optimizer": "adamw", "steps": 12, "loss": "mse", "schedule": "cosine", "clip": 0.1},
    "h1": ADAM | {"loss": "h1"},
    "overshoot": ADAM | {"lr": 3, "steps": 2},
    "wide": ADAM | {"width": 300},
    "quantise": ADAM | {"quantise": True},
    "context": ADAM | {"context": 2},
    "rollout": ADAM | {"rollout": 3, "unroll": 2, "input_noise": 0.01},
}
# At their default sizes, so few data would make these ill-conditioned, or the sketch exact.
SETTINGS = {
    "example-regression": {"P": 4},
    "sketched-kernel": {"size": 24},
    "deep-vvrkhs": {"width": 8, "hidden": 4, "rank": 4},
}


def data(nodes, context=None, rollout=None):
    """The problem, and training, validation and test samples of a nonlinear map of full rank."""
    generator = torch.Generator().manual_seed(0)
    line = Space.on_grid([Axis(periodic=True)], [nodes])
    problem = Problem(alpha=Space(channels=0 if context else 2), u=line, v=line, context=context)
    if rollout:
        frames = Timeline(frame=line, start=0.0, dt=1.0).space(rollout)
        problem = replace(problem, v=frames, rollout=Rollout(horizon=rollout))

    def draw(first):
        alpha = torch.rand(16, 1, 2, generator=generator)
        u = state = torch.rand(16, 5, nodes, 1, generator=generator) - 0.5
        y = torch.cat(
            [
                state := state + alpha[:, None, :, :1] * (2 * state.roll(1, 2)).sin() / 2
                for _ in range(rollout or 1)
            ],
            dim=2,
        )
        inputs = Inputs(alpha=alpha, u=u[:, :3], x=problem.v.points.float()[None, None])
        if context:
            inputs = replace(inputs, alpha=alpha[..., :0], example_u=u[:, 3:], example_y=y[:, 3:])
        return Samples(inputs=inputs, y=y[:, :3], ids=first + torch.arange(48).view(16, 3))

    return problem, *map(draw, (0, 100, 200))


def figures(architecture, recipe, problem, train, validation, test):
    """The model's size, its error, and two sums that every predicted value moves."""
    candidate = Candidate(architecture=architecture, recipe=Recipe(**{"batch": 24, **recipe}))
    model, _ = fit_candidate(candidate, problem, train, validation)
    errors = (predict(model, test.inputs) - test.y).flatten() / test.y.norm()
    waves = (torch.arange(len(errors)) * torch.tensor([[1.0], [2.3]])).cos()
    numbers = [errors.norm().item(), *(waves @ errors).tolist()]
    return [model.count_parameters(), *(round(number, 6) for number in numbers)]


def measure(name):
    """The revisions that a pin depends on, and its figures."""
    if name in SHIPPED:
        kind, recipe = SHIPPED[name], ADAM | {"steps": 6, "checks": 1}
        samples = data(8, context=2 if kind.operator_from == "examples" else None)
        architecture = kind(**SETTINGS.get(name, {}))
        found = figures(architecture, recipe | {"solve_last_layer": False}, *samples)
        if issubclass(kind, ProductArchitecture):  # only a narrow layer's solve is well conditioned
            found += figures(architecture.resized(2), recipe, *samples)
        return [Training.revision, kind.revision], found
    recipe = dict(TRAINER[name.removeprefix("trainer: ")])
    samples = data(4, recipe.pop("context", None), recipe.pop("rollout", None))
    return [Training.revision], figures(Plain(width=recipe.pop("width", 4)), recipe, *samples)


NAMES = [*(f"trainer: {name}" for name in TRAINER), *SHIPPED]


def check(name):
    revisions, found = measure(name)
    pin = json.loads(PINS.read_text(encoding="utf-8")).get(name, {})
    assert pin.get("revisions") == revisions, f"record the figures of {name}; see this file's top"
    assert found == pytest.approx(pin["figures"], abs=TOLERANCE), (
        f"{name} behaves differently. Raise `Training.revision` if the change is in the core, or "
        "else the architecture's, and record the new figures"
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_is_that_of_its_revision(name):
    if name in ("fno", "gino") and not find_spec("neuralop"):
        pytest.skip("needs the extra fno")
    check(name)


@pytest.mark.parametrize(
    ("name", "constant", "value"),
    [
        ("trainer: soap", "mnobench_training.soap._MAX_UPDATE", 1.0),
        ("trainer: soap", "mnobench_training.optimizers.SOAP.first_step", 0.2),
        ("trainer: overshoot", "mnobench.fitting.overshoot._HARMLESS", 0.5),
        ("trainer: wide", "mnobench_training.soap._MAX_SIDE", 200),
        ("trainer: context", "mnobench.tasks.context.reshuffling._FULL", 0.5),
        ("mno", "mnobench.api.networks._SPREAD", 0.75),
        ("mno", "mnobench_models.last_layer._RIDGE", 1e-2),
        ("resnet", "mnobench_models.convolutions._MAX_GATE", 0.5),
        ("deep-vvrkhs", "mnobench_models.kernels.composition._DAMPING", 1e-2),
    ],
)
def test_a_small_change_without_a_revision_is_noticed(monkeypatch, name, constant, value):
    monkeypatch.setattr(constant, value)
    with pytest.raises(AssertionError, match="behaves differently"):
        check(name)


if __name__ == "__main__":
    pins = json.loads(PINS.read_text(encoding="utf-8"))
    for name in NAMES:
        revisions, found = measure(name)
        if pins.get(name, {}).get("revisions") != revisions:  # a revision is recorded only once
            pins[name] = {"revisions": revisions, "figures": found}
    lines = (f"{json.dumps(name)}: {json.dumps(pins[name])}" for name in NAMES)
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
