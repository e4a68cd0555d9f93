"""`dynamics`, `kolmogorov` and `gray-scott`, against closed forms, SciPy and other solvers."""

import math

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

import mnobench
from mnobench.api import Draw, InputError, NumericalError
from mnobench_families.dynamics import Dynamics
from mnobench_families.gray_scott import GrayScott
from mnobench_families.kolmogorov import Kolmogorov


def last(family, u, alpha=()):
    """The final frame [S, C] from one state."""
    alpha = torch.tensor(alpha, dtype=torch.float64).view(1, 1, -1)
    return family.solve(alpha, u.double()[None, None], None)[0, 0, -len(u) :].double()


def nodes(family):
    return family.problem().u.points


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_each_linear_term_does_to_a_wave_what_it_must(dimensions):
    terms = {"growth": 0.3, "advection": 0.4, "diffusion": 0.02, "dispersion": 0.01}
    family = Dynamics(
        dimensions=dimensions, nodes=16, length=2, dt=0.1, frames=3, hyperdiffusion=-1e-3, **terms
    )
    k = math.pi * torch.tensor([2.0, -1.0, 3.0], dtype=torch.float64)[:dimensions]
    phase = nodes(family) @ k
    rate = 0.3 - 0.02 * (k**2).sum() - 1e-3 * (k**4).sum()
    speed = 0.4 * k.sum() - 0.01 * (k**3).sum()
    expected = (0.3 * rate).exp() * (phase + 0.3 * speed).sin()
    torch.testing.assert_close(
        last(family, phase.sin()[:, None])[:, 0], expected, atol=1e-6, rtol=0
    )


def test_a_soliton_keeps_its_shape_and_speed():
    family = Dynamics(
        nodes=256, length=40, dt=0.5, frames=4, substeps=50, convection=-6, dispersion=-1
    )

    def soliton(time):
        return 0.5 / ((nodes(family) - 15 - time) / 2).cosh() ** 2

    torch.testing.assert_close(last(family, soliton(0)), soliton(2), atol=1e-5, rtol=0)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_convection_and_the_gradient_norm_follow_cole_and_hopf(dimensions):
    """With phi from the heat equation, h = -2 nu ln phi has h_t = nu Lap h - |grad h|^2 / 2."""
    keys = {"dimensions": dimensions, "nodes": 32, "length": 2 * math.pi, "dt": 0.5, "frames": 1}
    keys |= {"substeps": 10, "diffusion": 0.3}
    angle = nodes(Dynamics(**keys)).sum(1, keepdim=True)

    def state(time):
        size = 0.4 * math.exp(-0.3 * dimensions * time)
        h = -0.6 * (1 + size * angle.cos()).log()
        return h - h.mean(), 0.6 * size * angle.sin() / (1 + size * angle.cos())

    (h, slope), (later, steeper) = state(0), state(0.5)
    for family, start, end in (
        (Dynamics(**keys, gradient_norm=-1), h, later),
        (Dynamics(**keys, convection=-1), slope, steeper),
        (
            Dynamics(**keys, convection=-1, vector=True),
            *(s.tile(dimensions) for s in (slope, steeper)),
        ),
    ):
        torch.testing.assert_close(last(family, start), end, atol=2e-5, rtol=0)


def test_reactions_of_a_constant_state_are_those_of_scipy():
    family = Dynamics(nodes=16, frames=2, substeps=20, growth=(0.5, 2), quadratic=-1, cubic=-0.5)
    ode = solve_ivp(lambda _, u: 1.5 * u - u**2 - u**3 / 2, (0, 2), [0.1], rtol=1e-9, atol=1e-12)
    assert last(family, torch.full((16, 1), 0.1), [1.5]).numpy() == pytest.approx(ode.y[0, -1])

    def rates(_, state):
        a, b = state
        return -a * b**2 + 0.04 * (1 - a), a * b**2 - 0.1 * b

    ode = solve_ivp(rates, (0, 30), [0.6, 0.3], rtol=1e-9, atol=1e-12)
    got = last(GrayScott(nodes=8, frames=3), torch.tensor([0.6, 0.3]).tile(64, 1), [0.04, 0.06])
    assert got[5].numpy() == pytest.approx(ode.y[:, -1], rel=1e-4)


def test_kolmogorov_flow_from_rest_tends_to_the_laminar_one():
    family = Kolmogorov(nodes=16, frames=4, viscosity=0.05)
    rate, y = 0.05 * 16 + 0.1, nodes(family)[:, 1:]
    expected = -4 * (4 * y).cos() * (1 - math.exp(-rate)) / rate
    torch.testing.assert_close(last(family, 0 * y), expected, atol=1e-5, rtol=0)


def test_kolmogorov_flow_carries_its_vorticity():
    """For w = cos x + cos 2y, v = (sin(2y) / 2, -sin x), so v . grad w = 3 sin x sin 2y / 2."""
    family = Kolmogorov(nodes=16, frames=1, dt=1e-3, viscosity=1e-12, drag=0, forcing=0)
    x, y = nodes(family).split(1, dim=1)
    start = x.cos() + (2 * y).cos()
    slope = (last(family, start) - start) / 1e-3
    torch.testing.assert_close(slope, -1.5 * x.sin() * (2 * y).sin(), atol=5e-3, rtol=0)


