"""[WS] Example 2.3: homogeneous kernels with a radius that varies in space."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from scipy.special import hyp0f1
from torch import Tensor

from mnobench.api import FourierSeries, GaussianField, Positive, Range
from mnobench_families.limits import check_intervals
from mnobench_families.multipliers import VariableMultiplier

Profile = Literal["box", "parabolic", "gaussian", "exponential"]


def profile_transform(profile: Profile, z: Tensor, dimensions: int) -> Tensor:
    """The Fourier transform at |w| = z of a radial profile of unit mass."""
    if profile == "gaussian":
        return z.square().mul_(-0.5).exp_()
    if profile == "exponential":
        return (1 + z.square()) ** (-(dimensions + 1) / 2)
    if profile == "box" and dimensions == 1:
        return z.sin() / z
    # (1 - r^2)^m on the unit ball has the transform 0F1(; d/2 + m + 1; -z^2 / 4), a Bessel
    # function. torch has only the orders 0 and 1.
    order = dimensions / 2 + (profile == "parabolic") + 1
    return torch.from_numpy(hyp0f1(order, (z.square() / -4).cpu().numpy())).to(z.device)


@dataclass(frozen=True, kw_only=True)
class Nonlocal(VariableMultiplier):
    """v(x) = int rho(|x - y| / alpha(x)) u(y) dy / alpha(x)^d. alpha is the radius.

    The domain is the periodic unit interval or square, so the integral runs over all space and
    meets no boundary. rho has unit mass, which makes v(x) an average of u around x.
    """

    period: ClassVar[float] = 1.0

    profile: Profile = "box"
    """rho(r) is proportional to 1 or 1 - r^2 for r < 1, to exp(-r^2 / 2), or to exp(-r)."""
    radius: tuple[Positive, Positive] = (0.02, 0.2)
    """The range of alpha."""
    ood_radius: tuple[Positive, Positive] | None = (0.02, 0.3)
    """The range of alpha in the out-of-distribution test."""
    field: GaussianField = GaussianField(length=0.25)
    """The random field that gives alpha its shape."""
    inputs: FourierSeries = FourierSeries(decay=1.0)
    """The distribution of u."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_intervals(self, "radius", "ood_radius")

    def alpha_range(self) -> Range:
        return Range(name="radius", low=self.radius[0], high=self.radius[1], ood=self.ood_radius)

    def multiplier(self, alpha: Tensor, frequency: Tensor) -> Tensor:
        return profile_transform(self.profile, alpha * frequency, self.dimensions)

    def largest_multiplier(self, frequency: Tensor) -> Tensor:
        return torch.ones_like(frequency)  # an average is no larger than its largest value
