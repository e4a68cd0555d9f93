"""Each check fails a component that is broken in just that way, and says what to change."""

import itertools
import json
import math
import random
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar
from unittest import SkipTest

import numpy as np
import pytest
import torch
from torch import nn

from mnobench import InputError, NotApplicable, testing
from mnobench.api import (
    CLIPPED_REL_L2,
    MLP,
    Architecture,
    Axis,
    Bound,
    BoundEstimator,
    Count,
    Factor,
    Features,
    GeneratedFamily,
    Metric,
    Model,
    Optimizer,
    Problem,
    Range,
    Reader,
    Separable,
    Space,
    Symmetries,
    TrainingLoss,
)
from mnobench.execution.worker import Worker
from mnobench.testing import ConformanceError, assert_conforms

component = dataclass(frozen=True, kw_only=True)
# JSON, with a header beside it that holds its unit.
checks = partial(testing.checks, files=[Path(__file__).with_name("example.lab")])


class NetModel(Model):
    def __init__(self, problem, fault):
        super().__init__()
        self.fault, self.features = fault, Features(problem)
        self.branch = MLP([self.features.alpha_size + self.features.u_size, 4, 4])
        self.trunk = MLP([self.features.x_size, 4, 4])
        self.theta = nn.Parameter(torch.ones(problem.v.channels, 4))
        self.spare = nn.Linear(2, 2) if fault == "unused layer" else None
        self.offset = torch.randn(()) if fault == "random attribute" else 0.0

    def forward(self, inputs):
        z, x = self.features.alpha_u(inputs), self.features.x(inputs)
        if self.fault == "mixes operators":
            z = z - z.mean(0, keepdim=True)
        if self.fault == "mixes functions":
            z = z - z.mean(1, keepdim=True)
        if self.fault == "mixes points":
            x = x - x.mean(2, keepdim=True)
        if self.fault == "tensor on the CPU":
            z = z * torch.ones(z.shape[-1])
        if self.fault == "takes points for shared":
            x = x[:1, :1]
        if self.fault == "dropout in evaluation":
            z = nn.functional.dropout(z, training=True)
        raw = (self.branch(z)[:, :, None] * self.trunk(x)) @ self.theta.T
        y = self.features.output(raw + self.offset)
        faults = {
            "one channel": y[..., :1],
            "no channel axis": y.squeeze(-1),
            "float64": y.double(),
        }
        return faults.get(self.fault, y)

    def structures(self):
        if self.fault is None or self.fault == "other structure":
            factors = (
                Factor(reads="alpha_u", layers=self.branch.layers()),
                Factor(reads="x", layers=self.trunk.layers()),
            )
            theta = self.theta * (1.1 if self.fault else 1)
            yield Separable(features=self.features, factors=factors, theta=theta)

    def count_parameters(self):
        return 4 if self.fault == "undercounts" else super().count_parameters()


@component
class Net(Architecture):
    fault: str | None = None

    def build(self, problem):
        if self.fault == "declines":
            raise NotApplicable("needs a sphere")
        model = NetModel(problem, self.fault)
        if self.fault == "own generator":
            nn.init.constant_(model.theta, random.SystemRandom().random())
        return model


@component
class MisspeltSearch(Net):
    search: ClassVar = {"widht": (8, 16)}


@component
class IgnoresWidth(Net):
    width: Count = 8


class Undecorated(Net):
    depth: Count = 2


@component
class Scaling(GeneratedFamily):
    """v = alpha u."""

    fault: str | None = None

    def problem(self):
        u = Space.on_grid([Axis()], [32], sup=1.0)
        v = replace(u, sup={"low sup": 0.5, "sup of most samples": 1.9999}.get(self.fault, 2.0))
        v = replace(v, grid=(4, 8)) if self.fault == "wrong grid" else v
        vector = {"y": ("x",)} if self.fault == "false symmetry" else {}
        alpha = Space.vector(Range(name="a", low=1, high=2))
        return Problem(alpha=alpha, u=u, v=v, symmetries=Symmetries(flips=("x",), channels=vector))

    def sample_u(self, rng):
        if self.fault == "global generator":
            return torch.rand(*rng.keys.shape, 32, 1, dtype=torch.float64)
        if self.fault == "gaussian":
            return rng.normal(32, 1) / 5.5
        return rng.uniform(32, 1, low=-1)

    def solve(self, alpha, u, x):
        v = alpha[..., None] * u
        if self.fault == "NumPy":
            v = torch.tensor(v.numpy())
        if self.fault == "scales by the batch":
            v = v / alpha.max()
        return v.expand(-1, -1, -1, 2) if self.fault == "two channels" else v

    def residual(self, inputs, y):
        misfit = (y - inputs.alpha[..., None] * inputs.u).abs().mean((2, 3))
        return -misfit if self.fault == "residual's sign" else misfit

    def draw(self, request):
        changes = {"one split": {"split": "train"}, "one seed": {"seed": 0}}
        return super().draw(replace(request, **changes.get(self.fault, {})))

    nodes_only: ClassVar = True


