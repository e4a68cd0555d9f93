"""The families with a mesh for each shape, against closed forms and finer meshes."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mnobench.api import Draw
from mnobench_families.shape_elasticity import ShapeElasticity
from mnobench_families.shape_poisson import ShapePoisson, disc
from mnobench_families.solvers.elements import poisson


def distance(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def test_poisson_on_an_ellipse():
    (unit, triangles), axes = disc(6), np.array([[1.2], [0.6]])

    def to_boundary(points):
        return points / np.hypot(*points / axes)

    def sources(points):
        return np.array([1 + 0 * points[0], points[0]])

    constant, linear = poisson(unit * axes, triangles, to_boundary, sources)
    bubble, (a, b) = 1 - (unit**2).sum(0), axes[:, 0] ** -2
    assert distance(constant, bubble / (2 * a + 2 * b)) < 1e-4
    assert distance(linear, 1.2 * unit[0] * bubble / (6 * a + 2 * b)) < 1e-4


def test_the_family_solves_a_disc_and_its_areas_add_up():
    family = ShapePoisson(waviness=0, ood_waviness=None, mean=3.0)
    family = replace(family, inputs=replace(family.inputs, amplitude=1e-12))
    for row in family.draw(Draw(n_alpha=3)).chunks(1):
        radius = row.inputs.alpha[0, 0, 0].item()
        expected = 0.75 * (radius**2 - row.inputs.x.square().sum(3, keepdim=True))
        assert distance(row.y, expected) < 1e-4
        assert row.weights.sum().item() == pytest.approx(np.pi * radius**2, rel=0.01)
        assert row.inputs.u.unique().tolist() == [3]


def kirsch(points, radius):
    """s_xx, s_yy and s_xy around a round hole in an endless plate that is pulled along x."""
    q, t = radius**2 / (points**2).sum(0), np.arctan2(points[1], points[0])
    c2, c4, s2, s4 = np.cos(2 * t), np.cos(4 * t), np.sin(2 * t), np.sin(4 * t)
    return np.array(
        [
            1 - q * (1.5 * c2 + c4) + 1.5 * q**2 * c4,
            -q * (0.5 * c2 - c4) - 1.5 * q**2 * c4,
            -q * (0.5 * s2 + s4) + 1.5 * q**2 * s4,
        ]
    )


@pytest.mark.parametrize("radius", [0.2, 0.45])
def test_elasticity_gives_the_solutions_of_kirsch_and_lame(radius):
    def stresses(points):
        along_x, along_y = kirsch(points, radius), kirsch(points[::-1], radius)[[1, 0, 2]]
        return np.array([along_x, along_x + along_y])

    def tractions(points, normals):
        xx, yy, xy = stresses(points).swapaxes(0, 1)
        return np.stack([xx * normals[0] + xy * normals[1], xy * normals[0] + yy * normals[1]], 1)

    family, alpha = ShapeElasticity(), np.array([radius, 0, 0])
    nodes, got = family.mesh_of(torch.tensor(alpha))[0].numpy().T, family.under(alpha, tractions)
    for own, expected in zip(got, stresses(nodes), strict=True):
        assert distance(own[:, 2:].T, expected) < 1e-3
    assert got[0, :, 2].max() == pytest.approx(3, rel=1e-3)
    assert distance(got[1, :, :2].T, nodes * (0.7 + 1.3 * radius**2 / (nodes**2).sum(0))) < 1e-4


@pytest.mark.parametrize("family", [ShapePoisson(), ShapeElasticity()])
@pytest.mark.parametrize("split", ["train", "ood"])
def test_a_finer_solver_agrees_and_the_meshes_differ_in_size(family, split):
    request = Draw(split=split, n_alpha=5, n_u=2)
    usual, finer = family.draw(request), replace(family, refinements=1).draw(request)
    assert ((usual.y - finer.y).norm(dim=(2, 3)) / finer.y.norm(dim=(2, 3))).max() < 1e-3
    assert len((usual.weights > 0).sum(2).unique()) > 1


def test_the_pull_on_each_edge_is_the_stress_there():
    row = ShapeElasticity().draw(Draw(n_alpha=1))
    x, u, y = row.inputs.x[0, 0], row.inputs.u[0, 0], row.y[0, 0]
    for axis in range(2):
        edge = x[:, axis] > 1 - 1e-6
        torch.testing.assert_close(y[edge, 2 + axis], u[edge, axis], atol=5e-3, rtol=0)
