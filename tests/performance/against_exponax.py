"""Our spectral stepper against exponax, on Burgers' equation, whose exact solution is known."""

import math

import numpy as np
import torch

from mnobench.api import Draw
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_families.solvers.periodic import Semilinear, evolve
from timing import apart, rel_l2, timed

FUNCTIONS, NODES, NU, TIME, TOLERANCE = 4096, 256, 0.02, 0.25, 1e-5
CHUNKS = (32, 128, 512, 2048)


def exact(points):
    """Initial states on the solver's points, and solutions on the output nodes."""
    family = HeatBurgers(nu=(NU, NU), burgers_share=1, sensors=points, nodes=NODES, ood_nu=None)
    samples = family.draw(Draw(n_alpha=FUNCTIONS // 16, n_u=16))
    return samples.inputs.u.view(FUNCTIONS, points), samples.y


def ours(points, steps):
    equation = Semilinear(symbol=lambda k: -NU * k[None, None] ** 2, flux=lambda u: (u * u).div_(2))
    x = torch.arange(NODES, dtype=torch.float64) / NODES
    grid = {"period": 1.0, "interval": TIME, "snapshots": 2, "substeps": steps}
    return lambda chunk: evolve(equation, chunk[None], x, **grid)[0][0, :, 1].numpy()


def theirs(points, steps):
    import exponax
    import jax

    # The conservative form takes the fewest transforms. Like ours, it runs without dealiasing.
    stepper = exponax.stepper.Burgers(
        1,
        1.0,
        points,
        TIME / steps,
        diffusivity=NU,
        conservative=True,
        order=4,
        dealiasing_fraction=1,
    )
    advance = exponax.RepeatedStepper(stepper, steps)
    solve = jax.jit(jax.vmap(lambda u: exponax.map_between_resolutions(advance(u), NODES)))
    return lambda chunk: np.asarray(solve(chunk.numpy()[:, None]))[:, 0]


def quickest(solver, points):
    """Seconds and a description, at the fewest steps within the tolerance and the best chunk."""
    start, y = exact(points)
    for steps in range(10, 20):
        solve = solver(points, steps)
        if rel_l2(solve(start[:512]), y[:32]) <= TOLERANCE:
            break
    else:
        return math.inf, ""

    def solve_all(chunk):
        return np.concatenate([solve(piece) for piece in start.split(chunk)])

    error = [rel_l2(solve_all(chunk), y) for chunk in CHUNKS][-1]  # this also compiles
    seconds = min(timed(solve_all, chunk)[0] for chunk in CHUNKS * 5)
    return seconds, f"{seconds:.3f} s for error {error:.1e} ({points} points, {steps} steps)"


def rows():
    for name, choices in (("256 points", [NODES]), ("the quickest resolution", [48, 64, 128])):
        peer, own = (
            min(apart(quickest, solver, points) for points in choices) for solver in (theirs, ours)
        )
        yield (
            f"Spectral generation against exponax, {name}",
            f"{peer[0] / own[0]:.2f} times as fast",
            f"{peer[1]}; {own[1]}",
        )
