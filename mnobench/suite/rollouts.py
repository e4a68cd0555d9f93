"""Cuts a family's trajectories into the frames that a model is given and those that follow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import torch
from torch import Tensor

from mnobench.api import Draw, Family, GeneratedFamily, Interpolator, Problem, Samples, Space
from mnobench.api.family import SplitName
from mnobench.api.rollout import Rollout
from mnobench.api.timeline import Timeline, split_frames, time_axis
from mnobench.errors import InputError

_PROBED = 3  # samples that are inspected to infer the role of u
_UNEVEN = 0.02  # steps may differ by this share, which allows for rounded times
_MOST_CONSTANTS = 64
_LEARNT: tuple[SplitName, ...] = ("train", "validation")
_SCORED: tuple[SplitName, ...] = ("test", "ood")

Role = Literal["repeated", "earlier", "steady", "none"]
"""How the first channels of u relate to the trajectory y.

"repeated": they are frames that y has too. "earlier": they are the frames just before y. "steady":
they are fields that do not change. "none": u only repeats alpha.
"""


@dataclass(frozen=True, kw_only=True, eq=False)
class Cutter:
    """Turns a family's samples into those of a rollout: u is the first frames, and y the rest."""

    source: Problem
    """The family's own problem."""
    rollout: Rollout
    timeline: Timeline
    """The times of a rollout, starting at the last frame that a model is given."""
    role: Role
    steps: Mapping[SplitName, int]
    """The number of steps that are used of each split's trajectories."""

    @classmethod
    def plan(cls, family: Family, source: Problem, rollout: Rollout) -> Self:
        """Inspect a few samples, and raise `InputError` if they cannot be used for rollouts."""
        if source.u.most:
            raise InputError(
                "every trajectory needs the same nodes, and here each has its own mesh"
            )
        times, frame = _frames_of(replace(source.v, areas=False))
        probe = _few(family, "train")
        role = _role(source, frame, probe)
        before = _inputs(source, frame, probe).shape[2] if role == "earlier" else 0
        counts = {}
        for split in get_args(SplitName):
            own = times
            if family.size(split) != 0 and not isinstance(family, GeneratedFamily):
                own = _times_like(source.v, times, frame, _few(family, split), split)
            counts[split] = before + len(own) - rollout.history
        horizon = rollout.horizon or max(1, counts["test"])
        limits = dict.fromkeys(_LEARNT, rollout.training_horizon or 10**9)
        steps = {split: min(count, limits.get(split, horizon)) for split, count in counts.items()}
        for split in (*_LEARNT, *_SCORED):
            needed = 1 if split in limits else horizon
            if steps[split] < needed and family.size(split) != 0:
                raise InputError(
                    f"{rollout.history:,} given and {needed:,} more frames are needed, but the "
                    f"{split} trajectories have {counts[split] + rollout.history:,} in all"
                )
        dt = (times[-1] - times[0]).item() / (len(times) - 1)
        start = times[0].item() + (rollout.history - 1 - before) * dt
        return cls(
            source=source,
            rollout=replace(rollout, horizon=horizon),
            timeline=Timeline(frame=frame, start=start, dt=dt),
            role=role,
            steps=steps,
        )

    @property
    def problem(self) -> Problem:
        frame, history = self.timeline.frame, self.rollout.history
        u = replace(frame, channels=frame.channels + self._steady, sup=None, ranges=())
        if history > 1:
            start = self.timeline.start - history * self.timeline.dt
            u = replace(self.timeline, frame=u, start=start).space(history)
        v = self.timeline.space(self.steps["test"])
        return replace(self.source, u=u, v=v, parametric=False, rollout=self.rollout)

    @property
    def shortest(self) -> int:
        """The number of steps in the split with the shortest trajectories."""
        return min(steps for steps in self.steps.values() if steps > 0)

    @property
    def _steady(self) -> int:
        """The number of channels of u that do not change in time."""
        u, frame = self.source.u, self.timeline.frame
        if self.role == "none":
            return 0
        if not _same_domain(u, frame):
            return u.size * u.channels
        return u.channels - frame.channels * (self.role != "steady")

    def caveats(self) -> list[str]:
        notes = {
            "earlier": "u is taken as the frames just before those of y",
            "steady": "u is not a frame of y, so models get it at every step as a steady field",
        }
        return [notes[self.role]] if self.role in notes else []

    def __call__(self, samples: Samples, split: SplitName) -> Samples:
        frame, history = self.timeline.frame, self.rollout.history
        frames, given = _targets(self.source.v, samples), _inputs(self.source, frame, samples)
        if self.role == "earlier":
            frames = torch.cat([given[..., : frame.channels], frames], dim=2)
        steady = given[:, :, -1:, :, given.shape[-1] - self._steady :]
        u = torch.cat([frames[:, :, :history], steady.expand(-1, -1, history, -1, -1)], dim=-1)
        y = frames[:, :, history : history + max(0, self.steps[split])]
        x = self.timeline.points(y.shape[2]).float()[None, None]
        inputs = replace(samples.inputs, u=u.flatten(2, 3), x=x)
        return replace(samples, inputs=inputs, y=y.flatten(2, 3).contiguous(), weights=None)


