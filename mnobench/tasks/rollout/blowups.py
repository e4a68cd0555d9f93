"""Detects rollouts that have blown up, and gives them values that can be scored."""

import torch
from torch import Tensor

from mnobench.api import Samples
from mnobench.tasks.rollout.framing import Framing

LIMIT = 1000.0
"""A prediction has blown up once it reaches this multiple of its trajectory's largest value."""


def _peaks(values: Tensor) -> Tensor:
    """The largest size along the last axis, without a copy of the values. NaN if there is one."""
    return values.amax(-1).maximum(-values.amin(-1))


def _limits(samples: Samples) -> Tensor:
    """[A, U, 1, 1, 1]: the size at which each trajectory counts as blown up."""
    given = samples.inputs.u[..., : samples.y.shape[3]]
    largest = _peaks(samples.y.flatten(2)).float().maximum(_peaks(given.flatten(2)))
    return (LIMIT * largest.where(largest > 0, 1.0)).clamp(max=1e38)[..., None, None, None]


def blown_up(prediction: Tensor, samples: Samples, framing: Framing) -> Tensor:
    """[A, U, steps]: whether each trajectory has blown up by a step."""
    peaks = _peaks(framing.split(prediction).flatten(3))
    return (~(peaks < _limits(samples)[..., 0, 0])).cumsum(2) > 0


def contained(prediction: Tensor, samples: Samples, framing: Framing) -> Tensor:
    """Sets the frames from a blow-up onward to the limit, with the sign opposite to the target's.

    The errors are then finite, and at every point larger than those of a trajectory that has not
    blown up.
    """
    if not (blown := blown_up(prediction, samples, framing)).any():
        return prediction
    frames, y = map(framing.split, (prediction, samples.y))
    worst = _limits(samples).to(frames) * torch.where(y > 0, -1, 1)
    return framing.join(torch.where(blown[..., None, None], worst, frames), prediction.shape[2])


def unbounded(prediction: Tensor, samples: Samples, framing: Framing) -> Tensor:
    """A result of `contained`, with infinity of the same sign in the frames that have blown up.

    Bounds need this form. The finite values of `contained` come from the targets, so a band or a
    limit that holds for those values would not hold for what the model really predicts.
    """
    frames, blown = framing.split(prediction), blown_up(prediction, samples, framing)
    if not blown.any():
        return prediction
    frames = torch.where(blown[..., None, None], frames * torch.inf, frames)
    return framing.join(frames, prediction.shape[2])
