"""Lower estimates of the constants in [WS] Assumption S and Theorem 2.8, for a generated family.

Every operator meets every input, so two outputs can differ in u alone or in alpha alone.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mnobench.api import GeneratedFamily, Space, Streams
from mnobench.api.generation import Sampled, observe
from mnobench.errors import InputError, MnobenchError, NumericalError, describe
from mnobench.identity.digests import digest
from mnobench.isolation import isolated
from mnobench.suite.dataset_spec import DatasetSpec

_COUNT = 32  # operators, and as many inputs
_MAX_VALUES = 2**24  # of all outputs together
_FINE, _FINE_AXIS = 65**2, 1025  # points at which a function is read: in all, and along one axis

Estimate = float | str
"""A number, or why there is none."""


@dataclass(frozen=True, kw_only=True)
class Regularity:
    """The size and the slope of the sampled functions of one space."""

    largest: Estimate
    """The largest absolute value."""
    declared: float | None
    slope: Estimate
    """The largest |f(x) - f(y)| / |x - y| of any channel."""


@dataclass(frozen=True, kw_only=True)
class Smoothness:
    count: int
    spaces: dict[str, Regularity]
    """The regularity of alpha, of u and of the output."""
    slopes: dict[str, Estimate]
    """The largest slopes of G in u and in alpha, from the sup norm to the sup norm."""


def measure(family: GeneratedFamily, seed: int = 0, count: int = _COUNT) -> Smoothness:
    """Estimates the constants from `count` operators and inputs, or fewer if outputs are large."""
    problem = family.problem()
    if problem.v.most:
        raise InputError("each operator has a mesh of its own, so their outputs cannot be compared")
    if problem.parametric:
        raise InputError("it has parameters only, and no input function")
    v = _fine(problem.v) if problem.v.axes and problem.v.points is None else problem.v
    x = (torch.zeros(1, 0) if v.points is None else v.points).double()[None, None]
    count = max(2, min(count, math.isqrt(_MAX_VALUES // (v.size * v.channels))))
    root, indices = Streams.seeded(seed, "smoothness"), np.arange(count)
    alphas, inputs, outputs = [], [], []
    for operator in range(count):
        for some in np.split(indices, indices[family.chunk :: family.chunk]):
            # Samples may be opaque, so they are drawn again instead of being repeated.
            with isolated(_seed(seed, "alpha", operator)):
                alpha = family.sample_alpha(root.fork("alpha").spawn([operator]), ood=False)
            with isolated(_seed(seed, "u", int(some[0]))):
                u = family.sample_u(root.fork("u").spawn([0]).spawn(some))
                if some[0] == 0:
                    alpha_space, values = _read("alpha", alpha, problem.alpha, 1)
                    alphas.append(values)
                if operator == 0:
                    u_space, values = _read("u", u, problem.u, 1, len(some))
                    inputs.append(values[0])
                outputs.append(
                    _read("the output", family.solve(alpha, u, x), v, 1, len(some))[1][0]
                )
    alpha, u, y = torch.cat(alphas), torch.cat(inputs), torch.cat(outputs)
    crossed = y.unflatten(0, (count, count))
    return Smoothness(
        count=count,
        spaces={
            "alpha": _regularity(alpha, alpha_space),
            "u": _regularity(u, u_space),
            "output": _regularity(y, v),
        },
        slopes={
            "u": _operator_slope("u", u, crossed.transpose(0, 1)),
            "alpha": _operator_slope("alpha", alpha, crossed),
        },
    )


def _seed(*labels: object) -> int:
    return int(digest(*labels)[:15], 16)


def _fine(space: Space) -> Space:
    each = min(_FINE_AXIS, max(2, round(_FINE ** (1 / len(space.axes)))))
    grid = [each] * len(space.axes)
    return Space.on_grid(space.axes, grid, channels=space.channels, sup=space.sup)


def _read(name: str, sampled: Sampled, space: Space, *batch: int) -> tuple[Space, Tensor]:
    """Evaluates sampled functions, and returns the space that was used and their values.

    Functions are read on a finer grid than the sensors. Those could miss where two functions differ
    most, which would overstate the slope of G.
    """
    if callable(sampled) and space.axes and (fine := _fine(space)).size > space.size:
        space = fine
    values = observe(sampled, space, "cpu").detach().to(torch.float64, copy=True)
    if list(values.shape) != (shape := [*batch, space.size, space.channels]):
        raise MnobenchError(f"{name} has the shape {list(values.shape)}; expected {shape}")
    if not values.isfinite().all():
        raise NumericalError(f"there is NaN or infinity in {name}")
    return space, values


def _regularity(values: Tensor, space: Space) -> Regularity:
    if space.channels == 0:
        return Regularity(largest="none", declared=None, slope="the family has none")
    largest = values.abs().max().item()
    return Regularity(largest=largest, declared=space.sup, slope=_slope(values, space))


def _slope(values: Tensor, space: Space) -> Estimate:
    """The largest slope of values [n, S, C], between grid neighbours or else any two points."""
    if not space.axes:
        return "a vector has no domain"
    if space.points is None or (space.points == space.points[0]).all():
        return "seen at one point only"
    points, index = space.points.double(), torch.arange(space.size)
    if space.grid is None:
        pairs = ((index[:-shift], index[shift:]) for shift in range(1, space.size))
    else:
        lines = (index.view(space.grid).movedim(d, 0) for d, n in enumerate(space.grid) if n > 1)
        pairs = ((line[:-1].flatten(), line[1:].flatten()) for line in lines)
    return max(
        _steepest(
            (values[:, a] - values[:, b]).abs().amax((0, 2)), (points[a] - points[b]).norm(dim=1)
        )
        for a, b in pairs
    )


def _operator_slope(name: str, arguments: Tensor, outputs: Tensor) -> Estimate:
    """The largest slope of G in one argument. Row i of `outputs` has all outputs for argument i."""
    if arguments.numel() == 0:
        return f"the family has no {name}"
    runs = torch.pdist(arguments.flatten(1), math.inf)
    if not runs.any():
        return f"{name} was the same in every sample"
    return _steepest(torch.pdist(outputs.flatten(1), math.inf), runs)


def _steepest(rises: Tensor, runs: Tensor) -> float:
    return (rises / runs).where(runs > 0, 0).max().item()


def report(spec: DatasetSpec, seed: int) -> str:
    """What `mnobench data smoothness` prints."""
    family = spec.family.component
    if not isinstance(family, GeneratedFamily):
        raise InputError(
            f'"{spec.label}" is not a generated family: its samples are fixed, and smoothness '
            "needs a solver that can apply any operator to any input"
        )
    try:
        with isolated():
            found = measure(family, spec.request("train", seed).seed)
    except Exception as error:
        raise MnobenchError(f'the family "{spec.family.name}": {describe(error)}') from error

    lines = [
        f"{spec.label}: lower estimates, from {found.count} operators on the same "
        f"{found.count} inputs.",
        "",
        f"{'':8}{'Largest |value|':17}{'Declared bound':16}Largest slope in space",
    ]
    refuted = []
    for name, space in found.spaces.items():
        largest, declared = _shown(space.largest), _shown(space.declared)
        lines.append(f"{name:8}{largest:17}{declared:16}{_shown(space.slope)}")
        limit = math.inf if space.declared is None else space.declared * (1 + 1e-6)
        if isinstance(space.largest, float) and space.largest > limit:
            refuted.append(f"The declared bound on |{name}| is false: a sample exceeds it.")
    lines += ["", "Largest slope of G, in sup norms"]
    lines += [f"{f'in {name}':10}{_shown(slope)}" for name, slope in found.slopes.items()]
    closing = "Samples can refute a bound or a Lipschitz constant, and never prove one."
    return "\n".join([*lines, "", *refuted, closing])


def _shown(value: Estimate | None) -> str:
    return "none" if value is None else value if isinstance(value, str) else f"{value:.4g}"
