"""Rollouts: a model learns one step, and the core repeats it."""

import math
from dataclasses import fields, replace

import torch
from torch import Tensor, nn

from mnobench.api import Architecture, Inputs, Interpolator, Model, Problem, Samples, Space
from mnobench.api.data import select
from mnobench.api.moments import spread_and_mean
from mnobench.api.symmetries import SCALAR
from mnobench.data.mapping import temporary_tensor
from mnobench.errors import InputError
from mnobench.fitting.adapter import Adapter
from mnobench.fitting.batches import in_steps
from mnobench.fitting.losses import Restate
from mnobench.fitting.trainer import Trainer
from mnobench.scoring.predict import check_shape
from mnobench.tasks.rollout.framing import Framing
from mnobench.tasks.rollout.timeline import Timeline, time_axis
from mnobench.tasks.rollout.training import StepTrainer

_EXAMPLE_STEPS = 4
_OVERFLOW = 1e15  # a larger state would soon overflow float32 inside a network
_ODD = 0x1E3779B97F4A7C15  # an offset that gives each step of a trajectory an id of its own


class Unrolled(Adapter):
    """Predicts a trajectory step by step. Once a state overflows, all later frames are NaN.

    A state is [A, U, S, channels]. Its channels hold the latest frame, the earlier frames, any
    steady fields or a forcing at both ends of the step, and the time if alpha depends on time.
    """

    no_structure = (
        "the model is fitted to single steps, and a bound on one step does not cover a rollout. "
        "`holdout` certifies whole rollouts"
    )
    takes_any_points = False
    scale: Tensor
    spread: Tensor
    nodes: Tensor

    def __init__(self, problem: Problem, inner: Model) -> None:
        super().__init__(problem, inner)
        assert problem.rollout
        self.timeline, self.history = Timeline.of(problem), problem.rollout.history
        self.channels, self.clock = problem.v.channels, time_axis(problem.alpha) is not None
        self.forced = _forcing_channels(problem)
        self.increments = problem.rollout.target == "increment"
        self.register_buffer("scale", torch.ones(self.channels))
        self.register_buffer("spread", torch.ones(self.channels))
        self.register_buffer("nodes", self.timeline.nodes.float()[None, None], persistent=False)

    @classmethod
    def is_needed(cls, architecture: Architecture, problem: Problem) -> bool:
        return not architecture.own_rollouts

    @classmethod
    def plain(cls, problem: Problem) -> Problem:
        assert problem.rollout
        frame, rollout = Timeline.of(problem).frame, problem.rollout
        earlier, clock = (
            (rollout.history - 1) * frame.channels,
            time_axis(problem.alpha) is not None,
        )
        bare = replace(frame, sup=None, ranges=())
        later = _forcing_channels(problem) * (rollout.forcing_frames - 2)
        u = replace(bare, channels=problem.u.channels - later + earlier + clock, areas=False)
        v = bare if rollout.target == "increment" else frame
        if symmetries := problem.symmetries:
            given = symmetries.kinds("u", problem.u.channels)[frame.channels :]
            kinds = symmetries.kinds("y", frame.channels) * rollout.history
            kinds += given[: len(given) - later] + (SCALAR,) * clock
            symmetries = symmetries.with_u(kinds)
        return replace(problem, u=u, v=v, symmetries=symmetries, rollout=None, step=rollout.target)

    @classmethod
    def functions(cls, problem: Problem, count: int) -> int:
        assert problem.rollout
        return count * (problem.rollout.training_horizon or problem.rollout.horizon or 1)

    def points_held(self, inputs: Inputs) -> int:
        """The memory of one prediction, counted in query points.

        The network processes one frame at a time. The other frames are only stored, and count less.
        """
        return 2 * self.timeline.frame.size + inputs.x.shape[2] // 32

    def calibrate(self, samples: Samples) -> None:
        frames = self._framed(select(samples, slice(256), slice(4)))[1]
        for buffer, values in ((self.spread, frames), (self.scale, frames.diff(dim=2))):
            spread, mean = spread_and_mean(values)
            size = spread if buffer is self.spread else spread.hypot(mean)
            buffer.copy_(size.where(size > 0, size.max() if size.any() else 1.0))

    def _framed(self, samples: Samples) -> tuple[Inputs, Tensor]:
        """The inputs with whole frames, and all frames as [A, U, history + steps, S, C]."""
        framing = Framing.of(self.timeline, self.history, samples.inputs)
        inputs = framing.as_step(samples.inputs, self.history)
        given = inputs.u[..., : self.channels].unflatten(2, (self.history, -1))
        return inputs, torch.cat([given, framing.split(samples.y)], dim=2)

    def recast(self, samples: Samples) -> Samples:
        """Each step of a trajectory becomes a function of the trajectory's operator.

        The last step comes first. A state lists its frames in that order too, so that the states of
        a trajectory can be overlapping views of its frames, and a long history takes no memory.
        """
        (rows, width), device = samples.ids.shape, samples.y.device
        size = samples.inputs.u.shape[2] // self.history
        steps = self._framed(samples[:1])[1].shape[2] - self.history
        channels, scale = self.plain(self.problem).u.channels, self.scale.to(device)
        y = temporary_tensor((rows, width, steps, size, self.channels), device)
        overlap = self.history > 1 and width == 1 and channels == self.history * self.channels
        if overlap:
            line = temporary_tensor(
                (rows, 1, size, steps + self.history - 1, self.channels), device
            )
            u = line.flatten(3).unfold(3, channels, self.channels).transpose(2, 3)
        else:
            u = temporary_tensor((rows, width, steps, size, channels), device)
        for start in range(0, rows, block := max(1, 2**22 // samples.y[0].numel())):
            part = slice(start, start + block)
            inputs, frames = self._framed(samples[part])
            before, after = frames[:, :, self.history - 1 : -1], frames[:, :, self.history :]
            y[part] = self.target(before, after, scale).flip(2)
            if overlap:
                line[part] = frames[:, :, :-1].flip(2).transpose(2, 3)
                continue
            state = self._start(inputs)
            for step, following in enumerate(after.unbind(2), start=1):
                u[part, :, -step] = state
                state = self.moved(state, following, self._given(inputs, step))
        ids = samples.ids[..., None] + _ODD * torch.arange(steps, device=samples.ids.device).flip(0)
        inputs = replace(self._as_steps(samples.inputs), u=u.flatten(1, 2), x=self.nodes.to(device))
        stepped = Samples(inputs=inputs, y=y.flatten(1, 2), ids=ids.flatten(1))
        return stepped if samples.weights is None else self._on_meshes(stepped, samples, steps)

    def _on_meshes(self, stepped: Samples, whole: Samples, steps: int) -> Samples:
        """Gives each step the nodes and the areas of its trajectory."""
        assert whole.weights is not None
        framing = Framing.of(self.timeline, self.history, whole.inputs)
        x, real = framing.split(whole.inputs.x, 1)[..., 1:], framing.real(1)[:, :, None]
        nodes, areas, mask = (
            values.expand(-1, -1, steps, -1, -1).flatten(1, 2)
            for values in (x, framing.split(whole.weights, 1) * real, real)
        )
        inputs = replace(stepped.inputs, x=nodes, sensors=nodes, sensor_mask=mask)
        return replace(stepped, inputs=inputs, weights=areas)

    def _as_steps(self, inputs: Inputs) -> Inputs:
        """Replaces each example trajectory by a few of its single steps."""
        if inputs.example_u is None or inputs.example_y is None:
            return inputs
        examples = replace(inputs, u=inputs.example_u)
        state, pairs = self._start(examples), []
        for frame in inputs.example_y.unflatten(2, (-1, self.timeline.frame.size)).unbind(2):
            pairs.append((state, self.target(state, frame, self.scale.to(state.device))))
            state = self.moved(state, frame, self._given(examples, len(pairs)))
        u, y = zip(*pairs[:: math.ceil(len(pairs) / _EXAMPLE_STEPS)], strict=True)
        return replace(inputs, example_u=torch.cat(u, dim=1), example_y=torch.cat(y, dim=1))

    def restater(self, outer: Trainer) -> Restate:
        def as_frames(prediction: Tensor, batch: Samples) -> tuple[Tensor, Samples]:
            state = batch.inputs.u[:, :, : prediction.shape[2]]  # it may have more padding
            frame, y = (self.following(state, output) for output in (prediction, batch.y))
            return outer.restate(frame, replace(batch, y=y))

        return as_frames

    def trainer(self, outer: Trainer) -> Trainer:
        plain = super().trainer(outer)
        keys = {f.name: getattr(plain, f.name) for f in fields(Trainer)}
        recipe = in_steps(outer.recipe, plain.samples)
        # Least squares on single, clean steps would undo what these two keys are for.
        solves = recipe.solve_last_layer and recipe.unroll == 1 and not recipe.input_noise
        # Rollouts judge the solve here, so nothing would notice if it raised a user's loss.
        solves = solves and not recipe.loss.component.physical
        nodes = self.timeline.frame.size
        keys["recipe"] = replace(recipe, batch_n_x=nodes, solve_last_layer=solves)
        return StepTrainer(**keys, unrolled=self, whole=outer, steps=plain)

    def _given(self, inputs: Inputs, step: int) -> Tensor:
        """[A, U, S, channels]: the steady fields, or the forcing at both ends of a step."""
        fields = inputs.u.unflatten(2, (self.history, -1))[:, :, -1, :, self.channels :]
        if not self.forced:
            return fields
        start = min(step * self.forced, fields.shape[-1] - 2 * self.forced)
        return fields[..., start : start + 2 * self.forced]

    def _start(self, inputs: Inputs) -> Tensor:
        frames = inputs.u.unflatten(2, (self.history, -1))[..., : self.channels]
        parts = [*frames.flip(2).unbind(2), self._given(inputs, 0)]
        if self.clock:
            parts.append(torch.full_like(parts[0][..., :1], self.timeline.start))
        return torch.cat(parts, dim=-1)

    def moved(self, state: Tensor, frame: Tensor, given: Tensor) -> Tensor:
        """The state one step later. `given` has its steady fields or its forcing."""
        if state.shape[-1] == self.channels:
            return frame
        clock = [state[..., -1:] + self.timeline.dt] if self.clock else []
        earlier = state[..., : (self.history - 1) * self.channels]
        return torch.cat([frame, earlier, given.to(state), *clock], dim=-1)

    def given_in(self, state: Tensor) -> Tensor:
        return state[..., self.history * self.channels : state.shape[-1] - self.clock]

    def target(self, state: Tensor, frame: Tensor, scale: Tensor) -> Tensor:
        """The output that the inner model must give in `state` for `frame` to come next."""
        return (frame - state[..., : self.channels]) / scale if self.increments else frame

    def following(self, state: Tensor, output: Tensor) -> Tensor:
        """The next frame, given the inner model's output. It inverts `target`."""
        return (
            state[..., : self.channels].addcmul(output, self.scale) if self.increments else output
        )

    def roll(self, inputs: Inputs, steps: int, inner: nn.Module | None = None) -> Tensor:
        """The next `steps` frames, as [A, U, steps, S, C]. On meshes, u must be whole frames."""
        assert self.problem.rollout
        if self.forced and steps >= (known := self.problem.rollout.forcing_frames):
            raise InputError(f"this model takes a forcing for {known - 1:,} steps, not {steps:,}")
        state, frames, inputs = self._start(inputs), [], self._as_steps(inputs)
        alive = state.new_ones(*state.shape[:2], 1, 1, dtype=torch.bool)
        nodes = self.nodes if inputs.sensors is None else inputs.sensors
        for step in range(steps):
            latest = state[..., : self.channels]
            output = (inner or self.inner)(replace(inputs, u=state.clone(), x=nodes.clone()))
            frame = self.following(state, check_shape(output, latest))
            alive = alive & ((frame / self.spread).abs() < _OVERFLOW).all((2, 3), keepdim=True)
            frames.append(frame.where(alive, math.nan))
            state = self.moved(state, frame.where(alive, 0), self._given(inputs, step + 1))
        return torch.stack(frames, dim=2)

    def forward(self, inputs: Inputs, inner: nn.Module | None = None) -> Tensor:
        if inputs.sensors is not None:
            return self._forward_on_meshes(inputs, inner)
        timeline, x = self.timeline, inputs.x.cpu()
        steps = max(1, x.shape[2] // timeline.frame.size)
        if inputs.shared and torch.equal(x[0, 0], timeline.points(steps).float()):
            return self.roll(inputs, steps, inner).flatten(2, 3)
        steps = max(1, math.ceil((x[..., 0].max().item() - timeline.start) / timeline.dt - 1e-3))
        start = inputs.u[:, :, -timeline.frame.size :, : self.channels]
        frames = torch.cat([start, self.roll(inputs, steps, inner).flatten(2, 3)], dim=2)
        space: Space = replace(timeline, start=timeline.start - timeline.dt).space(steps + 1)
        return Interpolator(space).to(frames.device)(frames, inputs.x)

    def _forward_on_meshes(self, inputs: Inputs, inner: nn.Module | None) -> Tensor:
        framing, points = Framing.of(self.timeline, self.history, inputs), inputs.x.shape[2]
        step = framing.as_step(inputs, self.history)
        steps = max(1, framing.steps)
        own = framing.join(self.timeline.at(step.x[:, :, None], steps), points)
        if not torch.allclose(own, inputs.x.expand_as(own), atol=1e-6 * own.abs().max().item()):
            raise InputError(
                "x: a rollout on a mesh answers at its nodes, for one time after the other"
            )
        return framing.join(self.roll(step, steps, inner), points)


def _forcing_channels(problem: Problem) -> int:
    frames = problem.rollout.forcing_frames if problem.rollout else 0
    return frames and (problem.u.channels - problem.v.channels) // frames
