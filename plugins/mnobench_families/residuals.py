"""The residual of a trajectory, by the exponential trapezoid rule between its frames.

That rule is exact for the linear terms and of second order for the others, so it can judge frames
that are too far apart for finite differences.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench_families.solvers.etdrk4 import phi_functions

_AT_REST = 1e-3  # a state that changes less in a step is measured against this share of its size


def trajectory_residual(
    states: Tensor,
    slopes: Tensor,
    linear: Tensor,
    dt: float,
    *,
    fields: Callable[[Tensor], Tensor] = lambda states: states,
    carried: Tensor | float = 1.0,
    misfit: Tensor | None = None,
) -> Tensor:
    """[A, U]: the root mean square defect of a step, over that of a first state that stays.

    `states` [A, U, 1 + steps, ...] should obey v' = linear v + slopes, in a frame of reference that
    multiplies them by `carried` in each step. `fields` takes them to the nodes. A `misfit` of the
    first state at the nodes counts as one more defect.
    """
    full, phi1, phi2, _ = phi_functions(linear * dt)
    decay, early, late = (
        weight.to(states.dtype)
        for weight in (full * carried, dt * (phi1 - phi2) * carried, dt * phi2)
    )
    expected = decay * states[:, :, :-1] + early * slopes[:, :, :-1]
    defects = fields(states[:, :, 1:] - expected - late * slopes[:, :, 1:])
    frozen = fields(states[:, :, :1] - expected[:, :, :1] - late * slopes[:, :, :1])
    steps = defects.shape[2]
    if misfit is not None:
        defects = torch.cat([misfit, defects], 2)
    size, change, start = (
        vector_norm(values.flatten(2), dim=2)
        for values in (defects, frozen, fields(states[:, :, :1]))
    )
    return size / (change.maximum(_AT_REST * start).clamp(min=1e-30) * steps**0.5)
