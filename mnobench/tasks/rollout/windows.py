"""Cuts a family's trajectories into the frames that a model is given and those that follow."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

import torch
from torch import Tensor

from mnobench.api import Draw, Family, GeneratedFamily, Interpolator, Problem, Samples, Space
from mnobench.api.family import SplitName
from mnobench.api.rollout import Input, Rollout, check_even
from mnobench.api.symmetries import Symmetries
from mnobench.errors import InputError
from mnobench.suite.schema import Card
from mnobench.tasks.base import Sampling
from mnobench.tasks.rollout.meshes import MeshFrames, frame_of
from mnobench.tasks.rollout.timeline import Timeline, split_frames, time_axis

_PROBED = 3  # samples that are inspected to infer the role of u
_MOST_CONSTANTS = 64
_LEARNT: tuple[SplitName, ...] = ("train", "validation")
_SCORED: tuple[SplitName, ...] = ("test", "ood")

Role = Literal["repeated", "earlier", "steady", "none"]
"""How the first channels of u relate to the trajectory y.

"repeated": they are frames that y has too. "earlier": they are the frames just before y. "steady":
they are no frames. "none": u only repeats alpha. Any other channels are fields that are given.
"""
_WHICH = (
    "u is not the start of y, so say what it is: `input: frames` for the states just before y, "
    "`input: field` for a field that does not change, such as a source, or `input: forcing` for "
    "one with a frame at each time of y"
)


@dataclass(frozen=True, kw_only=True, eq=False)
class TrajectoryWindows(Sampling):
    """Turns a family's samples into those of a rollout: u is the first frames, and y the rest."""

    source: Problem
    """The family's own problem."""
    rollout: Rollout
    timeline: Timeline
    """The times of a rollout, starting at the last frame that a model is given."""
    role: Role
    steps: Mapping[SplitName, int]
    """The number of steps that are used of each split's trajectories."""
    forced: bool = False
    """Whether u has a forcing, whose frames become channels of the frames that a model is given."""
    _order: "_FrameOrder" = field(default_factory=lambda: _FrameOrder())

    validation_functions = 1

    @classmethod
    def plan(cls, family: Family, source: Problem, rollout: Rollout) -> Self:
        """Inspect a few samples, and raise `InputError` if they cannot be used for rollouts."""
        probe = _few(family, "train")
        splits = [s for s in get_args(SplitName) if family.size(s) != 0]
        probes = {s: _few(family, s) for s in splits if not isinstance(family, GeneratedFamily)}
        times, frame = _frames_of(source, probe, probes.values())
        stated = _stated(family, source, rollout)
        role = _role(source, frame, probe, stated)
        before = _inputs(source, frame, probe).shape[2] if role == "earlier" else 0
        counts = {}
        for split in get_args(SplitName):
            own = times
            if split in probes:
                own = _times_like(source.v, times, frame, probes[split], split)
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
        rollout = replace(rollout, horizon=horizon, input=None)
        if stated == "forcing":
            learnt = max(steps[split] for split in _LEARNT)
            rollout = replace(rollout, input=stated, training_horizon=learnt)
            _check_forcing(_inputs(source, frame, probe).shape[2], times, rollout)
        elif source.rollout and source.rollout.forcing_frames:  # an export, with those channels
            rollout = _as_forced(rollout, source.rollout)
        return cls(
            source=source,
            rollout=rollout,
            forced=stated == "forcing",
            timeline=Timeline(frame=frame, start=start, dt=dt),
            role=role,
            steps=steps,
        )

    def identity(self, card: Card) -> object:
        return card.rollout

    def problem(self, source: Problem) -> Problem:
        frame, history = self.timeline.frame, self.rollout.history
        u = replace(frame, channels=frame.channels + self._steady, sup=None, ranges=(), areas=False)
        if history > 1:
            start = self.timeline.start - history * self.timeline.dt
            u = replace(self.timeline, frame=u, start=start).space(history)
        v = self.timeline.space(self.steps["test"])
        problem = replace(source, u=u, v=v, parametric=False, rollout=self.rollout)
        return replace(problem, symmetries=source.symmetries and self._moved(source.symmetries))

    def _moved(self, symmetries: Symmetries) -> Symmetries:
        """The symmetries with u's new channels: the state, and then what is given beside it."""
        u, frame = self.source.u, self.timeline.frame
        given = symmetries.kinds("u", u.channels)
        if _same_domain(u, frame):
            given = given[frame.channels * (self.role != "steady") :]
        repeats = self._steady // (len(given) or 1)
        return symmetries.with_u(symmetries.kinds("y", frame.channels) + given * repeats)

    def shared_points(self) -> int:
        return self.timeline.frame.size * min(steps for steps in self.steps.values() if steps > 0)

    def unlike_test(self, split: SplitName) -> str | None:
        if (own := self.steps[split]) == (horizon := self.steps["test"]):
            return None
        return (
            f"needs {split} trajectories of the whole horizon of {horizon:,} steps, and they "
            f"have {own:,}"
        )

    @property
    def _steady(self) -> int:
        """The number of channels of u that do not change in time."""
        u, frame = self.source.u, self.timeline.frame
        if self.role == "none":
            return 0
        if not _same_domain(u, frame):
            return u.size * u.channels
        given = u.channels - frame.channels * (self.role != "steady")
        return given * (self.rollout.forcing_frames if self.forced else 1)

    def draw(self, request: Draw, source: Callable[[Draw], Samples], card: Card) -> Samples:
        samples = source(request)
        frame, history = self.timeline.frame, self.rollout.history
        frames = self._order.targets(self.source.v, frame, samples)
        given = _inputs(self.source, frame, samples)
        if self.role == "earlier":
            frames = torch.cat([given[..., : frame.channels], frames], dim=2)
        if self.forced:  # if it has a frame for each step, the last one counts twice
            fields = given[..., frame.channels * (self.role != "steady") :]
            times = history - 1 + torch.arange(self.rollout.forcing_frames)
            given = torch.cat(fields[:, :, times.clamp(max=given.shape[2] - 1)].split(1, 2), -1)
        steady = given[:, :, -1:, :, given.shape[-1] - self._steady :]
        u = torch.cat([frames[:, :, :history], steady.expand(-1, -1, history, -1, -1)], dim=-1)
        y = frames[:, :, history : history + max(0, self.steps[request.split])]
        if frame.most:
            return MeshFrames.of(samples, frame.most).cut(u, y, self.timeline)
        x = self.timeline.points(y.shape[2]).float()[None, None]
        inputs = replace(samples.inputs, u=u.flatten(2, 3), x=x)
        return replace(samples, inputs=inputs, y=y.flatten(2, 3).contiguous(), weights=None)