@pytest.mark.parametrize("name", ["burgers", "dispersion", "kdv", "ks"])
def test_the_cards_reproduce_apebench_from_its_first_frames(shared, name):
    data = mnobench.dataset(f"ape-{name}")
    theirs = torch.tensor(np.load(shared / f"data/apebench/default/{name}.npz")["test"]).mT.double()
    ours = data.spec.family.component.solve(theirs[:, :1, 0, :0], theirs[:, :1], None).view_as(
        theirs
    )
    assert ((ours - theirs).norm(dim=2) / theirs.norm(dim=2)).max() < 2e-4
    train, test = data.samples("train"), data.samples("test")
    assert (train.y.shape, test.y.shape) == ((50, 1, 50 * 160, 1), (30, 1, 100 * 160, 1))
    assert test.inputs.u.std().item() == pytest.approx(theirs[:, 0].std().item(), rel=0.15)


def test_the_solvers_agree_with_exponax():
    exponax = pytest.importorskip("exponax", reason="needs the extra `peers`")
    generic, stepper = exponax.stepper.generic, exponax.stepper
    terms = {"diffusion": 0.02, "dispersion": 1e-4, "convection": -0.5, "gradient_norm": -0.02}
    pairs = [
        (
            Dynamics(dimensions=d, nodes=32, dt=0.002, frames=20, modes=2, quadratic=0.3, **terms),
            generic.GeneralNonlinearStepper(
                d,
                1.0,
                32,
                0.002,
                linear_coefficients=(0, 0, 0.02, 1e-4),
                nonlinear_coefficients=(0.3, -0.5, -0.02),
            ),
        )
        for d in (1, 2, 3)
    ]
    fisher = {"growth": 0.02, "diffusion": 0.2, "quadratic": -0.02, "modes": 2, "start": (0, 1)}
    pairs += [
        (
            Dynamics(dimensions=2, nodes=32, units="difficulty", **fisher),
            generic.DifficultyPolynomialStepper(
                2, 32, linear_difficulties=(0.02, 0, 0.2), polynomial_difficulties=(0, 0, -0.02)
            ),
        ),
        (
            Kolmogorov(dt=0.01, substeps=1, warmup=0, viscosity=0.05),
            stepper.KolmogorovFlowVorticity(2, 2 * math.pi, 48, 0.01, diffusivity=0.05),
        ),
        (
            GrayScott(nodes=96, dt=0.25, substeps=1, feed=0.04, kill=0.06),
            stepper.reaction.GrayScott(2, 0.25, 96, 0.25),
        ),
    ]
    for family, step in pairs:
        ours = family.draw(Draw(n_alpha=1))
        state = ours.inputs.u[0, 0].T.reshape(-1, *family.problem().u.grid).numpy()
        theirs = np.asarray(exponax.rollout(step, 20)(state)).reshape(20, len(state), -1)
        difference = ours.y[0, 0].view(20, -1, len(state)).mT.numpy() - theirs
        assert np.linalg.norm(difference) < 1e-3 * np.linalg.norm(theirs), family


def test_first_states_are_apebenchs_and_a_warm_up_replaces_them():
    plain = Dynamics(diffusion=1e-3, frames=5).draw(Draw(n_alpha=40))
    spectrum = torch.fft.rfft(plain.inputs.u[:, 0, :, 0], norm="forward").abs()
    assert plain.inputs.u.abs().amax(2).numpy() == pytest.approx(1)
    assert spectrum[:, [0, *range(6, 33)]].max() < 1e-6 < spectrum[:, 1:6].min()
    warm = Dynamics(diffusion=1e-3, frames=2, warmup=3).draw(Draw(n_alpha=40))
    torch.testing.assert_close(torch.cat([warm.inputs.u, warm.y], 2), plain.y[:, :, 2 * 64 :])


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"convection": -1, "dt": 0.02}, "under-resolved|blew up"),
        ({"quadratic": 9, "scheme": "apebench"}, "blew up"),
    ],
)
def test_a_solution_that_cannot_be_trusted_stops_the_run(settings, fault):
    with pytest.raises(NumericalError, match=fault):
        Dynamics(**settings).draw(Draw(n_alpha=2))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"diffusion": [2, 1]}, "low <= high"),
        ({"diffusion": True}, "expected a number"),
        ({"diffusion": {"low": -1, "high": 1, "log": True}}, "above 0"),
        ({"diffusion": 1, "dimensions": 4}, "dimensions"),
        ({"diffusion": 1, "nodes": 33}, "nodes: expected an even"),
        ({"diffusion": 1, "dimensions": 3, "nodes": 4096}, "limit"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        mnobench.dataset({"family": "dynamics", "settings": settings})


def test_a_coefficient_may_be_typed_in_any_form():
    forms = ("1e-3", 0.001, ["1e-3", 0.001], {"Low": "1e-3", "high": 0.001})
    cards = [
        {"family": "dynamics", "settings": {"diffusion": form}, "n_alpha": 2} for form in forms
    ]
    first, *rest = (mnobench.dataset(card).samples("train").y for card in cards)
    assert all(torch.equal(first, other) for other in rest)
