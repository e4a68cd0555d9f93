"""Every bound holds or declines on each kind of task, as the table in docs/bounds.md says."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import mnobench
from mnobench.api import Axis, Band, Draw, GeneratedFamily, Problem, Range, Space
from mnobench.data.dataset import UNSEEN, Dataset
from mnobench.registry import Registry
from mnobench.scoring.bounds import Bounder
from mnobench.scoring.function import Function
from mnobench.scoring.prediction_file import PredictionFile
from mnobench.scoring.predictions import Predictions
from mnobench.storage.models import encode_model
from mnobench.suite.plan import make_plan
from mnobench.transfer.inheritance import Inheritance


@dataclass(frozen=True, kw_only=True)
class Decay(GeneratedFamily):
    """y(t, x) = rate^t u(x) for t = 0, 1, 2. With `meshes`, each rate has its own nodes."""

    nodes: int = 4
    meshes: bool = False

    def problem(self):
        axes = Axis(name="t", extent=(0, 2)), Axis(periodic=True)
        u = Space.on_grid(axes[1:], [self.nodes], sup=1.0)
        v = Space.on_grid(axes, [3, self.nodes], sup=1.0)
        if self.meshes:
            u = v = Space(axes=axes, most=12, sup=1.0)
        alpha = Space.vector(Range(name="rate", low=0.5, high=1, ood=(0.25, 0.5)))
        return Problem(alpha=alpha, u=u, v=v, groups={"fast": {"rate": (0.5, 0.75)}})

    def mesh_of(self, alpha):
        nodes = Space.on_grid(self.problem().v.axes, [3, 3 + int(alpha > 0.75)]).points
        return nodes, torch.ones(len(nodes))

    def sample_u(self, rng):
        phase = rng.uniform(1, 1)
        return lambda x: (2 * math.pi * (x[..., -1:] + phase)).cos()

    def solve(self, alpha, u, x):
        return alpha[:, None] ** x[..., :1] * u(x[0, 0])

    def residual(self, inputs, y):
        frames = y.unflatten(2, (3, -1))
        steps = frames[:, :, 1:] - inputs.alpha[:, None, None] * frames[:, :, :-1]
        return steps.flatten(2).norm(dim=2)


def manual():
    """For each task of the table, the names of the bounds that hold."""
    page = (Path(__file__).parents[2] / "docs/bounds.md").read_text(encoding="utf-8")
    section = page.split("## Which bounds hold for which task")[1].split("\n## ")[0]
    classes, tasks = (
        [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
        for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE)
    )

    def named(cell):
        return set(re.findall(r"`(.*?)`", cell))

    return {
        re.sub(r"\[(.*?)\].*", r"\1", task): {
            name
            for (_, members, _), cell in zip(classes, cells, strict=False)
            for name in named(members)
            if cell.startswith("Only" if name in named(cell) else "Holds")
        }
        for task, *cells in tasks
    }


REGISTRY, HOLDING = Registry.installed(), manual()
SIZES = {"n_alpha": 8, "n_u": 2, "n_validation": 16, "n_holdout": 16, "n_test": 8}
FUNCTION, FILE, TRANSFER = "Your own function", "A file of predictions", "Transfer"
CARDS = {
    "Rollout": {"rollout": {}},
    "A mesh for each sample": {"settings": {"meshes": True}},
    "Other resolutions": {"test_grids": [8]},
    "Hidden alpha": {"context": 0},
    "Examples": {"context": 2},
    "Failed solves": {"settings": {"missing": "drop"}},
    "Chosen operators": {"choose": "spread", "n_pool": 16},
    "Folds": {"folds": 2, "n_validation": None, "n_holdout": None, "n_test": None},
    "`augment`": {"symmetries": {"shifts": ["x"]}},
}
TRAINING = {"`augment`": {"augment": True}}
TRAINING["Physics losses"] = {"loss": "residual", "unsolved": {"operators": 8}}
STATED, SOLVER = "Stated rows", "`solver`"
COMBINATIONS = [
    ("Rollout", "Examples"),
    ("Rollout", TRANSFER),
    ("Rollout", FUNCTION),
    ("A mesh for each sample", "Hidden alpha"),
    ("A mesh for each sample", "Chosen operators"),
    ("Examples", "Chosen operators", FILE),
    ("`augment`", "Physics losses", "Failed solves"),
    (SOLVER, "Folds"),
]
GAUSSIAN = {"alpha_kernel": "gaussian", "u_kernel": "gaussian", "alpha_length": 1, "u_length": 1}
MODELS = [
    {"name": "mno", "settings": {"width": 4}, "training": {"quantise": True}},
    {"name": "mlp", "settings": {"width": 4, "depth": 1, "activation": "relu"}},
    {"name": "koopman", "settings": {"width": 12, "depth": 0}},
    {"name": "sketched-kernel", "settings": GAUSSIAN | {"size": 4, "ridge": 1}},
]
# So few held-out operators support only low shares. The measured complexities are not needed.
SETTINGS = {"tolerance": {"share": 0.5}, "band": {"coverage": 0.5}, "pac-bayes": {"directions": 1}}
SETTINGS |= {name: {"draws": 0} for name in ("koopman", "koopman-split", "frobenius", "spectral")}
BOUNDS = [e.name for e in REGISTRY.entries("bound") if e.package == "mnobench"]


def stated_rows(folder):
    """The keys of a card that reads the family's samples from files."""
    for split in ("train", "ood"):
        samples = Decay().draw(Draw(split=split, n_alpha=56, n_u=1))
        arrays = {"rate": samples.inputs.alpha, "u": samples.inputs.u, "y": samples.y}
        np.savez(folder / split, **{key: values.squeeze() for key, values in arrays.items()})
    settings = {"path": str(folder / "train.npz"), "ood_path": str(folder / "ood.npz")}
    settings |= {key: {"key": key, "axes": "sample x"} for key in ("u", "y")}
    settings |= {"alpha": {"key": "rate", "axes": "sample"}, "independent": True}
    settings["sup"] = {"alpha": 1, "u": 1, "y": 1}
    settings["rows"] = {"validation": [8, 24], "holdout": [24, 40], "test": [40, 56]}
    groups = {"fast": {"rate": [0.5, 0.75]}}
    return {"family": "file", "settings": settings, "groups": groups, "n_u": None}


