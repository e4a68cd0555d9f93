"""Exponential time differencing: Krogstad's fourth-order scheme, and APEBench's ETDRK2."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

_SMALL = 0.1  # below it the recurrence for phi cancels, and nine Taylor terms are exact
_CALIBRATION = 0.25  # brings the defect near the true error where that is about 1e-3


def phi_functions(z: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """exp(z) and phi_1 to phi_3, where phi_j(z) = sum_n z^n / (n + j)!."""
    small = z.abs() < _SMALL
    near, inverse = z * small, z.masked_fill(small, 1).reciprocal()
    series = torch.zeros_like(z)
    for n in reversed(range(9)):
        series.mul_(near).add_(1 / math.factorial(n + 3))
    exponential = z.exp()
    phi1 = (exponential - 1) * inverse
    phi2 = (phi1 - 1) * inverse
    phi3 = torch.where(small, series, (phi2 - 0.5) * inverse)
    phi2 = torch.where(small, phi3 * near + 0.5, phi2)
    return exponential, torch.where(small, phi2 * near + 1, phi1), phi2, phi3


def norms(state: Tensor) -> Tensor:
    """The Euclidean norm [A, U] of each function's numbers."""
    real = torch.view_as_real(state) if state.is_complex() else state
    return torch.linalg.vector_norm(real, dim=tuple(range(2, real.ndim)))


class ETDRK4:
    """Advances v' = linear * v + gain * nonlinear(v) from `state` [A, U, ...] in steps of `dt`.

    `linear` and `gain` act entry by entry and broadcast against the state. Give them in double
    precision: the weights are computed in it, and only then rounded to the state's type. The
    linear part is integrated exactly, so its stiffness does not limit the step. `nonlinear` must
    return a new tensor.

    `defect` estimates the error so far, at no further evaluation of `nonlinear`. Each step adds
    the third difference of the slopes at half steps, which is what a method of one order less
    would lose, and the linear part carries the sum along. Without `estimate` it stays zero.
    """

    def __init__(
        self,
        state: Tensor,
        linear: Tensor,
        nonlinear: Callable[[Tensor], Tensor],
        dt: float,
        gain: Tensor | float = 1.0,
        *,
        estimate: bool = True,
    ) -> None:
        both = phi_functions(torch.stack([linear * (dt / 2), linear * dt]))
        (half, full), (half1, phi1), (half2, phi2), (_, phi3) = both
        weights = (half1 / 2, half2, phi1, 2 * phi2, 2 * phi2 - 4 * phi3, 4 * phi3 - phi2)
        self._decay = half.to(state.dtype), full.to(state.dtype)
        self._weights = [(weight * (dt * gain)).to(state.dtype) for weight in weights]
        self._nonlinear, self._slope = nonlinear, nonlinear(state)
        self._late: Tensor | None = None
        self._estimate = estimate
        self.state, self.defect = state, torch.zeros_like(state)

    def advance(self, steps: int) -> Tensor:
        """The state after that many more steps."""
        half, full = self._decay
        to_a, to_b, euler, to_c, middle, last = self._weights
        nonlinear, v, slope = self._nonlinear, self.state.clone(), self._slope
        stage = torch.empty_like(v)  # working in place keeps a chunk in the processor's cache
        for _ in range(steps):
            # Each stage is the exponential Euler step plus differences from the first slope.
            torch.mul(half, v, out=stage).addcmul_(to_a, slope)
            a = nonlinear(stage).sub_(slope)
            b = nonlinear(stage.addcmul_(to_b, a)).sub_(slope)
            v.mul_(full).addcmul_(euler, slope)
            end = nonlinear(torch.addcmul(v, to_c, b, out=stage)).sub_(slope)
            v.addcmul_(middle, a.add_(b)).addcmul_(last, end)
            previous, slope = slope, nonlinear(v)
            if not self._estimate:
                continue
            # The slope changes by a / 2 in the first half of the step, and by `late` in the second.
            late = torch.sub(slope, previous, out=previous).sub_(a, alpha=0.5)
            before = a / 2 if self._late is None else self._late
            self.defect.mul_(full).addcmul_(last, before.add_(late).sub_(a), value=_CALIBRATION)
            self._late = late
        self.state, self._slope = v, slope
        return v


class ETDRK2:
    """The scheme of Cox and Matthews with two stages, as APEBench takes it.

    APEBench drops the imaginary parts of the weights. With dispersion or advection beside a
    nonlinear term the scheme is then only of first order, but its data are defined by these steps.
    """

    def __init__(
        self, state: Tensor, linear: Tensor, nonlinear: Callable[[Tensor], Tensor], dt: float
    ) -> None:
        full, phi1, phi2, _ = phi_functions(linear * dt)
        self._weights = [
            weight.to(state.dtype) for weight in (full, dt * phi1.real, dt * phi2.real)
        ]
        self._nonlinear, self.state = nonlinear, state

    def advance(self, steps: int) -> Tensor:
        full, euler, correction = self._weights
        for _ in range(steps):
            slope = self._nonlinear(self.state)
            stage = (full * self.state).addcmul_(euler, slope)
            self.state = stage.addcmul(correction, self._nonlinear(stage).sub_(slope))
        return self.state
