"""Every key of a suite has the effect that docs/suites.md gives it."""

import itertools
import re
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import torch
import yaml

from mnobench import InputError
from mnobench.api import Architecture, Count, Model, Recipe
from mnobench.registry import Registry
from mnobench.suite.overrides import Overrides
from mnobench.suite.plan import make_plan
from mnobench.suite.schema import BoundEntry, Card, MetricEntry, ModelEntry, Suite
from support import run, small_suite

REGISTRY = Registry.installed()
DOCS = (Path(__file__).parents[2] / "docs" / "suites.md").read_text()


@pytest.fixture
def cells(tmp_path):
    def call(text, **overrides):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_plan(tmp_path / "s.yaml", REGISTRY, Overrides(**overrides)).cells

    return call


def recipe(cell):
    return cell.model.candidates[0].recipe


def test_numbers_and_labels_are_read_as_meant(cells):
    found = cells("""
        seeds: [010]
        datasets: [{name: 2026-01-01, card: green, n_alpha: 1e2}]
        training: {lr: 1e-3, steps: 1_000}
        models:
          - {name: 695e0514, architecture: mean, datasets: [2026-01-01]}
          - {name: 1.10, architecture: mean}
          - {name: no, architecture: mean}
    """)
    assert [cell.model.label for cell in found] == ["695e0514", "1.10", "no"]
    cell = found[0]
    assert (cell.seed, cell.dataset.label, cell.dataset.card.n_alpha) == (10, "2026-01-01", 100)
    assert (recipe(cell).lr, recipe(cell).steps) == (0.001, 1000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_spellings_give_the_same_cell(cells, encoding):
    (clean,) = cells("datasets: [{name: heat-burgers, n_u: 2}]\nmodels: [mno]\nbounds: [holdout]")
    typed = "Datasets:\r\n- {Name: Heat_Burgers, N-U: '2'}\r\n"
    typed += "MODELS: MNO\r\ntraining:\r\nbounds: holdout"
    (cell,) = cells(typed.encode(encoding))
    assert (str(cell), cell.model.id) == (str(clean), clean.model.id)
    assert (cell.dataset.card, cell.bounds) == (clean.dataset.card, clean.bounds)


def test_a_sweep_gives_every_combination(cells):
    found = cells(
        "models: [mean]\ndatasets: [{name: green, n_alpha: [4, 8], noise: [0, 0.1], n_u: [2]}]"
    )
    points = list(itertools.product([4, 8], [0.0, 0.1]))
    assert [(c.dataset.card.n_alpha, c.dataset.card.noise) for c in found] == points
    assert [c.dataset.label for c in found] == [f"green[n_alpha={a},noise={b}]" for a, b in points]


def test_python_may_give_ranges_and_arrays():
    datasets = [{"name": "green", "n_alpha": 2 ** np.arange(2, 4), "n_u": np.int64(2)}]
    found = make_plan(small_suite(datasets=datasets, seeds=range(2)), REGISTRY).cells
    assert [(c.dataset.card.n_alpha, c.seed) for c in found] == [(4, 0), (4, 1), (8, 0), (8, 1)]
    with pytest.raises(InputError, match="seeds: more than the limit"):
        make_plan(small_suite(seeds=range(10**30)), REGISTRY)


def test_an_entry_changes_only_the_keys_of_a_card_that_it_names(cells, tmp_path):
    (tmp_path / "c.yaml").write_text(
        "family: green\nn_u: 3\nsettings: {nodes: 9, inputs: {modes: 4}}\n"
        "training: {weight-decay: 0.5, steps: 7, lr: 0.5}"
    )
    text = """
        training: {steps: 1, lr: 0.1, warmup: 0.25}
        datasets:
          - {card: c.yaml, settings: {Inputs: {amplitude: 2}}, training: {weight_decay: 0.25}}
        models: [{name: mno, training: {lr: 0.75}}]
    """
    (cell,) = cells(text)
    family = cell.dataset.family.component
    assert (cell.dataset.label, cell.dataset.card.n_u, family.nodes) == ("c", 3, 9)
    assert (family.inputs.modes, family.inputs.amplitude) == (4, 2)
    assert family.inputs.decay == type(family)().inputs.decay
    assert recipe(cell) == Recipe(steps=7, lr=0.75, warmup=0.25, weight_decay=0.25)
    (cell,) = cells(text, assignments=["training.LR=1e-4", "training={steps: 2}"])
    assert recipe(cell) == Recipe(steps=2, lr=1e-4, warmup=0.25, weight_decay=0.25)


SCOPED = """
    datasets: [{name: green, n_u: [1, 2]}, heat-burgers]
    bounds: [covering]
    models:
      - mean
      - {name: mno, datasets: [green], bounds: [{name: holdout, settings: {method: kl}}]}
      - {name: v1.2, architecture: mno, datasets: ["green[n_u=2]"], bounds: []}
"""


def roster(found):
    return [(c.dataset.label, c.model.label, [b.label for b in c.bounds]) for c in found]


def test_a_model_may_have_its_own_data_sets_and_bounds(cells):
    assert roster(cells(SCOPED)) == [
        ("green[n_u=1]", "mean", ["covering"]),
        ("green[n_u=1]", "mno", ["holdout"]),
        ("green[n_u=2]", "mean", ["covering"]),
        ("green[n_u=2]", "mno", ["holdout"]),
        ("green[n_u=2]", "v1.2", []),
        ("heat-burgers", "mean", ["covering"]),
    ]


def test_options_choose_among_them(cells):
    only = cells(SCOPED, datasets=["heat-burgers"], seeds=2)
    assert [str(cell) for cell in only] == [f"heat-burgers / mean / seed {n}" for n in (0, 1)]
    found = cells(SCOPED, bounds=["holdout"])
    assert {tuple(b.component.method for b in cell.bounds) for cell in found} == {("kl",)}
    with pytest.raises(InputError, match="leave nothing to run"):
        cells(SCOPED, datasets=["heat-burgers"], models=["mno"])


def test_set_reaches_every_level(cells):
    assignments = [
        "delta=0.01",
        "n_alpha=5",
        "datasets.green.settings.nodes=9",
        "models.v1.2.settings.width=7",
        "models.v1.2.bounds=[holdout]",
        "bounds.holdout.settings.floor=0.5",
    ]
    (cell,) = cells(SCOPED, models=["v1.2"], assignments=assignments)
    assert (cell.delta, cell.dataset.card.n_alpha, cell.dataset.problem.v.size) == (0.01, 5, 9)
    assert (cell.model.part.component.width, cell.bounds[0].component.floor) == (7, 0.5)


def test_set_leaves_the_other_users_of_an_alias_alone(cells):
    text = "datasets: [green]\n"
    text += "models: [{name: mno, settings: &s {width: 8}}, {name: deeponet, settings: *s}]"
    found = cells(text, assignments=["models.mno.settings.width=4"])
    assert [cell.model.part.component.width for cell in found] == [4, 8]


def test_paths_on_the_command_line_start_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text("family: green\nn_u: 3")
    plan = make_plan("quick", REGISTRY, Overrides(datasets=["mine.yaml"], models=["mean"]))
    assert plan.cells[0].dataset.card.n_u == 3
    overrides = Overrides(datasets=["file"], assignments=["settings.path=gone.npz"])
    with pytest.raises(InputError, match=re.escape(str(tmp_path / "gone.npz"))):
        make_plan("quick", REGISTRY, overrides)


class Level(Model):
    def __init__(self, value, width):
        super().__init__()
        self.values = torch.nn.Parameter(torch.full((3 * width,), value))

    def forward(self, inputs):
        return self.values.mean().expand(*inputs.u.shape[:2], inputs.x.shape[2], 1)


@dataclass(frozen=True, kw_only=True)
class Constant(Architecture):
    search: ClassVar = {"value": (5.0, 0.0, 9.0), "width": (1, 2)}
    value: float = 5.0
    width: Count = 1

    def build(self, problem):
        return Level(self.value, self.width)

    def fit(self, model, training):
        pass


def tried(model, **keys):
    (cell,) = make_plan(small_suite(models=[model], bounds=[], **keys), REGISTRY).cells
    return [(c.architecture.value, c.architecture.width) for c in cell.model.candidates]


def test_trials_start_from_the_defaults_and_leave_fixed_settings_alone():
    assert tried(Constant) == [(5, 1)]
    every = tried(Constant, trials=99)
    assert every[0] == (5, 1) and sorted(every) == sorted(itertools.product((5, 0, 9), (1, 2)))
    assert tried(Constant, trials=3) == every[:3]
    fixed = {"architecture": Constant, "settings": {"Value": 7}}
    assert tried(fixed, trials=99) == tried(Constant(value=7), trials=99) == [(7, 1), (7, 2)]
    assert {width for _, width in tried(Constant, trials=99, parameters=50)} == {1}


def trials(model, **keys):
    """The rate of each trial, and whether all else is as in the first."""
    plan = make_plan(small_suite(models=[model], bounds=[], trials=5, **keys), REGISTRY)
    first, *_ = found = plan.cells[0].model.candidates
    return [
        (c.recipe.lr, replace(c, recipe=replace(c.recipe, lr=first.recipe.lr)) == first)
        for c in found
    ]


@dataclass(frozen=True, kw_only=True)
class Stepped(Constant):
    search: ClassVar = {**Constant.search, "training.lr": (0.1,)}

    def fit(self, model, training):
        training.minimize(model)


SHIPPED = [entry.name for entry in REGISTRY.offered_by("mnobench") if entry.kind == "architecture"]
CLOSED = ["gp", "mean", "persistence", "solver", "kernel", "sketched-kernel"]


@pytest.mark.parametrize("model", [Stepped, *(name for name in SHIPPED if name not in CLOSED)])
def test_every_model_that_takes_steps_tries_the_same_rates_first(model):
    found = trials(model)
    assert found[:3] == [(0.01, True), (0.003, True), (0.03, True)] and len(found) == 5


@pytest.mark.parametrize("model", [Constant, *CLOSED])
def test_a_closed_form_spends_no_trial_on_a_rate(model):
    assert {rate for rate, _ in trials(model)} == {0.01}


def test_no_trial_changes_a_rate_that_the_suite_card_or_entry_gives():
    given = {"training": {"LR": 0.02}}
    for found in (
        trials("mno", **given),
        trials("mno", datasets=[{"name": "green", **given}]),
        trials({"name": "mno", **given}),
    ):
        assert found == [(0.02, True)] + [(0.02, False)] * 4
    assert trials({"name": "mno", "search": {"training.lr": [0.5]}}, **given) == [(0.5, True)]


def test_a_search_replaces_the_architectures_own():
    search = {"value": [1, 2], "training": {"lr": ["1e-3"]}}
    suite = small_suite(models=[{"architecture": Constant, "search": search}], trials=9)
    candidates = make_plan(suite, REGISTRY).cells[0].model.candidates
    assert {(c.architecture.value, c.recipe.lr) for c in candidates} == {(1, 1e-3), (2, 1e-3)}


def test_validation_picks_the_best_trial_and_a_budget_the_greatest_width(tmp_path):
    models = [Constant, {"name": "too-small", "architecture": Constant, "parameters": 2}]
    best, small = run(small_suite(models=models, bounds=[], trials=3, parameters=50), tmp_path)
    assert (best.settings["architecture"], best.parameters) == ({"value": 0, "width": 16}, 48)
    assert (small.status, small.reason) == (
        "skipped",
        "needs at least 3 parameters; the budget is 2",
    )


def test_the_reference_has_every_key():
    classes = (Suite, Card, ModelEntry, BoundEntry, MetricEntry, Recipe)
    assert {f.name for cls in classes for f in fields(cls)} <= set(re.findall(r"`(\w+)`", DOCS))


def test_the_suites_in_the_reference_are_valid(cells):
    blocks = re.findall(r"```yaml\n(.*?)```", DOCS, re.DOTALL)
    suites = [block for block in blocks if "models" in yaml.safe_load(block)]
    assert len(suites) >= 2 and all(map(cells, suites))


def test_the_first_default_bound_is_the_one_that_every_model_gets():
    (cell,) = make_plan({"datasets": "green", "models": "mean"}, Registry.installed()).cells
    assert cell.bounds[0].name == "holdout"


def test_accents_may_be_stored_apart_and_a_summary_may_be_empty(tmp_path):
    text = "summary:\nmodels: [mean]\ndatasets: [{name: e\u0301tude, card: green, summary: }]"
    (tmp_path / "s.yaml").write_text(text, encoding="utf-8")
    (cell,) = make_plan(tmp_path / "s.yaml", REGISTRY, Overrides(datasets=["\xe9tude"])).cells
    assert (cell.dataset.label, cell.dataset.card.summary) == ("\xe9tude", "")
