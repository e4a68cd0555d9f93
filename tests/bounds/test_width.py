"""The width of a band is the same function however its work is cut up."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d

from mnobench.api import Draw
from mnobench.api.width import Width
from mnobench_bounds import band
from mnobench_families.green import Green


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=3))
def test_its_smoothing_is_a_moving_mean_taken_twice(axes):
    grid, periodic = map(list, zip(*axes, strict=True))
    expected = values = np.random.default_rng(0).random((2, *grid, 2))
    for axis, wraps in [*enumerate(periodic, start=1)] * 2:
        expected = uniform_filter1d(expected, 3, axis, mode="wrap" if wraps else "nearest")
    width = Width(grid=grid, periodic=periodic, sizes=[1, 1], errors=[1, 1])
    found = width._smoothed(torch.from_numpy(values).flatten(1, -2))
    assert found.numpy().ravel() == pytest.approx(expected.ravel())


@pytest.mark.parametrize("layout", [{}, {"points": "iid", "n_x": 20}])
def test_pieces_and_float32_give_the_same_width(monkeypatch, layout):
    torch.manual_seed(0)
    samples = Green().draw(Draw(n_alpha=32, n_u=3, **layout))
    prediction = samples.y * (1 + 0.01 * torch.randn_like(samples.y))
    width = Width.fit(samples, prediction, Green().problem().v)
    exact = width(samples.inputs.to(torch.float64), prediction)
    assert exact.std() > 0.1 * exact.mean()
    monkeypatch.setattr("mnobench.api.width._AT_ONCE", 150)
    torch.testing.assert_close(width(samples.inputs, prediction), exact, rtol=1e-4, atol=0)


def test_a_width_is_fitted_to_a_bounded_number_of_values(monkeypatch):
    samples = Green().draw(Draw(n_alpha=8, n_u=8))
    monkeypatch.setattr(band, "_LEARNT_VALUES", 1)
    monkeypatch.setattr(band, "_HELD_VALUES", 3 * samples.y.shape[2])
    prediction, kept = band._joined([(samples.y + 1, replace(samples))], np.inf)
    assert torch.equal(kept.y, samples.y[:1, :3]) and torch.equal(prediction, kept.y + 1)
