"""Burgers' equation on the periodic unit interval, in closed form."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from mnobench.api import Axis, Series

_MAX_VALUES = 2**22  # in one block of the heat kernel


def solve_burgers(u: Series, x: Tensor, nu: Tensor, time: float, nodes: int, images: int) -> Tensor:
    """The Cole-Hopf solution for inputs of period 1 and mean zero. `nu` is [A].

    With U' = u, it is the average of u(y) under the weights exp(-(x - y)^2 / (4 nu t) -
    U(y) / (2 nu)), here by the trapezoid rule on `nodes` points and with `images` periods on
    either side. All weights are positive, so nothing cancels, which is what ruins the FFT form
    at small nu.
    """
    y = Axis(periodic=True).nodes(nodes).to(x.device)[:, None]
    amplitudes = u.coefficients / u.frequencies[:, 0]
    integral = replace(u, coefficients=amplitudes, phases=u.phases + math.pi / 2)
    nu = nu[:, None, None, None]
    potential = -integral(y) / (2 * nu)
    weights = (potential - potential.amax(2, keepdim=True)).exp()
    weighted = torch.cat([weights * u(y), weights], dim=-1)  # [A, U, M, 2]

    parts = []
    for points in x.split(max(1, _MAX_VALUES // (len(nu) * x.shape[1] * nodes)), dim=2):
        # Points on a grid repeat few distances, and exponentials are the cost.
        distance = (points - y.T + 0.5).remainder(1) - 0.5  # [A or 1, U or 1, Q, M]
        index = None
        if distance.shape[:2] == (1, 1):
            distance, index = distance[0, 0].unique(return_inverse=True)
        kernel = sum(
            torch.exp((distance + shift).square() / (-4 * time * nu))
            for shift in range(-images, images + 1)
        )
        assert isinstance(kernel, Tensor)
        kernel = kernel if index is None else kernel[:, :, 0, index]
        parts.append(torch.einsum("auqm,aumc->auqc", kernel, weighted))
    sums = torch.cat(parts, dim=2)
    return sums[..., :1] / sums[..., 1:]