def _few(family: Family, split: SplitName) -> Samples:
    rows = _PROBED if split == "train" else 1
    return family.draw(Draw(split=split, n_alpha=min(rows, family.size(split) or rows), n_u=1))


def _frames_of(source: Problem, probe: Samples, others: Iterable[Samples]) -> tuple[Tensor, Space]:
    if time_axis(v := source.v) is None:
        names = ", ".join(axis.name for axis in v.axes) or "none"
        raise InputError(f'the targets need an axis "t" to step along; their axes are {names}')
    if v.most and time_axis(v) == 0:
        if not (source.u.most or source.parametric or not source.u.axes):
            raise InputError("where each trajectory has its own mesh, u must lie on its nodes")
        times = MeshFrames.of(probe).times.double()
        frame = frame_of(source, min(len(MeshFrames.of(each).times) for each in (probe, *others)))
    elif v.points is None or (found := split_frames(replace(v, areas=False), v.points)) is None:
        raise InputError("every frame of every trajectory needs the same nodes")
    elif source.u.most:
        raise InputError("u has a mesh for each trajectory, so the targets need those too")
    else:
        times, _, frame = found
    if len(times) < 2:
        raise InputError("the targets need two or more frames, and they have one")
    check_even(times.diff(), times, "the frames")
    return times, frame


def _times_like(v: Space, usual: Tensor, frame: Space, probe: Samples, split: SplitName) -> Tensor:
    """The times of a split of a file, which may have more or fewer frames than other splits."""
    if frame.most:
        times = MeshFrames.of(probe).times.double()
    elif (found := split_frames(v, probe.inputs.x[0, 0])) and _same_nodes(found[2], frame):
        times = found[0].double()
    else:
        raise InputError(f"the {split} trajectories need the nodes of the training ones")
    check_even(torch.cat([times.diff(), usual.diff()]), times, f"training and {split} frames")
    return times


def _same_nodes(first: Space, second: Space) -> bool:
    if first.points is None or second.points is None:
        return first.points is second.points
    a, b = first.points.float(), second.points.float()
    return a.shape == b.shape and torch.allclose(a, b, rtol=1e-6, atol=1e-6 * b.abs().max().item())


def _same_domain(u: Space, frame: Space) -> bool:
    return [axis.name for axis in u.axes if axis.name != "t"] == [a.name for a in frame.axes]


