"""The standard problems against other solvers, and against figures of the original files."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from scipy.interpolate import make_interp_spline
from scipy.signal import resample
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LinearRegression

from mnobench.api import Draw, Streams
from mnobench_families.standard import darcy
from mnobench_families.standard.burgers import FNOBurgers
from mnobench_families.standard.darcy import FNODarcy
from mnobench_families.standard.helmholtz import DeHoopHelmholtz
from mnobench_families.standard.navier_stokes import FNONavierStokes


def pairs(family, count):
    samples = family.draw(Draw(n_alpha=count))
    return (t.flatten(1).double().numpy() for t in (samples.inputs.u, samples.y))


def error(found, true):
    return np.mean(np.linalg.norm(found - true, axis=-1) / np.linalg.norm(true, axis=-1))


def functions(count):
    return Streams.seeded(0).spawn(range(count)).spawn([0])


def test_burgers_is_solved_with_period_two_pi():
    u, y = pairs(FNOBurgers(nodes=256), 2)
    k = np.arange(129)

    def slope(_, z):
        return np.fft.irfft(-0.5j * k * np.fft.rfft(z**2) - 0.1 * k**2 * np.fft.rfft(z))

    true = [solve_ivp(slope, (0, 1), start, rtol=1e-8, atol=1e-9).y[:, -1] for start in u]
    assert error(y, np.array(true)) < 1e-6
    assert abs(np.fft.rfft(u)[:, 21:]).max() < 1e-4


def test_burgers_has_the_sizes_and_the_kernel_error_of_the_original_file():
    u, y = pairs(FNOBurgers(), 2000)
    assert (u.std(), y.std()) == pytest.approx((0.59, 0.49), abs=0.015)
    kernel = GaussianProcessRegressor(Matern(13.3, nu=2.5), optimizer=None)
    found = kernel.fit(u[:1000], y[:1000]).predict(u[1000:])
    assert error(found, y[1000:]) == pytest.approx(0.0291, abs=0.003)


def dense_darcy(cells):
    """The original generator's steps, with a dense matrix."""
    size = len(cells)
    centres, nodes = (np.arange(size) + 0.5) / size, np.linspace(0, 1, size)

    def spline(values, old, new):
        return make_interp_spline(old, make_interp_spline(old, values)(new), axis=1)(new)

    a, matrix = spline(cells, centres, nodes), np.eye(size**2).reshape([size] * 4)
    for i, j in np.ndindex(size - 2, size - 2):
        here = i + 1, j + 1
        matrix[here] = 0
        for there in ((i, j + 1), (i + 2, j + 1), (i + 1, j), (i + 1, j + 2)):
            face = (a[here] + a[there]) / 2 * (size - 1) ** 2
            matrix[here][here] += face
            matrix[here][there] -= face
    load = np.pad(np.ones((size - 2, size - 2)), 1).ravel()
    solution = np.linalg.solve(matrix.reshape(size**2, -1), load).reshape(size, size)
    return spline(solution, nodes, centres)


@pytest.mark.parametrize("steps", [100, 1])
def test_darcy_follows_the_original_scheme_also_where_iteration_gives_up(monkeypatch, steps):
    monkeypatch.setitem(darcy._ITERATE.keywords, "maxiter", steps)
    u, y = pairs(FNODarcy(resolution=21, nodes=21), 8)
    true = np.array([dense_darcy(cells.reshape(21, 21)) for cells in u])
    assert set(u.ravel()) == {3, 12}
    assert error(y, true.reshape(8, -1)) < 1e-5
    _, strided = pairs(FNODarcy(resolution=21, nodes=5), 8)
    assert error(strided, true[:, ::5, ::5].reshape(8, -1)) < 1e-5


def test_darcy_is_not_zero_on_the_edge_of_the_full_grid():
    _, y = pairs(FNODarcy(), 6)
    y = y.reshape(6, 85, 85)
    assert np.mean([y[:, 0, 42], y[:, -1, 42], y[:, 42, 0]]) == pytest.approx(5e-5, rel=0.4)


def test_darcy_has_the_moments_and_the_linear_error_of_the_original_file():
    u, y = pairs(FNODarcy(resolution=85, nodes=29), 1200)
    y = y.reshape(-1, 29, 29)
    y[:, [0, -1]] = y[:, :, [0, -1]] = 0
    y = y.reshape(len(u), -1)
    assert error(y[:1000].mean(0), y[1000:]) == pytest.approx(0.255, abs=0.02)
    for components, published in ((74, 0.0675), (202, 0.0694)):
        scores = PCA(components, svd_solver="full").fit(u[:1000]).transform(u)
        found = LinearRegression().fit(scores[:1000], y[:1000]).predict(scores[1000:])
        assert error(found, y[1000:]) == pytest.approx(published, abs=0.005)
    _, y = pairs(FNODarcy(resolution=128, nodes=128), 200)
    assert (y.mean(), y.std()) == pytest.approx((0.00569, 0.00379), rel=0.03)


