"""Each metric against a closed form, a plain NumPy transcription or a peer library."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mnobench.api import Axis, NotApplicable, Space
from mnobench_metrics.norms import MSE, MaxError, RelL2
from mnobench_metrics.pointwise import NRMSE, RMSE, RRMSE, VRMSE
from mnobench_metrics.sobolev import H1
from mnobench_metrics.spectral import Fourier
from mnobench_metrics.tails import Percentile, WorstOperator

X, Y, T = Axis(periodic=True), Axis(name="y", periodic=True), Axis(name="t")


def pair(space, seed=0, batch=(3, 2)):
    generator = torch.Generator().manual_seed(seed)
    shape = (2, *batch, space.size, space.channels)
    return torch.randn(shape, generator=generator, dtype=torch.float64).unbind()


def value(metric, prediction, y, space):
    return metric.reduce(metric.per_function(prediction, y, space))


def channels_first(values, space):
    return values.flatten(0, 1).unflatten(1, space.grid).movedim(-1, 1)


@pytest.mark.parametrize("grid", [(24,), (12, 7)])
def test_relative_l2_agrees_with_neuraloperator(grid):
    losses = pytest.importorskip("neuralop.losses")
    peer = losses.LpLoss(d=len(grid), p=2, reduction="mean")
    # The peer takes one ratio for each channel, which is `nrmse`; with one channel both agree.
    for metric, channels in ((RelL2(), 1), (NRMSE(), 3)):
        space = Space.on_grid([X, Y][: len(grid)], grid, channels=channels)
        both = pair(space)
        expected = peer(*(channels_first(v, space) for v in both)).item()
        assert value(metric, *both, space) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("grid", [(24,), (12, 7), (6, 5, 4)])
def test_h1_agrees_with_neuraloperator(grid, periodic):
    losses = pytest.importorskip("neuralop.losses")
    names = "xyz"[: len(grid)]
    lengths = [1.0, 2.0, 0.5][: len(grid)]
    axes = [Axis(name=n, extent=(0, s), periodic=True) for n, s in zip(names, lengths, strict=True)]
    space = Space.on_grid(axes, grid, channels=2)
    wraps = {f"periodic_in_{name}": periodic for name in names}
    peer = losses.H1Loss(d=len(grid), measure=lengths, reduction="mean", **wraps)
    both = pair(space)
    expected = peer(*(channels_first(v, space) for v in both)).item()
    metric = H1() if periodic else H1(periodic=False)
    assert value(metric, *both, space) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("power", [1, 2])
def test_h1_uses_the_nodes_of_an_even_or_uneven_axis(power):
    x = torch.linspace(0, 1, 9, dtype=torch.float64)[:, None] ** power
    space = Space(axes=(Axis(),)).at(x)
    y = torch.ones(1, 1, 9, 1, dtype=torch.float64)
    expected = math.sqrt((9 * x.square() + 9).mean())  # the error 3x has the slope 3
    assert value(H1(), y + 3 * x, y, space) == pytest.approx(expected)


@pytest.mark.parametrize("time_first", [True, False])
def test_root_mean_squares_are_taken_for_each_channel_and_time(time_first):
    axes, grid = ([T, X, Y], (4, 6, 5)) if time_first else ([X, Y, T], (6, 5, 4))
    space = Space.on_grid(axes, grid, channels=2)
    prediction, y = pair(space)
    e, truth = (v.numpy().reshape(6, *grid, 2) for v in (prediction - y, y))
    over = (2, 3) if time_first else (1, 2)
    squared = (e**2).mean(over)
    expected = {
        RMSE(): np.sqrt(squared),
        NRMSE(): np.sqrt(squared / (truth**2).mean(over)),
        NRMSE(eps=0.5): np.sqrt(squared / ((truth**2).mean(over) + 0.5)),
        VRMSE(): np.sqrt(squared / (truth.var(over, ddof=1) + 1e-7)),
        VRMSE(eps=0.5): np.sqrt(squared / (truth.var(over, ddof=1) + 0.5)),
        MaxError(): np.abs(e).max(),
    }
    for metric, values in expected.items():
        assert value(metric, prediction, y, space) == pytest.approx(values.mean(), rel=1e-12)


def test_on_a_table_rmse_and_rrmse_are_those_of_regression():
    from sklearn.metrics import r2_score, root_mean_squared_error

    space = Space(channels=3)
    prediction, y = (v * torch.tensor([1, 10, 100]) for v in pair(space, batch=(40, 1)))
    columns = (y[:, 0, 0], prediction[:, 0, 0])
    unexplained = 1 - r2_score(*columns, multioutput="raw_values")
    assert value(RMSE(), prediction, y, space) == pytest.approx(root_mean_squared_error(*columns))
    assert value(RRMSE(), prediction, y, space) == pytest.approx(np.sqrt(unexplained).mean())


@pytest.mark.parametrize(
    ("k", "band"), [((3, 2), "low"), ((0, 4), "mid"), ((8, -8), "mid"), ((9, -8), "high")]
)
def test_a_plane_wave_falls_into_one_band(k, band):
    space = Space.on_grid([X, Y], (32, 20))
    wave = torch.sin(2 * math.pi * space.points @ torch.tensor(k).double())[None, None, :, None]
    expected = {"low": 0, "mid": 0, "high": 0} | dict.fromkeys(("", band), math.sqrt(0.5))
    assert value(Fourier(), wave, 0 * wave, space) == pytest.approx(expected, abs=1e-12)
    assert value(Fourier(mid=1, high=2), wave, 0 * wave, space)["high"] == pytest.approx(0.5**0.5)


@given(st.lists(st.integers(2, 30), min_size=1, max_size=2), st.integers(0, 99))
def test_the_bands_add_up_to_the_mean_squared_error(grid, seed):
    space = Space.on_grid([T, X, Y][: len(grid) + 1], (2, *grid), channels=2)
    both = pair(space, seed)
    bands = value(Fourier(), *both, space)
    total = sum(bands[name] ** 2 for name in ("low", "mid", "high"))
    assert total == pytest.approx(value(MSE(), *both, space))


def test_an_empty_band_scores_zero():
    space = Space.on_grid([X], [16])
    assert value(Fourier(), *pair(space), space)["high"] == 0


@pytest.mark.parametrize(
    "metric", [RelL2(), NRMSE(), VRMSE(eps=0), RRMSE(), H1(), WorstOperator(), Percentile()]
)
def test_a_zero_target_counts_zero_or_one(metric):
    space = Space.on_grid([X], [8])
    zero = torch.zeros(2, 2, 8, 1, dtype=torch.float64)
    assert value(metric, zero, zero, space) == 0
    assert value(metric, zero + 5, zero, space) == 1


def test_tails_of_known_errors():
    errors = torch.arange(101, dtype=torch.float64)[:, None] / 100 + torch.tensor([[0.0, 0.0]])
    errors[3] = torch.tensor([0.0, 1.5])
    y, space = torch.ones(101, 2, 1, 1, dtype=torch.float64), Space()
    prediction = y + errors[..., None, None]
    assert value(WorstOperator(), prediction, y, space) == pytest.approx(1.0)
    assert value(Percentile(), prediction, y, space) == pytest.approx(0.96, abs=1e-3)
    assert value(Percentile(level=0.5), prediction, y, space) == pytest.approx(0.505)


def test_metrics_that_need_a_grid_decline_without_one():
    scattered = Space(axes=(X, Y)).at(torch.rand(10, 2, dtype=torch.float64))
    uneven = Space(axes=(X,)).at(torch.tensor([[0.0], [0.1], [0.7]]))
    for metric, space in ((H1(), scattered), (Fourier(), uneven), (VRMSE(), Space())):
        with pytest.raises(NotApplicable):
            metric.per_function(*pair(space), space)
