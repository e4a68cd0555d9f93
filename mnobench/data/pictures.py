"""Reduces a function to what a picture can show: a line or a plane, with few enough points."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from mnobench.api import Space


@dataclass(frozen=True)
class Section:
    """Values [Q, ...] at points [Q, D], whose coordinates have these names."""

    axes: list[str]
    points: Tensor
    values: Tensor
    at: dict[str, float] = field(default_factory=dict)
    """The coordinates that are held fixed."""
    nodes: list[Tensor] | None = None
    """The nodes along both axes, if `thinned` has found that the points are a grid."""

    @classmethod
    def of_vector(cls, values: Tensor) -> Self:
        return cls(["channel"], torch.arange(len(values)).double()[:, None], values)

    @classmethod
    def of(cls, space: Space, values: Tensor) -> Self:
        """Fixes coordinates until two vary: time at its end, and a grid's last axes in the middle.

        Points scattered in three dimensions have no such plane, and keep their three axes.
        """
        assert space.points is not None
        points, names = space.points, [axis.name for axis in space.axes]
        varying = varying_axes(points) or [0]
        while len(varying) > 2:
            axis = next((i for i in varying if names[i] == "t"), varying[-1])
            if space.grid is None and names[axis] != "t":
                break
            nodes = points[:, axis].unique()
            kept = points[:, axis] == nodes[-1 if names[axis] == "t" else len(nodes) // 2]
            points, values = points[kept], values[kept]
            varying.remove(axis)
        fixed = (i for i in range(len(names)) if i not in varying)
        at = {names[i]: float(f"{points[0, i].item():.4g}") for i in fixed}
        return cls([names[i] for i in varying], points[:, varying], values, at)

    def thinned(self, *, line: int, grid: int, scattered: int) -> Self:
        """Sorts the points, and limits their number: for a grid, along each of its axes."""
        points, values = self.points, self.values
        for axis in reversed(range(len(self.axes))):
            order = points[:, axis].argsort(stable=True)
            points, values = points[order], values[order]
        nodes = [column.unique() for column in points.T]
        full = len(nodes) == 2 and len(nodes[0]) * len(nodes[1]) == len(points)
        if not (full and torch.equal(torch.cartesian_prod(*nodes), points)):
            kept = _evenly(len(points), line if len(nodes) == 1 else scattered)
            return replace(self, points=points[kept], values=values[kept])
        first, second = (_evenly(len(axis), grid) for axis in nodes)
        kept = (first[:, None] * len(nodes[1]) + second).flatten()
        nodes = [nodes[0][first], nodes[1][second]]
        return replace(self, points=points[kept], values=values[kept], nodes=nodes)

    @property
    def coordinates(self) -> list[list[float]]:
        """For each axis, the nodes of the grid, or else the coordinate of every point."""
        return [axis.tolist() for axis in self.nodes or self.points.T]


def varying_axes(points: Tensor) -> list[int]:
    return [i for i, column in enumerate(points.T) if column.min() < column.max()]


def _evenly(count: int, most: int) -> Tensor:
    """At most `most` evenly spaced indices below `count`, including the first and the last."""
    return torch.linspace(0, count - 1, min(count, most), dtype=torch.float64).round().long()