def original_flow(w, time, step):
    """The original generator's scheme: Crank-Nicolson for viscosity, and Euler for the rest."""
    size = len(w)
    kx, ky = np.fft.fftfreq(size, 1 / size)[:, None], np.arange(size // 2 + 1)
    rates, kept = 4 * math.pi**2 * (kx**2 + ky**2), np.maximum(abs(kx), ky) <= size / 3
    angle = 2 * math.pi * np.add.outer(*[np.arange(size) / size] * 2)
    force, w = np.fft.rfft2(0.1 * (np.sin(angle) + np.cos(angle))), np.fft.rfft2(w)
    for _ in range(round(time / step)):
        stream = w / np.where(rates, rates, 1)
        parts = (ky * stream, -kx * stream, kx * w, ky * w)
        p, q, w_x, w_y = (np.fft.irfft2(2j * math.pi * part) for part in parts)
        slope = force - kept * np.fft.rfft2(p * w_x + q * w_y)
        w = (step * slope + (1 - step * 5e-4 * rates) * w) / (1 + step * 5e-4 * rates)
    return np.fft.irfft2(w)


def test_the_flow_is_that_of_the_original_scheme():
    _, y = pairs(FNONavierStokes(), 1)
    frames = y.reshape(49, 64, 64)
    true = original_flow(frames[29], 1, 5e-4)
    assert error(frames[30].ravel(), true.ravel()) < 2e-4
    assert error(frames[29].ravel(), true.ravel()) > 0.05
    assert FNONavierStokes().sample_u(functions(400)).std() == pytest.approx(0.262, rel=0.04)


def test_the_flow_is_resolved_from_the_first_state_of_a_finer_grid():
    fine = FNONavierStokes(nodes=128, substeps=40, warmup=0, frames=50)
    w, alpha = fine.sample_u(functions(1)), torch.zeros(1, 1, 0, dtype=torch.float64)
    true = fine.solve(alpha, w, None).view(50, 128, 128)[10:, ::2, ::2]
    cut = resample(resample(w.view(128, 128), 64), 64, axis=1)
    coarse = replace(FNONavierStokes(), tolerance=1, warmup=0, frames=50)
    found = coarse.solve(alpha, torch.from_numpy(cut).view(1, 1, -1, 1), None).view(50, 64, 64)
    assert error(found[10:].flatten().numpy(), true.flatten().numpy()) < 2e-4


def test_helmholtz_agrees_with_another_assembly():
    fem = pytest.importorskip("skfem")
    family, ticks = DeHoopHelmholtz(), np.linspace(0, 1, 101)
    speed = family.sample_u(functions(1))
    mesh = fem.MeshQuad.init_tensor(ticks, ticks)
    basis = fem.Basis(mesh, fem.ElementQuad1(), intorder=4)

    @fem.BilinearForm
    def form(u, v, at):
        points = torch.from_numpy(np.array(at.x).reshape(2, -1).T.round(12))
        c = speed(points).numpy().reshape(at.x[0].shape)
        return (u.grad * v.grad).sum(0) - (1000 / c) ** 2 * u * v

    @fem.LinearForm
    def flux(v, at):
        return np.interp(at.x[0], [0.35, 0.36, 0.64, 0.65], [0, 1, 1, 0]) * v

    load = flux.assemble(basis.boundary(lambda x: x[1] == 1))
    true = fem.solve(form.assemble(basis), load)[np.lexsort(mesh.p[::-1])]
    found = family.solve(None, speed, family.problem().v.points)
    assert error(found.flatten().numpy(), true) < 1e-6


def test_helmholtz_has_a_hundred_modes_of_the_stated_sizes():
    coefficients = DeHoopHelmholtz().sample_u(functions(4000)).coefficients[:, 0]
    spread, k = coefficients.std(0), torch.arange(12.0).square()
    sizes = 1 / (math.pi**2 * (k[:, None] + k) + 9)
    assert int((spread > 0).sum()) == 100 and spread[0, 0] == 0
    assert (spread / sizes)[spread > 0].tolist() == pytest.approx([1] * 100, abs=0.05)
    assert sizes[spread > 0].min() >= sizes[spread == 0][1:].max()
