"""The description of a problem: its domains, grids and ranges, but no samples."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from typing import Any, Literal, Self

import torch
from pydantic import ConfigDict, TypeAdapter
from torch import Tensor

from mnobench.api.data import Inputs
from mnobench.api.rollout import Rollout, Target
from mnobench.api.settings import added, stated
from mnobench.api.symmetries import Symmetries

_SPACES = ("alpha", "u", "v")

Box = Mapping[int, tuple[float, float]]
"""An interval for some channels of alpha."""


def in_box(box: Box, alpha: Tensor) -> Tensor:
    """[A]: which operators lie in it. A function counts by its mean over the sensors."""
    values = alpha.double().mean(1).float()
    inside = values.new_ones(len(values), dtype=torch.bool)
    for channel, (low, high) in box.items():
        inside &= (low <= values[:, channel]) & (values[:, channel] <= high)
    return inside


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
    most: int = added(0)
    """If every function has a mesh of its own: the number of nodes of the largest. Else 0."""
    areas: bool = added(False)
    """Whether `Samples.weights` holds the area that each query point stands for."""
    labels: tuple[str, ...] = added(())
    """The name of each channel, where there are no `ranges`."""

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
        return (self.most or 1) if self.points is None else len(self.points)

    def describe(self) -> str:
        """Its shape, for messages."""
        channels = f"{self.channels:,} channel{'s' * (self.channels != 1)}"
        if not self.axes:
            return f"a vector of {channels}"
        nodes = "each function's own" if self.points is None else f"{self.size:,}"
        nodes = " x ".join(map(str, self.grid)) if self.grid else nodes
        axes = (
            f"{a.name} from {a.extent[0]:.4g} to {a.extent[1]:.4g}{' periodic' * a.periodic}"
            for a in self.axes
        )
        return f"{channels} on {nodes} nodes ({', '.join(axes)})"

    def cover(self, total: int) -> "Space":
        """The same functions on an even grid of about so many nodes over the axes' extents."""
        wide = sum(axis.length > 0 for axis in self.axes)
        side = max(2, round(total ** (1 / max(1, wide))))
        grid = [side if axis.length > 0 else 1 for axis in self.axes]
        return replace(self, most=0).at(Space.on_grid(self.axes, grid).points)

    @property
    def names(self) -> list[str]:
        """For the space of alpha: its channels' `given_names`, or else alpha0, alpha1..."""
        return self.given_names or [f"alpha{c}" for c in range(self.channels)]

    @property
    def numbers(self) -> dict[str, int]:
        """For the space of alpha: each channel by its name, and as alpha0, alpha1..."""
        by_place = {f"alpha{c}": c for c in range(self.channels)}
        return by_place | {name: c for c, name in enumerate(self.given_names)}

    @property
    def given_names(self) -> list[str]:
        """The name of each channel, from `ranges` or `labels`. Empty if they have none."""
        names = [r.name for r in self.ranges] or list(self.labels)
        return names if len(names) == self.channels else []

    def at(self, points: Tensor | None) -> Self:
        """The same functions seen at other points [S, D]. A grid is recognised as one."""
        if points is None or not self.axes:
            return replace(self, points=None, grid=None)
        nodes = [column.unique() for column in points.T]
        grid = tuple(map(len, nodes))
        regular = math.prod(grid) == len(points) and torch.equal(
            torch.cartesian_prod(*nodes).reshape(points.shape), points
        )
        return replace(self, points=points, grid=grid if regular else None, most=0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """The spaces of a family G[alpha][u] = v, and whether its samples are independent."""

    alpha: Space
    u: Space
    v: Space
    vocabulary: tuple[str, ...] | None = None
    """The tokens of `Inputs.text`, where operators have a symbolic description."""
    iid_operators: bool = True
    """Whether the rows of `Samples` are independent draws from one distribution."""
    unit: Literal["operator", "function", "group"] = "operator"
    """What a row is. With "function", each row holds one function beside its operator's alpha,
    and with "group" functions that belong together, such as the windows of a trajectory."""
    scope: str = ""
    """A sentence shown with each bound: what certificates cover, or why rows are dependent."""
    iid_training: bool = added(True)
    """False where only the held-out rows are independent. Bounds on the training rows decline."""
    iid_undeclared: bool = added(False)
    """True where `iid_operators` is false only because a card does not say how its files' samples
    were drawn. A card that reads an export of them can still say so."""
    parametric: bool = added(False)
    """True where there is no input function, and u only repeats alpha."""
    groups: Mapping[str, Mapping[str, tuple[float, float]]] | None = added(None)
    """Kinds of operators that get guarantees of their own, each by the intervals of some of
    `alpha.names`: {"slow": {"nu": (0.0, 0.1)}}. They may overlap, and need not cover all."""
    symmetries: Symmetries | None = added(None)
    """The flips, turns and shifts that `training.augment` uses. A card may declare others."""
    rollout: Rollout | None = added(None)
    """Set by the core on a card with that key. Then u holds the first frames, and v the rest."""
    context: int | None = added(None)
    """Set by the core on a card with that key: alpha is hidden, and so many examples are given."""
    step: Target | None = added(None)
    """Set by the core on the one-step problem that an architecture gets for a card with `rollout`.
    It says whether v is the next frame or the change to it. The channels of u are then the latest
    frame, the earlier ones, and any steady fields."""

    @classmethod
    def of_parameters(cls, alpha: Space, v: Space, **more: Any) -> Self:
        """A problem without an input function. Models and `solve` get alpha as u too."""
        return cls(alpha=alpha, u=alpha, v=v, parametric=True, **more)

    def boxes(self) -> dict[str, Box]:
        """The groups, with the channels of alpha by number."""
        numbers = self.alpha.numbers
        return {
            group: {numbers[name]: ends for name, ends in intervals.items()}
            for group, intervals in (self.groups or {}).items()
        }

    def members(self, inputs: Inputs) -> dict[str, Tensor]:
        """For each group, [A]: which operators are in it."""
        return {group: in_box(box, inputs.alpha) for group, box in self.boxes().items()}

    def encode(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """The problem for storing in a file: JSON data, and the points of each space."""
        spaces: dict[str, Any] = {name: getattr(self, name) for name in _SPACES}
        points = {name: s.points for name, s in spaces.items() if s.points is not None}
        bare = {name: replace(space, points=None) for name, space in spaces.items()}
        return _data(replace(self, **bare)), points

    @classmethod
    def decode(cls, keys: Mapping[str, Any], points: Mapping[str, Tensor]) -> "Problem":
        """The inverse of `encode`. Bad data raise `ValueError` or `LookupError`."""
        spaces = {name: {**keys[name], "points": points.get(name)} for name in _SPACES}
        (problem,) = _reader().validate_python([{**keys, **spaces}])
        unknown = {*keys} - {f.name for f in fields(Problem)}
        unknown |= {key for space in spaces.values() for key in space}.difference(
            f.name for f in fields(Space)
        )
        if unknown:
            message = "a newer mnobench wrote this file, and these keys of it are ignored: %r"
            logging.getLogger("mnobench").warning(message, sorted(unknown))
        return problem


@cache
def _reader() -> TypeAdapter[tuple[Problem]]:
    return TypeAdapter(tuple[Problem], config=ConfigDict(arbitrary_types_allowed=True))


def _data(value: Any) -> Any:
    if is_dataclass(value):
        return {name: _data(item) for name, item in stated(value).items()}
    if isinstance(value, Mapping):
        return {name: _data(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_data(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
