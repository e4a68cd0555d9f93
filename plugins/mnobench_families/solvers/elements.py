"""Finite elements on curved domains, by scikit-fem. Arrays are NumPy's, with coordinates first."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import block_array, coo_array

from mnobench.api import NotApplicable
from mnobench_families.solvers.sparse import Array, solve_directly


def _library() -> Any:
    try:
        import skfem
    except ImportError:
        raise NotApplicable('needs scikit-fem: run `pip install "mnobench[fem]"`') from None
    return skfem


def _solved(matrix: Any, loads: Array, fixed: Array) -> Array:
    """Solves for all loads [unknowns, n] with one factorisation, with the `fixed` unknowns at 0."""
    free, result = np.setdiff1d(np.arange(len(loads)), fixed), np.zeros_like(loads)
    result[free] = solve_directly(matrix[free][:, free], loads[free])
    return result


def _load(basis: Any, values: Array) -> Array:
    """Integrates functions [n, cells, points] against each basis function: [unknowns, n]."""
    loads = np.zeros((basis.N, len(values)))
    for unknowns, (function, *_) in zip(basis.element_dofs, basis.basis, strict=True):
        np.add.at(loads, unknowns, (values * (np.asarray(function) * basis.dx)).sum(2).T)
    return loads


def poisson(
    nodes: Array,
    triangles: Array,
    to_boundary: Callable[[Array], Array],
    sources: Callable[[Array], Array],
    refinements: int = 0,
    degree: int = 3,
) -> Array:
    """The solutions [n, Q] of -Lap v = f with v = 0 on the boundary, at the nodes [2, Q].

    Above the first `degree`, the outer edges of elements are parabolas through points that
    `to_boundary` has moved there. `sources` gives the values [n, ...] of all f at points [2, ...].
    """
    fem = _library()
    mesh = fem.MeshTri(np.ascontiguousarray(nodes), np.ascontiguousarray(triangles))
    for _ in range(refinements):
        mesh = mesh.refined()  # the first nodes stay the first
        mesh.p[:, mesh.boundary_nodes()] = to_boundary(mesh.p[:, mesh.boundary_nodes()])
    if degree > 1:
        mesh = fem.MeshTri2.from_mesh(mesh)
        outer = mesh.dofs.get_facet_dofs(mesh.boundary_facets()).flatten()
        mesh.doflocs[:, outer] = to_boundary(mesh.doflocs[:, outer])
    basis = fem.Basis(mesh, getattr(fem, f"ElementTriP{degree}")(), intorder=2 * degree - 1)
    matrix = fem.BilinearForm(lambda u, v, _: (u.grad * v.grad).sum(0)).assemble(basis)
    loads = _load(basis, sources(np.asarray(basis.global_coordinates())))
    solution = _solved(matrix, loads, basis.get_dofs().flatten())
    return solution[basis.nodal_dofs[0, : nodes.shape[1]]].T


def plane_stress(
    place: Callable[[Array], Array],
    cells: tuple[int, int],
    poisson_ratio: float,
    tractions: Callable[[Array, Array], Array],
    at: Array,
    degree: int,
) -> Array:
    """Displacements and stresses [n, Q, (v_x, v_y, s_xx, s_yy, s_xy)] of a quarter of a plate.

    `place` maps (s, t) in the unit square, as [2, ...], onto the quarter. s = 0 is free and s = 1
    is loaded; t = 0 and t = 1 are the x and y axes, about which all is symmetric. The equations are
    pulled back to that square, so the curved boundary is exact. `place` must take complex numbers,
    which give its derivatives. `tractions` gives [n, 2, ...] from points and outer normals, `at`
    is [2, Q] in the square, and Young's modulus is 1.
    """
    fem = _library()
    mesh = fem.MeshQuad.init_tensor(*(np.linspace(0, 1, count + 1) for count in cells))
    scalar = fem.ElementQuadP(degree)
    basis = fem.Basis(mesh, scalar, intorder=2 * degree + 1)

    def jacobian(points: Array) -> Array:
        """The derivatives of `place` as [..., x or y, s or t], by complex steps."""
        steps = 1e-20j * np.eye(2).reshape(2, 2, *[1] * (points.ndim - 1))
        return (
            np.moveaxis(np.array([place(points + step).imag for step in steps]), (1, 0), (-2, -1))
            * 1e20
        )

    def slopes(reference: Array, points: Array) -> Array:
        """Converts gradients [functions, 2, ...] along s and t to gradients along x and y."""
        return np.einsum("fr...,...rx->fx...", reference, np.linalg.inv(jacobian(points)))

    points = np.asarray(basis.global_coordinates())
    gradients = slopes(np.array([function.grad for function, *_ in basis.basis]), points)
    weighted = gradients * (basis.dx * np.abs(np.linalg.det(jacobian(points))))
    local = np.einsum("iacq,jbcq->abcij", weighted, gradients, optimize=True)
    stiff, shear = 1 / (1 - poisson_ratio**2), 1 / (2 + 2 * poisson_ratio)
    unknowns = basis.element_dofs.T
    index = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None])

    def block(values: Array) -> Any:
        return coo_array((values.ravel(), (index[0].ravel(), index[1].ravel())), (basis.N,) * 2)

    mixed = block(stiff * poisson_ratio * local[0, 1] + shear * local[1, 0])
    along = [block(stiff * local[a, a] + shear * local[1 - a, 1 - a]) for a in range(2)]
    matrix = block_array([[along[0], mixed], [mixed.T, along[1]]]).tocsr()

    edge = fem.FacetBasis(
        mesh, scalar, facets=mesh.facets_satisfying(lambda p: p[0] == 1), intorder=2 * degree + 1
    )
    outer = np.asarray(edge.global_coordinates())
    tangent = np.moveaxis(jacobian(outer)[..., 1], -1, 0)
    length = np.hypot(*tangent)
    forces = tractions(place(outer), np.array([tangent[1], -tangent[0]]) / length) * length
    loads = np.concatenate([_load(edge, forces[:, a]) for a in range(2)])
    held = [basis.get_dofs(lambda p, a=a: p[1] == 1 - a).flatten() + a * basis.N for a in range(2)]
    solution = _solved(matrix, loads, np.concatenate(held)).reshape(2, basis.N, -1)

    at = np.minimum(at + 1e-10, 1 - 1e-10)  # into one cell, since `place` may have a kink
    cell = mesh.element_finder()(*at)
    inside = basis.mapping.invF(at[:, :, None], tind=cell)
    found = [scalar.gbasis(basis.mapping, inside, i, tind=cell)[0] for i in range(basis.Nbfun)]
    own = solution[:, basis.element_dofs[:, cell]]  # [2, functions, Q, n]
    v = np.einsum("afqn,fq->anq", own, np.array([np.asarray(f)[:, 0] for f in found]))
    d = np.einsum("afqn,fbq->abnq", own, slopes(np.array([f.grad[..., 0] for f in found]), at))
    normal = [stiff * (d[a, a] + poisson_ratio * d[1 - a, 1 - a]) for a in range(2)]
    return np.stack([*v, *normal, shear * (d[0, 1] + d[1, 0])], axis=-1)
