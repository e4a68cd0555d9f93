"""Applies a problem's symmetries to points, fields and inputs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor

from mnobench.api.data import Inputs
from mnobench.api.space import Axis, Problem, Space
from mnobench.api.symmetries import PSEUDOSCALAR, SCALAR, Symmetries
from mnobench.errors import InputError

Name = Literal["alpha", "u", "y"]
_FREE_STEPS = 2**10  # the shifts in one period, if no grid limits them
_ROUNDING = 1e-3  # of the least distance between nodes


@dataclass(frozen=True, eq=False)
class Move:
    """Maps a point s to `matrix` s + `offset`. Each coordinate runs from -1/2 to 1/2."""

    axes: Mapping[str, Axis]
    matrix: Tensor
    """[D, D]: a permutation with signs."""
    offset: Tensor
    """[D]"""

    def then(self, other: Self) -> Self:
        offset = other.matrix @ self.offset + other.offset
        return replace(self, matrix=other.matrix @ self.matrix, offset=offset)

    @property
    def inverse(self) -> Self:
        return replace(self, matrix=self.matrix.T, offset=-self.matrix.T @ self.offset)

    def affine(self, space: Space) -> tuple[Tensor, Tensor]:
        """The move in a space's own coordinates: a matrix [D, D] and an offset [D]."""
        names, own = list(self.axes), [axis.name for axis in space.axes]
        matrix = torch.eye(len(own), dtype=torch.float64)
        offset = matrix.new_zeros(len(own))
        for d, name in ((d, name) for d, name in enumerate(own) if name in names):
            source, sign = self._source(name)
            if source not in own:
                raise InputError(f"it has the axis {name} but not {source}")
            old, new = self.axes[source], self.axes[name]
            matrix[d, d], matrix[d, own.index(source)] = 0, sign
            shift = self.offset[names.index(name)] * new.length
            offset[d] = (sum(new.extent) - sign * sum(old.extent)) / 2 + shift
        return matrix, offset

    def _source(self, name: str) -> tuple[str, float]:
        """The axis that moves onto this one, and with which sign."""
        names = list(self.axes)
        row = self.matrix[names.index(name)].tolist()
        return next((source, sign) for source, sign in zip(names, row, strict=True) if sign)

    def points(self, x: Tensor, space: Space) -> Tensor:
        """Where the points [..., D] of a space go."""
        matrix, offset = (t.to(x) for t in self.affine(space))
        columns = (x @ matrix.T + offset).unbind(-1)
        return torch.stack([*map(_wrapped, columns, space.axes)], -1) if columns else x

    def nodes(self, values: Tensor, space: Space) -> Tensor:
        """Values [..., S, C] on a space's nodes, each put at the node that its own moves to."""
        matrix, offset = self.affine(space)
        if (matrix.diag() == 1).all() and not offset.any():
            return values
        if (grid := space.grid) is None or space.points is None:
            raise InputError("its nodes are no grid")
        strides = [math.prod(grid[d + 1 :]) for d in range(len(grid))]
        ticks = [space.points[::step, d][: grid[d]].double() for d, step in enumerate(strides)]
        index = torch.zeros((), dtype=torch.long)
        for d, (axis, old) in enumerate(zip(space.axes, matrix.abs().argmax(1), strict=True)):
            places = _matching(ticks[old] * matrix[d, old] + offset[d], ticks[d], axis)
            index = index[..., None] + places * strides[old]
        return values.index_select(-2, index.flatten().to(values.device))

    def channels(self, values: Tensor, kinds: Sequence[str]) -> Tensor:
        """Values [..., C] with their vectors turned, and their pseudoscalars negated by a flip."""
        if all(kind == SCALAR for kind in kinds):
            return values
        mirrors = self.matrix.det().sign().item()
        index, signs = list(range(len(kinds))), [mirrors if k == PSEUDOSCALAR else 1 for k in kinds]
        for c, kind in enumerate(kinds):
            if kind in self.axes:
                source, signs[c] = self._source(kind)
                others = [i for i, other in enumerate(kinds) if other == source]
                if len(others) != kinds.count(kind):
                    raise InputError(f"each vector needs components along {kind} and {source}")
                index[c] = others[kinds[:c].count(kind)]
        return values[..., index] * values.new_tensor(signs)

    def field(self, values: Tensor, space: Space, kinds: Sequence[str]) -> Tensor:
        """The moved values [..., S, C]. Where functions have their own points, move those too."""
        values = self.channels(values, kinds)
        return values if space.most or space.points is None else self.nodes(values, space)


def _wrapped(x: Tensor, axis: Axis) -> Tensor:
    if not axis.periodic:
        return x
    low = axis.extent[0] - 1e-6 * axis.length  # so that rounding keeps a point at the lower end
    return (x - low) % axis.length + low


