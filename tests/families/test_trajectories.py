"""The five published equations and pde-mix, against SciPy on the equations as they are printed."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.integrate import solve_ivp

from mnobench.api import Draw, InputError, NumericalError, Streams
from mnobench_families.conservation import Conservation
from mnobench_families.equations import EQUATIONS, TERMS
from mnobench_families.klein_gordon import KleinGordon
from mnobench_families.pde_mix import PDEMix
from mnobench_families.reaction_advection import ReactionAdvection
from mnobench_families.trajectories import two_sines
from mnobench_families.variable_diffusion import VariableDiffusion
from mnobench_families.variable_wave import VariableWave


def start(seed=0):
    return two_sines(Streams.seeded(seed).spawn([0]).spawn([0]))


def at(function, x):
    return function(torch.from_numpy(x)[:, None]).flatten().numpy()


def solve(family, alpha, u):
    if isinstance(alpha, tuple):
        alpha = torch.tensor([[alpha]], dtype=torch.float64)
    values = family.solve(alpha, u, family.problem().v.points[None, None])
    return values.view(family.snapshots, family.nodes).double().numpy()


def distance(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


def d(u, order=1):
    return np.fft.irfft((1j * np.pi * np.arange(len(u) // 2 + 1)) ** order * np.fft.rfft(u))


def method_of_lines(right, u, times, *, order=1, cells=96):
    """u_t or u_tt = right(u), at the centres of 32 cells. `cells` is an odd multiple of 32."""
    values = at(u, (np.arange(cells) + 0.5) * 2 / cells)

    def slope(_, y):
        return right(y) if order == 1 else np.concatenate([y[cells:], right(y[:cells])])

    y = np.concatenate([values, 0 * values][:order])
    y = solve_ivp(slope, (0, times[-1]), y, "DOP853", times, rtol=1e-8, atol=1e-9).y
    return y[cells // 64 : cells : cells // 32].T


def conservation(eps, k1, k2, k3):
    return lambda u: eps / np.pi * d(u, 2) - d(k1 * u + k2 * u**2 / 2 + k3 * u**3 / 3)


def reaction_advection(nu, v, rho, p, q):
    return lambda u: nu * d(u, 2) - v * d(u) + rho * abs(u) ** p * (1 - abs(u) ** q)


def klein_gordon(a1, a2, a3):
    return lambda u: a1**2 * d(u, 2) - a2**2 * a1**4 * u - a3 * u**3


PUBLISHED_TIMES = 2 * np.arange(64) / 63
CASES = [
    (Conservation(), conservation, (0.1, 1.0, 1.0, 1.0)),
    (Conservation(), conservation, (0.08, 0.85, 1.2, 1.1)),
    (ReactionAdvection(), reaction_advection, (0.01, -1.0, 1.0, 2.0, 1.0)),
    (ReactionAdvection(), reaction_advection, (0.008, -0.83, 1.2, 1.3, 2.9)),
    (KleinGordon(), klein_gordon, (1.0, 1.0, 1.0)),
    (KleinGordon(), klein_gordon, (1.2, 0.85, 1.1)),
]


@pytest.mark.parametrize(("family", "equation", "alpha"), CASES)
def test_published_equations_match_scipy(family, equation, alpha):
    u, order = start(), 1 + (equation is klein_gordon)
    truth = method_of_lines(equation(*alpha), u, PUBLISHED_TIMES, order=order)
    assert distance(solve(family, alpha, u), truth[::3]) < 2e-5
    assert distance(solve(replace(family, snapshots=64), alpha, u), truth) < 2e-5


def bump(x):
    """Positive, with a kink where the ends meet."""
    return (0.002 + 0.008 * x * (2 - x))[None]


def arch(x):
    """Zero at the kink, where the solution therefore jumps."""
    return (0.01 * x * (2 - x))[None]


@pytest.mark.parametrize(
    ("family", "alpha", "steps"),
    [
        (Conservation(), (0.1, 1.0, 1.0, 1.0), 252),
        (ReactionAdvection(), (0.01, -1.0, 1.0, 2.0, 1.0), 63),
        (KleinGordon(), (1.0, 1.0, 1.0), 63),
        (VariableDiffusion(resolution=64), bump, 42),
    ],
)
def test_steps_converge_at_fourth_order(family, alpha, steps):
    coarse, middle, fine = (
        solve(
            replace(family, steps=steps * factor, precision="float64", tolerance=1), alpha, start()
        )
        for factor in (1, 2, 4)
    )
    assert np.log2(distance(coarse, middle) / distance(middle, fine)) == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize(
    ("family", "alpha"), [(Conservation(), (0.1, 1.0, 1.0, 1.0)), (VariableDiffusion(), arch)]
)
def test_resolution_converges_faster_than_any_power(family, alpha):
    *runs, truth = (
        solve(replace(family, resolution=size, precision="float64", tolerance=1), alpha, start())
        for size in (24, 48, 96, 192)
    )
    coarse, middle, fine = (distance(run, truth) for run in runs)
    assert 10 < coarse / middle < middle / fine


def finite_volumes(a, u, cells):
    """The published scheme, continuous in time, at the centres of 32 cells."""
    h = 2 / cells
    jump = sparse.diags([1, -1, -1], [0, -1, cells - 1], shape=(cells, cells), dtype=float) / h
    operator = -jump.T @ sparse.diags(at(a, np.arange(cells) * h)) @ jump
    return (
        solve_ivp(
            lambda _, y: operator @ y + y * (1 - y),
            (0, 2),
            at(u, (np.arange(cells) + 0.5) * h),
            "Radau",
            PUBLISHED_TIMES[::3],
            jac=lambda _, y: (operator + sparse.diags(1 - 2 * y)).tocsc(),
            rtol=1e-8,
            atol=1e-9,
        )
        .y[cells // 64 :: cells // 32]
        .T
    )


@pytest.mark.parametrize("a", [bump, arch, "drawn"])
def test_variable_diffusion_matches_extrapolated_finite_volumes(a):
    family, u = VariableDiffusion(), start(1)
    if a == "drawn":
        a = family.sample_alpha(Streams.seeded(0).spawn([0]), ood=False)
    truth = (9 * finite_volumes(a, u, 864) - finite_volumes(a, u, 288)) / 8
    assert distance(solve(family, a, u), truth) < 1e-5


@pytest.mark.parametrize("family", [VariableDiffusion(sensors=1024), VariableWave()])
@pytest.mark.parametrize(("split", "scale"), [("train", 1), ("ood", 1.2)])
def test_coefficient_fields_fill_their_range(family, split, scale):
    a = family.draw(Draw(split=split, n_alpha=8)).inputs.alpha / family.problem().alpha.sup
    np.testing.assert_allclose(a.amin(1), 0, atol=1e-5)
    np.testing.assert_allclose(a.amax(1), scale, atol=1e-5)
    np.testing.assert_allclose(a[:, 0], a[:, -1], atol=0.02)


@pytest.mark.parametrize("speed", [0.0, 0.37, 1.0])
def test_a_constant_speed_gives_dalemberts_solution(speed):
    family, u = VariableWave(), start()
    t, x = family.problem().v.points.T.numpy()
    truth = (at(u, x - speed * t) + at(u, x + speed * t)) / 2
    values = solve(family, torch.full((1, 64, 1), speed, dtype=torch.float64), u)
    np.testing.assert_allclose(values.flatten(), truth, atol=1e-12)


@pytest.mark.parametrize(("seed", "snapshots"), [(0, 22), (1, 5)])
def test_variable_wave_matches_scipy(seed, snapshots):
    family, u = VariableWave(snapshots=snapshots), start(seed)
    speeds = family.sample_alpha(Streams.seeded(seed).spawn([0]), ood=False)
    times = np.linspace(0, 2, snapshots)
    y = np.concatenate([at(u, (np.arange(32) + 0.5) / 16), np.zeros(32)])
    truth = [y[:32]]
    for j, a in enumerate(speeds.flatten().tolist()[:63]):

        def slope(_, y, a=a):
            return np.concatenate([y[32:], a**2 * d(y[:32], 2)])

        span = PUBLISHED_TIMES[j : j + 2]
        piece = solve_ivp(slope, span, y, "DOP853", dense_output=True, rtol=1e-10, atol=1e-10)
        truth += [piece.sol(t)[:32] for t in times if span[0] + 1e-9 < t <= span[1] + 1e-9]
        y = piece.y[:, -1]
    assert distance(solve(family, speeds, u), np.array(truth)) < 1e-8


@given(st.integers(0, 2**32))
def test_initial_states_are_two_sines_that_fill_the_unit_interval(seed):
    values = at(start(seed), np.arange(9973) * 2 / 9973)
    assert 0 <= values.min() < 1e-4
    assert 1 - 1e-4 < values.max() <= 1
    modes = np.flatnonzero(abs(np.fft.rfft(values))[1:] > 1e-7) + 1
    assert len(modes) == 2
    assert modes.max() <= 4


def test_the_published_grid_and_ranges():
    problem = Conservation(snapshots=64, nodes=128, sensors=128).problem()
    t, x = problem.v.points.view(64, 128, 2).unbind(2)
    np.testing.assert_allclose(t[:, 0], PUBLISHED_TIMES)
    np.testing.assert_allclose(x[0], (np.arange(128) + 0.5) / 64)
    assert torch.equal(problem.u.points[:, 0], x[0])
    v = ReactionAdvection().problem().alpha.ranges[1]
    assert (v.low, v.high, *v.ood) == pytest.approx((-1.1, -0.9, -1.2, -0.8))


@pytest.mark.parametrize("family", [Conservation, VariableDiffusion, VariableWave, PDEMix])
def test_leaving_out_the_start_keeps_the_other_snapshots(family):
    whole = family(snapshots=8, with_start=True).draw(Draw(n_alpha=2))
    rest = family(snapshots=7, with_start=False).draw(Draw(n_alpha=2))
    torch.testing.assert_close(whole.y[:, :, :32], whole.inputs.u, atol=1e-4, rtol=0)
    torch.testing.assert_close(whole.y[:, :, 32:], rest.y)
    torch.testing.assert_close(whole.inputs.x[:, :, 32:], rest.inputs.x)


def test_the_energy_bound_covers_klein_gordon_for_a_long_time():
    family = KleinGordon(time=20, steps=630, snapshots=211, tolerance=0.1)
    assert 1 < family.draw(Draw(n_alpha=16)).y.abs().max() < family.problem().v.sup


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (Conservation(resolution=16), r"Conservation at eps = 0\.\d+, k1 = .*under-resolved"),
        (Conservation(eps=1e-4, steps=21), r"eps = .*blew up"),
        (ReactionAdvection(snapshots=2, steps=1), r"p = .*under-resolved.*Raise `resolution`"),
        (KleinGordon(snapshots=2, steps=4), r"a1 = .*under-resolved"),
        (VariableDiffusion(resolution=16), r"a from .* to 0\.0.*under-resolved"),
        (PDEMix(equations=("kdv",), resolution=24), r"dispersion = -0\.00"),
    ],
)
def test_a_solution_that_cannot_be_trusted_stops_the_draw(family, message):
    with pytest.raises(NumericalError, match=message):
        family.draw(Draw(n_alpha=8, n_u=2))


MEANING = {
    "u_x": d,
    "u_xx": lambda u: d(u, 2),
    "u_xxx": lambda u: d(u, 3),
    "(u^2)_x": lambda u: d(u**2),
    "(u^3)_x": lambda u: d(u**3),
    "sin(u)_x": lambda u: d(np.sin(u)),
    "u": lambda u: u,
    "u^2": lambda u: u**2,
    "u^3": lambda u: u**3,
    "sin(u)": np.sin,
}


def read(text):
    """The order in time, and the (coefficient, term) pairs of an equation's text."""
    left, right = text.split(" = ")
    terms = re.findall(r"([+-]) (\d) (\d) (\d) (e\S+) (\S+)", right)
    assert " ".join(" ".join(term) for term in terms) == right
    return left.count("t"), [(float("{}{}.{}{}{}".format(*term)), term[5]) for term in terms]


