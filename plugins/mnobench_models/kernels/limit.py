"""Limits the norm of a kernel fit by raising its ridge ([MDNP] Assumption 2 and section 5.1).

The norm falls as the ridge rises. The ridge fit whose norm equals `radius` has the least training
loss in the ball of that radius.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, Generic, TypeVar

import torch
from scipy.optimize import brentq
from torch import Tensor

from mnobench import NumericalError
from mnobench.api import KernelLayer
from mnobench_models.kernels.tuning import Knob, Search

W = TypeVar("W", Tensor, Tensor | None)

_MARGIN = 1 + 1e-7  # allows for kernel values that another device rounds differently
_LN_HUGE = 600.0


def safe_norm(layer: KernelLayer, whitened: Tensor | None = None) -> float:
    """An upper bound on `layer.norm()` that allows for rounding on any device.

    If `whitened` gives the same weights in an orthonormal basis, the result is only an estimate,
    but needs no Gram matrix.
    """
    weights = layer.weights
    worst = (layer.kernel.diagonal(layer.centres).sqrt() @ weights.abs()).square().sum().item()
    rounding = 8 * torch.finfo(weights.dtype).eps * worst
    if whitened is None:
        return _MARGIN * math.sqrt(layer.norm() ** 2 + rounding)
    return _MARGIN * math.sqrt(whitened.square().sum().item() + 3 * rounding)


def norm_in(layer: KernelLayer) -> Callable[[Tensor], float]:
    """A function that gives the `safe_norm` of `layer` for any weights."""
    return lambda weights: safe_norm(replace(layer, weights=weights))


class Limit:
    """An optional limit on the norm. Each search for a ridge starts where the last one ended."""

    def __init__(self, radius: float | None, tolerance: float = 1e-6) -> None:
        """A limited fit has a norm between (1 - tolerance) * radius and radius."""
        self._radius, self._tolerance, self._guess = radius, tolerance, 0.0

    def fit(
        self, norm: Callable[[Tensor], float], solve: Callable[[float], W], ridge: float
    ) -> tuple[float, W]:
        """The least ridge of at least `ridge` whose weights lie in the ball, and its weights."""
        weights, radius = solve(ridge), self._radius
        if radius is None or weights is None or (first := norm(weights)) <= radius:
            return ridge, weights
        low, inside = math.log(ridge), (math.inf, weights)

        @cache
        def excess(ln_ridge: float) -> float:
            nonlocal inside
            size = first
            if ln_ridge > low:
                if (weights := solve(math.exp(ln_ridge))) is None:
                    return _LN_HUGE
                if (size := norm(weights)) <= radius and ln_ridge < inside[0]:
                    inside = (ln_ridge, weights)
            if (1 - self._tolerance) * radius <= size <= radius:
                return 0.0
            ln_ratio = math.log(size) - math.log(radius) if size else -_LN_HUGE
            return min(_LN_HUGE, ln_ratio + self._tolerance / 2)

        here = there = max(low, self._guess)
        step = 2 * excess(here)  # the norm falls no faster than 1 / ridge
        while excess(here) * excess(there) > 0:
            if there == _LN_HUGE:
                raise NumericalError(f"no ridge brings the norm down to the `radius` {radius:g}")
            here, there, step = there, min(max(low, there + step), _LN_HUGE), 3 * step
        if excess(there):
            brentq(excess, here, there, xtol=1e-9, disp=False)
        self._guess = inside[0]
        return math.exp(inside[0]), inside[1]


class Path(Generic[W]):
    """The fit as a function of the ridge.

    All ridges that are too small for the limit give one fit on the ball's edge, which is cached.
    """

    def __init__(self, fit: Callable[[float], tuple[float, W]]) -> None:
        self._fit: Callable[[float], tuple[float, W]] = fit
        self._edge: tuple[float, W] | None = None

    def __call__(self, ridge: float) -> tuple[float, W]:
        if self._edge is not None and ridge <= self._edge[0]:
            return self._edge
        if (found := self._fit(ridge))[0] > ridge:
            self._edge = found
        return found

    def choose(self, ridges: Knob, error: Callable[[Any], float]) -> float:
        """The ridge with the least error.

        The error is flat where the limit binds, which stalls a search. In that case a second search
        tries the ridges beyond the flat part.
        """
        best = float(Search.along(ridges, error))
        edge = 0.0 if self._edge is None else self._edge[0]
        if best > edge:
            return best
        larger: list[float] = [value for value in ridges.values if value > 1.5 * edge]
        return float(Search.along(Knob([best, *larger], gain=ridges.gain), error))
