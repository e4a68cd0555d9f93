"""The nonlocal and fractional families, against quadrature of their integrals."""

import math

import numpy as np
import pytest
import torch
from scipy.integrate import quad
from scipy.special import gamma, j0, roots_legendre, zeta

from mnobench.api import Draw, FourierSeries, Streams
from mnobench_families.averaging import Nonlocal
from mnobench_families.fractional import Fractional

# Each profile up to a factor, and the radius beyond which it is negligible.
PROFILES = {
    "box": (np.ones_like, 1),
    "parabolic": (lambda r: 1 - r**2, 1),
    "gaussian": (lambda r: np.exp(-(r**2) / 2), 8),
    "exponential": (lambda r: np.exp(-r), 28),
}


def sample(family):
    """u, and (x, alpha(x), v(x)) at three points of one drawn operator."""
    rng = Streams.seeded(0).spawn([0])
    alpha, u = family.sample_alpha(rng, ood=False), family.sample_u(rng.spawn([0]))
    x = Streams.seeded(1).uniform(3, family.dimensions, high=family.period)
    v = family.solve(alpha, u, x[None, None])
    assert alpha(x).std() > 1e-3
    return u, list(zip(x.numpy(), alpha(x).flatten().tolist(), v.flatten().tolist(), strict=True))


def at(u, x):
    return u(torch.from_numpy(x).reshape(-1, x.shape[-1])).numpy().reshape(x.shape[:-1])


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("dimensions", [1, 2])
def test_nonlocal_matches_quadrature(profile, dimensions):
    inputs = FourierSeries(modes=6 if dimensions == 1 else 2)
    u, points = sample(Nonlocal(profile=profile, dimensions=dimensions, inputs=inputs))
    rho, reach = PROFILES[profile]
    nodes, weights = roots_legendre(150)
    r = (nodes + 1) * reach / 2
    weights = weights * rho(r) * r ** (dimensions - 1)
    angles = np.linspace(0, 2 * np.pi, 2 if dimensions == 1 else 96, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)[:, :dimensions]
    for x, radius, v in points:
        spheres = at(u, x + radius * r[:, None, None] * directions).mean(1)
        assert v == pytest.approx(weights @ spheres / weights.sum(), abs=1e-8)


def constant(d, a):
    return 4**a * gamma(d / 2 + a) / (math.pi ** (d / 2) * abs(gamma(-a)))


def test_fractional_matches_the_principal_value():
    u, points = sample(Fractional())
    for x, a, v in points:

        def integrand(r, x=x, power=1 + 2 * a):
            # Both sides of x at once, and every period at once by Hurwitz's zeta function.
            difference = at(u, x + np.array([[0], [r], [-r]])) @ [2, -1, -1]
            return difference * zeta(power, r / (2 * np.pi)) / (2 * np.pi) ** power

        integral = quad(integrand, 0, 2 * np.pi, limit=200, epsabs=1e-7)[0]
        assert v == pytest.approx(constant(1, a) * integral, abs=1e-6)


def test_fractional_on_a_square_matches_the_integral_over_circles():
    u, points = sample(Fractional(dimensions=2, inputs=FourierSeries(modes=1)))
    nodes, weights = roots_legendre(3000)
    r, far = 1 + (nodes + 1) * 1000, 2001
    for x, a, v in points:
        total = 0
        # The mean of a wave on a circle of radius r is J0(|w| r) times its value at the centre.
        waves = u.coefficients[0, 0] * u.basis(torch.from_numpy(x)[None])[0]
        for value, w in zip(waves.tolist(), u.frequencies.norm(dim=1).tolist(), strict=True):
            near = quad(lambda r, w=w, a=a: (1 - j0(w * r)) / r ** (1 + 2 * a), 0, 1)[0]
            middle = 1000 * weights @ ((1 - j0(w * r)) / r ** (1 + 2 * a))
            total += 2 * np.pi * value * (near + middle + far ** (-2 * a) / (2 * a))
        assert v == pytest.approx(constant(2, a) * total, abs=2e-5)


@pytest.mark.parametrize("family", [Nonlocal, Fractional])
def test_scattered_points_agree_with_shared_ones(family):
    family = family(dimensions=2, inputs=FourierSeries(modes=2))
    rng = Streams.seeded(0).spawn([0, 1])
    alpha, u = family.sample_alpha(rng, ood=False), family.sample_u(rng.spawn([0, 1, 2]))
    x = rng.spawn([0, 1, 2]).uniform(5, 2)
    own = family.solve(alpha, u, x)
    torch.testing.assert_close(own[1, 2], family.solve(alpha, u, x[1:, 2:])[1, 2])


@pytest.mark.parametrize(
    "family",
    [
        Nonlocal(radius=(1e-4, 1e-3), inputs=FourierSeries(modes=1)),
        Fractional(order=(0.7, 0.7), inputs=FourierSeries(modes=2, decay=0)),
    ],
)
def test_bounds_are_nearly_reached(family):
    largest = family.draw(Draw(n_alpha=64, n_u=64)).y.abs().max()
    assert 0.85 * family.problem().v.sup < largest <= family.problem().v.sup
