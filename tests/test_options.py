"""No setting is accepted and then ignored."""

from contextlib import suppress
from dataclasses import fields, replace
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from mnobench import MnobenchError, dataset
from mnobench.api import Draw, GeneratedFamily, Recipe
from mnobench.fitting.candidates import fit_candidate
from mnobench.registry import Registry
from mnobench.suite.models import Candidate
from mnobench_families.green import Green
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_models.mno import MNO
from support import ARCHITECTURES, SMALL, fit

REGISTRY = Registry.installed()
FAMILIES = [e for e in REGISTRY.entries("family") if issubclass(e.load(), GeneratedFamily)]
# Where the defaults leave a setting without work, it must count under one of these.
SKETCH = {"size": 4, "iterations": 2}
STARTS = {
    "variable-diffusion": [{"steps": 84}],
    "deep-vvrkhs": [{"hidden": 2, "rank": 2}],
    "dynamics": [
        {"dimensions": 2, "nodes": 32, "modes": 2, "frames": 2, "dt": 0.1}
        | {"diffusion": 1e-2, "convection": -0.1}
    ],
    "gray-scott": [{"frames": 2}],
    "kolmogorov": [{"frames": 2, "warmup": 2}],
    "pca-net": [{"components": 4, "output_components": 4}],
    "fno": [{"modes": 4, "width": 4}],
    "ffno": [{"modes": 4}],
    "multigrid": [{"modes": 4}],
    "fno-darcy": [{"resolution": 21, "nodes": 11}],
    "fno-navier-stokes": [{"frames": 2}],
    "gp": [{"components": 4, "iterations": 4}],
    "kernel": [{"search_rows": 8}],
    "koopman": [{"max_inputs": 16}],
    "sketched-kernel": [
        SKETCH | {"loss": "huber", "features": "network", "network_width": 4},
        SKETCH | {"loss": "pinball"},
        SKETCH | {"loss": "epsilon_insensitive"},
    ],
}


def other(settings, name):
    """Another valid value, for a number, a flag, a choice or an interval; otherwise None."""
    value, hint = getattr(settings, name), get_type_hints(type(settings))[name]
    if get_origin(hint) is Literal:
        return next(choice for choice in get_args(hint) if choice != value)
    match value:
        case bool():
            return not value
        case int():
            return value // 2 if value > 1 else value + 1
        case float():
            return value / 10 or 0.1
        case (int() | float() as low, int() | float() as high):
            return (low, (low + high) / 2)


def ignored(starts, outcome):
    """The settings whose change is neither refused nor alters the outcome, from any start."""
    names = {field.name for field in fields(starts[0]) if other(starts[0], field.name) is not None}
    for start in starts:
        before, tried, names = outcome(start), names, set()
        for name in tried:
            with suppress(ValueError, MnobenchError):
                if outcome(replace(start, **{name: other(start, name)})) == before:
                    names.add(name)
    return names


def starts(entry):
    return [entry.load()(**keys) for keys in STARTS.get(entry.name, [{}])]


def test_every_key_of_the_recipe_changes_the_fit():
    family = HeatBurgers()
    train = family.draw(Draw(n_alpha=32, n_u=4))
    validation = family.draw(Draw(split="validation", n_alpha=8, n_u=1))

    def history(recipe):
        candidate = Candidate(architecture=MNO(width=8), recipe=recipe)
        model, trainer = fit_candidate(candidate, family.problem(), train, validation)
        checks = [(check["step"], check["validation"]) for check in trainer.history]
        return checks, trainer.error(model)

    recipe = Recipe(steps=12, warmup=0.5, batch=32, batch_n_u=2, batch_n_x=16, checks=2)
    recipe = replace(recipe, solve_last_layer=False)
    for_rollouts = {"unroll", "input_noise"}  # a suite refuses them for any other card
    assert ignored([recipe, replace(recipe, quantise=True)], history) == for_rollouts


@pytest.mark.parametrize("entry", FAMILIES, ids=lambda entry: entry.name)
def test_every_setting_of_a_family_changes_its_samples(entry):
    def samples(family):
        splits = [s for s in ("train", "ood") if family.size(s) != 0]
        count = 1 if entry.name.startswith("shape-") else 4  # each shape is a slow solve
        drawn = [family.draw(Draw(split=split, n_alpha=count, n_u=1)) for split in splits]
        return [t.tolist() for s in drawn for t in (s.inputs.alpha, s.inputs.u, s.y)]

    # These two only decide whether a draw stops.
    assert ignored(starts(entry), samples) <= {"tolerance", "missing"}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_setting_of_an_architecture_changes_its_predictions(name):
    entry = REGISTRY.find("architecture", name)
    if entry.name == "fno":
        pytest.importorskip("neuralop")
    family = Green(sensors=32 if name == "gp" else 8, nodes=9)  # it lists a shorter u whole
    inputs = family.draw(Draw(split="test", n_alpha=2, n_u=1)).inputs

    def predictions(architecture):
        model = fit(architecture, family, n_alpha=8, n_u=2, steps=2, lr=1e-4, checks=1)
        return model(inputs).tolist()

    def from_examples(architecture):
        data = dataset({"family": family, **SMALL, "context": 2})
        candidate = Candidate(architecture=architecture, recipe=Recipe(steps=2, lr=1e-4, checks=1))
        model, _ = fit_candidate(candidate, data.problem, data.train, data.validation)
        return model(data.validation.inputs).tolist()

    reads = entry.load().operator_from == "examples"
    assert ignored(starts(entry), from_examples if reads else predictions) == set()
