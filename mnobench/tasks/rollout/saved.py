"""Rolls out a saved model from a user's arrays."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Problem
from mnobench.errors import InputError
from mnobench.scoring.precision import predict_like
from mnobench.scoring.saved_model import SavedModel
from mnobench.scoring.shapes import as_tensor, shaped
from mnobench.tasks.rollout.timeline import Timeline


def roll(
    model: SavedModel, u: Any, alpha: Any, steps: int | None, forcing: Any, text: Any, examples: Any
) -> Tensor:
    if (rollout := model.problem.rollout) is None:
        raise InputError("this model does not step in time. Its card needs the key `rollout`")
    steps = rollout.horizon if steps is None else steps
    if not isinstance(steps, int | np.integer) or isinstance(steps, bool) or steps < 1:
        raise InputError(f"steps: expected a whole number of 1 or more, got {steps!r}")
    assert rollout.horizon
    steps = int(steps)
    timeline = Timeline.of(model.problem.v)
    if (forcing is None) == bool(rollout.forcing_frames):
        raise InputError("forcing: give one if, and only if, the model's card has `input: forcing`")
    u = u if forcing is None else _forced(model.problem, as_tensor(u), as_tensor(forcing), steps)
    inputs = model._inputs(u, alpha, timeline.points(steps).float(), text, None, examples)
    model._check(inputs, points=False, stacklevel=4)
    if steps > rollout.horizon:
        message = f"this model's guarantees cover {rollout.horizon:,} steps, not {steps:,}"
        warnings.warn(message, stacklevel=3)
    frames = predict_like(model.model, inputs).unflatten(2, (steps, -1))
    if count := int(frames[:, :, -1].isnan().flatten(2).any(2).sum()):
        warnings.warn(f"{count:,} of the trajectories blew up, and end in NaN", stacklevel=3)
    return frames


def _forced(problem: Problem, u: Tensor, forcing: Tensor, steps: int) -> Tensor:
    """The frames `u` with all frames of the forcing as further channels, as in a sample."""
    frame = Timeline.of(problem.v).frame
    assert problem.rollout
    history, count = problem.rollout.history, problem.rollout.forcing_frames
    field = replace(frame, channels=(problem.u.channels - frame.channels) // count)
    u = shaped("u", u, (*u.shape[:2], history), frame)
    forcing = shaped("forcing", forcing, (*u.shape[:2], steps + 1), field)
    frames = forcing[:, :, torch.arange(count).clamp(max=steps)].movedim(2, 3).flatten(3)
    return torch.cat([u, frames[:, :, None].expand(-1, -1, history, -1, -1)], 4).flatten(2, 3)
