"""Symmetries: what they do to fields, that solvers have them, and training with them."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import mnobench
from mnobench.api import (
    Architecture,
    Axis,
    InputError,
    Inputs,
    Model,
    NotApplicable,
    Problem,
    Space,
    Symmetries,
)
from mnobench.api.moves import Moves
from mnobench.fitting.augmenting import symmetric
from mnobench.registry import Registry
from mnobench.results.boards import make_boards
from mnobench.results.tables.leaderboard import notes, row_fields
from mnobench.results.tables.published import matches
from mnobench.suite.plan import make_plan
from mnobench.testing.symmetries import check_symmetries
from mnobench_families.kolmogorov import Kolmogorov
from mnobench_families.standard.burgers import FNOBurgers
from models.toys import draw
from support import run

BOX = [Axis(name=name, extent=(1.0, 3.0), periodic=True) for name in "xyz"]


def slopes(field):
    """Central differences [..., D] of a field on a periodic grid, along its last D axes."""
    return torch.stack([field.roll(-1, d) - field.roll(1, d) for d in range(field.ndim)], -1)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 3), st.integers(3, 6), st.booleans(), st.integers(0, 1000))
def test_a_move_commutes_with_the_gradient_and_has_an_inverse(count, size, centred, seed):
    names, scalar = tuple("xyz"[:count]), Space.on_grid(BOX[:count], [size] * count)
    scalar = scalar.at(scalar.points + centred / size)
    turns = tuple(itertools.pairwise(names))
    declared = Symmetries(flips=names, turns=turns, shifts=names, channels={"y": names})
    v = replace(scalar, channels=count)
    torch.manual_seed(seed)
    move = Moves(Problem(alpha=Space.vector(), u=scalar, v=v, symmetries=declared)).draw()
    field = torch.randn([size] * count, dtype=torch.float64)
    moved = move.field(field.view(-1, 1), scalar, ["scalar"])
    gradient = slopes(field).view(-1, count)
    assert_close(move.field(gradient, v, names), slopes(moved.view(field.shape)).view(-1, count))
    assert_close(move.inverse.field(moved, scalar, ["scalar"]), field.view(-1, 1))
    assert_close(move.nodes(move.points(scalar.points, scalar), scalar), scalar.points)
    if count == 2:

        def curl(vectors):
            p, q = (slopes(part.view(size, size)) for part in vectors.T.contiguous())
            return (q[..., 0] - p[..., 1]).view(-1, 1)

        vectors = torch.randn_like(gradient)
        expected = curl(move.field(vectors, v, names))
        assert_close(move.field(curl(vectors), scalar, ["pseudoscalar"]), expected)


def test_the_square_has_eight_equally_likely_moves():
    moves = Moves(mnobench.dataset("darcy").problem)
    torch.manual_seed(0)
    found = torch.stack([moves.draw().matrix for _ in range(800)]).unique(dim=0, return_counts=True)
    assert found[1].tolist() == pytest.approx([100] * 8, abs=35)


def planned(card, **training):
    suite = {"datasets": [card], "models": ["mno"], "training": training, "bounds": []}
    return make_plan(suite, Registry.installed()).cells[0]


@pytest.mark.parametrize(
    "card",
    [
        *("fno-burgers", "fno-darcy", "fno-navier-stokes", "dehoop-helmholtz", "heat-burgers"),
        *("nonlocal", "nonlocal-2d", "fractional", "fractional-2d", "darcy", "pde-mix"),
        *("conservation", "reaction-advection", "klein-gordon", "variable-diffusion"),
        *("variable-wave", "dynamics", "dynamics-2d", "dynamics-3d", "kolmogorov", "gray-scott"),
    ],
)
def test_each_shipped_solver_has_its_symmetries(card):
    dataset = planned(card, augment=True).dataset
    assert Moves(dataset.source).generators
    check_symmetries(dataset.family.component, dataset.source)


@pytest.mark.parametrize(
    ("family", "declared"),
    [(FNOBurgers(), Symmetries(flips=("x",))), (Kolmogorov(warmup=0), Symmetries(shifts=("y",)))],
)
def test_a_false_symmetry_is_found(family, declared):
    with pytest.raises(Exception, match="its solution is off by"):
        check_symmetries(family, replace(family.problem(), symmetries=declared))


class Gradient(Model):
    """The exact operator of the test below, on any of its nodes, in some units."""

    def __init__(self, space, units):
        super().__init__()
        self.space, self.units = space, units

    def forward(self, inputs):
        fields = torch.stack([slopes(u.view(4, 4)).view(16, 2) for u in inputs.u.flatten(0, 1)])
        nodes = torch.cdist(inputs.x[0, 0], self.space.points.float()).argmin(1)
        return fields[:, nodes].unflatten(0, inputs.u.shape[:2]) / self.units


@pytest.mark.parametrize("points", [slice(None), slice(2, 9)])
def test_an_exact_model_stays_exact_while_its_inputs_move(points):
    u, units = Space.on_grid(BOX[:2], [4, 4]), torch.tensor([2.0, 5.0])
    names, v = ("x", "y"), replace(u, channels=2)
    declared = Symmetries(flips=names, turns=(names,), shifts=names, channels={"y": names})
    problem = Problem(alpha=Space.vector(), u=u, v=v, symmetries=declared)
    model, batch, shown = Gradient(v, units), draw(problem), set()
    batch = replace(batch, inputs=replace(batch.inputs, x=batch.inputs.x[:, :, points]))
    expected = model(batch.inputs)
    model.register_forward_hook(lambda _, given, __: shown.add(given[0].u.numpy().tobytes()))
    objective = symmetric(lambda batch: model(batch.inputs), model, problem, units)
    for _ in range(20):
        assert_close(objective(batch), expected)
    assert len(shown) > 10
    with pytest.raises(NotApplicable, match="calls the whole model"):
        symmetric(lambda batch: batch.y.sum(), model, problem, units)(batch)


def test_a_rollout_shows_each_frame_of_a_vector_field_turned(tmp_path):
    """The wind is (1, 0) and doubles with each step. A steady scalar field is 7."""
    frames = 2.0 ** np.arange(5)[:, None, None, None] * np.array([1, 0]) * np.ones((4, 4, 1))
    sizes = np.linspace(1, 2, 40)[:, None, None, None, None]
    np.savez(tmp_path / "wind.npz", y=sizes * frames, u=7 * sizes[:, 0] * np.ones((4, 4, 1)))
    seen = []

    class Spy(Model):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(()))

        def forward(self, inputs: Inputs):
            seen.append(inputs.u[0, 0, 0].detach())
            return self.weight * inputs.u[..., :2]

    @dataclass(frozen=True, kw_only=True)
    class Spying(Architecture):
        def build(self, problem):
            return Spy()

    arrays = {
        "u": {"key": "u", "axes": "sample x y channel"},
        "y": {"key": "y", "axes": "sample t x y channel"},
    }
    card = {
        "family": "file",
        "settings": {"path": tmp_path / "wind.npz", "independent": False, **arrays},
        "rollout": {"history": 2, "input": "field", "target": "state"},
        "symmetries": {"turns": [["x", "y"]], "channels": {"y": ["x", "y"]}},
    }
    training = {"steps": 30, "augment": True, "unroll": 2, "input_noise": 0, "lr": 1e-9}
    run({"datasets": [card], "models": [Spying], "training": training, "bounds": []}, tmp_path)
    states = torch.stack(seen)
    assert {tuple(row) for row in states[:, :2].sign().tolist()} == {
        (1, 0),
        (0, 1),
        (-1, 0),
        (0, -1),
    }
    assert_close(states[:, :2].sign(), states[:, 2:4].sign())
    assert (states[:, 4] >= 7).all()


def test_augmenting_helps_and_is_marked_and_is_kept_from_published_figures(tmp_path):
    card = {"name": "fno-burgers", "n_alpha": 16, "n_test": 64, "settings": {"nodes": 32}}
    card["published"] = {"source": "a paper", "metrics": {"rel_l2": {"mlp": 0.5}}}
    models = ["mean", {"name": "mlp", "training": {"augment": False}}]
    models.append({"name": "moved", "architecture": "mlp"})
    training = {"steps": 300, "augment": True}
    suite = {"datasets": [card], "models": models, "training": training, "bounds": []}
    (board,) = make_boards(list(run(suite, tmp_path)))
    rows = {row.model: row for row in board.rows}
    assert rows["moved"].error < 0.7 * rows["mlp"].error
    assert [row_fields(board, 1, row)["#"] for row in board.rows] == ["1+", "1", "1"]
    assert any(note.startswith("+ moved: trained with the symmetries") for note in notes(board))
    assert any(note.startswith("mean: `augment` had no effect") for note in notes(board))
    alone = replace(board, rows=[rows["moved"]])
    assert {match.row for match in matches(alone)} == {None}


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ({"name": "green"}, "declares none"),
        ({"name": "darcy", "symmetries": {}}, "declares none"),
        ({"name": "heat-burgers", "context": 2}, "`context` hides it"),
        ({"name": "green", "symmetries": {"shifts": "x"}}, "x is not periodic"),
        ({"name": "green", "symmetries": {"flips": "y"}}, 'no axis of space named "y"'),
        ({"name": "conservation", "symmetries": {"flips": "t"}}, 'no axis of space named "t"'),
        ({"name": "darcy", "symmetries": {"turns": ["x", "x"]}}, "two axes of one length"),
        ({"name": "navier-stokes", "symmetries": {"flips": "x"}}, "channels.y: expected one of"),
        ({"name": "darcy", "symmetries": {"channels": {"u": "up"}}}, "channels.u: expected"),
        (
            {"name": "darcy", "symmetries": {"turns": [["x", "y"]], "channels": {"y": ["x"]}}},
            "each vector needs components along x and y",
        ),
    ],
)
def test_symmetries_that_do_not_fit_are_refused_before_anything_runs(card, message):
    with pytest.raises(InputError, match=message):
        planned(card, augment=True)
