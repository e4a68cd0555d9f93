"""What is known about a problem before any sample is seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Axis:
    """One coordinate of a domain. Time is an axis, named `t`."""

    name: str = "x"
    extent: tuple[float, float] = (0.0, 1.0)
    periodic: bool = False

    @property
    def length(self) -> float:
        return self.extent[1] - self.extent[0]

    def nodes(self, count: int) -> Tensor:
        """Evenly spaced nodes. They include both ends, but a periodic axis omits the upper one."""
        steps = count if self.periodic else count - 1
        unit = torch.arange(count, dtype=torch.float64) / steps if steps else torch.tensor([0.5])
        return self.extent[0] + self.length * unit.double()


@dataclass(frozen=True, kw_only=True)
class Range:
    """The name of a channel, and the interval in which its values are known to lie."""

    name: str
    low: float
    high: float
    log: bool = False
    """Drawn, and shown to models, on a logarithmic scale."""
    ood: tuple[float, float] | None = None
    """The interval of the out-of-distribution test."""

    def quantile(self, unit: Tensor, *, ood: bool = False) -> Tensor:
        """Turn uniform numbers in [0, 1] into values of this channel."""
        low, high = self.ood if ood and self.ood else (self.low, self.high)
        return low * (high / low) ** unit if self.log else low + (high - low) * unit


@dataclass(frozen=True, kw_only=True, eq=False)
class Space:
    """Functions on a domain, seen at fixed points. With no axes, plain vectors."""

    channels: int = 1
    axes: tuple[Axis, ...] = ()
    points: Tensor | None = None
    """[S, D] sensors or query nodes. None for a vector, or where every function has its own."""
    grid: tuple[int, ...] | None = None
    """Set when the points form a rising grid, listed with the last axis changing fastest."""
    sup: float | None = None
    """A proven bound on every |value|. Never estimate it from samples: certificates rely on it."""
    ranges: tuple[Range, ...] = ()
    """One for each channel, or none."""

    @classmethod
    def vector(cls, *ranges: Range) -> Self:
        """A plain vector of parameters."""
        sup = max((abs(end) for r in ranges for end in (r.low, r.high)), default=0.0)
        return cls(channels=len(ranges), ranges=ranges, sup=sup)

    @classmethod
    def on_grid(
        cls,
        axes: Sequence[Axis],
        grid: Sequence[int],
        *,
        channels: int = 1,
        sup: float | None = None,
    ) -> Self:
        """Functions seen on evenly spaced nodes."""
        nodes = [axis.nodes(count) for axis, count in zip(axes, grid, strict=True)]
        points = torch.cartesian_prod(*nodes).reshape(-1, len(axes))
        return cls(channels=channels, axes=tuple(axes), points=points, grid=tuple(grid), sup=sup)

    @property
    def size(self) -> int:
        """S, the number of points; 1 for a vector."""
        return 1 if self.points is None else len(self.points)

    def at(self, points: Tensor | None) -> Self:
        """The same functions seen at other points [S, D]. A grid is recognised as one."""
        if points is None or not self.axes:
            return replace(self, points=None, grid=None)
        nodes = [column.unique() for column in points.T]
        grid = tuple(map(len, nodes))
        regular = math.prod(grid) == len(points) and torch.equal(
            torch.cartesian_prod(*nodes).reshape(points.shape), points
        )
        return replace(self, points=points, grid=grid if regular else None)


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """The spaces of a family G[alpha][u] = v, and what its samples can vouch for."""

    alpha: Space
    u: Space
    v: Space
    vocabulary: tuple[str, ...] | None = None
    """The tokens of `Inputs.text`, where operators have a symbolic description."""
    iid_operators: bool = True
    """Whether the rows of `Samples` are independent draws from one distribution."""
    unit: Literal["operator", "function"] = "operator"
    """What a row is. With "function", each row holds one function beside its operator's alpha."""
    scope: str = ""
    """What certificates cover or, if rows are not independent, why not. Shown with each bound."""
