"""Krylov methods with a fixed number of steps, for a batch of systems. Vectors are [..., N, N]."""

from collections.abc import Callable

import torch
from torch import Tensor

Linear = Callable[[Tensor], Tensor]


def conjugate_gradients(
    apply: Linear, precondition: Linear, load: Tensor, iterations: int
) -> tuple[Tensor, Tensor]:
    """The solution, and the preconditioned residual that is left, which estimates its error."""
    tiny = torch.finfo(load.dtype).tiny

    def dot(p: Tensor, q: Tensor) -> Tensor:
        return (p * q).sum((-2, -1), keepdim=True)

    residual = load.clone(memory_format=torch.contiguous_format)
    v, update = torch.zeros_like(residual), precondition(residual)
    direction, energy = update, dot(residual, update)
    for _ in range(iterations):
        image = apply(direction)
        step = energy / dot(direction, image).clamp(min=tiny)
        v.addcmul_(step, direction)
        update = precondition(residual.addcmul_(step, image, value=-1))
        previous, energy = energy, dot(residual, update)
        direction = update.addcmul(energy / previous.clamp(min=tiny), direction)
    return v, update


def gmres(apply: Linear, load: Tensor, iterations: int) -> Tensor:
    """The vector of least residual in the Krylov space, for systems [B, N, N] of any sign."""
    basis = load.new_empty(len(load), iterations + 1, load[0].numel())
    hessenberg = load.new_zeros(len(load), iterations + 1, iterations)
    size = load.flatten(1).norm(dim=1, keepdim=True)
    basis[:, 0] = load.flatten(1) / size
    for j in range(iterations):
        image, earlier = (
            apply(basis[:, j].reshape(load.shape)).flatten(1)[:, None],
            basis[:, : j + 1],
        )
        hessenberg[:, None, : j + 1, j] = shares = image @ earlier.mT
        image = image.baddbmm(shares, earlier, alpha=-1)[:, 0]
        hessenberg[:, j + 1, j] = length = image.norm(dim=1).clamp(min=1e-30)
        basis[:, j + 1] = image / length[:, None]
    q, r = torch.linalg.qr(hessenberg)
    weights = torch.linalg.solve_triangular(r, (q[:, 0] * size)[..., None], upper=True)
    return (weights.mT @ basis[:, :-1]).view_as(load)