def _few(family: Family, split: SplitName) -> Samples:
    rows = _PROBED if split == "train" else 1
    return family.draw(Draw(split=split, n_alpha=min(rows, family.size(split) or rows), n_u=1))


def _frames_of(v: Space) -> tuple[Tensor, Space]:
    if time_axis(v) is None:
        names = ", ".join(axis.name for axis in v.axes) or "none"
        raise InputError(f'the targets need an axis "t" to step along; their axes are {names}')
    if v.points is None or (found := split_frames(v, v.points)) is None:
        raise InputError("every frame of every trajectory needs the same nodes")
    times, _, frame = found
    if len(times) < 2:
        raise InputError("the targets need two or more frames, and they have one")
    _check_even(times.diff(), times, "the frames")
    return times, frame


def _check_even(gaps: Tensor, times: Tensor, name: str) -> None:
    low, high = gaps.min().item(), gaps.max().item()
    if high - low > _UNEVEN * high + 3e-7 * times.abs().max():
        raise InputError(
            f"{name} need one spacing in time, but it goes from {low:.4g} to {high:.4g}"
        )


def _times_like(v: Space, usual: Tensor, frame: Space, probe: Samples, split: SplitName) -> Tensor:
    """The times of a split of a file, which may have more or fewer frames than other splits."""
    found = split_frames(v, probe.inputs.x[0, 0])
    if found is None or not _same_nodes(found[2], frame):
        raise InputError(f"the {split} trajectories need the nodes of the training ones")
    times = found[0].double()
    _check_even(torch.cat([times.diff(), usual.diff()]), times, f"training and {split} frames")
    return times


def _same_nodes(first: Space, second: Space) -> bool:
    if first.points is None or second.points is None:
        return first.points is second.points
    a, b = first.points.float(), second.points.float()
    return a.shape == b.shape and torch.allclose(a, b, rtol=1e-6, atol=1e-6 * b.abs().max().item())


def _same_domain(u: Space, frame: Space) -> bool:
    return [axis.name for axis in u.axes if axis.name != "t"] == [a.name for a in frame.axes]


def _targets(v: Space, samples: Samples) -> Tensor:
    """y as frames, [A, U, T, S, C]."""
    found = split_frames(v, samples.inputs.x[0, 0])
    if found is None or not samples.inputs.shared:
        raise InputError("rollout: every frame of every trajectory needs the same nodes")
    return samples.y[:, :, found[1]]


def _sensors(u: Space) -> tuple[Tensor, Space]:
    """The indices of the sensors in each frame of u, [T, S], and the space of one frame."""
    found = split_frames(u, torch.zeros(1, 0) if u.points is None else u.points)
    if found is None:
        raise InputError("every frame of u needs the same sensors")
    return found[1:]


def _inputs(source: Problem, frame: Space, samples: Samples) -> Tensor:
    """u as frames on the targets' nodes, [A, U, T, S, C]. Plain numbers become constant fields."""
    u = samples.inputs.u
    if not _same_domain(source.u, frame):
        return u.flatten(2)[:, :, None, None].expand(-1, -1, 1, frame.size, -1)
    order, sensors = _sensors(source.u)
    frames = u[:, :, order]
    if _same_nodes(sensors, frame):
        return frames
    assert frame.points is not None
    moved = Interpolator(sensors)(frames.flatten(1, 2), frame.points[None, None])
    return moved.unflatten(1, frames.shape[1:3])


def _role(source: Problem, frame: Space, probe: Samples) -> Role:
    if source.parametric or source.u.channels == 0:
        return "none"
    if not _same_domain(source.u, frame):
        if time_axis(source.u) is not None or source.u.size * source.u.channels > _MOST_CONSTANTS:
            raise InputError(
                f"u must lie on the domain of a frame, or be at most {_MOST_CONSTANTS} numbers "
                "that do not change in time"
            )
        return "steady"
    y, given = _targets(source.v, probe).double(), _inputs(source, frame, probe).double()
    state, role = given[..., : frame.channels], "steady"
    if state.shape[-1] == frame.channels:
        first = y[:, :, : state.shape[2]]
        if first.shape == state.shape and (first - state).norm() <= 1e-5 * state.norm():
            role = "repeated"
        elif _leads_to(state[:, :, -1], y):
            # A frame that was interpolated is not good enough to learn a step from.
            role = "earlier" if _same_nodes(_sensors(source.u)[1], frame) else "repeated"
    steady = given if role == "steady" else given[..., frame.channels :]
    if not (steady == steady[:, :, :1]).all():
        raise InputError(
            "u changes in time, but is not the start of y. A model cannot be given a forcing "
            "that varies: add it to `y`, so that it is predicted too"
        )
    return role  # type: ignore[return-value]


def _leads_to(state: Tensor, y: Tensor) -> bool:
    """Whether the trajectories y continue from `state`.

    They do if the gap is at most twice y's own first step, or at most half the gap to another
    sample's trajectory.
    """
    gap, step = (y[:, :, 0] - state).norm(), (y[:, :, 1] - y[:, :, 0]).norm()
    return bool(gap <= 2 * step or gap <= (y[:, :, 0].roll(1, 0) - state).norm() / 2)
