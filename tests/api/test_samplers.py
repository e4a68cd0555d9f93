import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from mnobench.api import (
    Axis,
    Draw,
    FourierSeries,
    GeneratedFamily,
    InputError,
    NumericalError,
    Problem,
    Range,
    Space,
    Streams,
)
from mnobench.api.points import choose_nodes
from mnobench.api.samplers import GaussianField

domains = st.lists(
    st.builds(
        lambda low, length, periodic: Axis(extent=(low, low + length), periodic=periodic),
        st.floats(-5, 5),
        st.floats(0.5, 4),
        st.booleans(),
    ),
    min_size=1,
    max_size=3,
)


def streams(count, seed=0):
    return Streams.seeded(seed).spawn(range(count))


def test_streams_are_uniform_and_uncorrelated():
    rng = streams(4000)
    columns = [rng.uniform(2), rng.uniform(1), rng.fork("other").uniform(1)]
    values = torch.cat([*columns, columns[0][:, :1].roll(1)], dim=1)
    assert kstest(values[:, :4].flatten(), "uniform").pvalue > 0.01
    assert (values.T.corrcoef() - torch.eye(5)).abs().max() < 0.06


@given(st.integers(0, 2**63), st.lists(st.integers(0, 10**9), min_size=1, max_size=5))
def test_a_stream_ignores_its_batch(seed, indices):
    root = Streams.seeded(seed)
    assert torch.equal(root.spawn(indices).normal(3)[-1:], root.spawn(indices[-1:]).normal(3))


@given(domains, st.integers(1, 3), st.floats(0, 3))
def test_fourier_series_keep_their_bound_and_their_periods(axes, modes, decay):
    sampler = FourierSeries(modes=modes, decay=decay)
    series, x = sampler.sample(streams(8), *axes), Streams.seeded(1).normal(50, len(axes)) * 5
    assert series(x).abs().max() <= sampler.sup(*axes)
    shift = x.new_tensor([axis.length * axis.periodic for axis in axes])
    torch.testing.assert_close(series(x + shift), series(x))


def test_fourier_series_on_a_square_have_the_stated_spectrum():
    axes = [Axis(periodic=True), Axis(extent=(1, 4), periodic=True)]
    series = FourierSeries(modes=2, decay=1, amplitude=3).sample(streams(2000), *axes)
    values = series(Space.on_grid(axes, [8, 8]).points).view(-1, 8, 8)
    power = torch.fft.fft2(values, norm="forward").abs().square().mean(0)
    k = torch.fft.fftfreq(8, 1 / 8).double()
    kept = (k.abs() <= 2).outer(k.abs() <= 2)
    expected = (9 / 6 / (k[:, None] ** 2 + k**2) * kept).nan_to_num(posinf=0)
    torch.testing.assert_close(power, expected, rtol=0.1, atol=1e-12)


def covariance(field, axes, x):
    """Exact up to the estimate of each coefficient's variance."""
    series = field.sample(streams(3000), *axes)
    basis = series.basis(x)
    return (basis * series.coefficients.square().mean(0)) @ basis[0]


@pytest.mark.parametrize("dimensions", [1, 2])
def test_gaussian_fields_have_the_squared_exponential_covariance(dimensions):
    r = torch.linspace(0, 2, 21, dtype=torch.float64)
    x = 1 + r[:, None] * r.new_tensor([1] if dimensions == 1 else [0.6, 0.8])
    values = covariance(GaussianField(length=0.7, std=2), [Axis(extent=(1, 3))] * dimensions, x)
    np.testing.assert_allclose(values, 4 * torch.exp(-(r**2) / (2 * 0.7**2)), atol=0.12)


def test_gaussian_fields_have_the_matern_covariance():
    r = torch.linspace(0, 1, 21, dtype=torch.float64)
    field, z = GaussianField(length=0.3, smoothness=1.5, cutoff=50), math.sqrt(3) * r / 0.3
    np.testing.assert_allclose(
        covariance(field, [Axis()], r[:, None]), (1 + z) / z.exp(), atol=0.03
    )


def test_gaussian_fields_wrap_on_a_periodic_axis():
    r = torch.linspace(0, 1, 21, dtype=torch.float64)
    wrapped = sum(torch.exp(-((r + shift) ** 2) / (2 * 0.3**2)) for shift in range(-3, 4))
    values = covariance(GaussianField(length=0.3), [Axis(periodic=True)], r[:, None])
    np.testing.assert_allclose(values, wrapped / wrapped[0], atol=0.05)


@pytest.mark.parametrize(("ood", "low", "high"), [(False, 0.1, 10), (True, 10, 20)])
def test_a_bounded_field_is_distributed_as_its_range(ood, low, high):
    bounds = Range(name="a", low=0.1, high=10, log=True, ood=(10, 20))
    field = GaussianField(std=3).sample_within(streams(2000), bounds, Axis(), ood=ood)
    values = field(torch.tensor([[0.3]], dtype=torch.float64)).flatten()
    assert kstest(values, "loguniform", args=(low, high)).pvalue > 0.01


def test_a_field_too_fine_to_hold_is_refused():
    with pytest.raises(InputError, match="terms"):
        GaussianField(length=1e-9).sample(streams(1), Axis(), Axis())


def test_many_points_are_evaluated_in_blocks_with_the_same_result():
    series = FourierSeries(modes=2048).sample(streams(2), Axis())
    x = Axis().nodes(2100)[:, None]
    torch.testing.assert_close(series(x)[:, -60:], series(x[-60:]))


@given(st.integers(1, 2000), st.data())
def test_shared_nodes_are_distinct_and_evenly_spread(available, data):
    count = data.draw(st.integers(1, available))
    gaps = choose_nodes(available, Draw(n_alpha=1, n_x=count), streams(1))[0, 0].diff()
    assert len(gaps) == count - 1
    assert ((gaps >= 1) & (gaps <= 3 * available / count)).all()


@dataclass(frozen=True, kw_only=True)
class Shift(GeneratedFamily):
    """u(x - s), which is infinite from s = `fault` on."""

    fault: float = 2.0

    def problem(self):
        line = Space.on_grid([Axis(periodic=True)], [8])
        return Problem(alpha=Space.vector(Range(name="s", low=0, high=1)), u=line, v=line)

    def sample_u(self, rng):
        return GaussianField().sample(rng, Axis(periodic=True))

    def solve(self, alpha, u, x):
        assert math.prod(u.coefficients.shape[:2]) <= self.chunk
        return u(x - alpha[..., None]) / (alpha[..., None] < self.fault)


@given(
    chunk=st.integers(1, 9),
    n_alpha=st.integers(1, 4),
    n_u=st.integers(1, 7),
    points=st.sampled_from(["shared", "iid"]),
    nodes_only=st.booleans(),
)
def test_the_chunk_bounds_each_call_and_changes_no_data(chunk, n_alpha, n_u, points, nodes_only):
    request = Draw(n_alpha=n_alpha, n_u=n_u, n_x=5, points=points)
    small, whole = (
        type("Chunked", (Shift,), {"chunk": size, "nodes_only": nodes_only})().draw(request)
        for size in (chunk, 256)
    )
    torch.testing.assert_close(
        (small.y, small.ids, small.inputs.alpha, small.inputs.u, small.inputs.x),
        (whole.y, whole.ids, whole.inputs.alpha, whole.inputs.u, whole.inputs.x),
    )


def test_a_solution_that_is_not_finite_names_its_operator():
    with pytest.raises(NumericalError, match=r"Shift at s = 0\.9\d*: there is no finite"):
        Shift(fault=0.9).draw(Draw(n_alpha=64))
