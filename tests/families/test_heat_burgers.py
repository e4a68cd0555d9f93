import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.integrate import quad, solve_ivp

from mnobench.api import Draw, Series, Streams
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_families.solvers.cole_hopf import solve_burgers

X = torch.arange(16, dtype=torch.float64).view(1, 1, -1, 1) / 16


def solve(family, sigma, nu, x=X, seed=1):
    u = family.sample_u(Streams.seeded(seed).spawn([0]).spawn([0]))
    alpha = torch.tensor([[[sigma, nu]]], dtype=torch.float64)
    return u, family.solve(alpha, u, x).flatten().numpy()


@pytest.mark.parametrize("sigma", [0, 1])
@pytest.mark.parametrize("nu", [0.01, 0.1])
def test_matches_scipy_on_the_equation_itself(sigma, nu):
    u, z = solve(HeatBurgers(), sigma, nu)
    n = 256 if nu < 0.05 else 96
    k = 2j * np.pi * np.arange(n // 2 + 1)

    def slope(_, z):
        return np.fft.irfft(nu * k**2 * np.fft.rfft(z) - sigma * k * np.fft.rfft(z**2 / 2))

    start = u(torch.arange(n, dtype=torch.float64)[:, None] / n).flatten().numpy()
    end = solve_ivp(slope, (0, 0.25), start, method="DOP853", rtol=1e-10, atol=1e-10).y[:, -1]
    np.testing.assert_allclose(z, end[:: n // 16], atol=1e-7)


@pytest.mark.parametrize("nu", [0.001, 0.003])
@pytest.mark.parametrize("seed", [1, 2])
def test_stays_exact_at_small_viscosity(nu, seed):
    # Adaptive quadrature on the whole line of the other Cole-Hopf form, the mean of (x - y) / t.
    u, z = solve(HeatBurgers(nu=(0.001, 0.01), ood_nu=None), 1, nu, seed=seed)
    c, w, phases = u.coefficients[0, 0].numpy(), u.frequencies[:, 0].numpy(), u.phases.numpy()

    def exponent(y, x):
        return -((x - y) ** 2) / nu - np.sin(np.multiply.outer(y, w) - phases) @ (c / w) / (2 * nu)

    def mean(x):
        ends, cuts = (x - 1, x + 1), np.linspace(x - 0.8, x + 0.8, 41)
        peak = exponent(np.linspace(*ends, 2001), x).max()

        def moment(power):
            def integrand(y):
                return (4 * (x - y)) ** power * np.exp(exponent(y, x) - peak)

            return quad(integrand, *ends, points=cuts, limit=200, epsabs=1e-12)[0]

        return moment(1) / moment(0)

    np.testing.assert_allclose(z, [mean(x) for x in X.flatten().tolist()], atol=1e-7)


def test_quadrature_converges_faster_than_any_power():
    u, exact = solve(HeatBurgers(), 1, 0.01)
    nu = torch.tensor([0.01], dtype=torch.float64)
    errors = [
        np.abs(solve_burgers(u, X, nu, 0.25, nodes, 1).flatten().numpy() - exact).max()
        for nodes in (16, 32, 64)
    ]
    assert errors[0] / errors[1] < errors[1] / errors[2]
    assert errors[2] < 1e-7


def test_reference_value_from_a_sine():
    # z(t, x) on a period of 2 pi is 2 pi times the solution for period 1 with nu / (2 pi)^2.
    period = 2 * math.pi
    scalar = torch.ones(1, dtype=torch.float64)
    sine = Series(
        coefficients=scalar[None, None] / period,
        frequencies=period * scalar[None],
        phases=scalar * math.pi / 2,
    )
    z = solve_burgers(
        sine, 2 / period * scalar.view(1, 1, 1, 1), 0.1 / period**2 * scalar, 0.7, 256, 1
    )
    assert period * z.item() == pytest.approx(0.9176739939332978, rel=1e-7)


def test_scattered_points_agree_with_shared_ones():
    family = HeatBurgers()
    u = family.sample_u(Streams.seeded(0).spawn([0, 1]).spawn([0, 1, 2]))
    alpha = torch.tensor([[[1, 0.02]], [[1, 0.07]]], dtype=torch.float64)
    torch.testing.assert_close(
        family.solve(alpha, u, X.expand(2, 3, -1, -1)), family.solve(alpha, u, X)
    )


def test_solutions_obey_the_maximum_principle_behind_the_bound():
    family = HeatBurgers(nu=(0.001, 0.1), sensors=1024)
    samples = family.draw(Draw(n_alpha=32, n_u=2))
    start, end = samples.inputs.u.abs().amax(2), samples.y.abs().amax(2)
    assert (end <= start).all()
    assert start.max() <= family.problem().v.sup


def test_a_viscosity_that_would_underflow_is_refused():
    with pytest.raises(ValueError, match=r"nu: .* cannot be computed exactly"):
        HeatBurgers(nu=(1e-5, 0.1))


def test_the_bound_for_heat_alone_is_reached_by_the_worst_input():
    family = HeatBurgers(burgers_share=0, ood_nu=None)
    u = family.sample_u(Streams.seeded(0).spawn([0]).spawn([0]))
    limits = (0.79 * torch.arange(1, 17, dtype=torch.float64) ** -1.5).repeat(2)
    extremes = replace(u, coefficients=limits.diag()[None])
    x = torch.linspace(0, 1, 401, dtype=torch.float64).view(1, 1, -1, 1)
    worst = family.solve(x.new_tensor([[[0, 0.01]]]), extremes, x).abs().sum(1).max()
    assert worst <= family.problem().v.sup <= 1.1 * worst