class _FrameOrder:
    """Finding the frames among points takes a sort, so this remembers the last points' order."""

    points, order, in_order = torch.zeros(0), torch.zeros(0), False

    def targets(self, v: Space, frame: Space, samples: Samples) -> Tensor:
        """y as frames, [A, U, T, S, C]."""
        if frame.most:
            return MeshFrames.of(samples, frame.most).framing.split(samples.y)
        if not (samples.inputs.shared and torch.equal(samples.inputs.x[0, 0], self.points)):
            found = split_frames(v, samples.inputs.x[0, 0])
            if found is None or not samples.inputs.shared:
                raise InputError("rollout: every frame of every trajectory needs the same nodes")
            self.points, self.order = samples.inputs.x[0, 0].clone(), found[1]
            self.in_order = bool((self.order.flatten().diff() == 1).all())
        y = samples.y if self.in_order else samples.y[:, :, self.order.flatten()]
        return y.unflatten(2, self.order.shape)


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
    if frame.most:
        return MeshFrames.of(samples, frame.most).inputs(source.u)
    order, sensors = _sensors(source.u)
    frames = u[:, :, order]
    if _same_nodes(sensors, frame):
        return frames
    assert frame.points is not None
    moved = Interpolator(sensors)(frames.flatten(1, 2), frame.points[None, None])
    return moved.unflatten(1, frames.shape[1:3])


def _stated(family: Family, source: Problem, rollout: Rollout) -> Input | None:
    """What the card or the family says that u is. An export has been cut into frames already."""
    return "frames" if source.rollout else rollout.input or family.rollout_input()


def _role(source: Problem, frame: Space, probe: Samples, stated: Input | None) -> Role:
    if source.parametric or source.u.channels == 0:
        return "none"
    if not _same_domain(source.u, frame):
        constants = time_axis(source.u) is None and source.u.size * source.u.channels
        if not 0 < constants <= _MOST_CONSTANTS or stated in ("frames", "forcing"):
            raise InputError(
                f"u must lie on the domain of a frame, or be at most {_MOST_CONSTANTS} numbers "
                "that do not change in time"
            )
        return "steady"
    y = _FrameOrder().targets(source.v, frame, probe).double()
    given = _inputs(source, frame, probe).double()
    state, role = given[..., : frame.channels], "steady"
    if state.shape[-1] < frame.channels:
        if stated == "frames":
            raise InputError(
                f"input: frames need the {frame.channels} channels of y, but u has fewer"
            )
    elif stated == "forcing":  # the card may list y's own array before the forcing
        more = given.shape[-1] > frame.channels
        role = "repeated" if more and _starts(state[:, :, :1], y) else "steady"
    elif stated != "field":
        role = "repeated" if _starts(state, y) else "earlier"
        if role == "earlier" and stated is None:
            raise InputError(_WHICH)
        # A frame that was interpolated is not good enough to learn a step from.
        if not (frame.most or _same_nodes(_sensors(source.u)[1], frame)):
            role = "repeated"
    steady = given if role == "steady" else given[..., frame.channels :]
    if stated != "forcing" and not (steady == steady[:, :, :1]).all():
        raise InputError(
            "u has a field that changes in time and is not in y. Set `input: forcing` to give it "
            "to the model at each step"
        )
    return role  # type: ignore[return-value]


def _starts(frames: Tensor, y: Tensor) -> bool:
    """Whether the trajectories y start with these frames, up to rounding."""
    first, step = y[:, :, : frames.shape[2]], (y[:, :, 1] - y[:, :, 0]).norm()
    if first.shape != frames.shape:
        return False
    size = frames.norm()
    return bool((first - frames).norm() <= max(1e-5 * size, 1e-2 * min(size, step)))


def _check_forcing(count: int, times: Tensor, rollout: Rollout) -> None:
    """A forcing needs a frame at each time that is used, or at the start of each step."""
    needed = rollout.history + rollout.forcing_frames - 2
    if count < needed or count not in (len(times), len(times) - 1):
        raise InputError(
            f"input: a forcing needs a frame for each time or step of y, and {needed:,} at least. "
            f"In the training files, y has {len(times):,} frames and u has {count:,}"
        )


def _as_forced(rollout: Rollout, exported: Rollout) -> Rollout:
    if (rollout.history, rollout.horizon) != (exported.history, exported.horizon):
        raise InputError("an export with a forcing needs the `rollout` of the card that it printed")
    return replace(rollout, input="forcing", training_horizon=exported.training_horizon)
