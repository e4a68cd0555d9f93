"""The keys of a recipe that follow the data."""

import pytest
import torch

import mnobench
from mnobench.api import Recipe
from mnobench.api.data import select
from mnobench.fitting.assembly import Assembly
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan
from mnobench_models.resnet import ResNet
from mnobench_models.unet import UNet
from support import run, small_suite


def recipes(card, models=("mno",), **keys):
    suite = {"datasets": [card], "models": list(models), "bounds": [], **keys}
    cells = make_plan(suite, Registry.installed()).cells
    return [candidate.recipe for cell in cells for candidate in cell.model.candidates]


@pytest.mark.parametrize("card", ["green", "darcy", "conservation-published", "fno-burgers"])
def test_a_small_problem_has_the_plain_recipe(card):
    assert recipes(card) == [Recipe()]


def test_a_large_problem_has_small_batches_of_whole_functions_for_every_model():
    expected = Recipe(batch=8, batch_n_u=1, batch_n_x=85 * 85, lr=0.005, weight_decay=0.03)
    assert recipes("fno-darcy", ["mno", "resnet"]) == [expected] * 2


def test_a_rollout_counts_one_frame_and_has_noise():
    (recipe,) = recipes("fno-navier-stokes")
    assert (recipe.batch, recipe.input_noise) == (16, 0.003)
    assert recipes("fno-navier-stokes", training={"input_noise": 0})[0].input_noise == 0


def test_a_budget_in_seconds_lets_each_model_have_its_own_batch():
    found = recipes("fno-darcy", ["mno", "resnet"], training={"seconds": 9})
    assert [recipe.batch for recipe in found] == [32, 4]


def test_given_keys_are_kept_even_where_they_equal_the_plain_default():
    given = {"batch": 256, "batch_n_u": 4, "batch_n_x": 512, "lr": 0.01, "weight_decay": 0.01}
    assert recipes("fno-darcy", training=given | {"checks": 10}) == [Recipe()]
    model = {"name": "mno", "search": {"training.batch": [256, 32]}}
    found = recipes("fno-darcy", [model], trials=2)
    assert {(recipe.batch, recipe.batch_n_x) for recipe in found} == {(256, 512), (32, 4096)}


def test_a_short_fit_of_large_functions_is_checked_less_often():
    short, long = (recipes("fno-darcy", training={"steps": n})[0] for n in (100, 2000))
    assert (short.checks, long.checks) == (1, 10)


def test_a_card_says_which_metric_ranks_unless_the_suite_does(tmp_path):
    suite = small_suite(bounds=[])
    suite["datasets"] = [suite["datasets"][0] | {"rank_by": "rmse"}]
    assert [record.rank_by for record in run(suite, tmp_path)] == ["rmse"]
    assert [record.rank_by for record in run(suite | {"rank_by": "mse"}, tmp_path)] == ["mse"]
    with pytest.raises(mnobench.InputError, match=r"datasets\[0\].rank_by: no metric"):
        recipes({"name": "green", "rank_by": "rsme"})


@pytest.mark.parametrize("n_u", [1, 2])
def test_the_states_of_a_long_history_are_the_frames_before_each_step(n_u):
    rollout = {"history": 3, "horizon": 4, "target": "state"}
    data = mnobench.dataset({"name": "dynamics", "n_alpha": 3, "n_u": n_u, "rollout": rollout})
    steps = Assembly(ResNet(), data.problem).build().recast(data.train)
    frames = torch.cat([data.train.inputs.u, data.train.y], 2).view(3, n_u, -1, 128)
    count = frames.shape[2] - 3
    for row, function, step in [(0, 0, 0), (2, n_u - 1, count - 1), (1, 0, 2)]:
        place = torch.tensor([[(function + 1) * count - 1 - step]])
        one = select(steps, torch.tensor([row]), place)
        assert torch.equal(one.inputs.u[0, 0].T, frames[row, function, step : step + 3].flip(0))
        assert torch.equal(one.y.flatten(), frames[row, function, step + 3])
    if n_u == 1:
        assert steps.inputs.u.untyped_storage().nbytes() < 4 * frames.numel()


def test_a_stepper_knows_its_position_only_where_shifts_are_no_symmetry():
    def built(card, architecture):
        return Assembly(architecture, mnobench.dataset(card).problem).build().inner

    assert built("dynamics-2d", ResNet()).placed == [False, False]
    assert built("kolmogorov", ResNet()).placed == [False, True]
    problem = mnobench.dataset("fno-navier-stokes").problem
    shallow = Assembly(UNet(levels=2), problem).build().state_dict()
    assert len(built("fno-navier-stokes", UNet()).widen) == 4
    assert len(Assembly(UNet(), problem).restore(shallow).inner.widen) == 2
