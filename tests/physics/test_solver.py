"""The entry `solver`, and each family's coarse solver."""

import math
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mnobench
from mnobench.api import (
    Axis,
    Draw,
    GeneratedFamily,
    NotApplicable,
    Problem,
    Range,
    Space,
    Streams,
    relative_error,
)
from mnobench.api.generated import drawn_again
from mnobench.scoring.fitted import Fitted
from mnobench_families.darcy import Darcy
from mnobench_families.solvers.krylov import gmres
from mnobench_families.solvers.resampling import on_periodic_grid, periodic_series
from mnobench_models.solver import Solver
from support import run

TINY = {"n_alpha": 2, "n_u": 1, "n_validation": 2, "n_holdout": 4, "n_test": 4, "n_u_test": 2}
COARSE_DARCY = {"name": "fno-darcy", "settings": {"resolution": 81, "nodes": 17}, **TINY}
# For each card: a `coarsen` that still has an error below 2 %, and one that is far worse.
LEVELS = {
    "green": (1.5, 8),
    "heat-burgers": (8, 32),
    "fno-burgers": (8, 32),
    "conservation": (3, 8),
    "reaction-advection": (2, 4),
    "klein-gordon": (2, 4),
    "variable-diffusion": (3, 8),
    "variable-wave": (2, 16),
    "pde-mix": (3, 8),
    "darcy": (2, 4),
    "navier-stokes": (2, 4),
    "dehoop-helmholtz": (3, 8),
    "shape-poisson": (2, 8),
    "shape-elasticity": (2, 8),
    "dynamics-2d": (2, 4),
    "kolmogorov": (1.3, 4),
    "gray-scott": (1.1, 4),
    "ape-kdv": (1.5, 8),
    "fno-navier-stokes": (2, 4),
}


def errors(card, levels, rows=3):
    data = mnobench.dataset(card)
    test, spec = data.split("test").first(rows), data.spec
    models = (Solver(coarsen=c).for_family(spec.named_family).build(spec.problem) for c in levels)
    return [Fitted(model).losses(test, relative_error).mean().item() for model in models]


@pytest.mark.parametrize("card", LEVELS)
def test_from_the_sensors_alone_it_approaches_the_targets(card):
    if card.startswith("shape") and not find_spec("skfem"):
        pytest.skip("needs the extra fem")
    finest, fair, poor = errors(card, (1, *LEVELS[card]), rows=1 if "fno-navier" in card else 3)
    assert finest < 1e-4
    assert fair < 0.02
    assert poor > 3 * fair


def test_the_coarse_darcy_solver_is_as_good_as_its_sensors_allow():
    fair, poor = errors("fno-darcy", (5, 40), rows=2)
    assert fair < 0.006
    assert poor > 3 * fair


def test_a_mixture_sends_each_operator_to_its_own_solver():
    cards = ["conservation", "klein-gordon"]
    assert errors({"family": "mixture", "settings": {"cards": cards}}, [1], rows=8)[0] < 1e-5


@pytest.mark.parametrize("card", ["conservation", "klein-gordon", "dynamics"])
def test_a_rollout_with_a_history_continues_from_the_right_time(card):
    assert errors({"name": card, "rollout": {"history": 3, "horizon": 5}}, [1])[0] < 1e-5


def test_where_the_sensors_show_too_little_only_coarsen_1_gets_more(tmp_path):
    models = [{"name": "solver", "sweep": {"coarsen": [1, 1.001]}}]
    exact, seen = run(
        {"datasets": [COARSE_DARCY | {"test_noise": 0.1}], "models": models}, tmp_path
    )
    assert (exact.reason, seen.reason) == (None, None)
    assert exact.metrics["rel_l2"] < 1e-7 < 0.003 < seen.metrics["rel_l2"] < 0.05
    assert exact.certificate.terms["mean"] < 1e-7
    assert (exact.noisy, exact.costs.flops, len(seen.noisy)) == ([], None, 1)
    u = mnobench.dataset(COARSE_DARCY).samples("test").inputs.u
    with pytest.raises(NotApplicable, match="reads more of an input than its sensors show"):
        mnobench.load_model(exact.model_path).predict(u=u)
    with pytest.raises(NotApplicable, match="no gradients"):
        mnobench.load_model(seen.model_path).predict(u=u.clone().requires_grad_())
    again = mnobench.evaluate(mnobench.load_model(seen.model_path), COARSE_DARCY, bounds=[])
    assert again.rel_l2.item() == pytest.approx(seen.metrics["rel_l2"])


def test_a_saved_solver_rolls_out_further_than_its_card(tmp_path):
    card = {"name": "dynamics", "rollout": {"horizon": 3}, **TINY}
    (record,) = run({"datasets": [card], "models": "solver", "bounds": []}, tmp_path)
    test = mnobench.dataset(card | {"rollout": {"horizon": 30}}).samples("test")
    with pytest.warns(UserWarning, match="guarantees cover 3 steps"):
        frames = mnobench.load_model(record.model_path).rollout(
            u=test.inputs.u, alpha=test.inputs.alpha, steps=30
        )
    torch.testing.assert_close(frames.flatten(2, 3), test.y, atol=1e-5, rtol=0)