@pytest.mark.parametrize("name", EQUATIONS)
@pytest.mark.parametrize("seed", [0, 1])
def test_pde_mix_solves_the_equation_that_its_text_states(name, seed):
    family, u = PDEMix(equations=(name,), time=0.5, snapshots=8, steps=64), start(seed)
    alpha = family.sample_alpha(Streams.seeded(seed).spawn([0]), ood=bool(seed))
    order, terms = read(family.describe(alpha)[0])
    truth = method_of_lines(
        lambda u: sum(c * MEANING[term](u) for c, term in terms),
        u,
        np.arange(1, 9) / 16,
        order=order,
        cells=160 if name.startswith(("burgers", "cubic")) else 96,
    )
    assert distance(solve(family, alpha, u), truth) < 5e-5


@given(st.integers(0, 2**32), st.floats(0, 0.8))
def test_text_and_numbers_say_the_same_within_the_declared_ranges(seed, spread):
    family = PDEMix(spread=spread, ood_spread=None)
    problem = family.problem()
    alpha = family.sample_alpha(Streams.seeded(seed).spawn(range(8)), ood=False)
    for text, row in zip(family.describe(alpha), alpha[:, 0].tolist(), strict=True):
        assert set(text.split()) <= set(problem.vocabulary)
        present = [(pytest.approx(c), t) for c, t in zip(row[1:], TERMS.values(), strict=True) if c]
        assert read(text) == (row[0], present)
        assert all(r.low <= c <= r.high for r, c in zip(problem.alpha.ranges, row, strict=True))


