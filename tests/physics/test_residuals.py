"""Residuals and conserved quantities, as metrics and as a loss."""

import math
from dataclasses import dataclass, replace

import pytest
import torch

import mnobench
from mnobench.api import Draw, InputError, Inputs, TrainingLoss
from mnobench.api.generated import unsolved_inputs
from mnobench.results.report import Format, render
from mnobench_families.conservation import Conservation
from mnobench_families.darcy import Darcy
from mnobench_families.dynamics import Dynamics
from mnobench_families.gray_scott import GrayScott
from mnobench_families.green import Green
from mnobench_families.kolmogorov import Kolmogorov
from mnobench_families.navier_stokes import NavierStokes
from mnobench_families.reaction_advection import ReactionAdvection
from mnobench_families.standard.darcy import FNODarcy
from mnobench_families.standard.navier_stokes import FNONavierStokes
from mnobench_families.variable_diffusion import VariableDiffusion
from support import SMALL, run

PHYSICS = {"metrics": ["residual", "conservation"], "bounds": []}


def drawn(family, rows=4):
    return family.draw(Draw(n_alpha=rows, n_u=1))


def true_residual(family, rows=4):
    samples = drawn(family, rows)
    return family.residual(samples.inputs, samples.y.double()).mean().item()


def test_the_residual_of_a_closed_form_falls_at_second_order():
    def residual(nodes):
        family = Darcy(sensors=nodes, nodes=nodes)
        x = family.problem().v.points[None, None]
        v = (math.pi * x).sin().prod(3, keepdim=True)
        a = torch.full((1, nodes**2, 1), 2.0, dtype=torch.float64)
        return family.residual(Inputs(alpha=a, u=4 * math.pi**2 * v, x=x), v).item()

    # The scheme's eigenvalue for this mode is (2 / h)^2 sin^2(pi h / 2) in place of pi^2.
    for nodes in (9, 17, 33):
        half = math.pi / (nodes - 1) / 2
        assert residual(nodes) == pytest.approx(1 - (math.sin(half) / half) ** 2, rel=1e-6)
    assert residual(17) / residual(33) == pytest.approx(4, rel=0.01)


FINE = {"frames": 4, "substeps": 16, "precision": "float64"}
# Each family at a level of refinement, and the order at which its residual must fall.
REFINED = {
    "green": (lambda n: Green(nodes=64 * n), 2),
    "darcy": (lambda n: Darcy(sensors=32, nodes=16 * n + 1), 2),
    "fno-darcy": (lambda n: FNODarcy(resolution=257, nodes=16 * n + 1), 0.5),  # it has jumps
    "conservation": (lambda n: Conservation(nodes=96, snapshots=100 * n + 1), 2),
    "reaction": (
        lambda n: ReactionAdvection(nodes=48, snapshots=10 * n + 1, precision="float64"),
        2,
    ),
    "diffusion": (lambda n: VariableDiffusion(time=0.2, nodes=32 * n, snapshots=8 * n + 1), 1.5),
    "burgers": (
        lambda n: Dynamics(diffusion=0.02, convection=-1, nodes=128, dt=0.002 / n, **FINE),
        2,
    ),
    "gray-scott": (lambda n: GrayScott(dt=0.4 / n, **FINE), 2),
    "kolmogorov": (lambda n: Kolmogorov(dt=0.1 / n, warmup=4 * n, **FINE), 2),
    "fno-flow": (
        lambda n: FNONavierStokes(nodes=32, dt=0.4 / n, warmup=4 * n, tolerance=0.1, **FINE),
        2,
    ),
}


@pytest.mark.parametrize("name", REFINED)
def test_the_residual_of_the_solver_falls_under_refinement(name):
    family, order = REFINED[name]
    assert math.log2(true_residual(family(2)) / true_residual(family(4))) > order - 0.25