@component
class Slack(BoundEstimator):
    fault: str | None = None

    def estimate(self, trial):
        if self.fault == "declines":
            raise NotApplicable("needs a sphere")
        if self.fault == "assumes a structure":
            next(iter(trial.model.structures()))
        if self.fault == "assumes a sup":
            math.log(trial.problem.v.sup)
        mean = trial.losses(trial.model, trial.holdout(), CLIPPED_REL_L2).mean().item()
        if self.fault == "rescales the model":
            next(trial.model.parameters()).detach().add_(1e-30).mul_(1 + 1e-6)
        extra = {"infinite": math.inf, "too low": -mean / 2}.get(self.fault, 0.5)
        extra += random.SystemRandom().random() * (self.fault == "own generator")
        kind = "guarantee" if self.fault == "unknown kind" else "certificate"
        log10 = math.log10(mean + extra)
        return Bound(log10=log10, quantity="risk", loss=CLIPPED_REL_L2, kind=kind)


@component
class Gap(Metric):
    fault: str | None = None

    def per_function(self, prediction, y, space):
        gap = (prediction - y).abs().mean((2, 3))
        faults = {"scalar": gap.mean(), "by the batch": gap / y.std(), "score": 1 - gap}
        return faults.get(self.fault, gap)


@component
class Miss(TrainingLoss):
    fault: str | None = None

    def per_batch(self, prediction, samples, family):
        gap = prediction - samples.y
        faults = {
            "scalar": lambda: gap.abs().mean(),
            "by the batch": lambda: gap.abs().mean((2, 3)) / samples.y.std(),
            "sign": lambda: -gap.abs().mean((2, 3)),
            "detached": lambda: gap.detach().abs().mean((2, 3)),
            "where": lambda: torch.where(gap > 0, gap.sqrt(), -gap).mean((2, 3)),
            "differences": lambda: torch.cat([gap, gap.diff(dim=2)], 2).abs().mean((2, 3)),
            "tensor on the CPU": lambda: (gap * torch.ones(gap.shape[3:])).abs().mean((2, 3)),
        }
        return faults[self.fault]() if self.fault else gap.abs().mean((2, 3))


class Momentum(torch.optim.Optimizer):
    def __init__(self, parameters, lr, decay, fault):
        super().__init__(parameters, {"lr": lr})
        self.lr, self.decay, self.fault, self.kept = lr, decay, fault, {}

    @torch.no_grad()
    def step(self, closure=None):
        (group,) = self.param_groups
        lr = self.lr if self.fault == "own rate" else group["lr"]
        lr *= -1 if self.fault == "sign" else 1
        lr *= 1 + random.SystemRandom().random() * (self.fault == "own generator")
        for p in group["params"]:
            state = self.kept.setdefault(p, {}) if self.fault == "own state" else self.state[p]
            start = torch.zeros(p.shape) if self.fault == "state on the CPU" else 0
            state["mean"] = 0.5 * state.get("mean", start) + p.grad + self.decay * p
            p -= lr * (state["mean"].mT.mT if self.fault == "matrices only" else state["mean"])


@component
class Heavy(Optimizer):
    fault: str | None = None

    def build(self, parameters, recipe):
        if self.fault == "closure":  # which is no fault
            if recipe.weight_decay:
                raise NotApplicable("has no weight decay")
            return torch.optim.LBFGS(parameters, lr=recipe.lr, max_iter=2)
        lr = 0.01 if self.fault == "fixed rate" else recipe.lr
        decay = 0 if self.fault == "no decay" else recipe.weight_decay
        return Momentum(parameters, lr, decay, self.fault)


class FromTheStart:
    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype

    def __getitem__(self, index):
        return self.values[tuple(map(slice, self.values[index].shape))]