def test_types_in_one_batch_are_solved_as_they_are_alone():
    family = PDEMix()
    together = family.draw(Draw(n_alpha=6))
    assert len({tuple(row) for row in (together.inputs.alpha[:, 0] != 0).tolist()}) > 3
    for row in range(6):
        alone = family.draw(Draw(n_alpha=1, start=row))
        torch.testing.assert_close(alone.y, together[row : row + 1].y)


def test_unseen_types_are_only_in_the_ood_split_and_use_known_terms():
    family = PDEMix(unseen=("advection-diffusion", "kdv-burgers", "burgers-fisher"))
    rng = Streams.seeded(0).spawn(range(500))
    seen, unseen = (
        {tuple(row) for row in (family.sample_alpha(rng, ood=ood)[:, 0] != 0).tolist()}
        for ood in (False, True)
    )
    assert (len(seen), len(unseen), seen & unseen) == (11, 3, set())
    assert (np.any(list(unseen), 0) <= np.any(list(seen), 0)).all()
    assert "not advection-diffusion" in family.problem().scope


def test_pde_mix_ood_coefficients_are_outside_the_training_range():
    family = PDEMix(equations=("heat",))
    nu = family.sample_alpha(Streams.seeded(0).spawn(range(200)), ood=True)[:, 0, 2]
    assert ((nu / 0.01 - 1).abs() - 0.25).abs().max() <= 0.05 + 1e-9
    assert nu.min() < 0.01 < nu.max()


def test_a_foreign_combination_of_terms_is_refused():
    with pytest.raises(InputError, match="no type of pde-mix"):
        solve(PDEMix(), (1.0,) * 12, start())
