"""A classical solver as an entry of the leaderboard."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor

from mnobench.api import (
    Architecture,
    Family,
    GeneratedFamily,
    Inputs,
    Interpolator,
    Named,
    NotApplicable,
    Positive,
    Problem,
    Training,
    relative_error,
)
from mnobench.api.data import counts, select
from mnobench.api.generated import drawn_again
from mnobench.api.model import Regenerating

_ROUNDING = 1e-5  # a relative error that still counts as reproducing the targets
_BEYOND_SENSORS = (
    "with `coarsen: 1` this solver reads more of an input than its sensors show, so it answers "
    "only for the card's own samples. Give it a `coarsen` above 1"
)


@dataclass(frozen=True, kw_only=True)
class Solver(Architecture):
    """The family's own solver, made cheaper. It learns nothing, and is scored like any model.

    With `coarsen: 1` it reproduces the targets. If the sensors do not show enough for that, it
    draws each sample's functions again, and that time counts. A coarser solver gets only what a
    model gets: the values at the sensors.
    """

    from_scratch = True
    search: ClassVar = {}
    own_sensors: ClassVar = True
    own_rollouts: ClassVar = True
    operator_from: ClassVar = "neither"

    coarsen: Annotated[Positive, Field(ge=1, le=10**4)] = 1.0
    """About how many times fewer nodes it has along each axis, and how many times fewer steps."""
    family: Named[Family] | None = None
    """By default that of the card."""

    def for_family(self, family: Named[Family]) -> Self:
        solves = isinstance(family.component, GeneratedFamily) or _coarsens(family.component)
        return replace(self, family=family) if solves and self.family is None else self

    def build(self, problem: Problem) -> "SolverModel":
        if self.family is None:
            raise NotApplicable("needs a family that has a solver")
        family = self.family.component
        if problem.rollout:
            family = family.for_rollout(problem.rollout)
        return SolverModel(problem, family, self.coarsen, shipped=not self.family.part.foreign)

    def fit(self, model: "SolverModel", training: Training) -> None:
        """Finds out whether the values at the sensors are enough to reproduce the targets."""
        rollout, few = training.problem.rollout, select(training.validation, slice(8), slice(1))
        if self.coarsen == 1 and not rollout and isinstance(model.family, GeneratedFamily):
            few = few.to(training.device)
            errors = relative_error(model(few.inputs), few.y) if _coarsens(model.family) else None
            model.regenerates.fill_(errors is None or not bool(errors.max() <= _ROUNDING))


def _coarsens(family: Family) -> bool:
    return type(family).coarse_solve is not Family.coarse_solve


class SolverModel(Regenerating):
    takes_any_points = False
    regenerates: Tensor

    def __init__(self, problem: Problem, family: Family, coarsen: float, *, shipped: bool) -> None:
        super().__init__()
        self.family, self._coarsen, self._shipped = family, coarsen, shipped
        self._problem, self._own = problem, family.problem()
        if problem.alpha.channels != self._own.alpha.channels:
            raise NotApplicable("needs alpha, which this card hides")
        if problem.rollout and not _starts_from_a_frame(problem, self._own):
            raise NotApplicable("needs a rollout whose first frame is the family's input")
        self.interpolate = None if self._own.v.most else Interpolator(self._own.v)
        self.register_buffer("regenerates", torch.tensor(False))

    @property
    def only_torch(self) -> bool:  # type: ignore[override]
        return self._shipped and not (self._own.v.most or self.regenerates)

    def points_held(self, inputs: Inputs) -> int:
        if self._problem.rollout:  # as for a model that steps
            return 2 * self._own.u.size + inputs.x.shape[2] // 32
        return super().points_held(inputs)

    def at_resolution(self, problem: Problem) -> "SolverModel | None":
        if problem.v.grid is None or not isinstance(self.family, GeneratedFamily):
            return None
        family = self.family.at_resolution(problem.v.grid[-1])
        other = SolverModel(problem, family, self._coarsen, shipped=self._shipped)
        other.load_state_dict(self.state_dict())
        return (
            other
            if (other._own.u.size, other._own.v.size) == (problem.u.size, problem.v.size)
            else None
        )

    def regenerated(self, inputs: Inputs, ids: Tensor) -> Tensor | None:
        if not self.regenerates:
            return None
        assert isinstance(self.family, GeneratedFamily)
        given = inputs.to(self.regenerates.device)
        if (samples := drawn_again(self.family, given, ids)) is None:
            raise NotApplicable(_BEYOND_SENSORS)
        y = samples.y.to(given.u.device)
        return (self.interpolate(y, given.x) if self.interpolate else y).to(inputs.u.device)

    def forward(self, inputs: Inputs) -> Tensor:
        if self.regenerates:
            raise NotApplicable(_BEYOND_SENSORS)
        if any(values.requires_grad for values in (inputs.alpha, inputs.u, inputs.x)):
            raise NotApplicable("a solver gives no gradients")
        if self.interpolate is None:
            return torch.cat([self._on_mesh(inputs[a : a + 1]) for a in range(len(inputs))])
        x = inputs.x
        if self._problem.rollout:
            if (frames := self._from_latest_frame(inputs)) is not None:
                return frames.to(inputs.u)
            if x[..., 0].max() > (end := self._own.v.axes[0].extent[1]) * (1 + 1e-5):
                raise NotApplicable(f"this solver ends at t = {end:g}")
            inputs = replace(inputs, u=inputs.u[:, :, : self._own.u.size])
        at_nodes = replace(inputs, x=self.interpolate.nodes[None, None])
        return self.interpolate(self._solved(at_nodes), x)

    def _solved(self, inputs: Inputs) -> Tensor:
        return self.family.coarse_solve(inputs, self._coarsen).to(inputs.u)

    def _from_latest_frame(self, inputs: Inputs) -> Tensor | None:
        """The frames at `inputs.x`, if those are whole ones that follow the last given frame."""
        size, v, x = self._own.u.size, self._problem.v, inputs.x
        assert v.points is not None
        steps, dt = x.shape[2] // size, v.axes[0].length * size / v.size
        whole = v.points[:size].tile(steps, 1, 1)
        whole[..., 0] += dt * torch.arange(steps)[:, None]
        whole = whole.flatten(0, 1)[None, None].to(x)
        if not (x.shape == whole.shape and x.allclose(whole, atol=1e-6 * dt)):
            return None
        latest = replace(inputs, u=inputs.u[:, :, -size:])
        return self.family.coarse_rollout(latest, self._coarsen, steps)

    def _on_mesh(self, inputs: Inputs) -> Tensor:
        """For one operator. Padding repeats the nodes, and so the values too."""
        if inputs.sensors is None or inputs.sensor_mask is None:
            return self._solved(inputs)
        count, size = int(counts(inputs.sensor_mask).max()), inputs.x.shape[2]
        names = ("u", "x", "sensors", "sensor_mask")
        own = replace(inputs, **{name: getattr(inputs, name)[:, :, :count] for name in names})
        if own.x.shape[2] != count or not own.x.eq(inputs.sensors[:, :, :count]).all():
            raise NotApplicable("a solver on a mesh answers only at the nodes of that mesh")
        return self._solved(own)[:, :, torch.arange(size, device=inputs.u.device) % count]


def _starts_from_a_frame(rollout: Problem, own: Problem) -> bool:
    u, v = own.u, own.v
    if u.points is None or v.points is None or not (v.grid and v.axes[0].name == "t"):
        return False
    return u.channels == v.channels == rollout.u.channels and (
        u.size * v.grid[0] == v.size and u.points.equal(v.points[: u.size, 1:])
    )
