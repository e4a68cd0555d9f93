"""Small problems of every shape, on which all networks are tried."""

import math

import torch

from mnobench.api import Axis, Inputs, Problem, Range, Recipe, Samples, Space
from mnobench.fitting.candidates import fit_candidate
from mnobench.suite.models import Candidate

X, Y = Axis(periodic=True), Axis(name="y", extent=(-1.0, 3.0))
T = Axis(name="t", extent=(0.0, 2.0))
PAIR = Space.vector(Range(name="a", low=-1, high=1), Range(name="b", low=-1, high=1))


def grid(*nodes, channels=1):
    """A space on (axis, count) pairs."""
    axes, counts = zip(*nodes, strict=True)
    return Space.on_grid(axes, counts, channels=channels, sup=4.0)


LINE = grid((X, 8))
CLOUD = Space(axes=(X, Y), points=torch.rand(11, 2, generator=torch.Generator().manual_seed(0)))
PROBLEMS = {
    "line": Problem(alpha=PAIR, u=LINE, v=grid((X, 12))),
    "space-time": Problem(alpha=grid((T, 4)), u=LINE, v=grid((T, 3), (X, 8), channels=2)),
    "plane": Problem(
        alpha=grid((X, 4), (Y, 3)),
        u=grid((X, 5), (Y, 6), channels=2),
        v=grid((X, 5), (Y, 6), channels=3),
    ),
    "no-alpha": Problem(alpha=Space(channels=0), u=LINE, v=LINE),
    "scattered": Problem(alpha=PAIR, u=CLOUD, v=CLOUD),
    "own-points": Problem(alpha=PAIR, u=LINE, v=Space(axes=(X,))),
    "table": Problem(alpha=Space(channels=0), u=Space(channels=5), v=Space(channels=2)),
}


def draw(problem, n_alpha=6, n_u=3, *, points=None, seed=0):
    """Samples of a smooth operator: on the nodes, or at that many random points per function."""
    generator = torch.Generator().manual_seed(seed)
    alpha, u, v = problem.alpha, problem.u, problem.v

    def uniform(*shape):
        return torch.rand(shape, generator=generator)

    if not v.axes:
        x = torch.zeros(1, 1, 1, 0)
    elif points is None and v.points is not None:
        x = v.points.float()[None, None]
    else:
        low, high = torch.tensor([axis.extent for axis in v.axes]).T
        x = low + (high - low) * uniform(n_alpha, n_u, points or 7, len(v.axes))
    inputs = Inputs(
        alpha=2 * uniform(n_alpha, alpha.size, alpha.channels) - 1,
        u=2 * uniform(n_alpha, n_u, u.size, u.channels) - 1,
        x=x,
    )
    gain = 1 + inputs.alpha.flatten(1)[:, :1].sum(1)[:, None, None, None] / 2
    wave = (2 * math.pi * x[..., :1].sum(-1, keepdim=True) + torch.arange(v.channels)).cos()
    y = gain * (1 + inputs.u.mean((2, 3), keepdim=True)) * wave
    ids = torch.arange(n_alpha * n_u).view(n_alpha, n_u) + seed * 10**6
    return Samples(inputs=inputs, y=y, ids=ids)


def train(architecture, problem, samples=None, **recipe):
    """A fitted model and its trainer; two small steps unless the recipe gives `steps`."""
    recipe = Recipe(checks=1, **({} if "steps" in recipe else {"steps": 2, "lr": 1e-4}) | recipe)
    samples = draw(problem, 32, 4) if samples is None else samples
    candidate = Candidate(architecture=architecture, recipe=recipe)
    return fit_candidate(candidate, problem, samples, draw(problem, 16, 2, seed=1))
