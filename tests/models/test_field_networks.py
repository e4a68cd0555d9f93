"""`multigrid`, `ffno` and `linear-no` against their formulas."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from mnobench.api import Axis, Problem, Space
from mnobench_models.ffno import FFNO, AxisFourier
from mnobench_models.linear_no import LinearAttention
from mnobench_models.multigrid import Multigrid
from mnobench_models.multipliers import Multipliers
from mnobench_models.transolver import Transolver, TransolverModel
from models.toys import PAIR, PROBLEMS, draw

quickly = settings(max_examples=25, deadline=None, derandomize=True)
sizes = st.lists(st.integers(1, 9), min_size=1, max_size=3)


def on_box(grid, periodic):
    axes = [Axis(name=name, periodic=periodic) for name in "xyz"[: len(grid)]]
    space = Space.on_grid(axes, grid)
    return Problem(alpha=PAIR, u=space, v=space)


def stirred(model):
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter.detach().add_(torch.randn_like(parameter) / 10)
    return model


@quickly
@given(sizes, st.integers(0, 2), st.integers(1, 5))
def test_a_fourier_layer_of_ffno_is_a_product_in_the_spectrum(grid, axis, count):
    dim = 1 + axis % len(grid)
    size, fields = grid[dim - 1], torch.randn(2, *grid, 3)
    layer = AxisFourier(dim, size, count := min(count, size // 2 + 1), 3)
    spectrum = torch.fft.rfft(fields.movedim(dim, -1))[..., :count]
    mixed = torch.einsum("...ik,oki->...ok", spectrum, torch.complex(*layer.weight.unbind(2)))
    expected = torch.fft.irfft(mixed, size).movedim(-1, dim)
    assert_close(layer(fields), expected, atol=1e-5, rtol=1e-4)


def test_ffno_gives_the_same_function_on_a_finer_grid():
    coarse, fine = on_box([32], True), on_box([64], True)
    model, inputs = FFNO(modes=3).build(coarse), draw(coarse).inputs

    def sine(problem):
        u = (2 * torch.pi * problem.u.points.float()).sin().expand(6, 3, -1, -1)
        return replace(inputs, u=u)

    assert_close(model.at_resolution(fine)(sine(fine)), model(sine(coarse)), atol=3e-3, rtol=0)
    assert model.at_resolution(on_box([4], True)) is None


def test_linear_attention_follows_its_formula_and_ignores_padding():
    layer, points = stirred(LinearAttention(6, 2, 4)), torch.randn(2, 7, 6)
    mask = (torch.arange(7) < 5).float().expand(2, 7)[..., None]
    shares = layer.shares(points)
    found = layer.read(shares, layer.tokens(points, shares, mask))

    heads = layer.place(points).unflatten(2, (2, 3)).transpose(1, 2)
    query = (layer.query(heads) / layer.query_heat.exp()[:, None, None]).softmax(3)
    key = (layer.key(heads[:, :, :5]) / layer.key_heat.exp()[:, None, None]).softmax(2)
    attended = query @ key.mT @ layer.value(heads[:, :, :5])
    assert_close(found, layer.out(attended.transpose(1, 2).flatten(2)))


def test_a_transolver_that_was_saved_with_query_points_still_has_them():
    problem = PROBLEMS["plane"]
    saved, inputs = TransolverModel(problem, Transolver(), at_sensors=False), draw(problem).inputs
    assert Transolver().build(problem).queries is None
    assert_close(Transolver().restore(problem, saved.state_dict())(inputs), saved(inputs))


@pytest.mark.parametrize("periodic", [True, False])
def test_multipliers_can_solve_poissons_equation(periodic):
    size, layer = 8, Multipliers(1, [8, 8], [periodic] * 2, 8)
    k = torch.arange(5 if periodic else 8) * (1 + periodic)
    rates = 2 - 2 * (torch.pi * k / size).cos()
    with torch.no_grad():
        layer.factors.copy_((1 / (1 + rates[:, None] + rates)).view(-1, 1) / 3)
        layer.before.weight[:], layer.before.bias[:], layer.after.weight[:] = 1, 0, 1
    load = torch.randn(1, size, size, 1)
    v = (layer(load) - load)[..., 0]
    wide = torch.nn.functional.pad(v, [1] * 4, "circular" if periodic else "replicate")
    around = wide[:, 2:, 1:-1] + wide[:, :-2, 1:-1] + wide[:, 1:-1, 2:] + wide[:, 1:-1, :-2]
    assert_close(5 * v - around, load[..., 0])


@quickly
@given(sizes, st.integers(1, 4), st.booleans())
def test_multigrid_takes_any_grid_and_folds_it_without_loss(grid, fold, periodic):
    problem = on_box(grid, periodic)
    model = stirred(Multigrid(width=4, fold=fold, levels=2).build(problem))
    fields, samples = torch.randn(2, *grid, 3), draw(problem)
    assert torch.equal(model._unfolded(model._folded(fields)), fields)
    assert model(samples.inputs).shape == samples.y.shape


@pytest.mark.parametrize("grid", [[16], [8, 8], [4, 8, 4]])
def test_multigrid_commutes_with_shifts_by_a_coarsest_cell(grid):
    problem = on_box(grid, True)
    model = stirred(Multigrid(width=4, fold=2, levels=2, positions=False).build(problem))
    inputs = draw(problem).inputs

    def shifted(values):
        return values.unflatten(2, grid).roll(4, -2 - (len(grid) == 3)).flatten(2, -2)

    found = model(replace(inputs, u=shifted(inputs.u)))
    assert_close(found, shifted(model(inputs)), atol=1e-3, rtol=1e-4)


def test_multigrid_starts_from_the_mean_target_only_if_that_is_clear():
    problem = on_box([8, 8], False)
    samples = draw(problem, 32, 1)
    noise = replace(samples, y=torch.randn(samples.y.shape))
    for given_samples, expected in ((samples, samples.y.mean(0)[0]), (noise, torch.zeros(64, 1))):
        model = Multigrid().build(problem)
        model.calibrate_weights(given_samples)
        assert_close(model(samples.inputs)[0, 0], expected, atol=0.01, rtol=0)
