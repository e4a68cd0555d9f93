from dataclasses import replace

import pytest
import torch

from mnobench.api import Draw, NumericalError
from mnobench_families.darcy import Darcy


def manufactured(family, contrast):
    """The relative error for a chosen v, whose source comes from automatic differentiation."""

    def a(p):
        return torch.exp(contrast * torch.sin(4 * p[:, :1] - 1) * torch.cos(3 * p[:, 1:]))

    def v(p):
        x, y = p[:, :1], p[:, 1:]
        return x * (1 - x) * y * (1 - y) * torch.exp(torch.sin(5 * x + 2 * y))

    def source(p):
        p = p.clone().requires_grad_()
        flux = a(p) * torch.autograd.grad(v(p).sum(), p, create_graph=True)[0]
        parts = (
            torch.autograd.grad(flux[:, i].sum(), p, retain_graph=True)[0][:, i] for i in (0, 1)
        )
        return -sum(parts)[None, None, :, None]

    points = family.problem().v.points
    values = family.solve(lambda p: a(p)[None], source, points[None, None])[0, 0]
    return ((values - v(points)).norm() / v(points).norm()).item()


@pytest.mark.parametrize("contrast", [0.5, 1.4])
def test_matches_a_manufactured_solution(contrast):
    assert manufactured(Darcy(), contrast) < 1e-5


def test_converges_faster_than_any_power():
    family = Darcy(iterations=25, precision="float64", tolerance=1)
    coarse, middle, fine = (manufactured(replace(family, resolution=n), 1) for n in (8, 16, 32))
    assert 100 < coarse / middle < middle / fine


def test_a_uniform_source_gives_the_known_peak_just_below_the_bound():
    family = Darcy(nodes=3)

    def ones(points):
        return torch.ones(1, 1, len(points), 1, dtype=torch.float64)

    problem = family.problem()
    peak = family.solve(lambda p: 0.25 * ones(p)[0], ones, problem.v.points[None, None]).max()
    assert peak.item() == pytest.approx(4 * 0.0736713533, rel=1e-5)  # the torsion of a square
    assert peak < problem.v.sup / problem.u.sup < 1.1 * peak


@pytest.mark.parametrize("settings", [{"iterations": 1}, {"resolution": 8}])
def test_an_unconverged_solution_stops_the_draw(settings):
    with pytest.raises(NumericalError, match=r"Darcy at a from .*under-resolved.*`iterations`"):
        Darcy(**settings).draw(Draw(n_alpha=4))
