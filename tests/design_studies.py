"""Small design studies: a few parameters, and the field or curve that a solver gives for them.

Each function takes parameters [D, N] and returns outputs [N, ...], which are NaN where it fails.
"""

import numpy as np
from scipy.fft import dstn
from scipy.integrate import cumulative_trapezoid, solve_ivp


def plate(conductivity, cooling, power, feedback):
    """A plate with a cold edge, whose heater gives more as it gets hotter. It can run away."""
    x = np.arange(1, 25) / 25
    heater = np.exp(-((x[:, None] - 0.4) ** 2 + (x - 0.6) ** 2) / 0.05)
    waves = (2 * 25 * np.sin(np.pi * x / 2)) ** 2
    k, h, q, b = (v[:, None, None] for v in (conductivity, cooling, power, feedback))
    rise = np.zeros((len(k), 24, 24))
    for _ in range(60):
        load = dstn(q * heater * np.exp(np.minimum(b * rise, 20)), 1, axes=(1, 2), norm="ortho")
        before, rise = (
            rise,
            dstn(load / (k * (waves[:, None] + waves) + h), 1, axes=(1, 2), norm="ortho"),
        )
    settled = (abs(rise - before) < 1e-6 * rise).all((1, 2)) & (b * rise < 20).all((1, 2))
    return np.where(settled[:, None, None], rise, np.nan)


def _integrated(slopes, start, end):
    """The first variable at 64 times, for states [variables, N]."""
    times = np.linspace(0, end, 65)[1:]
    found = solve_ivp(
        lambda t, flat: np.ravel(slopes(t, *flat.reshape(start.shape))),
        (0, end),
        start.ravel(),
        t_eval=times,
        rtol=1e-8,
        atol=1e-11,
    )
    return found.y[: start.shape[1]]


def oscillator(mass, damping, stiffness, hardening, force, frequency):
    def slopes(t, x, v):
        return v, (
            force * np.sin(frequency * t) - damping * v - stiffness * x - hardening * x**3
        ) / mass

    return _integrated(slopes, np.zeros((2, len(mass))), 4)


def plume(mass, along, across, wind, side_wind, decay, place, time):
    """A released puff in a steady wind."""
    x, y = np.meshgrid(np.linspace(-2, 4, 20), np.linspace(-3, 3, 20), indexing="ij")
    m, a, b, u, v, k, s, t = (
        p[:, None, None] for p in (mass, along, across, wind, side_wind, decay, place, time)
    )
    exponent = (x - s - u * t) ** 2 / (4 * a * t) + (y - v * t) ** 2 / (4 * b * t) + k * t
    return m * np.exp(-exponent) / (4 * np.pi * t * np.sqrt(a * b))


def beam(modulus, length, height, taper, tip_load, spread_load):
    """The deflection of a tapered cantilever."""
    s = np.linspace(0, 1, 64)[:, None]
    moment = tip_load * length * (1 - s) + spread_load * (length * (1 - s)) ** 2 / 2
    curvature = 12 * moment / (modulus * (height * (1 - taper * s)) ** 3)
    slope = cumulative_trapezoid(curvature, s, axis=0, initial=0)
    return (cumulative_trapezoid(slope, s, axis=0, initial=0) * length**2).T


def epidemic(contacts, recovery, incubation, waning, first):
    def slopes(_, ill, exposed, open_):
        new = contacts * ill * open_
        return (
            incubation * exposed - recovery * ill,
            new - incubation * exposed,
            waning * (1 - ill - exposed - open_) - new,
        )

    return _integrated(slopes, np.stack([first, 0 * first, 1 - first]), 80)


def fin(conductivity, cooling, thickness, length, flux):
    """The temperature in kelvin along a cooling fin."""
    rate, s = np.sqrt(2 * cooling / (conductivity * thickness)), np.linspace(0, 1, 32)[:, None]
    return (
        293
        + flux * np.cosh(rate * length * (1 - s)) / (conductivity * rate * np.sinh(rate * length))
    ).T


def circuit(resistance, inductance, capacitance, voltage, charged):
    """The current after a source is switched onto a series circuit, in three of its periods."""
    t = np.linspace(0, 6 * np.pi, 65)[1:, None] * np.sqrt(inductance * capacitance)
    decay = resistance / (2 * inductance)
    rate = np.sqrt(1 / (inductance * capacitance) - decay**2 + 0j)
    return (
        (voltage - charged) * np.exp(-decay * t) * np.sin(rate * t) / (rate * inductance)
    ).real.T


def reactor(first, second, back, feed, inhibition, flow):
    """The intermediate of two reactions in a stirred tank."""

    def slopes(_, middle, raw):
        made = first * raw / (1 + inhibition * raw) - back * middle
        return made - second * middle**2 - flow * middle, flow * (feed - raw) - made

    return _integrated(slopes, np.zeros((2, len(first))), 10)


# The range of each parameter. One that spans a factor of 10 is drawn on a logarithmic scale.
RANGES = {
    plate: [(0.1, 2), (1, 6), (2, 60), (0.05, 0.5)],
    oscillator: [(0.7, 1.5), (0.1, 1), (1, 4), (0, 1), (0.1, 2), (0.5, 2)],
    plume: [(0.1, 10), (0.2, 0.8), (0.1, 1), (0, 1), (-0.4, 0.4), (0.05, 1), (-0.5, 0.5), (0.8, 2)],
    beam: [(1e10, 2e11), (1, 4), (0.05, 0.3), (0, 0.7), (-500, 2000), (100, 2000)],
    epidemic: [(0.3, 0.8), (0.08, 0.25), (0.15, 0.5), (0, 0.02), (1e-3, 3e-2)],
    fin: [(15, 400), (5, 100), (1e-3, 5e-3), (0.02, 0.1), (1e4, 1e5)],
    circuit: [(5, 100), (1e-2, 1e-1), (1e-6, 2e-5), (1, 12), (-3, 3)],
    reactor: [(0.2, 5), (0.05, 2), (0, 0.5), (0.5, 10), (0, 1), (0.1, 1)],
}


def solved(study, count, seed):
    """Parameters [N, D] and outputs [N, ...] of `count` runs, those that failed included."""
    low, high = np.transpose(RANGES[study])
    unit, logs = (
        np.random.default_rng(seed).random((count, len(low))),
        (low > 0) & (high >= 10 * low),
    )
    ratio = np.divide(high, low, where=logs, out=np.ones_like(high))
    alpha = np.where(logs, low * ratio**unit, low + (high - low) * unit)
    return alpha, study(*alpha.T)


def succeeded(study, count, seed):
    alpha, y = solved(study, count, seed)
    good = np.isfinite(y.reshape(count, -1)).all(1)
    return alpha[good], y[good].reshape(good.sum(), -1)
