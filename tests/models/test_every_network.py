"""What every architecture outside the kernels promises, on every shape of problem."""

from dataclasses import replace

import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

from mnobench.api import Draw, NotApplicable, Recipe
from mnobench.fitting.sizing import sized
from mnobench.scoring.predict import predict
from mnobench.suite.models import Candidate, Entrant
from mnobench_families.green import Green
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_models.mean import Mean
from models.toys import PROBLEMS, draw, train
from support import ARCHITECTURES, NETWORKS, fit

ON_GRIDS = ("fno", "ffno", "resnet", "unet", "multigrid")
GRIDLESS = ("own-points", "scattered", "table")
DECLINED = {
    **{
        (name, "own-points"): "fixed nodes" for name in ("koopman", "mlp", "pca-net", "transformed")
    },
    **{(name, shape): "on a grid" for name in ON_GRIDS for shape in GRIDLESS},
    **{("gino", shape): "on one domain" for shape in ("space-time", "table")},
}
SEEING = [name for name in NETWORKS if ARCHITECTURES[name].operator_from != "neither"]
every_network = pytest.mark.parametrize("name", NETWORKS)


def network(name, **settings):
    if name in ("fno", "gino"):
        pytest.importorskip("neuralop")
    return ARCHITECTURES[name](**settings)


def started(name, problem):
    """A new model. Some begin with a last layer or a basis of zeros, which would hide the rest."""
    torch.manual_seed(0)
    model = network(name, width=8).build(problem)
    for tensor in (*model.parameters(), getattr(model, "basis", None)):
        if tensor is not None and tensor.ndim > 1 and not tensor.any():
            torch.nn.init.normal_(tensor)
    return model


def relative_error(model, samples):
    error = (predict(model, samples.inputs) - samples.y).flatten(2).norm(dim=2)
    return (error / samples.y.flatten(2).norm(dim=2)).mean().item()


@pytest.mark.parametrize("shape", PROBLEMS)
@pytest.mark.parametrize("name", ["mean", *NETWORKS])
def test_fits_predicts_and_restores_or_declines(name, shape):
    architecture = Mean() if name == "mean" else network(name, width=8)
    problem = PROBLEMS[shape]
    if reason := DECLINED.get((name, shape)):
        with pytest.raises(NotApplicable, match=reason):
            architecture.build(problem)
        return
    model, _ = train(architecture, problem, draw(problem, 8, 4), batch_n_x=5)
    stored = safetensors.torch.load(safetensors.torch.save(model.state_dict()))
    restored = architecture.restore(problem, stored).eval()

    for samples in (draw(problem, seed=2), draw(problem, points=9, seed=2)):
        inputs = samples.inputs
        got = predict(model, inputs)
        assert got.shape == samples.y.shape
        assert torch.equal(predict(restored, inputs), got)
        for structure in model.structures():
            assert_close(structure.evaluate(inputs), got)
        alone = inputs[2:3].functions(slice(1, 2))
        assert_close(predict(model, alone), got[2:3, 1:2])
        assert_close(predict(model, replace(inputs, x=inputs.x[:, :, -1:])), got[:, :, -1:])
        copied = replace(inputs, x=inputs.x.expand(6, 3, -1, -1))
        assert_close(predict(model, copied), got)


@every_network
def test_every_weight_matters(name):
    problem = PROBLEMS["plane"]
    model = started(name, problem)
    model(draw(problem).inputs).square().sum().backward()
    assert [key for key, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []


@every_network
def test_only_the_blind_network_ignores_alpha(name):
    problem = PROBLEMS["line"]
    model, inputs = started(name, problem), draw(problem).inputs
    same = torch.equal(model(inputs), model(replace(inputs, alpha=-inputs.alpha)))
    assert same == (name == "deeponet-blind")


@pytest.mark.parametrize("name", [name for name in SEEING if (name, "space-time") not in DECLINED])
def test_learns_a_vector_field_in_space_and_time_from_subsets_of_points(name):
    problem = PROBLEMS["space-time"]
    samples, unseen = draw(problem, 64, 4), draw(problem, 16, 2, seed=2)
    model, _ = train(network(name, width=16), problem, samples, steps=120, batch=32, batch_n_x=12)
    baseline, _ = train(Mean(), problem, samples)
    assert relative_error(model, unseen) < relative_error(baseline, unseen) / 2


@every_network
@pytest.mark.parametrize("budget", [15_000, 100_000])
def test_comes_close_to_a_parameter_budget(name, budget):
    problem = Green(sensors=32).problem()
    candidate = Candidate(architecture=network(name), recipe=Recipe())
    entrant = Entrant(part=None, candidates=(candidate,), parameters=budget)
    chosen = sized(entrant, 0, problem).architecture
    count = chosen.build(problem).count_parameters()
    if (name, budget) == ("unet", 15_000):  # one more channel adds 60%
        assert count <= budget < chosen.resized(chosen.width + 1).build(problem).count_parameters()
    else:
        assert 0.75 * budget < count <= budget


@every_network
def test_each_searched_setting_changes_the_network(name):
    architecture, problem = network(name), Green().problem()
    for key, values in architecture.search.items():
        if not key.startswith("training."):
            models = [replace(architecture, **{key: value}).build(problem) for value in values]
            assert len({model.count_parameters() for model in models}) == len(values)


def test_mean_is_the_average_target_at_each_node():
    problem = PROBLEMS["plane"]
    samples = draw(problem)
    model, _ = train(Mean(), problem, samples)
    assert_close(model(samples.inputs), samples.y.mean((0, 1)).expand_as(samples.y))


def test_mean_without_nodes_is_the_average_of_each_channel():
    problem = PROBLEMS["own-points"]
    samples = draw(problem)
    model, _ = train(Mean(), problem, samples)
    assert_close(model(samples.inputs), samples.y.mean((0, 1, 2)).expand_as(samples.y))


@pytest.mark.slow
@pytest.mark.parametrize(("family", "mno"), [(Green(), 0.01), (HeatBurgers(), 0.02)])
@pytest.mark.parametrize("name", SEEING)
def test_defaults_have_at_most_half_the_error_of_the_mean(name, family, mno):
    unseen = family.draw(Draw(split="test", n_alpha=256, n_u=4))
    budget = {"n_alpha": 256, "n_u": 16, "steps": Recipe().steps}
    error = relative_error(fit(network(name), family, **budget), unseen)
    assert error <= relative_error(fit(Mean(), family, **budget), unseen) / 2
    assert name != "mno" or error <= mno