def fitted_models(tasks, cells, trained, folder):
    data = Dataset(cells[0].dataset, 0, None)
    if FUNCTION in tasks:
        yield Function(lambda i: torch.zeros(*i.u.shape[:2], i.x.shape[2], 1), data), data
    elif FILE in tasks:
        np.savez(folder / "p.npz", **{f"{s}/y": 0.9 * data.split(s).read().y for s in UNSEEN})
        yield Predictions(PredictionFile(folder / "p.npz", REGISTRY), data), data
    elif TRANSFER in tasks:
        for cell in cells[:3]:  # a kernel machine cannot start from another
            old = trained(cell, seed=1)
            own = (
                cell.model.label,
                old.candidate.architecture,
                data.problem,
                {},
                None,
                old.dataset.seen,
            )
            yield trained(cell, parent=Inheritance("old", encode_model(old.model, *own))), data
    else:
        yield from ((trained(cell), data) for cell in cells)


def test_the_table_has_every_bound_and_task():
    assert HOLDING["A plain card"] == set(BOUNDS)
    others = {FUNCTION, FILE, TRANSFER, STATED, SOLVER}
    assert set(HOLDING) == {"A plain card", *others, *CARDS, *TRAINING}


@pytest.mark.parametrize("tasks", [*zip(HOLDING), *COMBINATIONS], ids=" + ".join)
def test_a_bound_holds_where_the_table_says_so_and_declines_elsewhere(tasks, trained, tmp_path):
    card, training = {"name": "decay", "family": Decay, **SIZES}, {"steps": 2}
    for task in tasks:
        card |= stated_rows(tmp_path) if task == STATED else CARDS.get(task, {})
        training |= TRAINING.get(task, {})
    models = [{"name": "solver", "training": {"quantise": True}}] if SOLVER in tasks else MODELS
    kind = "expectation" if "Folds" in tasks else "certificate"
    bounds = [{"name": name, "settings": SETTINGS.get(name, {})} for name in BOUNDS]
    suite = {"datasets": [card], "models": models, "bounds": bounds, "training": training}
    cells, certified = make_plan(suite, REGISTRY).cells, set()
    for fitted, data in fitted_models(tasks, cells, trained, tmp_path):
        bounder = Bounder(fitted, data, 0.05)
        for part in cells[0].bounds:
            if part.label not in certified:
                record = bounder.records(part)[0]
                assert record.kind == kind or record.reason
                certified |= {part.label} if record.status == "ok" else set()
    assert certified == set.intersection(*(HOLDING[task] for task in tasks))


def blows_up_above(rate):
    """The true rollout to within a hundredth, but NaN for slower decay than that rate."""

    def rollout(inputs):
        rates = inputs.alpha[:, None]
        truth = rates ** inputs.x[..., :1] * inputs.u.repeat(1, 1, 2, 1)
        return (1.01 * truth).where(rates < rate, math.nan)

    return rollout


@pytest.mark.parametrize("blown_up", [0.02, 0.3])
def test_a_trajectory_that_blows_up_is_outside_every_band_and_tolerance(blown_up, tmp_path):
    card = {"name": "decay", "family": Decay, "rollout": {}, "groups": {}, **SIZES}
    card |= {"n_validation": 64, "n_holdout": 400, "n_test": 400}
    model, names = blows_up_above(1 - blown_up / 2), ["holdout", "tolerance", "band"]
    mean, tolerance, band = mnobench.evaluate(model, card, out=tmp_path, bounds=names).bounds[0]
    assert 10 ** mean["log10_value"] == pytest.approx(blown_up + 0.04, abs=0.06)
    if blown_up > 0.1:
        assert all("NaN or infinite" in (bound["reason"] or "") for bound in (tolerance, band))
        return
    assert 10 ** tolerance["log10_value"] == pytest.approx(0.01, rel=1e-3)
    test = mnobench.dataset(card).samples("test")
    low, high = Band(**band["band"]).around(test.inputs, model(test.inputs))
    held = ((low <= test.y) & (test.y <= high)).flatten(2).all(2).double().mean().item()
    assert 0.88 < held == pytest.approx(band["terms"]["test_coverage"])
    assert band["terms"]["test_half_width"] < 0.02
