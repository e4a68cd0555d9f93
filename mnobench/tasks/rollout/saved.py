"""Rolls out a saved model from a user's arrays."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Problem, Space
from mnobench.errors import InputError
from mnobench.scoring.precision import predict_like
from mnobench.scoring.saved_model import SavedModel
from mnobench.scoring.shapes import as_tensor, reshaped, shaped
from mnobench.tasks.rollout.timeline import Timeline


def roll(
    model: SavedModel,
    u: Any,
    alpha: Any,
    steps: int | None,
    forcing: Any,
    text: Any,
    sensors: Any,
    examples: Any,
) -> Tensor:
    if (rollout := model.problem.rollout) is None:
        raise InputError("this model does not step in time. Its card needs the key `rollout`")
    steps = rollout.horizon if steps is None else steps
    if not isinstance(steps, int | np.integer) or isinstance(steps, bool) or steps < 1:
        raise InputError(f"steps: expected a whole number of 1 or more, got {steps!r}")
    assert rollout.horizon
    steps = int(steps)
    timeline = Timeline.of(model.problem)
    if timeline.frame.most:
        if sensors is None:
            raise InputError("sensors: this model needs the nodes of the mesh that u is on")
        nodes = torch.atleast_1d(as_tensor(sensors))
        nodes = reshaped("sensors", nodes, (len(nodes), len(timeline.frame.axes)))
        timeline = replace(timeline, frame=timeline.frame.at(nodes))
        earlier = replace(timeline, start=timeline.start - rollout.history * timeline.dt)
        sensors = earlier.points(rollout.history).to(nodes) if rollout.history > 1 else nodes
    if (forcing is None) == bool(rollout.forcing_frames):
        raise InputError("forcing: give one if, and only if, the model's card has `input: forcing`")
    if forcing is not None:
        u = _forced(model.problem, timeline.frame, as_tensor(u), as_tensor(forcing), steps)
    elif model.problem.u.grid is None and as_tensor(u).shape[2:4] == (
        rollout.history,
        timeline.frame.size,
    ):
        u = as_tensor(u).flatten(2, 3)
    inputs = model._inputs(u, alpha, timeline.points(steps).float(), text, sensors, examples)
    model._check(inputs, points=False, stacklevel=4)
    if steps > rollout.horizon:
        message = f"this model's guarantees cover {rollout.horizon:,} steps, not {steps:,}"
        warnings.warn(message, stacklevel=3)
    frames = predict_like(model.model, inputs).unflatten(2, (steps, -1))
    if count := int(frames[:, :, -1].isnan().flatten(2).any(2).sum()):
        warnings.warn(f"{count:,} of the trajectories blew up, and end in NaN", stacklevel=3)
    return frames


def _forced(problem: Problem, frame: Space, u: Tensor, forcing: Tensor, steps: int) -> Tensor:
    """The frames `u` with all frames of the forcing as further channels, as in a sample."""
    assert problem.rollout
    history, count = problem.rollout.history, problem.rollout.forcing_frames
    field = replace(frame, channels=(problem.u.channels - frame.channels) // count)
    u = shaped("u", u, (*u.shape[:2], history), frame)
    forcing = shaped("forcing", forcing, (*u.shape[:2], steps + 1), field)
    frames = forcing[:, :, torch.arange(count).clamp(max=steps)].movedim(2, 3).flatten(3)
    return torch.cat([u, frames[:, :, None].expand(-1, -1, history, -1, -1)], 4).flatten(2, 3)