def test_it_is_scored_on_other_grids_without_interpolation(tmp_path):
    card = {"name": "fno-burgers", "test_grids": [256], **TINY}
    (record,) = run({"datasets": [card], "models": "solver", "bounds": []}, tmp_path)
    assert not record.resolutions[0].interpolated
    assert record.resolutions[0].metrics["rel_l2"] < 1e-6


@dataclass(frozen=True, kw_only=True)
class Decay(GeneratedFamily):
    """v' = -a v from v(0) = u, by Euler's method."""

    def problem(self):
        line = Space.on_grid([Axis()], [4])
        return Problem(alpha=Space.vector(Range(name="a", low=1, high=1.001)), u=line, v=line)

    def sample_u(self, rng):
        return 1 + rng.uniform(4, 1)

    def solve(self, alpha, u, x):
        return u * (1 - alpha[..., None] / 64) ** 64


@dataclass(frozen=True, kw_only=True)
class CoarseDecay(Decay):
    def coarse_solve(self, inputs, coarsen):
        steps = round(64 / coarsen)
        return inputs.u * (1 - inputs.alpha[..., None] / steps) ** steps


def test_a_plugin_offers_a_solver_through_one_method(tmp_path):
    datasets = [{"family": family, **TINY} for family in (Decay, CoarseDecay)]
    models = [{"name": "solver", "sweep": {"coarsen": [1, 16]}}]
    fine, lacking, same, coarse = run({"datasets": datasets, "models": models}, tmp_path)
    assert max(fine.metrics["rel_l2"], same.metrics["rel_l2"]) < 1e-5
    assert (lacking.status, lacking.reason) == (
        "skipped",
        "needs a family with the method `coarse_solve`",
    )
    assert coarse.metrics["rel_l2"] == pytest.approx(1 - 0.75**4 / (63 / 64) ** 64, rel=0.01)


def test_it_is_skipped_where_it_would_need_what_a_model_is_not_told(tmp_path):
    np.savez(tmp_path / "data.npz", **dict.fromkeys("uy", np.random.default_rng(0).random((20, 4))))
    arrays = {key: {"key": key, "axes": "sample x"} for key in "uy"}
    datasets = [
        {"name": "green", "context": 2, **TINY},
        {"family": "file", "settings": {"path": str(tmp_path / "data.npz"), **arrays}},
        {
            "name": "conservation",
            "settings": {"sensors": 16},
            "rollout": {"input": "frames"},
            **TINY,
        },
    ]
    assert [r.reason for r in run({"datasets": datasets, "models": "solver"}, tmp_path)] == [
        "needs alpha, which this card hides",
        "needs a family that has a solver",
        "needs a rollout whose first frame is the family's input",
    ]


@given(seed=st.integers(0, 2**32), row=st.integers(0, 10**8))
def test_a_stream_is_found_again_from_its_first_child(seed, row):
    streams = Streams.seeded(seed).spawn([row, row + 1])
    assert (Streams(streams.spawn([0]).keys[:, 0]).parents().keys == streams.keys).all()


@pytest.mark.parametrize("split", ["train", "ood"])
def test_samples_are_drawn_again_from_their_ids_but_not_for_other_inputs(split):
    samples = Darcy().draw(Draw(split=split, n_alpha=3, n_u=2, seed=5, start=7))
    assert drawn_again(Darcy(), samples.inputs, samples.ids).y.equal(samples.y)
    assert drawn_again(Darcy(), samples.inputs, samples.ids.flip(0)) is None


@given(size=st.integers(5, 20), nodes=st.integers(5, 20), first=st.floats(0, 1))
def test_resampling_keeps_the_waves_that_both_grids_hold(size, nodes, first):
    def wave(count, shift=0.0):
        x = torch.arange(count, dtype=torch.float64) / count + shift
        return 1 + (4 * math.pi * x).sin() + (2 * math.pi * x).cos()

    torch.testing.assert_close(on_periodic_grid(wave(size), nodes, 1), wave(nodes))
    series = periodic_series(wave(size, first), 1.0, modes=9, first=first)
    torch.testing.assert_close(
        series(torch.arange(nodes).double()[:, None] / nodes)[:, 0], wave(nodes)
    )


def test_gmres_solves_indefinite_systems():
    generator = torch.Generator().manual_seed(0)
    matrices, loads = (torch.randn(3, 9, n, generator=generator).double() for n in (9, 1))
    found = gmres(lambda v: (matrices @ v.reshape(3, 9, 1)).view(3, 3, 3), loads.view(3, 3, 3), 9)
    torch.testing.assert_close(found.view(3, 9, 1), torch.linalg.solve(matrices, loads))
