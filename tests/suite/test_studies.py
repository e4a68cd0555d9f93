"""Sweeps, matched sizes and debugging."""

from dataclasses import dataclass
from typing import ClassVar

import pytest
import torch
from torch import nn

import mnobench
from mnobench import InputError, NumericalError
from mnobench.api import Architecture, Count, Features, Model
from mnobench.registry import Registry
from mnobench.suite.overrides import Overrides
from mnobench.suite.plan import make_plan
from support import SMALL, run, small_suite


def cells(models, datasets=("green",), assignments=(), **keys):
    suite = {"datasets": list(datasets), "models": models, "bounds": [], **keys}
    return make_plan(suite, Registry.installed(), Overrides(assignments=assignments)).cells


def test_a_sweep_of_budgets_gives_a_row_of_each_size(tmp_path):
    models = [{"name": "mno", "sweep": {"parameters": [2000, 8000, 32000]}}]
    records = run(small_suite(models=models, bounds=[]), tmp_path)
    for record, budget in zip(records, (2000, 8000, 32000), strict=True):
        assert (record.model, record.parameter_budget) == (f"mno[parameters={budget}]", budget)
        assert 0.8 * budget < record.parameters <= budget
        assert (record.model_sweep.name, record.model_sweep.values) == (
            "mno",
            {"parameters": budget},
        )
    assert [record.model_sweep.control for record in records] == [True, False, False]


@pytest.mark.parametrize(
    "entry",
    [
        {"sweep": {"settings.width": [8, 16], "training.lr": [1e-3, 0.01]}},
        {"sweep": {"Settings": {"Width": [8, "1.6e1"]}, "training": {"LR": ["1e-3", 0.01]}}},
        {"sweep": {"width": [8, 16], "lr": [1e-3, 0.01], "H": [4]}},
        {"settings": {"width": [8, 16]}, "training": {"lr": ["1e-3", 0.01]}},
    ],
)
def test_every_way_to_write_a_sweep_gives_the_entries_that_one_would_write_by_hand(entry):
    points = [(width, lr) for width in (8, 16) for lr in (0.001, 0.01)]
    by_hand = [
        {
            "name": f"mno[width={w},lr={lr}]",
            "architecture": "mno",
            "settings": {"width": w},
            "training": {"lr": lr},
        }
        for w, lr in points
    ]
    ours, theirs = (
        [(c.model.label, c.model.id) for c in cells(m)]
        for m in ([{"name": "mno", **entry}], by_hand)
    )
    assert ours == theirs


def test_a_card_sweeps_its_settings_beside_its_sizes():
    entry = {
        "name": "heat-burgers",
        "n_alpha": [8, 16],
        "sweep": {"time": [0.1, 0.5], "training.steps": [3]},
    }
    found = cells(["mno"], [entry])
    assert [cell.dataset.label for cell in found[:2]] == [
        f"heat-burgers[n_alpha=8,time={t}]" for t in (0.1, 0.5)
    ]
    assert [cell.dataset.family.component.time for cell in found] == [0.1, 0.5] * 2
    assert found[3].dataset.point.values == {"n_alpha": 16, "settings.time": 0.5}
    assert found[0].model.candidates[0].recipe.steps == 3
    (alone,) = cells(["mno"], [{"name": "heat-burgers", "n_alpha": 16, "settings": {"time": 0.5}}])
    assert alone.dataset.id(()) == found[3].dataset.id(())


@pytest.mark.parametrize(
    ("assignment", "labels"),
    [
        (
            "models.mno.settings.skip=[true,false]",
            ["green mno[skip=true]", "green mno[skip=false]"],
        ),
        ("parameters=[5000,10000]", ["green mno[parameters=5000]", "green mno[parameters=10000]"]),
        ("datasets.green.settings.nodes=[8,9]", ["green[nodes=8] mno", "green[nodes=9] mno"]),
        ("models.mno.sweep.epochs=[1,2]", ["green mno[epochs=1.0]", "green mno[epochs=2.0]"]),
    ],
)
def test_sweeps_from_the_command_line(assignment, labels):
    found = cells([{"name": "mno", "training": {"steps": 5}}], assignments=[assignment])
    assert [f"{cell.dataset.label} {cell.model.label}" for cell in found] == labels


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"width": range(1, 101), "depth": range(100)}, "this one has 10,000"),
        ({"width": []}, "1 to 1,000 points"),
        ({"width": 8}, "sweep.width: expected a list"),
        ({"widht": [8, 9]}, 'Did you mean "width"'),
        ({"width": [8, 8]}, "appears 2 times"),
        ({"width": [8, 0]}, "width"),
        ({"width": [8], "settings.width": [9]}, "swept twice"),
        ({"architecture": ["mno", "fno"]}, "Add entries"),
    ],
)
def test_a_faulty_sweep_is_refused(sweep, message):
    with pytest.raises(InputError, match=message):
        cells([{"name": "mno", "sweep": sweep}])


def test_too_many_cells_are_refused_with_their_count():
    with pytest.raises(InputError, match="limit of 100,000 cells, with 200,000"):
        cells([{"name": "mno", "sweep": {"width": range(1, 1001)}}], seeds=list(range(200)))


