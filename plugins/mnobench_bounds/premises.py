"""Checks of the assumptions that several bounds share, and other helpers that they share."""

from dataclasses import replace

import torch
from torch import Tensor

from mnobench import NotApplicable
from mnobench.api import Activation, ClippedMSE, Features, Loss, Samples, Trial

_ROUNDING = 1 + 1e-5  # features are computed in float32


def squared_error(trial: Trial) -> ClippedMSE:
    """The clipped squared error. Declines unless the family declares a bound on its outputs."""
    if not trial.problem.v.sup:
        raise NotApplicable("needs a bound on the outputs that is known in advance")
    return ClippedMSE(beta=trial.problem.v.sup)


def feature_bound(trial: Trial, features: Features, reads: str) -> float:
    """X: a bound on the features of "alpha", "u", "alpha_u" or "x", for every possible sample."""
    if reads == "x" and trial.problem.v.axes:
        # The core checks alpha and u against their ranges, but lets points lie anywhere.
        inputs = trial.train.inputs
        corners = torch.stack(inputs.x.flatten(0, 2).aminmax(dim=0))[None, None]
        if features.x(replace(inputs, x=corners)).abs().max() > _ROUNDING:
            raise NotApplicable("needs query points within the extent of their axes")
    return features.sup(*reads.split("_")) * _ROUNDING


def slope(activation: Activation) -> float:
    """The activation's Lipschitz constant, which is at least 1."""
    if activation.name in ("sine", "leaky_softplus") and not 0 < activation.a < 1:
        raise NotApplicable(f"needs 0 < a < 1 in {activation.name}, but a is {activation.a:g}")
    return activation.lipschitz


def target_blocks(samples: Samples) -> tuple[Tensor, ...]:
    """The targets in pieces, since all of them may not fit in memory."""
    return samples.y.split(max(1, 2**22 // samples.y[0].numel()))


def zero_loss(samples: Samples, loss: Loss) -> float:
    """The mean loss of predicting zero everywhere."""
    return torch.cat([loss(torch.zeros(()), y) for y in target_blocks(samples)]).mean().item()


def no_choice(trial: Trial, count: int) -> str:
    """The assumption that every certificate from held-out operators states."""
    return f"the {count:,} held-out {trial.problem.unit}s influenced no choice of model"
