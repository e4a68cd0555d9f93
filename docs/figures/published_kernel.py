"""Why the published kernel's errors differ from ours on two PDEs (docs/findings.md).

python docs/figures/published_kernel.py

The kernel is scikit-learn's, and errors are taken on every 31st output node.
"""

import numpy as np
from scipy.linalg import solve
from sklearn.gaussian_process.kernels import Matern

from mnobench.api import Draw
from mnobench_families.klein_gordon import KleinGordon
from mnobench_families.variable_wave import VariableWave

CELLS, SNAPSHOTS, EVERY = 128, 64, 31
GRID = {"snapshots": SNAPSHOTS, "nodes": CELLS, "sensors": CELLS}


def draw(family, split, n_alpha, n_u):
    """alpha, u and the thinned output, with a row for each function."""
    parts = []
    for start in range(0, n_alpha, 40):
        samples = family.draw(Draw(split=split, start=start, n_alpha=40, n_u=n_u))
        alpha = samples.inputs.alpha.flatten(1).repeat_interleave(n_u, dim=0)
        u, y = (t.flatten(2).flatten(0, 1) for t in (samples.inputs.u, samples.y))
        parts.append([t.double().numpy() for t in (alpha, u, y[:, ::EVERY])])
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def errors(train, test, u_length):
    def gram(rows):
        return Matern(1, nu=2.5)(rows[0], train[0]) * Matern(u_length, nu=2.5)(rows[1], train[1])

    weights = solve(gram(train) + 1e-10 * np.eye(len(train[0])), train[2], assume_a="pos")
    return np.linalg.norm(gram(test) @ weights - test[2], axis=1) / np.linalg.norm(test[2], axis=1)


def with_period(u, cells):
    """The same sines with a period of so many cells, rescaled to fill [0, 1]."""
    modes = np.arange(5)
    waves = np.exp(2j * np.pi * np.outer(modes, np.arange(CELLS)) / cells)
    u = (np.fft.rfft(u)[:, modes] @ waves).real
    return (u - u.min(1, keepdims=True)) / np.ptp(u, axis=1, keepdims=True)


def by_differences(alpha, start):
    """Klein-Gordon by central differences and Verlet steps, at a CFL number below 0.4."""
    a1, a2, a3 = alpha.T[:, :, None]
    dx, dt = 2 / CELLS, 2 / (SNAPSHOTS - 1) / 6

    def force(u):
        curvature = (np.roll(u, 1, 1) - 2 * u + np.roll(u, -1, 1)) / dx**2
        return a1**2 * curvature - u * ((a2 * a1**2) ** 2 + a3 * u * u)

    u, v, kept = start, dt / 2 * force(start), []
    for snapshot in range(SNAPSHOTS):
        kept.append(u[:, -snapshot * CELLS % EVERY :: EVERY].copy())
        for _ in range(6):
            u = u + dt * v
            v += dt * force(u)
    return alpha, start, np.concatenate(kept, axis=1)


if __name__ == "__main__":
    data = [draw(KleinGordon(**GRID), *size, 50) for size in (("train", 200), ("test", 80))]
    print(f"klein-gordon, our data: {errors(*data, 100).mean():.5f}", flush=True)
    for cells in (CELLS, CELLS - 1):
        theirs = [by_differences(alpha, with_period(u, cells)) for alpha, u, _ in data]
        error = errors(*theirs, 100).mean()
        print(f"klein-gordon, by differences, period of {cells} cells: {error:.5f}", flush=True)

    wave = VariableWave(**GRID)
    error = errors(draw(wave, "train", 200, 50), draw(wave, "test", 4000, 1), 1000)
    low, high = np.quantile(error.reshape(-1, 80).mean(1), [0.05, 0.95])
    print(
        f"variable-wave, 4,000 operators: {error.mean():.4f}; 80 at a time: {low:.4f} to {high:.4f}"
    )