@component
class Lab(Reader):
    endings = (".lab",)
    fault: str | None = None

    def read(self, path):
        header = path.with_suffix(".unit")
        unit = float(header.read_text()) if header.exists() else 1
        values = unit * np.array(json.loads(path.read_text()))
        faults = {
            "text": values.astype(str),
            "ragged": [[1], [1, 2]],
            "shuffled": values + np.random.default_rng().random(),
            "ignores the start": FromTheStart(values),
        }
        return values if self.fault == "bare array" else {"u": faults.get(self.fault, values)}

    def other_files(self, path):
        return [] if self.fault == "hidden header" else [path.with_suffix(".unit")]


class Globbed(Lab):
    endings = ("*.lab",)


BROKEN = [
    (Undecorated(), "declaration", '"depth" is annotated'),
    (Net(fault="one channel"), "shapes", "on a 2D problem with 2 channels"),
    (Net(fault="no channel axis"), "shapes", "expected [16, 4, 16, 1]"),
    (Net(fault="float64"), "shapes", "torch.float64"),
    (Net(fault="own generator"), "seeding", "two fits with one seed differ"),
    (Net(fault="dropout in evaluation"), "seeding", "two calls on the same inputs differ"),
    (Net(fault="mixes operators"), "batching", "without the other operators"),
    (Net(fault="mixes functions"), "batching", "without the other functions"),
    (Net(fault="mixes points"), "batching", "without the other query points"),
    (Net(fault="takes points for shared"), "batching", "each function has its own points"),
    (Net(fault="unused layer"), "parameters", "nothing depends on spare.bias, spare.weight"),
    (Net(fault="undercounts"), "parameters", "it counts 4 parameters"),
    (Net(fault="random attribute"), "restore", "the restored model differs"),
    (Net(fault="other structure"), "structures", "disagrees with its forward pass"),
    (MisspeltSearch(), "search", "search.widht: unknown key"),
    (Net(fault="tensor on the CPU"), "device", "another on the CPU (in forward"),
    (IgnoresWidth(), "search", "widths 1, 16, 128"),
    (Scaling(fault="two channels"), "shapes", "expected float32 [3, 2, 32, 1]"),
    (Scaling(fault="wrong grid"), "shapes", "its points are not its grid"),
    (Scaling(fault="global generator"), "seeding", "u differs with one seed"),
    (Scaling(fault="one seed"), "seeding", "two seeds give the same samples"),
    (Scaling(fault="scales by the batch"), "batching", "y differs when drawn alone"),
    (Scaling(fault="low sup"), "sup", "above its declared bound 0.5"),
    (Scaling(fault="sup of most samples"), "sup", "at an end of its range: |v| reaches 2"),
    (Scaling(fault="gaussian"), "sup", "at an end of its range: |u| reaches 1.09"),
    (Scaling(fault="one split"), "splits", "train and validation hold the same sample"),
    (Scaling(fault="false symmetry"), "symmetries", "the flip of x, its solution is off by 200"),
    (Scaling(fault="residual's sign"), "physics", "noise has no larger residual"),
    (Scaling(fault="NumPy"), "device", "call .cpu() first"),
    (Slack(fault="infinite"), "finite", "not finite"),
    (Slack(fault="unknown kind"), "finite", "'guarantee'"),
    (Slack(fault="assumes a structure"), "finite", "for a model with no structure"),
    (Slack(fault="assumes a sup"), "finite", "no known bounds"),
    (Slack(fault="own generator"), "seeding", "and then"),
    (Slack(fault="too low"), "holds", "but the test measures"),
    (Slack(fault="rescales the model"), "purity", "it changed the model"),
    (Gap(fault="scalar"), "shapes", "gave []"),
    (Gap(fault="by the batch"), "batching", "values change with the batch"),
    (Gap(fault="score"), "ordering", "the truth gets the score 1"),
    (Miss(fault="scalar"), "shapes", "returned shape []"),
    (Miss(fault="by the batch"), "batching", "values change with the batch"),
    (Miss(fault="sign"), "ordering", "and noise -"),
    (Miss(fault="detached"), "gradient", "have no gradient"),
    (Miss(fault="where"), "gradient", "0 or not finite"),
    (Miss(fault="differences"), "points", "with the order of the points"),
    (Miss(fault="tensor on the CPU"), "device", "another on the CPU"),
    (Heavy(fault="sign"), "descent", "the loss went from"),
    (Heavy(fault="matrices only"), "descent", "mT"),
    (Heavy(fault="own generator"), "seeding", "two fits with one seed differ"),
    (Heavy(fault="fixed rate"), "recipe", "ignores `training.lr`"),
    (Heavy(fault="no decay"), "recipe", "ignores `training.weight_decay`"),
    (Heavy(fault="own rate"), "recipe", "ignores `training.schedule`"),
    (Heavy(fault="own state"), "restore", "a resumed fit differs"),
    (Heavy(fault="state on the CPU"), "device", "another on the CPU"),
    (Globbed(), "shapes", "an ending is a pattern"),
    (Lab(fault="bare array"), "shapes", "expected a dict of arrays"),
    (Lab(fault="ragged"), "shapes", "ValueError"),
    (Lab(fault="text"), "shapes", "none of its arrays holds numbers"),
    (Lab(fault="shuffled"), "seeding", "a second reading differs"),
    (Lab(fault="ignores the start"), "batching", "a slice of u differs"),
    (Lab(fault="hidden header"), "files", "away from the files beside it"),
]
SOUND = [Net(), Scaling(), Slack(), Gap(), Miss(), Heavy(), Lab()]


