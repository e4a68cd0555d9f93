"""Incompressible flow on the square of period 2 pi, by the Fourier method for its vorticity."""

import torch
from torch import Tensor

from mnobench_families.solvers.etdrk4 import ETDRK4, norms


def flow(
    vorticity: Tensor,
    nu: Tensor,
    forcing: Tensor,
    x: Tensor,
    *,
    time: float,
    steps: int,
    estimate: bool = True,
) -> tuple[Tensor, Tensor]:
    """The velocity [A, U, Q, Q, 2] on the grid x by x, after w_t + v . grad w = nu Lap w + forcing.

    `vorticity` [A, U, N, N] and `forcing` [A, 1, N, N] have mean zero, N is even, and `nu` is
    [A, 1, 1, 1]. Also returns an estimate [A, U] of the relative L2 error: the stepper's defect or
    the weight of the highest modes, whichever is larger. Without `estimate`, that means nothing.
    """
    size = vorticity.shape[-1]
    kx = torch.fft.fftfreq(size, 1 / size, dtype=torch.float64, device=x.device)[:, None]
    ky = torch.fft.rfftfreq(size, 1 / size, dtype=torch.float64, device=x.device)
    length = kx.hypot(ky)
    # The state is w / |k|, whose norm is the velocity's. Modes outside a disc would only
    # shorten the stable step.
    per_length = length.reciprocal().where((length > 0) & (length < size // 2), 0)

    start = torch.fft.rfft2(vorticity, norm="forward")
    dtype = start.dtype
    start *= per_length.to(dtype)
    velocity = (1j * torch.stack([ky * per_length, -kx * per_length])).to(dtype)
    shear, strain = (kx**2 - ky**2).to(dtype), (kx * ky).to(dtype)
    force = torch.fft.rfft2(forcing).to(dtype)

    def nonlinear(state: Tensor) -> Tensor:
        # Basdevant's form needs four transforms and not five:
        # v . grad w = (d_xx - d_yy)(p q) + d_xy (q^2 - p^2) for v = (p, q).
        p, q = (torch.fft.irfft2(state * part, norm="forward") for part in velocity)
        slope = torch.addcmul(force, shear, torch.fft.rfft2(p * q))
        return slope.addcmul_(strain, torch.fft.rfft2(q.square_().addcmul_(p, p, value=-1)))

    stepper = ETDRK4(
        start, -nu * length**2, nonlinear, time / steps, per_length / size**2, estimate=estimate
    )
    highest = (length >= size // 2 - max(1, size // 20)).to(dtype)
    tail = norms(start * highest)
    for run in [1] * steps if estimate else [steps]:
        tail = tail.maximum(norms(stepper.advance(run) * highest))
    error = tail.maximum(norms(stepper.defect)) / norms(stepper.state)

    rows = torch.exp(1j * x[:, None] * kx.T).to(dtype)
    columns = (torch.exp(1j * ky[:, None] * x) * (1 + (ky > 0))[:, None]).to(dtype)
    values = rows @ ((stepper.state[:, :, None] * velocity) @ columns)
    return values.real.movedim(2, -1), error
