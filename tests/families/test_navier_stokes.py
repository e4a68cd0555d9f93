import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from mnobench.api import Draw, FourierSeries, NumericalError, Streams
from mnobench_families.navier_stokes import NavierStokes


def start():
    return NavierStokes().sample_u(Streams.seeded(0).spawn([0]).spawn([0]))


def solve(family, alpha, u):
    points = family.problem().v.points[None, None]
    values = family.solve(points.new_tensor([[alpha]]), u, points)
    return values.view(family.nodes, family.nodes, 2).double().numpy()


def distance(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("alpha", [(0.03, 0.5, -0.2), (0.2, -0.1, 0.4)])
def test_matches_scipy_on_velocity_and_pressure(alpha):
    (nu, f_x, f_y), u, n = alpha, start(), 48
    points = np.stack(np.meshgrid(*[np.arange(n) * 2 * np.pi / n] * 2, indexing="ij"))
    k = np.stack(np.meshgrid(np.fft.fftfreq(n, 1 / n), np.arange(n // 2 + 1), indexing="ij"))
    squares = np.maximum((k**2).sum(0), 1e-30)
    force = np.stack([f_x * np.sin(2 * points[1]), f_y * np.sin(2 * points[0])])

    def slope(_, v):
        v = v.reshape(2, n, n)
        spectrum = np.fft.rfft2(v)
        transport = sum(v[j] * np.fft.irfft2(1j * k[j] * spectrum) for j in (0, 1))
        total = np.fft.rfft2(force - transport) - nu * squares * spectrum
        return np.fft.irfft2(total - k * (k * total).sum(0) / squares).flatten()

    vorticity = u(torch.from_numpy(points.reshape(2, -1).T)).view(n, n).numpy()
    stream = np.fft.rfft2(vorticity) / squares
    v = np.fft.irfft2(np.stack([1j * k[1] * stream, -1j * k[0] * stream]))
    end = solve_ivp(slope, (0, 1), v.flatten(), "DOP853", rtol=1e-7, atol=1e-8).y[:, -1]
    truth = np.moveaxis(end.reshape(2, n, n)[:, ::2, ::2], 0, -1)
    assert distance(solve(NavierStokes(nodes=24), alpha, u), truth) < 5e-5


@pytest.mark.parametrize(("nu", "mode"), [(0.03, 2), (0.2, 3)])
def test_a_force_from_rest_gives_kolmogorov_flow(nu, mode):
    family, u = NavierStokes(forcing_mode=mode, time=0.7), start()
    values = solve(family, (nu, 0.5, 0.0), replace(u, coefficients=0 * u.coefficients))
    rate, y = nu * mode**2, np.arange(32) * np.pi / 16
    truth = np.zeros((32, 32, 2))
    truth[..., 0] = 0.5 * (1 - math.exp(-0.7 * rate)) / rate * np.sin(mode * y)
    assert distance(values, truth) < 1e-6


def test_steps_converge_at_fourth_order():
    coarse, middle, fine = (
        solve(NavierStokes(steps=steps, precision="float64"), (0.05, 0.3, 0.3), start())
        for steps in (16, 32, 64)
    )
    assert np.log2(distance(coarse, middle) / distance(middle, fine)) == pytest.approx(4, abs=0.3)


def test_the_bound_is_reached_by_a_square_wave_of_vorticity():
    family = NavierStokes(forcing=0, time=1e-9, steps=1, resolution=256, tolerance=1)
    problem = family.problem()

    def square(points):
        return torch.sin(points[:, 1:]).round(decimals=9).sign()[None, None]

    peak = abs(solve(family, (0.1, 0.0, 0.0), square)).max()
    assert peak == pytest.approx(problem.v.sup / problem.u.sup, rel=0.01)


def test_a_flow_too_fast_for_the_solver_stops_the_draw():
    family = NavierStokes(inputs=FourierSeries(modes=3, amplitude=30))
    with pytest.raises(NumericalError, match=r"NavierStokes at nu = .*f_y = .*the solver"):
        family.draw(Draw(n_alpha=2))