@pytest.fixture(autouse=True, scope="module")
def one_pretend_device():
    """Each call of `checks` would start a process for it."""
    with closing(Worker()) as worker, pytest.MonkeyPatch.context() as patch:
        patch.setattr("mnobench.testing.bench.Bench._pretender", worker)
        yield


@pytest.mark.parametrize("sound", SOUND, ids=lambda sound: type(sound).__name__)
def test_a_sound_component_passes_every_check(sound):
    assert {check.verdict().status for check in checks(sound)} == {"ok"}


@pytest.mark.parametrize(("broken", "name", "message"), BROKEN, ids=[repr(b[0]) for b in BROKEN])
def test_the_first_check_to_fail_is_the_one_for_the_fault(broken, name, message):
    failed = next(check for check in checks(broken) if check.verdict().status == "failed")
    verdict = failed.verdict()
    assert (failed.name, message in verdict.reason) == (name, True), verdict
    with pytest.raises(ConformanceError) as raised:
        failed()
    assert verdict.remedy and str(raised.value).endswith(verdict.remedy)


def test_every_check_has_a_broken_component():
    apart = ("declaration", "export")  # a model that cannot be exported is only skipped

    def names(target):
        return {(check.kind, check.name) for check in checks(target) if check.name not in apart}

    tried = {(checks(broken)[0].kind, name) for broken, name, _ in BROKEN}
    assert set(itertools.chain(*map(names, SOUND))) <= tried


def test_a_wrong_shape_is_reported_once():
    statuses = [check.verdict().status for check in checks(Net(fault="one channel"))]
    assert statuses == ["ok", "failed"] + ["skipped"] * 8


@pytest.mark.parametrize("declining", [Net(fault="declines"), Slack(fault="declines")], ids=repr)
def test_declining_everything_is_a_skip_with_the_reason(declining):
    with pytest.raises(SkipTest, match="needs a sphere"):
        checks(declining)[1]()


def test_an_optimizer_may_need_a_closure_and_decline_weight_decay():
    verdicts = {check.name: check.verdict() for check in checks(Heavy(fault="closure"))}
    assert "has no weight decay" in verdicts.pop("recipe").reason
    assert {verdict.status for verdict in verdicts.values()} == {"ok"}, verdicts


def test_a_reader_asks_for_a_file_that_exists():
    with pytest.raises(SkipTest, match=r"pass --file NAME\.lab"):
        checks(Lab, files=[])[1]()
    with pytest.raises(InputError, match=r"gone\.lab: no such file"):
        checks(Lab, files=["gone.lab"])


def test_assert_conforms_takes_a_class_with_settings():
    with pytest.raises(ConformanceError, match="metric gap: ordering"):
        assert_conforms(Gap, settings={"gap": {"fault": "score"}})
    with pytest.raises(InputError, match='Did you mean "gap"'):
        assert_conforms(Gap, settings={"gapp": {}})


def test_a_data_set_replaces_the_built_in_problems():
    assert_conforms(Net(fault="one channel"), dataset="green")
    with pytest.raises(InputError, match='Did you mean "green"'):
        checks(Net, dataset="gren")


def test_a_required_setting_is_asked_for(cli):
    status, output, _ = cli("plugin", "check", "mnobench_files", "--only", "file")
    assert status == 0
    assert "pass --set file.path=" in output
    status, output, _ = cli("plugin", "check", "mnobench", "--only", "file", "--set", "file.path=x")
    assert status == 1
    assert "FAILED" in output


def test_a_package_may_be_given_as_its_folder():
    assert [*map(str, checks("./mnobench_metrics/"))] == [*map(str, checks("mnobench_metrics"))]
