"""[WS] Example 2.6: the heat and Burgers equations, which share the heat semigroup."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mnobench.api import (
    Axis,
    Count,
    FourierSeries,
    GeneratedFamily,
    Inputs,
    NonNegative,
    Positive,
    Problem,
    Range,
    Series,
    Space,
    Streams,
    Symmetries,
)
from mnobench_families.limits import check_counts
from mnobench_families.solvers.cole_hopf import solve_burgers
from mnobench_families.solvers.resampling import fewer, periodic_series

_KINDS = {"heat": {"sigma": (0.0, 0.0)}, "burgers": {"sigma": (1.0, 1.0)}}
_AXIS = Axis(periodic=True)
_MAX_EXPONENT = 650  # float64 underflows beyond exp(-708)
_NEGLIGIBLE = 23  # exp(-23) = 1e-10


def solve_heat(u: Series, x: Tensor, nu: Tensor, time: float) -> Tensor:
    """Each mode decays by exp(-nu w^2 t). `nu` is [A]."""
    decay = torch.exp(-nu[:, None, None] * u.frequencies[:, 0].square() * time)
    return replace(u, coefficients=u.coefficients * decay)(x)


@dataclass(frozen=True, kw_only=True)
class HeatBurgers(GeneratedFamily):
    """z_t + sigma z z_x = nu z_xx on the periodic unit interval, from z(0) = u to z(time).

    alpha is (sigma, nu): the heat equation for sigma = 0 and Burgers' for sigma = 1. The first is
    solved mode by mode, the second by the Cole-Hopf formula.
    """

    nu: tuple[Positive, Positive] = (0.01, 0.1)
    """The viscosity is log-uniform between these."""
    ood_nu: tuple[Positive, Positive] | None = (0.005, 0.01)
    """The range of the viscosity in the out-of-distribution test."""
    burgers_share: NonNegative = 0.5
    """The probability that sigma is 1."""
    time: Positive = 0.25
    """The time of the output."""
    inputs: FourierSeries = FourierSeries(amplitude=0.79)
    """The distribution of u. The default has a root mean square of 0.5."""
    sensors: Count = 64
    """The points at which models see u."""
    nodes: Count = 64
    """The query points of the test."""

    def __post_init__(self) -> None:
        check_counts(self, sensors=(1, 2**18), nodes=(1, 2**18))
        if self.burgers_share > 1:
            raise ValueError("burgers_share: expected a probability")
        least = self._swing / (2 * _MAX_EXPONENT)
        for name in ("nu", "ood_nu"):
            low, high = getattr(self, name) or self.nu
            if not least <= low <= high:
                raise ValueError(
                    f"{name}: expected [low, high] with {least:.2g} <= low <= high; "
                    "below that the solution cannot be computed exactly for these inputs"
                )

    def _mode_bounds(self, order: int) -> float:
        """A bound on the derivative of that order of every input; -1 gives its integral."""
        frequencies, sizes = self.inputs.spectrum(_AXIS)
        return (sizes @ frequencies[:, 0] ** order).item()

    @property
    def _swing(self) -> float:
        """A bound on max U - min U."""
        return 2 * self._mode_bounds(-1)

    def problem(self) -> Problem:
        frequencies, sizes = self.inputs.spectrum(_AXIS)
        sup = output_sup = sizes.sum().item()  # by the maximum principle
        if self.burgers_share == 0:  # every mode decays
            nu = min(*self.nu, *(self.ood_nu or ()))
            output_sup = (sizes @ torch.exp(-nu * frequencies[:, 0] ** 2 * self.time)).item()
        low, high = self.nu
        return Problem(
            alpha=Space.vector(
                Range(name="sigma", low=0, high=1),
                Range(name="nu", low=low, high=high, log=True, ood=self.ood_nu),
            ),
            u=Space.on_grid([_AXIS], [self.sensors], sup=sup),
            v=Space.on_grid([_AXIS], [self.nodes], sup=output_sup),
            symmetries=Symmetries(flips=("x",), shifts=("x",), channels={"u": ("x",), "y": ("x",)}),
            groups=_KINDS if 0 < self.burgers_share < 1 else None,
        )

    def sample_alpha(self, rng: Streams, *, ood: bool) -> Tensor:
        alpha = super().sample_alpha(rng, ood=ood)
        assert isinstance(alpha, Tensor)
        alpha[..., 0] = alpha[..., 0] < self.burgers_share
        return alpha

    def sample_u(self, rng: Streams) -> Series:
        return self.inputs.sample(rng, _AXIS)

    def solve(self, alpha: Tensor, u: Series, x: Tensor) -> Tensor:
        return self._solve(alpha, u, x, *self._quadrature())

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        nodes, images = self._quadrature()
        nodes = fewer(nodes, coarsen, 4)
        u = periodic_series(inputs.u[..., 0], _AXIS.length, modes=(nodes - 1) // 2, mean=False)
        x = _AXIS.nodes(self.nodes).to(u.phases)[None, None, :, None]
        return self._solve(inputs.alpha.double(), u, x, nodes, images)

    def conserved(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor]:
        return y[:, :, None], inputs.u[:, :, None]

    def _solve(self, alpha: Tensor, u: Series, x: Tensor, nodes: int, images: int) -> Tensor:
        sigma, nu = alpha[:, 0].T
        z = solve_heat(u, x, nu, self.time)
        if (rows := sigma == 1).any():
            start = replace(u, coefficients=u.coefficients[rows])
            points = x if len(x) == 1 else x[rows]
            z[rows] = solve_burgers(start, points, nu[rows], self.time, nodes, images)
        return z

    def _quadrature(self) -> tuple[int, int]:
        """The quadrature's nodes and periodic images, for the worst case that the settings allow.

        They do not depend on the batch, so neither does a solution.
        """
        viscosities = (*self.nu, *(self.ood_nu or ()))
        # The weights are nowhere narrower than a Gaussian of this variance, on which the
        # trapezoid rule with M nodes errs by exp(-2 pi^2 M^2 variance).
        variance = 2 * min(viscosities) / (1 / self.time + self._mode_bounds(1))
        nodes = math.sqrt(_NEGLIGIBLE / (2 * math.pi**2 * variance)) + 3 * self.inputs.modes
        reach = math.sqrt(2 * self.time * (self._swing + 2 * max(viscosities) * _NEGLIGIBLE))
        return 64 * math.ceil(nodes / 64), math.ceil(reach - 0.5)