class _Attending(Model):
    def __init__(self, problem, width):
        super().__init__()
        self.features, self.attention = Features(problem), nn.MultiheadAttention(width, 4)
        self.lift, self.head = nn.Linear(self.features.x_size, width), nn.Linear(width, 1)

    def forward(self, inputs):
        hidden = self.attention.out_proj(self.lift(self.features.x(inputs)))
        return self.head(hidden).expand(*inputs.u.shape[:2], -1, -1)


@dataclass(frozen=True, kw_only=True)
class Attention(Architecture):
    width: Count = 8

    def build(self, problem):
        return _Attending(problem, self.width)


@dataclass(frozen=True, kw_only=True)
class Hidden(Architecture):
    size_setting: ClassVar = "hidden"
    hidden: Count = 8

    def valid_sizes(self):
        return [8, 16, 32, 64]

    def build(self, problem):
        return _Attending(problem, self.hidden)


def test_a_budget_finds_the_greatest_valid_size_and_says_what_it_overrides(tmp_path):
    models = [Attention, {"architecture": Hidden, "settings": {"hidden": 64}}]
    first, second = run(small_suite(models=models, parameters=12000, bounds=[]), tmp_path)
    problem = mnobench.dataset("green").problem
    fitting = [w for w in range(4, 200, 4) if _Attending(problem, w).count_parameters() <= 12000]
    assert (first.settings["architecture"], first.warnings) == ({"width": fitting[-1]}, [])
    assert second.settings["architecture"] == {"hidden": 32}
    assert second.warnings == [
        "the budget of 12,000 parameters sets `hidden`, so its value is ignored"
    ]
    searched = [{"name": "mno", "search": {"width": [8, 64]}}]
    assert (
        "search over it has no effect"
        in cells(searched, parameters=9000, trials=2)[0].model.notes[0]
    )


def test_a_record_lists_the_trials_of_its_search(tmp_path):
    models = [
        {"name": "mno", "settings": {"width": 8}, "search": {"training.lr": [1e-9, 0.01, 1e30]}}
    ]
    training = {"steps": 30, "solve_last_layer": False}  # the solve is no point on the curve
    (record,) = run(small_suite(models=models, trials=3, bounds=[], training=training), tmp_path)
    trials = {trial.training["lr"]: trial for trial in record.trials}
    assert [(trials[lr].status, trials[lr].chosen) for lr in (1e-9, 0.01, 1e30)] == [
        ("ok", False),
        ("ok", True),
        ("diverged", False),
    ]
    assert record.validation == trials[0.01].validation < trials[1e-9].validation
    assert record.validation == pytest.approx(
        min(p["validation"] for p in record.history), rel=1e-5
    )


@dataclass(frozen=True, kw_only=True)
class Turning(Attention):
    """All goes well until step 30."""

    trouble: str = "bug"

    def fit(self, model, training):
        calls = []

        def after_step():
            calls.append(None)
            if len(calls) > 30 and self.trouble == "bug":
                torch.zeros(2) @ torch.zeros(3)
            elif len(calls) > 30:
                model.head.bias.fill_(float(self.trouble))

        training.minimize(model, after_step=after_step)


def turning(trouble):
    models = [{"architecture": Turning, "settings": {"trouble": trouble}}]
    return small_suite(models=models, training={"steps": 60}, bounds=[])


@pytest.mark.parametrize(("trouble", "kind"), [("bug", RuntimeError), ("nan", NumericalError)])
def test_a_failure_keeps_its_traceback_and_curve_and_debug_raises_it(tmp_path, trouble, kind):
    (record,) = run(turning(trouble), tmp_path)
    assert record.status == "failed" and kind.__name__ in record.traceback
    assert "training.minimize(model, after_step=after_step)" in record.traceback
    assert [point["step"] for point in record.history if "validation" in point] == [6, 12, 18, 24]
    with pytest.raises(kind) as caught:
        mnobench.run(turning(trouble), out=tmp_path, debug=True)
    assert "fit" in [entry.name for entry in caught.traceback]


def test_a_late_blow_up_that_an_early_checkpoint_saves_is_pointed_out(tmp_path):
    (record,) = run(turning("1e5"), tmp_path)
    assert (
        record.status == "ok"
        and "at the end, so the earlier weights are kept" in record.warnings[0]
    )


def test_debug_on_the_command_line(cli):
    sizes = [word for key, size in SMALL.items() for word in ("--set", f"{key}={size}")]
    command = ["run", "--dataset", "green", "--model", "mno", *sizes, "--set", "training.lr=1e30"]
    from mnobench.cli import main

    with pytest.raises(NumericalError, match="diverged"):
        main([*command, "--debug"])
    with pytest.raises(InputError, match="takes no workers"):
        main([*command, "--debug", "--workers", "2"])


def test_predict_refuses_an_alpha_that_its_scaling_cannot_take(tmp_path):
    suite = small_suite(datasets=[{"name": "heat-burgers", **SMALL}], models=["mno"], bounds=[])
    saved = mnobench.load_model(run(suite, tmp_path)[0].model_path)
    for alpha, message in (
        ([1, 0], "nu is scaled by its logarithm"),
        ([float("nan"), 0.1], "finite"),
    ):
        with pytest.raises(InputError, match=message):
            saved.predict(alpha=[alpha], u=torch.zeros(1, 1, 64))