@pytest.mark.parametrize("name", REFINED)
def test_doing_nothing_scores_one_and_the_residual_has_a_gradient(name):
    family = REFINED[name][0](1)
    samples = drawn(family, 2)
    y = torch.zeros_like(samples.y)
    if family.problem().v.axes[0].name == "t":
        first = samples.y if getattr(family, "with_start", True) else samples.inputs.u
        frames = family.problem().v.grid[0]
        y = first[:, :, : y.shape[2] // frames].tile(1, 1, frames, 1)
    residual = family.residual(samples.inputs, y.requires_grad_())
    torch.testing.assert_close(residual, torch.ones(2, 1), rtol=0.01, atol=0, check_dtype=False)
    (gradient,) = torch.autograd.grad(residual.sum(), y)
    assert (
        family.residual(samples.inputs, y - 1e-3 * gradient / gradient.norm()).sum()
        < residual.sum()
    )


def test_a_solution_for_another_start_does_not_pass():
    family = Conservation()
    samples = drawn(family)
    other = replace(samples.inputs, u=samples.inputs.u.roll(5, 2))
    assert (
        family.residual(other, samples.y) > 20 * family.residual(samples.inputs, samples.y)
    ).all()


def test_the_residual_of_a_flow_at_one_time_is_its_divergence():
    family = NavierStokes()
    samples = drawn(family)
    source = samples.inputs.x.sin() * torch.tensor([1.0, 0])  # its divergence is cos x
    size = samples.inputs.u.square().mean((2, 3)).sqrt()
    assert true_residual(family) < 1e-5
    torch.testing.assert_close(family.residual(samples.inputs, samples.y + source), 0.5**0.5 / size)


def scored(card, change):
    """The metrics of the true solution after a change."""
    card = {**SMALL, "n_test": 4, "n_u_test": 1, **card}
    test = mnobench.dataset(card).samples("test")

    def predict(inputs):
        rows = torch.cdist(inputs.u.flatten(1), test.inputs.u.flatten(1)).argmin(1)
        return change(test.y[rows], inputs)

    return mnobench.evaluate(predict, card, **PHYSICS).metrics.item()


@pytest.mark.parametrize(
    "card",
    [
        {"name": "conservation"},
        {"name": "conservation", "rollout": {"history": 2}},
        {"name": "conservation", "settings": {"sensors": 16, "with_start": False}},
        {
            "family": "dynamics",
            "settings": {"diffusion": 0.001, "start": [1, 2]},
            "rollout": {"history": 3},
        },
        {"name": "fno-darcy", "settings": {"resolution": 129, "nodes": 129}},
    ],
)
def test_a_planted_error_of_one_per_cent_reads_one_per_cent(card):
    metrics = scored(card, lambda y, _: 1.01 * y)
    assert metrics["conservation"] == pytest.approx(0.01, abs=metrics["conservation_true"] + 1e-6)
    assert metrics["conservation_true"] < 1e-3
    assert metrics["residual_true"] < min(0.05, metrics["residual"])


@pytest.mark.parametrize("name", ["heat-burgers", "fno-burgers", "kolmogorov"])
def test_a_quantity_of_mean_zero_is_measured_against_its_size(name):
    metrics = scored(
        {"name": name}, lambda y, inputs: y + 0.01 * inputs.u.abs().mean(2, keepdim=True)
    )
    assert metrics["conservation"] == pytest.approx(0.01, rel=1e-3)


def test_the_momentum_of_a_flow_is_measured_against_its_first_velocity():
    family = NavierStokes(time=1e-6, nodes=16)
    samples = drawn(family)
    torch.testing.assert_close(
        *family.conserved(samples.inputs, samples.y), check_dtype=False, atol=1e-4, rtol=0
    )


def test_a_family_without_physics_skips_the_metrics(tmp_path):
    datasets = [{"name": name, **SMALL} for name in ("klein-gordon", "green")]
    records = run({"datasets": datasets, "models": "mean", **PHYSICS}, tmp_path)
    assert [[*record.skipped_metrics] for record in records] == [
        PHYSICS["metrics"],
        ["conservation"],
    ]
    assert render(records, Format.table).count("the true solution  ") == 1


def test_unsolved_inputs_halve_the_error_of_sixteen_operators(tmp_path, monkeypatch):
    solved, solve = [], Green.solve
    monkeypatch.setattr(
        Green, "solve", lambda self, a, u, x: solved.append(len(a)) or solve(self, a, u, x)
    )
    models = ["mno", {"name": "informed", "architecture": "mno", "training": {"unsolved": {}}}]
    suite = {"datasets": [{"name": "green", **SMALL}], "models": models, "bounds": []}
    plain, informed = records = run(suite | {"training": {"steps": 200, "batch": 64}}, tmp_path)
    assert informed.metrics["rel_l2"] < plain.metrics["rel_l2"] / 2
    assert sum(solved) < 500  # of which none is among the 2,048
    assert "informed: trained with the equation itself" in render(records, Format.table)


def test_unsolved_inputs_follow_the_training_distribution_but_are_in_no_split():
    family = Green()
    inputs = unsolved_inputs(family, 1000, 2, seed=0)
    assert inputs.alpha.mean().item() == pytest.approx(0.75, abs=0.02)
    for split in ("train", "validation", "holdout", "test"):
        known = family.draw(Draw(split=split, n_alpha=100, n_u=2)).inputs.u
        assert torch.cdist(known.flatten(0, 1)[..., 0], inputs.u.flatten(0, 1)[..., 0]).min() > 0.01


def test_the_residual_alone_trains_the_steps_of_a_rollout(tmp_path):
    card = {"name": "dynamics", **SMALL, "n_u": 1, "rollout": {"horizon": 4, "history": 2}}
    models = ["persistence", {"name": "resnet", "training": {"loss": "residual", "batch": 16}}]
    suite = {"datasets": [card], "models": models, "training": {"steps": 60}, "bounds": []}
    still, trained = run(suite, tmp_path)
    assert trained.metrics["rel_l2"] < still.metrics["rel_l2"] / 3


@dataclass(frozen=True, kw_only=True)
class ReadsTargets(TrainingLoss):
    def per_batch(self, prediction, samples, family):
        return (prediction - samples.y).square().mean((2, 3))


def test_a_loss_that_reads_the_missing_targets_fails(tmp_path):
    training = {"steps": 4, "unsolved": {"loss": ReadsTargets, "operators": 8}}
    suite = {"datasets": [{"name": "green", **SMALL}], "models": "mlp", "training": training}
    assert run(suite, tmp_path)[0].status == "failed"


@pytest.mark.parametrize(
    ("card", "training", "message"),
    [
        ({"name": "dynamics"}, {"unsolved": {}}, "neither `rollout` nor `context`"),
        ({"name": "green", "n_x": 16}, {"unsolved": {}}, "needs alpha and all nodes"),
        ({"name": "green", "context": 2}, {"loss": "residual"}, "needs alpha and all nodes"),
        ({"name": "green"}, {"unsolved": {"wieght": 2}}, 'Did you mean "weight"'),
    ],
)
def test_a_card_that_does_not_suit_is_refused(tmp_path, card, training, message):
    with pytest.raises(InputError, match=message):
        run({"datasets": [card], "models": "mlp", "training": training}, tmp_path)
