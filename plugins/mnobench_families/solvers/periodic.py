"""The Fourier pseudo-spectral method for semilinear equations on a periodic interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench_families.solvers.etdrk4 import ETDRK4, norms

Pointwise = Callable[[Tensor], Tensor]


@dataclass(frozen=True, kw_only=True)
class Semilinear:
    """u_t = L u - flux(u)_x + source(u) or, if `second_order`, u_tt = the same with u_t(0) = 0."""

    symbol: Callable[[Tensor], Tensor]
    """L on the wave exp(i k x), as [A, 1, K] for k [K]. In a second-order equation it must be
    real and not positive, and negative if there is a flux or source."""
    flux: Pointwise | None = None
    source: Pointwise | None = None
    second_order: bool = False
    drift: Tensor | None = None
    """[A, 1, 1]. Adds -drift u_x to a first-order equation by moving the frame, which is exact.
    Steps can be longer if the bulk of any transport is here and not in L or the flux."""


def polynomial(*coefficients: Tensor, dtype: torch.dtype) -> Pointwise:
    """u -> c_1 u + c_2 u^2 + ..., for coefficients [A, 1, 1]."""
    top, *rest = (c.to(dtype) for c in reversed(coefficients))

    def evaluate(u: Tensor) -> Tensor:
        value = u * top
        for c in rest:
            value.add_(c).mul_(u)
        return value

    return evaluate


def evolve(
    equation: Semilinear,
    start: Tensor,
    x: Tensor,
    *,
    period: float,
    interval: float,
    snapshots: int,
    substeps: int,
    estimate: bool = True,
) -> tuple[Tensor, Tensor]:
    """The solution [A, U, snapshots, Q] at the points `x` [Q] and the times 0, interval, ...

    `start` [A, U, N] holds values at j * period / N for an even N, and sets the precision. Also
    returns an estimate [A, U] of the relative L2 error at the worst time: the stepper's defect or
    the weight of the highest modes, whichever is larger. Products are not dealiased, since that
    changes nothing where those modes are empty. Without `estimate`, that error is 0.
    """
    modes = start.shape[-1] // 2 + 1
    k = torch.arange(modes, dtype=torch.float64, device=start.device) * (2 * math.pi / period)
    spectrum = torch.fft.rfft(start, norm="forward")
    advance = _advance(equation, spectrum, k, interval, substeps, estimate=estimate)

    # The real form of sum_k spectrum_k exp(i k x), over both signs of k.
    angles = x[:, None] * k
    waves = torch.stack([angles.cos(), -angles.sin()], dim=2).to(start.dtype)
    waves[:, 1:-1] *= 2
    synthesis = waves.flatten(1).T

    values = start.new_empty(snapshots, *start.shape[:2], len(x))
    size, error = norms(spectrum), start.new_zeros(start.shape[:2])
    for index in range(snapshots):
        spectrum, defect = advance() if index else (spectrum, None)
        if estimate:
            size = size.maximum(norms(spectrum))
            error = error.maximum(norms(spectrum[..., -max(2, modes // 10) :]))
            error = error if defect is None else error.maximum(norms(defect))
        moved = spectrum
        if equation.drift is not None:
            angle = (equation.drift * (-index * interval)) * k
            moved = spectrum * torch.complex(angle.cos(), angle.sin()).to(spectrum.dtype)
        torch.matmul(torch.view_as_real(moved).flatten(2), synthesis, out=values[index])
    return values.movedim(0, 2), error / size.clamp(min=torch.finfo(size.dtype).tiny)


def _advance(
    equation: Semilinear,
    spectrum: Tensor,
    k: Tensor,
    interval: float,
    substeps: int,
    *,
    estimate: bool,
) -> Callable[[], tuple[Tensor, Tensor | None]]:
    """A function that gives the next snapshot's spectrum, and its defect if it has one."""
    linear, state = equation.symbol(k), spectrum
    nonlinear, gain = _nonlinear(equation, k, spectrum.dtype)
    if equation.second_order:
        # The parts (u +- u_t / (i w)) / 2, with w^2 = -L, each obey a first-order equation.
        rate = 1j * (-linear).sqrt()
        linear, state = torch.stack([rate, -rate], dim=2), torch.stack([spectrum / 2] * 2, dim=2)

    def total(state: Tensor) -> Tensor:
        return state[:, :, 0] + state[:, :, 1] if equation.second_order else state

    if nonlinear is None:
        factor = torch.exp(linear * interval).to(state.dtype)
        return lambda: (total(state.mul_(factor)), None)

    def forced(state: Tensor) -> Tensor:
        return nonlinear(total(state))[:, :, None]

    term, gain = (forced, gain / (2 * linear)) if equation.second_order else (nonlinear, gain)
    stepper = ETDRK4(state, linear, term, interval / substeps, gain, estimate=estimate)
    return lambda: (total(stepper.advance(substeps)), stepper.defect)


def _nonlinear(
    equation: Semilinear, k: Tensor, dtype: torch.dtype
) -> tuple[Pointwise | None, Tensor]:
    """The spectrum of the nonlinear terms, and a factor that the stepper applies for free."""
    flux, source = equation.flux, equation.source
    # The forward transform's 1 / N goes here too. The last mode has no sine, so it stays empty.
    scale = (k < k[-1]).double() / (2 * len(k) - 2)
    derivative = -1j * k

    def values(spectrum: Tensor) -> Tensor:
        return torch.fft.irfft(spectrum, norm="forward")

    if flux and source:
        factor = derivative.to(dtype)

        def both(spectrum: Tensor) -> Tensor:
            u = values(spectrum)
            return torch.fft.rfft(source(u)).addcmul_(factor, torch.fft.rfft(flux(u)))

        return both, scale
    if term := flux or source:
        return lambda v: torch.fft.rfft(term(values(v))), scale * derivative if flux else scale
    return None, scale
