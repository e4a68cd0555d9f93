"""Our spectral stepper against exponax, on Burgers' equation, whose exact solution is known."""

import math

import numpy as np
import torch

from mnobench.api import Draw
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_families.solvers.periodic import Semilinear, evolve
from timing import apart, rel_l2, timed

FUNCTIONS, POINTS, NU, TIME, TOLERANCE = 4096, 256, 0.02, 0.25, 1e-5
CHUNKS = (32, 128, 512)


def exact():
    family = HeatBurgers(nu=(NU, NU), burgers_share=1, sensors=POINTS, nodes=POINTS, ood_nu=None)
    samples = family.draw(Draw(n_alpha=FUNCTIONS // 16, n_u=16))
    return samples.inputs.u.view(FUNCTIONS, POINTS), samples.y


def ours(steps):
    equation = Semilinear(
        symbol=lambda k: -NU * k[None, None] ** 2, flux=lambda u: u.square().div_(2)
    )
    x = torch.arange(POINTS, dtype=torch.float64) / POINTS
    grid = {"period": 1.0, "interval": TIME, "snapshots": 2, "substeps": steps}
    return lambda chunk: evolve(equation, chunk[None], x, **grid)[0][0, :, 1].numpy()


def theirs(steps):
    import exponax
    import jax

    # The conservative form takes the fewest transforms. Like ours, it runs without dealiasing.
    stepper = exponax.stepper.Burgers(
        1,
        1.0,
        POINTS,
        TIME / steps,
        diffusivity=NU,
        conservative=True,
        order=4,
        dealiasing_fraction=1,
    )
    solve = jax.jit(jax.vmap(exponax.RepeatedStepper(stepper, steps)))
    return lambda chunk: np.asarray(solve(chunk.numpy()[:, None]))[:, 0]


def quickest(solver):
    """Seconds, error and steps, at the fewest steps within the tolerance and the best chunk."""
    start, y = exact()
    for steps in (math.ceil(8 * 1.15**k) for k in range(30)):
        solve = solver(steps)
        if rel_l2(solve(start[:512]), y[:32]) <= TOLERANCE:
            break

    def solve_all(chunk):
        return np.concatenate([solve(piece) for piece in start.split(chunk)])

    error = [rel_l2(solve_all(chunk), y) for chunk in CHUNKS][-1]  # this also compiles
    return min(timed(solve_all, chunk)[0] for chunk in CHUNKS * 3), error, steps


def rows():
    results = apart(quickest, theirs), apart(quickest, ours)
    yield (
        "Spectral generation against exponax",
        f"{results[0][0] / results[1][0]:.2f} times faster",
        "; ".join(f"{s:.2f} s for error {e:.1e} ({steps} steps)" for s, e, steps in results),
    )
