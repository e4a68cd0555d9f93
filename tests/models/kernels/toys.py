"""Small problems of every shape, with a smooth map from (alpha, u) to the outputs."""

import torch

from mnobench.api import Axis, Inputs, Problem, Range, Recipe, Samples, Space
from mnobench.fitting.candidates import fit_candidate
from mnobench.suite.models import Candidate

ALPHA = Space.vector(Range(name="a", low=-1, high=1))
LINE = Space.on_grid([Axis()], [3], sup=1)
PROBLEMS = {
    "line": Problem(alpha=ALPHA, u=LINE, v=Space.on_grid([Axis()], [4], sup=3)),
    "space-time": Problem(
        alpha=LINE, u=LINE, v=Space.on_grid([Axis(name="t"), Axis(periodic=True)], [2, 3])
    ),
    "vector-2d": Problem(
        alpha=ALPHA,
        u=Space.on_grid([Axis(), Axis(name="y")], [2, 1], channels=2),
        v=Space.on_grid([Axis(), Axis(name="y")], [3, 2], channels=2),
    ),
    "no-alpha": Problem(alpha=Space(channels=0), u=LINE, v=Space.on_grid([Axis()], [4])),
    "table": Problem(alpha=Space(channels=0), u=Space(channels=3), v=Space(channels=2)),
}
PROBLEM = PROBLEMS["line"]


def draw(problem, n_alpha, n_u=2, seed=0):
    generator = torch.Generator().manual_seed(seed)
    alpha, u = (
        2 * torch.rand(*batch, space.size, space.channels, generator=generator) - 1
        for space, batch in ((problem.alpha, [n_alpha]), (problem.u, [n_alpha, n_u]))
    )
    v = problem.v
    x = torch.zeros(1, 0) if v.points is None else v.points.float()
    inputs = Inputs(alpha=alpha, u=u, x=x[None, None])
    z = rows(inputs).float()
    mixer = torch.arange(z.shape[1] * v.size * v.channels).square().sin().view(z.shape[1], -1)
    y = (z @ mixer / z.shape[1] ** 0.5).sin().view(n_alpha, n_u, v.size, v.channels)
    ids = seed * 10**7 + torch.arange(n_alpha * n_u).view(n_alpha, n_u)
    return Samples(inputs=inputs, y=y, ids=ids)


def rows(inputs):
    """[N, d]: the raw values of alpha and u."""
    alpha = inputs.alpha.flatten(1)[:, None].expand(-1, inputs.u.shape[1], -1)
    return torch.cat([alpha, inputs.u.flatten(2)], dim=2).flatten(0, 1).double()


def fit(architecture, train, problem=PROBLEM, validation=None, steps=30):
    validation = draw(problem, 24, seed=1) if validation is None else validation
    candidate = Candidate(architecture=architecture, recipe=Recipe(steps=steps, checks=1))
    return fit_candidate(candidate, problem, train, validation)[0]


def predict(model, inputs):
    """[N, m] in float64."""
    with torch.no_grad():
        return model(inputs.to(torch.float64)).flatten(2).flatten(0, 1)


def error(model, samples):
    y = samples.y.flatten(2).flatten(0, 1)
    return ((predict(model, samples.inputs) - y).norm() / y.norm()).item()
