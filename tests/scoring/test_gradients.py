"""A saved model is differentiable, and computes in the precision of its arguments."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from torch import nn

import mnobench
from mnobench import SavedModel
from mnobench.api import Features, Inputs, Model, Problem, Range, Space
from mnobench.storage.models import read_header
from mnobench_models.kernels.exact import ExactKernel
from models.toys import PROBLEMS, draw, train
from support import ARCHITECTURES, run, small_suite

FILES = {p.stem: p for p in Path(__file__).parents[1].glob("promises/format-1*/results/models/*")}
STORED = {read_header(path.read_bytes())["architecture"] for path in FILES.values()}
pytestmark = pytest.mark.filterwarnings("ignore:.*(outside the range|guarantee)")


def load(name):
    if ("fno" in name or "gino" in name) and not find_spec("neuralop"):
        pytest.skip("needs the extra fno")
    return mnobench.load_model(FILES[name])


def arguments(problem):
    """Random float64 arguments of `predict`, with query points off the nodes."""
    generator = torch.Generator().manual_seed(0)

    def uniform(*shape, between=((0.0, 1.0),)):
        low, high = torch.tensor(between, dtype=torch.float64).T
        return low + (high - low) * torch.rand(shape, generator=generator, dtype=torch.float64)

    def values(space, *batch):
        ranges = [(r.low, r.high) for r in space.ranges] or [(-0.3, 0.3)]
        return uniform(*batch, space.size, space.channels, between=ranges)

    def points(space, count):
        return uniform(count, len(space.axes), between=[axis.extent for axis in space.axes])

    found = {"u": values(problem.u, 2, 2), "x": points(problem.v, 5)}
    if problem.alpha.channels:
        found["alpha"] = values(problem.alpha, 2)
    if problem.u.most:
        found["sensors"] = points(problem.u, problem.u.size)
    if problem.context:
        found["example_u"], found["example_y"] = (values(s, 2, 3) for s in (problem.u, problem.v))
    return found


def calling(method, problem):
    def call(example_u=None, example_y=None, **given):
        examples = None if example_u is None else (example_u, example_y)
        text = [problem.vocabulary[0]] * 2 if problem.vocabulary else None
        result = method(**given, examples=examples, text=text)
        return torch.stack(result) if isinstance(result, tuple) else result

    return call


def assert_gradients_are_differences(call, given, size=1e-8):
    """The step is lost in float32, so this also shows that all is computed in float64."""
    leaves = {name: value.clone().requires_grad_() for name, value in given.items()}
    result, generator = call(**leaves), torch.Generator().manual_seed(1)
    assert result.dtype == torch.float64
    weights = torch.randn(result.shape, generator=generator, dtype=torch.float64)
    total = (result * weights).sum()
    gradients = torch.autograd.grad(total, list(leaves.values()), materialize_grads=True)
    for (name, value), gradient in zip(given.items(), gradients, strict=True):
        step = size * torch.randn(value.shape, generator=generator, dtype=torch.float64)
        ahead, behind = (call(**given | {name: (value + s).numpy()}) for s in (step, -step))
        difference = ((ahead - behind) * weights).sum().item() / 2
        assert (gradient * step).sum().item() == pytest.approx(difference, 1e-3, 1e-13), name


@pytest.mark.parametrize("name", [*sorted(FILES), *sorted(ARCHITECTURES.keys() - STORED)])
def test_predictions_have_the_gradients_of_finite_differences(name, tmp_path):
    if name in FILES:
        saved = load(name)
    else:
        (record,) = run(small_suite(models=[name], bounds=[]), tmp_path)
        saved = mnobench.load_model(record.model_path)
    call, given = calling(saved.predict, saved.problem), arguments(saved.problem)
    # A Gaussian process interpolates, so its large weights cancel and cost it a few digits.
    assert_gradients_are_differences(call, given, 1e-4 if name == "gp" else 1e-8)
    single = call(**{key: value.float().requires_grad_() for key, value in given.items()})
    assert single.requires_grad and single.dtype == torch.float32
    torch.testing.assert_close(single.double(), call(**given), rtol=1e-3, atol=1e-4)
    assert all(weight.grad is None for weight in saved.model.parameters())


@pytest.mark.parametrize(
    ("name", "method"),
    [("steps.resnet.0", "rollout"), ("steps.unet.0", "rollout"), ("plain.mno.0", "band")],
)
def test_rollouts_and_bands_have_them_too(name, method):
    saved = load(name)
    given = {key: value for key, value in arguments(saved.problem).items() if key != "x"}
    assert_gradients_are_differences(calling(getattr(saved, method), saved.problem), given)


@pytest.mark.parametrize("kernel", ["gaussian", "matern12", "matern32", "matern52", "linear"])
def test_every_kernel_has_them(kernel):
    problem = PROBLEMS["line"]
    architecture = ExactKernel(alpha_kernel=kernel, u_kernel=kernel, ridge=1e-2)
    saved = SavedModel(model=train(architecture, problem, draw(problem))[0], problem=problem)
    assert_gradients_are_differences(calling(saved.predict, problem), arguments(problem))


class Bowl(Model):
    """(log a)^2 + (b - 0.25)^2 + b"""

    def __init__(self, problem):
        super().__init__()
        self.features, self.centre = Features(problem), nn.Parameter(torch.tensor([0, 0.25]))

    def forward(self, inputs):
        z = self.features.alpha(inputs)
        return ((z - self.centre).square().sum(1) + z[:, 1]).view(-1, 1, 1, 1)


def bowl(model=Bowl):
    alpha = Space.vector(
        Range(name="a", low=0.1, high=9, log=True), Range(name="b", low=-1, high=1)
    )
    problem = Problem(alpha=alpha, u=Space(channels=1), v=Space(channels=1))
    return SavedModel(model=model(problem), problem=problem)


U = torch.zeros(1, 1, 1)


def test_scipy_finds_the_minimum_with_its_default_differences():
    saved = bowl()
    found = minimize(
        lambda z: saved.predict(alpha=[z], u=U).item(), [3, 0.5], bounds=[(0.1, 9), (-1, 1)]
    )
    assert found.x == pytest.approx([1, -0.25], abs=1e-4)


def test_a_gradient_is_finite_at_zero_and_passes_through_lists_calls_and_transforms():
    saved, z = bowl(), torch.tensor([1.0, 0.0], requires_grad=True)
    inputs = Inputs(alpha=z[None, None], u=U[None], x=torch.zeros(1, 1, 1, 0))
    for result in (saved.predict(alpha=[[z[0], z[1]]], u=U), saved(inputs)):
        assert torch.autograd.grad(result.sum(), z)[0].tolist() == [0, 0.5]
    slope = torch.func.grad(lambda z: saved.predict(alpha=z[None], u=U).sum())
    assert slope(z.detach().double()).tolist() == [0, 0.5]


def test_float32_without_gradients_calls_the_model_itself_and_keeps_no_graph():
    saved, called = bowl(), []
    saved.model.register_forward_hook(lambda model, *_: called.append(model))
    result = saved.predict(alpha=np.ones((1, 2), "f4"), u=[[[0]]])
    assert (called, result.dtype, result.requires_grad) == ([saved.model], torch.float32, False)


def test_a_model_that_insists_on_float32_still_takes_numpys_arrays():
    class Single(Bowl):
        def forward(self, inputs):
            return (inputs.alpha.float() @ self.centre).view(-1, 1, 1, 1)

    with pytest.warns(UserWarning, match="cannot run in float64"):
        result = bowl(Single).predict(alpha=np.ones((1, 2)), u=U)
    assert (result.item(), result.dtype) == (0.25, torch.float32)