def _matching(moved: Tensor, ticks: Tensor, axis: Axis) -> Tensor:
    """For each of the rising ticks, the place of the moved one that lands on it."""
    landed, order = _wrapped(moved, axis).sort()
    wanted, places = _wrapped(ticks, axis).sort()
    gap = ticks.diff().min().item() if len(ticks) > 1 else axis.length
    rounding = _ROUNDING * gap + 3e-7 * ticks.abs().max()
    if len(landed) != len(ticks) or (landed - wanted).abs().max() > rounding:
        raise InputError(f"its nodes along {axis.name} do not land on nodes")
    return order[places.argsort()]


class Moves:
    """The moves of a problem that declares symmetries. Raises `InputError` if they do not fit."""

    def __init__(self, problem: Problem) -> None:
        self._declared = declared = problem.symmetries or Symmetries()
        self.spaces: dict[Name, Space] = {"alpha": problem.alpha, "u": problem.u, "y": problem.v}
        self.kinds = {name: declared.kinds(name, s.channels) for name, s in self.spaces.items()}
        self._axes = {a.name: a for s in self.spaces.values() for a in s.axes if a.name != "t"}
        self._unit = torch.eye(len(self._axes), dtype=torch.float64)
        self._still = Move(self._axes, self._unit, self._unit.sum(0) * 0)
        self._check_channels()
        self.generators = {name: (move, order) for name, move, order in self._generators()}
        """Each declared move by its description, and how often it is repeated to come round."""
        for description, (move, _) in self.generators.items():
            for name, space in self.spaces.items():
                # Targets need no symmetric nodes, since a model can be asked for other points.
                own = space.at(None) if name == "y" else space
                try:
                    move.affine(own)
                    move.field(torch.zeros(own.size, own.channels), own, self.kinds[name])
                except InputError as error:
                    raise InputError(f"{description} does not suit {name}: {error}") from None

    def _check_channels(self) -> None:
        known, declared = (SCALAR, PSEUDOSCALAR, *self._axes), self._declared
        for name, space in self.spaces.items():
            silent = name not in declared.channels and space.axes and space.channels > 1
            unsure = silent and (declared.flips or declared.turns)
            if unsure or len(self.kinds[name]) != space.channels or {*self.kinds[name]} - {*known}:
                raise InputError(
                    f"channels.{name}: expected one of {', '.join(known)} for each of its "
                    f"{space.channels:,} channels"
                )

    def _place(self, name: str) -> int:
        if name not in self._axes:
            known = ", ".join(self._axes) or "none"
            raise InputError(f'there is no axis of space named "{name}"; the axes are {known}')
        return list(self._axes).index(name)

    def _generators(self) -> Iterator[tuple[str, Move, int]]:
        for name in self._declared.flips:
            matrix = self._unit.clone()
            matrix[self._place(name)] *= -1
            yield f"the flip of {name}", replace(self._still, matrix=matrix), 2
        for names in self._declared.turns:
            (i, j), matrix = map(self._place, names), self._unit.clone()
            a, b = (self._axes[name] for name in names)
            if (
                i == j
                or a.periodic != b.periodic
                or not math.isclose(a.length, b.length, rel_tol=1e-4)
            ):
                raise InputError("turns: expected two axes of one length, both periodic or neither")
            matrix[i], matrix[j] = -self._unit[j], self._unit[i]
            yield f"the turn of {a.name} and {b.name}", replace(self._still, matrix=matrix), 4
        for direction in self._declared.directions:
            offset = self._still.offset.clone()
            for name, steps in direction.items():
                offset[self._place(name)] = steps
                if not self._axes[name].periodic:
                    raise InputError(f"shifts: the axis {name} is not periodic")
            counts = [
                count
                for space in (self.spaces["alpha"], self.spaces["u"])
                for axis, count in zip(space.axes, space.grid or (), strict=False)
                if axis.name in direction
            ]
            order = math.gcd(*counts) or _FREE_STEPS  # a shift must take every grid onto itself
            description = f"the shift along {' and '.join(direction)}"
            yield description, replace(self._still, offset=offset / order), order

    def draw(self) -> Move:
        """A random move, from torch's global generator."""
        move = self._still
        for step, order in self.generators.values():
            times = int(torch.randint(order, ()))  # a generator either shifts or has a matrix
            move = move.then(
                replace(step, matrix=step.matrix.matrix_power(times), offset=step.offset * times)
            )
        return move

    def inputs(self, move: Move, inputs: Inputs) -> Inputs:
        """The moved alpha and u. The query points stay."""
        alpha = move.field(inputs.alpha, self.spaces["alpha"], self.kinds["alpha"])
        u = move.field(inputs.u, self.spaces["u"], self.kinds["u"])
        sensors = None if inputs.sensors is None else move.points(inputs.sensors, self.spaces["u"])
        return replace(inputs, alpha=alpha, u=u, sensors=sensors)
